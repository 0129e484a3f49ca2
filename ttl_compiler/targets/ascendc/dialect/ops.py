"""Ops that reach the kernel's members, move data, order the pipes and steer tasks."""

from xdsl.dialects.builtin import IndexType, IntegerAttr, StringAttr, UnitAttr, f32
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    base,
    eq,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import IsTerminator, Pure

from ttl_compiler.dialects.ttl.debugging import FormattedOp
from ttl_compiler.targets.ascendc.dialect.types import GlobalType, LocalType, SlotType

_LOCAL = base(LocalType) | base(SlotType)
_TENSOR = _LOCAL | base(GlobalType)


class MemberUseOp(IRDLOperation):
    member = prop_def(StringAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$member attr-dict"


class FromMemberOp(MemberUseOp):
    result = result_def()
    assembly_format = "$member attr-dict `:` type($result)"


class ToMemberOp(MemberUseOp):
    value = operand_def()
    assembly_format = "$member `,` $value attr-dict `:` type($value)"


@irdl_op_definition
class ParameterOp(FromMemberOp):
    """An argument of the kernel: a `GlobalTensor`, or a scalar."""

    name = "ascendc.parameter"
    traits = traits_def(Pure())


@irdl_op_definition
class SpanOp(IRDLOperation):
    """The elements of a flat kernel that the host's tiling gives this core: their start and their number."""

    name = "ascendc.span"
    start = result_def(IndexType)
    length = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"


@irdl_op_definition
class GetOp(FromMemberOp):
    """`length` elements of a `TBuf` or the workspace, from a byte `offset`."""

    name = "ascendc.get"
    offset = prop_def(IntegerAttr)
    length = prop_def(IntegerAttr)
    traits = traits_def(Pure())


@irdl_op_definition
class AllocOp(FromMemberOp):
    """`AllocTensor` of a queue or pool. It does not wait for a slot: one must be free."""

    name = "ascendc.alloc"


@irdl_op_definition
class EnqueOp(ToMemberOp):
    """`EnQue`."""

    name = "ascendc.enque"


@irdl_op_definition
class DequeOp(FromMemberOp):
    """`DeQue`. It does not wait for a block: one must be enqueued."""

    name = "ascendc.deque"


@irdl_op_definition
class FreeOp(ToMemberOp):
    """`FreeTensor`."""

    name = "ascendc.free"


@irdl_op_definition
class DrainOp(MemberUseOp):
    """Frees the blocks of a counted queue that nobody took."""

    name = "ascendc.drain"


@irdl_op_definition
class LoadOp(FromMemberOp):
    """What a variable holds now."""

    name = "ascendc.load"


@irdl_op_definition
class StoreOp(ToMemberOp):
    """Sets a variable."""

    name = "ascendc.store"


@irdl_op_definition
class PauseOp(MemberUseOp):
    """Leaves a task unless the queue or pool has room or, `for_block`, a block. Its step starts over."""

    name = "ascendc.pause"
    for_block = opt_prop_def(UnitAttr)


@irdl_op_definition
class BlockedOp(FromMemberOp):
    """Whether the queue or pool has no room or, `for_block`, no block."""

    name = "ascendc.blocked"
    for_block = opt_prop_def(UnitAttr)


@irdl_op_definition
class MoveDataOp(IRDLOperation):
    """Runs the tasks until none of them can go on."""

    name = "ascendc.move_data"
    assembly_format = "attr-dict"


@irdl_op_definition
class NextOp(IRDLOperation):
    """Ends a step of a task, and names the one to follow."""

    name = "ascendc.next"
    step = operand_def(IndexType)
    traits = traits_def(IsTerminator())
    assembly_format = "$step attr-dict"


@irdl_op_definition
class BlockIndexOp(IRDLOperation):
    """`GetBlockIdx()`, in a launch of at most `blocks` blocks."""

    name = "ascendc.block_index"
    blocks = prop_def(IntegerAttr)
    result = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "$blocks attr-dict"


@irdl_op_definition
class ViewOp(IRDLOperation):
    """A tensor from its element `start` on, perhaps as elements of another type."""

    name = "ascendc.view"
    tensor = operand_def(_TENSOR)
    start = operand_def(IndexType)
    result = result_def(_TENSOR)
    traits = traits_def(Pure())
    assembly_format = "$tensor `[` $start `]` attr-dict `:` type($tensor) `->` type($result)"


@irdl_op_definition
class SetValueOp(IRDLOperation):
    """Writes one integer of a tensor, on the scalar pipe."""

    name = "ascendc.set_value"
    tensor = operand_def(LocalType)
    index = operand_def(IndexType)
    value = operand_def(IndexType)
    assembly_format = "$tensor `[` $index `]` `,` $value attr-dict `:` type($tensor)"


@irdl_op_definition
class SetFloatOp(IRDLOperation):
    """Writes one float, which must be a number of the tensor's type."""

    name = "ascendc.set_float"
    tensor = operand_def(_LOCAL)
    index = operand_def(IndexType)
    value = operand_def(f32)
    assembly_format = "$tensor `[` $index `]` `,` $value attr-dict `:` type($tensor)"


@irdl_op_definition
class GetValueOp(IRDLOperation):
    """Reads one element of a tensor as an `f32` or an `index`, on the scalar pipe."""

    name = "ascendc.get_value"
    tensor = operand_def(base(LocalType) | base(SlotType))
    index = operand_def(IndexType)
    result = result_def(base(IndexType) | eq(f32))
    assembly_format = "$tensor `[` $index `]` attr-dict `:` type($tensor) `->` type($result)"


@irdl_op_definition
class PrintOp(FormattedOp):
    """`printf`."""

    name = "ascendc.print"


@irdl_op_definition
class CopyOp(IRDLOperation):
    """`DataCopy` between GM and UB of `count` elements, which fill whole data blocks."""

    name = "ascendc.copy"
    target = operand_def(_TENSOR)
    source = operand_def(_TENSOR)
    count = operand_def(IndexType)
    assembly_format = "$target `,` $source `,` $count attr-dict `:` type($target) `,` type($source)"


@irdl_op_definition
class CopyRowsOp(IRDLOperation):
    """`DataCopyPad` of `rows` rows of `bytes` each. A gap counts bytes in GM and data blocks in UB.

    A copy into UB may end each row with some `zeros`, and begin it with a second number of them.
    """

    name = "ascendc.copy_rows"
    target = operand_def(_TENSOR)
    source = operand_def(_TENSOR)
    rows = operand_def(IndexType)
    bytes = operand_def(IndexType)
    source_gap = operand_def(IndexType)
    target_gap = operand_def(IndexType)
    zeros = var_operand_def(IndexType)
    assembly_format = (
        "$target `,` $source `rows` $rows `bytes` $bytes `gaps` $source_gap `,` $target_gap "
        "(`zeros` $zeros^)? attr-dict `:` type($target) `,` type($source)"
    )


@irdl_op_definition
class CopyElementOp(IRDLOperation):
    """Moves one element from GM to UB, on the scalar pipe."""

    name = "ascendc.copy_element"
    target = operand_def(_LOCAL)
    at = operand_def(IndexType)
    source = operand_def(GlobalType)
    number = operand_def(IndexType)
    assembly_format = (
        "$target `[` $at `]` `,` $source `[` $number `]` attr-dict `:` type($target) `,` type($source)"
    )


@irdl_op_definition
class SyncOp(IRDLOperation):
    """`SetFlag` and `WaitFlag` of an event such as `V_MTE2`: the second pipe waits for the first."""

    name = "ascendc.sync"
    event = prop_def(StringAttr)
    assembly_format = "$event attr-dict"


@irdl_op_definition
class BarrierOp(IRDLOperation):
    """`PipeBarrier`: the pipe (`V`, `MTE2` or `MTE3`) finishes what it has before it starts more."""

    name = "ascendc.barrier"
    pipe = prop_def(StringAttr)
    assembly_format = "$pipe attr-dict"


@irdl_op_definition
class SignpostOp(IRDLOperation):
    """Opens or closes a region that the user named."""

    name = "ascendc.signpost"
    label = prop_def(StringAttr)
    is_end = opt_prop_def(UnitAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$label attr-dict"
