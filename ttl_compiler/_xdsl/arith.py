"""xDSL's `arith`, with `remf` and `convertf`, and with its scalar-only ops widened to tensors."""

from typing import ClassVar, Self, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerAttr, IntegerType, MemRefType, TensorType, i1
from xdsl.ir import Attribute, Dialect, Operation
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.rewriter import Rewriter
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa


def element_type(type: Attribute) -> Attribute:
    """The elements of a tensor or a memref, or a scalar's own type."""
    return type.element_type if isa(type, TensorType | MemRefType) else type


def with_elements(type: Attribute, element: Attribute) -> Attribute:
    """A tensor of the same shape, or a scalar, with other elements."""
    return TensorType(element, type.get_shape(), type.encoding) if isa(type, TensorType) else element


def _check_types(op: Operation, *wanted: Attribute) -> None:
    found = (*op.operand_types, *op.result_types)
    if found != wanted or len(op.results) != 1:
        listed = [", ".join(map(str, types)) for types in (found, wanted)]
        raise VerifyException(f"its types are {listed[0]}, but must be {listed[1]}")


@irdl_op_definition
class RemfOp(arith.FloatingPointLikeBinaryOperation):
    """The remainder of a division rounded towards zero: C's `fmod`."""

    name = "arith.remf"
    traits = traits_def(Pure())


@irdl_op_definition
class ConvertfOp(IRDLOperation):
    """Converts between two float types of one width, such as f16 and bf16."""

    name = "arith.convertf"
    input = operand_def(arith.floatingPointLike)
    result = result_def(arith.floatingPointLike)
    traits = traits_def(Pure())
    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"


class _Comparison(Operation):
    """Also compares tensors, giving a tensor of `i1`."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = super().parse(parser)
        Rewriter.replace_value_with_new_type(op.results[0], with_elements(op.operands[0].type, i1))
        return op


class CmpfOp(_Comparison, arith.CmpfOp):
    def verify_(self) -> None:
        if not arith.floatingPointLike.verifies(compared := self.lhs.type):
            raise VerifyException(f"it compares floats, not {compared}")
        _check_types(self, compared, compared, with_elements(compared, i1))
        predicate = self.properties.get("predicate")
        if not isa(predicate, IntegerAttr) or not 0 <= predicate.value.data <= 15:
            raise VerifyException(f"the predicate is {predicate}, but must be 0 to 15")


class SelectOp(arith.SelectOp):
    """Also takes a tensor of `i1`, whose type then comes first."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        condition, chosen = i1, parser.parse_type()
        if parser.parse_optional_punctuation(","):
            condition, chosen = chosen, parser.parse_type()
        resolved = parser.resolve_operands(operands, [condition, chosen, chosen], start)
        return cls.create(operands=resolved, result_types=[chosen], attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        types = [self.result.type] if self.cond.type == i1 else [self.cond.type, self.result.type]
        printer.print_list(types, printer.print_attribute)

    def verify_(self) -> None:
        chosen = self.result.type
        _check_types(self, i1 if self.cond.type == i1 else with_elements(chosen, i1), chosen, chosen, chosen)


class CmpiOp(_Comparison, arith.CmpiOp):
    def verify_(self) -> None:
        if not isinstance(element_type(compared := self.lhs.type), IntegerType | IndexType):
            raise VerifyException(f"it compares integers, not {compared}")
        _check_types(self, compared, compared, with_elements(compared, i1))
        predicate = self.properties.get("predicate")
        if not isa(predicate, IntegerAttr) or not 0 <= predicate.value.data <= 9:
            raise VerifyException(f"the predicate is {predicate}, but must be 0 to 9")


def _conversion(source: Attribute, target: Attribute) -> str:
    if isa(source, IntegerType) and isa(target, IntegerType):
        step = target.width.data - source.width.data
        return f"integers to {'wider' if step > 0 else 'narrower' if step else 'the same'} integers"
    if {type(source), type(target)} == {IntegerType, IndexType}:
        return "between integers and indices"
    if isa(source, IntegerType) and isinstance(target, AnyFloat):
        return "integers to floats"
    return "floats to integers" if isinstance(source, AnyFloat) and isa(target, IntegerType) else ""


class _IntegerCast(Operation):
    """Also converts tensors."""

    CONVERTS: ClassVar[str]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        resolved = parser.resolve_operand(operand, parser.parse_type())
        parser.parse_keyword("to")
        return cls.create(operands=[resolved], result_types=[parser.parse_type()], attributes=attributes)

    def verify_(self) -> None:
        if len(self.operands) != 1 or len(self.results) != 1:
            raise VerifyException("it has one operand and one result")
        source, target = self.operands[0].type, self.results[0].type
        if _conversion(element_type(source), element_type(target)) != self.CONVERTS:
            raise VerifyException(f"it converts {self.CONVERTS}, not {source} to {target}")
        _check_types(self, with_elements(target, element_type(source)), target)


_CASTS = {
    "integers to floats": (arith.SIToFPOp, arith.UIToFPOp),
    "floats to integers": (arith.FPToSIOp, arith.FPToUIOp),
    "integers to wider integers": (arith.ExtSIOp, arith.ExtUIOp),
    "integers to narrower integers": (arith.TruncIOp,),
    "between integers and indices": (arith.IndexCastOp,),
}
_WIDENED = (
    cast("type[Operation]", type(op.__name__, (_IntegerCast, op), {"CONVERTS": converts}))
    for converts, ops in _CASTS.items()
    for op in ops
)
_CHANGED = (RemfOp, ConvertfOp, CmpfOp, CmpiOp, SelectOp, *_WIDENED)
_OPS = {op.name: op for op in (*arith.Arith.operations, *_CHANGED)}
DIALECT = Dialect("arith", list(_OPS.values()), list(arith.Arith.attributes))
