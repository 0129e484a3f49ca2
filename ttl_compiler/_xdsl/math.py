"""xDSL's `math`, with the float ops of MLIR's that it lacks."""

from typing import ClassVar, Self

from xdsl.dialects import math
from xdsl.dialects.arith import FastMathFlagsAttr, floatingPointLike
from xdsl.dialects.builtin import i1
from xdsl.ir import Dialect
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ttl_compiler._xdsl.arith import with_elements

_EXACT = FastMathFlagsAttr("none")


@irdl_op_definition
class ErfcOp(math.FloatingPointLikeUnaryMathOperation):
    """1 - erf x."""

    name = "math.erfc"
    traits = traits_def(Pure())


@irdl_op_definition
class ClampfOp(IRDLOperation):
    """%y = math.clampf %x to [%low, %high] : f32"""

    name = "math.clampf"
    T: ClassVar = VarConstraint("T", floatingPointLike)
    value = operand_def(T)
    low = operand_def(T)
    high = operand_def(T)
    result = result_def(T)
    fastmath = prop_def(FastMathFlagsAttr, default_value=_EXACT)
    traits = traits_def(Pure())
    assembly_format = (
        "$value `to` ` ` `[` $low `,` $high `]` (`fastmath` `` $fastmath^)? attr-dict `:` type($result)"
    )


class _ClassifyOp(IRDLOperation):
    """%mask = math.isnan %x : f32"""

    operand = operand_def(floatingPointLike)
    result = result_def()
    fastmath = prop_def(FastMathFlagsAttr, default_value=_EXACT)
    traits = traits_def(Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        flagged = parser.parse_optional_keyword("fastmath")
        flags = FastMathFlagsAttr(FastMathFlagsAttr.parse_parameter(parser)) if flagged else _EXACT
        parser.parse_punctuation(":")
        type = parser.parse_type()
        return cls.create(
            operands=[parser.resolve_operand(operand, type)],
            result_types=[with_elements(type, i1)],
            properties={"fastmath": flags},
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.operand)
        if self.fastmath != _EXACT:
            printer.print_string(" fastmath")
            self.fastmath.print_parameter(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.operand.type)

    def verify_(self) -> None:
        if self.result.type != (wanted := with_elements(self.operand.type, i1)):
            raise VerifyException(f"the result is {self.result.type}, but must be {wanted}")


_CLASSIFIERS = (
    type(name, (_ClassifyOp,), {"name": f"math.{name}"}) for name in ("isnan", "isinf", "isfinite")
)
DIALECT = Dialect("math", [*math.Math.operations, ErfcOp, ClampfOp, *map(irdl_op_definition, _CLASSIFIERS)])
