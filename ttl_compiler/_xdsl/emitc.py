"""The four `emitc` ops that tt-lang prints for Python's unary operators on integers. xDSL lacks them."""

from xdsl.dialects.builtin import AnyFloatConstr, IndexType, IntegerType, i1
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, base, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

_INTEGER = base(IntegerType) | base(IndexType)


class _SameTypeOp(IRDLOperation):
    operand = operand_def(_INTEGER | AnyFloatConstr)
    result = result_def(_INTEGER | AnyFloatConstr)
    traits = traits_def(Pure())
    assembly_format = "$operand attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        if self.operand.type != self.result.type:
            raise VerifyException(f"the result is {self.result.type}, but the operand is {self.operand.type}")


@irdl_op_definition
class UnaryMinusOp(_SameTypeOp):
    name = "emitc.unary_minus"


@irdl_op_definition
class UnaryPlusOp(_SameTypeOp):
    name = "emitc.unary_plus"


@irdl_op_definition
class BitwiseNotOp(_SameTypeOp):
    name = "emitc.bitwise_not"

    def verify_(self) -> None:
        super().verify_()
        if not _INTEGER.verifies(self.operand.type):
            raise VerifyException(f"the operand is {self.operand.type}, but must be an integer")


@irdl_op_definition
class LogicalNotOp(IRDLOperation):
    name = "emitc.logical_not"
    operand = operand_def(_INTEGER)
    result = result_def(i1)
    traits = traits_def(Pure())
    assembly_format = "$operand attr-dict `:` type($operand)"


DIALECT = Dialect("emitc", [UnaryMinusOp, UnaryPlusOp, BitwiseNotOp, LogicalNotOp])
