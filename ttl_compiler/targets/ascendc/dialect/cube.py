"""The cube core's part of a kernel, and the rings in GM by which it and a vector core hand blocks over."""

from xdsl.dialects.builtin import IndexType, IntegerAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import IsolatedFromAbove, NoTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.targets.ascendc.dialect.types import GlobalType, TensorType

RINGS = {"operands": 4, "results": 4}
"""The slots of each. A vector core fills the first, and its cube core the second."""
SIDES = "lhs", "rhs"
PART = 128
"""The most rows and columns of one sum, which then takes half of L0C."""


@irdl_attr_definition
class MatrixType(TensorType):
    """`!ascendc.matrix<f16>`: where an operand or a result of the cube lies in GM."""

    name = "ascendc.matrix"
    element: Attribute


@irdl_attr_definition
class SumType(ParametrizedAttribute, TypeAttribute):
    name = "ascendc.sum"


@irdl_op_definition
class CubeOp(IRDLOperation):
    """What the cube core does for one core of the grid. With `mixed`, a vector core runs beside it.

    With `halves` two do, each on half of the rows. `operand_bytes` and `result_bytes` are the sizes of a slot
    in each ring. Operands stream through the `l1_slots` of `l1_bytes` each at the start of L1.
    """

    name = "ascendc.cube"
    mixed = opt_prop_def(UnitAttr)
    halves = opt_prop_def(UnitAttr)
    l1_slots = opt_prop_def(IntegerAttr)
    l1_bytes = opt_prop_def(IntegerAttr)
    operand_bytes = prop_def(IntegerAttr)
    result_bytes = prop_def(IntegerAttr)
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), NoTerminator())
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "attr-dict-with-keyword $body"

    @property
    def vector_cores(self) -> int:
        return (self.mixed is not None) + (self.halves is not None)

    @property
    def slot_bytes(self) -> dict[str, int]:
        return dict(zip(RINGS, (self.operand_bytes.value.data, self.result_bytes.value.data), strict=True))


def cube_of(module: ModuleOp) -> CubeOp | None:
    return next((op for op in module.ops if isinstance(op, CubeOp)), None)


@irdl_op_definition
class CubeTensorOp(IRDLOperation):
    """The kernel's argument of that `index`: a tensor, or a size."""

    name = "ascendc.cube_tensor"
    index = prop_def(IntegerAttr)
    written = opt_prop_def(UnitAttr)
    result = result_def(base(GlobalType) | base(IndexType))
    traits = traits_def(Pure())
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "attr-dict `:` type($result)"


@irdl_op_definition
class MatrixOp(IRDLOperation):
    """`rows` by `columns` elements, `pitch` apart, with zeros beyond them. With no `start`, all are ones."""

    name = "ascendc.matrix"
    rows = operand_def(IndexType)
    columns = operand_def(IndexType)
    pitch = operand_def(IndexType)
    start = opt_operand_def(GlobalType)
    transposed = opt_prop_def(UnitAttr)
    result = result_def(MatrixType)
    traits = traits_def(Pure())
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        "$rows `by` $columns `pitch` $pitch (`at` $start^ `:` type($start))? attr-dict `->` type($result)"
    )


@irdl_op_definition
class BeginSumOp(IRDLOperation):
    """A sum of `rows` by `columns` zeros in a `half` of L0C, or else in each half by turns."""

    name = "ascendc.begin_sum"
    rows = operand_def(IndexType)
    columns = operand_def(IndexType)
    half = opt_prop_def(IntegerAttr)
    sum = result_def(SumType)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$rows `by` $columns attr-dict"


@irdl_op_definition
class MmadOp(IRDLOperation):
    """Loads two matrices through L1 and L0, and adds their product over `depth` to a sum.

    The side that it `keeps` lies at a byte of L1 that `kept` gives, with a trip: only trip 0 loads it.
    """

    name = "ascendc.mmad"
    sum = operand_def(SumType)
    lhs = operand_def(MatrixType)
    rhs = operand_def(MatrixType)
    kept = var_operand_def(IndexType)
    depth = prop_def(IntegerAttr)
    keeps = opt_prop_def(StringAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$sum `,` $lhs `,` $rhs (`kept` $kept^)? attr-dict `:` type($lhs) `,` type($rhs)"

    def verify_(self) -> None:
        if not all(isinstance(side.owner, MatrixOp) for side in (self.lhs, self.rhs)):
            raise VerifyException("each operand must come straight from ascendc.matrix")
        if (self.keeps or self.kept) and not (
            self.keeps and self.keeps.data in SIDES and len(self.kept) == 2
        ):
            raise VerifyException('to keep an operand it needs "lhs" or "rhs", a place and a trip')


@irdl_op_definition
class FixpipeOp(IRDLOperation):
    """Ends a sum: stores it in the target's type. If `ordered`, only after all earlier stores."""

    name = "ascendc.fixpipe"
    sum = operand_def(SumType)
    target = operand_def(MatrixType)
    relu = opt_prop_def(UnitAttr)
    ordered = opt_prop_def(UnitAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$sum `,` $target attr-dict `:` type($target)"


class RingOp(IRDLOperation):
    ring = prop_def(StringAttr)
    fills = opt_prop_def(UnitAttr)
    irdl_options = (ParsePropInAttrDict(),)

    def verify_(self) -> None:
        if self.ring.data not in RINGS:
            raise VerifyException(f'the ring is "{self.ring.data}", but must be {" or ".join(RINGS)}')


@irdl_op_definition
class TakeSlotOp(RingOp):
    """Waits for a ring's next block or, if it `fills`, for room."""

    name = "ascendc.take_slot"
    slot = result_def(GlobalType)
    assembly_format = "$ring attr-dict `:` type($slot)"


@irdl_op_definition
class GiveSlotOp(RingOp):
    """Hands the oldest slot that was taken to the other core, once the copies before it are done."""

    name = "ascendc.give_slot"
    assembly_format = "$ring attr-dict"


@irdl_op_definition
class SubBlockOp(IRDLOperation):
    """`GetSubBlockIdx()`: which of a group's two vector cores this is."""

    name = "ascendc.sub_block"
    result = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"


CUBE_OPS = (
    *(CubeOp, CubeTensorOp, MatrixOp, BeginSumOp, MmadOp, FixpipeOp),
    *(TakeSlotOp, GiveSlotOp, SubBlockOp),
)
