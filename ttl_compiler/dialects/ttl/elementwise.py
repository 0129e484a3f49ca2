"""Arithmetic that treats every element of a block alike."""

from typing import TypeVar, cast

from xdsl.dialects.builtin import Float32Type, FloatAttr, NoneAttr, TensorType, UnitAttr, f32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect
from xdsl.utils.exceptions import VerifyException

from ttl_compiler import floats
from ttl_compiler.dialects.ttl.functions import BINARY_FUNCTIONS, UNARY_FUNCTIONS, Function
from ttl_compiler.dialects.ttl.types import TileType, check_block, dtype_of, shape_of, tensor_type
from ttl_compiler.formats import INTEGERS, DType


class ArithmeticOp(IRDLOperation):
    """Computes a block. The result is a value: it stays valid after its operands are popped."""

    result = result_def(TensorType)
    # Not pure: a reserved block changes with each store.
    traits = traits_def(MemoryReadEffect())

    def verify_(self) -> None:
        for value in (*self.operands, self.result):
            if isinstance(value.type, TensorType):
                block = tensor_type(value)
                if not isinstance(block.encoding, NoneAttr):
                    raise VerifyException("arithmetic works on blocks: copy the tensor into a buffer first")
        check_block(shape_of(self.result), tensor_type(self.result).element_type)


class ElementwiseOp(ArithmeticOp):
    """Operands and result have one type; nothing broadcasts by itself."""

    @property
    def kind(self) -> str:
        """The name without `ttl.`: the key of `UNARY` or `BINARY`."""
        return self.name.removeprefix("ttl.")

    def verify_(self) -> None:
        super().verify_()
        for operand in self.operands:
            if operand.type != self.result.type:
                raise VerifyException(f"an operand is {operand.type}, but the result is {self.result.type}")


class UnaryOp(ElementwiseOp):
    """%2 = ttl.exp %1 : B -> B"""

    input = operand_def(TensorType)
    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def __init__(self, input: SSAValue) -> None:
        super().__init__(operands=[input], result_types=[input.type])


class BinaryOp(ElementwiseOp):
    """%3 = ttl.add %1, %2 : B, B -> B"""

    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)
    assembly_format = "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)"

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(operands=[lhs, rhs], result_types=[lhs.type])


_Family = TypeVar("_Family", UnaryOp, BinaryOp)


def _define(family: type[_Family], rows: dict[str, Function]) -> dict[str, type[_Family]]:
    def define(kind: str, meaning: str) -> type[_Family]:
        fields = {"name": f"ttl.{kind}", "__doc__": meaning, "__module__": __name__}
        return irdl_op_definition(cast("type[_Family]", type(f"{kind.title()}Op", (family,), fields)))

    return {kind: define(kind, row.text) for kind, row in rows.items()}


UNARY, BINARY = _define(UnaryOp, UNARY_FUNCTIONS), _define(BinaryOp, BINARY_FUNCTIONS)


@irdl_op_definition
class SelectOp(ElementwiseOp):
    """`if_true` where the mask is 1, `if_false` where it is 0. The side not chosen may be NaN.

    %4 = ttl.select %1, %2, %3 : B, B, B -> B
    """

    name = "ttl.select"
    mask = operand_def(TensorType)
    if_true = operand_def(TensorType)
    if_false = operand_def(TensorType)
    assembly_format = "operands attr-dict `:` type(operands) `->` type($result)"

    def __init__(self, mask: SSAValue, if_true: SSAValue, if_false: SSAValue) -> None:
        super().__init__(operands=[mask, if_true, if_false], result_types=[if_true.type])


@irdl_op_definition
class SnapshotOp(ElementwiseOp):
    """The contents of a block as a value, which outlives the block's release.

    %2 = ttl.snapshot %1 : B -> B
    """

    name = "ttl.snapshot"
    input = operand_def(TensorType)
    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def __init__(self, input: SSAValue) -> None:
        super().__init__(operands=[input], result_types=[input.type])


