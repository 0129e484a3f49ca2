"""What a kernel owns. Each stands in the module and becomes a member of the kernel's class."""

from typing import Literal, TypeAlias, cast

from xdsl.dialects.builtin import I64, DenseArrayBase, IntegerAttr, StringAttr, UnitAttr
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    base,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    traits_def,
    var_region_def,
)
from xdsl.traits import IsolatedFromAbove
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.dialects.ttl import dtype_of
from ttl_compiler.dialects.ttl.types import open_shape
from ttl_compiler.formats import FORMATS
from ttl_compiler.targets.ascendc.dialect.types import GlobalType, LocalType, SlotType
from ttl_compiler.tensors import Access, TensorSpec

Route: TypeAlias = Literal["in", "out", "through", "local"]
"""Who fills a buffer and who drains it: a copy and arithmetic, the reverse, copies, or arithmetic."""

ROUTE = "ascendc.route"
"""The attribute that gives a `ttl.bind_cb` its `Route` once the threads are merged."""
IN_WORKSPACE = "ascendc.in_workspace"
"""The unit attribute of a `ttl.bind_cb` whose slots lie in the GM workspace, each as it would in UB."""
CHIP = "ascendc.chip"
"""The attribute of a lowered module that names its chip."""
TASK = "ascendc.task"
"""The attribute of a function that runs inside `ascendc.move_data`, until it would block."""


class MemberOp(IRDLOperation):
    member = prop_def(StringAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$member attr-dict"

    @property
    def symbol(self) -> str:
        return self.member.data


@irdl_op_definition
class ArgumentOp(MemberOp):
    """A tensor or scalar of the kernel. They stand in the order of their global indices.

    One that is `uncached` bypasses the L2 cache.

    ascendc.argument "x" {shape = array<i64: 50, 70>, element = bf16, access = "read"}
    """

    name = "ascendc.argument"
    shape = prop_def(DenseArrayBase[I64])
    element = prop_def()
    access = prop_def(StringAttr)
    uncached = opt_prop_def(UnitAttr)

    @property
    def spec(self) -> TensorSpec:
        shape = open_shape(self.shape.get_values())
        return TensorSpec(shape, dtype_of(self.element), cast(Access, self.access.data))


@irdl_op_definition
class QueueOp(MemberOp):
    """A `TQue` or `TQueBind` of `slots` buffers. A `counted` one can say whether it is full or empty.

    ascendc.queue "x_queue" {route = "in", tensor = !ascendc.local<f16>, length = 1024, slots = 2, depth = 1}
    """

    name = "ascendc.queue"
    route = prop_def(StringAttr)
    tensor = prop_def(LocalType)
    length = prop_def(IntegerAttr)
    slots = prop_def(IntegerAttr)
    depth = prop_def(IntegerAttr)
    counted = opt_prop_def(UnitAttr)

    @property
    def bytes(self) -> int:
        return self.slots.value.data * self.length.value.data * FORMATS[self.tensor.dtype].bytes

    def verify_(self) -> None:
        if self.route.data not in ("in", "out", "through"):
            raise VerifyException(f'the route is "{self.route.data}", but a queue goes in, out or through')


@irdl_op_definition
class BufferOp(MemberOp):
    """A `TBuf`.

    ascendc.buffer "scratch" {position = "VECCALC", bytes = 8192}
    """

    name = "ascendc.buffer"
    position = prop_def(StringAttr)
    bytes = prop_def(IntegerAttr)


@irdl_op_definition
class WorkspaceOp(MemberOp):
    """The `bytes` of GM that each block of the launch has to itself. The entry takes them after its tensors.

    ascendc.workspace "workspace" {bytes = 65536}
    """

    name = "ascendc.workspace"
    bytes = prop_def(IntegerAttr)


@irdl_op_definition
class PoolOp(MemberOp):
    """Slots in a `TBuf` or the workspace, from a byte `offset`, with the calls of a counted queue.

    It orders no pipes.

    ascendc.pool "pool" {buffer = "locals", offset = 0, tensor = !ascendc.slot<f32>, length = 64, slots = 2}
    """

    name = "ascendc.pool"
    buffer = prop_def(StringAttr)
    offset = prop_def(IntegerAttr)
    tensor = prop_def(base(SlotType) | base(GlobalType))
    length = prop_def(IntegerAttr)
    slots = prop_def(IntegerAttr)


@irdl_op_definition
class VariableOp(MemberOp):
    """What a task remembers between steps. An integer stays within `bounds`.

    ascendc.variable "reader_i" {type = index, bounds = array<i64: 0, 8>}
    """

    name = "ascendc.variable"
    type = prop_def()
    bounds = opt_prop_def(DenseArrayBase[I64])


@irdl_op_definition
class TaskOp(MemberOp):
    """A thread that can pause: a region per step. It starts at step 0 and is over past the last."""

    name = "ascendc.task"
    steps = var_region_def("single_block")
    traits = traits_def(IsolatedFromAbove())
    assembly_format = "$member attr-dict-with-keyword $steps"