@irdl_custom_directive
class Number(CustomDirective):
    """An `f32` without its type: in decimal, or as bits, which is how MLIR prints infinities and others."""

    number: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        start = parser.pos
        value = parser.parse_number()
        if isinstance(value, float):
            self.number.set(state, floats.from_number(value, f32))
        elif parser.lexer.input.slice(start, start + 2) == "0x" and not value >> 32:
            self.number.set(state, floats.from_bits(value, f32))
        else:
            parser.raise_error("expected an f32: a number with a decimal point, or its 32 bits in hex", start)

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        self.number.print(printer, state, op)


@irdl_op_definition
class ScaleOp(ElementwiseOp):
    """Multiplies by an `f32` constant.

    %2 = ttl.mul_unary_const %1, 3.000000e-01 : B -> B
    """

    name = "ttl.mul_unary_const"
    input = operand_def(TensorType)
    value = prop_def(FloatAttr[Float32Type])
    custom_directives = (Number,)
    assembly_format = "$input `,` custom<Number>($value) attr-dict `:` type($input) `->` type($result)"

    def __init__(self, input: SSAValue, value: float) -> None:
        properties = {"value": FloatAttr(value, f32)}
        super().__init__(operands=[input], properties=properties, result_types=[input.type])


@irdl_op_definition
class FillOp(ArithmeticOp):
    """A block of one `f32` constant, converted to the block's type.

    %1 = ttl.fill -7.500000e+00 : B
    """

    name = "ttl.fill"
    value = prop_def(FloatAttr[Float32Type])
    custom_directives = (Number,)
    assembly_format = "custom<Number>($value) attr-dict `:` type($result)"

    def __init__(self, value: float, block: Attribute) -> None:
        super().__init__(properties={"value": FloatAttr(value, f32)}, result_types=[block])


@irdl_op_definition
class SplatOp(ArithmeticOp):
    """A block of one `f32` that is known only at run time, converted to the block's type.

    %1 = ttl.splat %alpha : B
    """

    name = "ttl.splat"
    scalar = operand_def(f32)
    assembly_format = "$scalar attr-dict `:` type($result)"

    def __init__(self, scalar: SSAValue, block: Attribute) -> None:
        super().__init__(operands=[scalar], result_types=[block])


@irdl_op_definition
class TypecastOp(ArithmeticOp):
    """Converts each element. Widening is exact; narrowing may round either way.

    Integers are cast only between `f32` and `i32` or `u8`. To `f32` it rounds to nearest, ties to even. From
    `f32` it truncates toward zero, and gives an unspecified number for NaN or what is out of range.

    With `unrounded` only the type changes: the value keeps its bits until it is stored, as any result does.

    %2 = ttl.typecast %1 : (tensor<2x3x!ttcore.tile<32x32, f32>>) -> B
    """

    name = "ttl.typecast"
    input = operand_def(TensorType)
    unrounded = opt_prop_def(UnitAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$input attr-dict `:` functional-type(operands, results)"

    def __init__(self, input: SSAValue, element: Attribute, *, unrounded: bool = False) -> None:
        super().__init__(
            operands=[input],
            properties={"unrounded": UnitAttr() if unrounded else None},
            result_types=[TensorType(element, shape_of(input))],
        )

    @property
    def dtypes(self) -> tuple[DType, DType]:
        """From, and to."""
        return dtype_of(self.input), dtype_of(self.result)

    @property
    def has_integers(self) -> bool:
        return any(dtype in INTEGERS for dtype in self.dtypes)

    def verify_(self) -> None:
        super().verify_()
        tiled = {isinstance(tensor_type(value).element_type, TileType) for value in (self.input, self.result)}
        if shape_of(self.input) != shape_of(self.result) or len(tiled) > 1:
            raise VerifyException(f"a cast keeps the shape, but {self.input.type} becomes {self.result.type}")
