"""Reads constants to the bits that MLIR gives them. xDSL takes a float's bits for an integer, and more."""

# pyright: reportPrivateUsage=false

import math
import re
from collections.abc import MutableMapping
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AnyDenseElement,
    AnyFloat,
    BytesAttr,
    ComplexType,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    ModuleOp,
    RankedStructure,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute
from xdsl.utils.hints import isa
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ttl_compiler import floats
from ttl_compiler._xdsl.guards import GuardedParser

_NUMBERS = (MLIRTokenKind.MINUS, MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.FLOAT_LIT)
_HEX = re.compile(r"0x(?:[0-9A-Fa-f]{2})*+")
_ALIGNMENT_BYTES = 4
"""A resource starts with the alignment that its data wants."""


class _Literal(NamedTuple):
    value: bool | int | float
    is_hex: bool
    is_negative: bool
    start: int


class ConstantParser(GuardedParser):
    """A tensor that repeats one value keeps it once, and a `dense_resource` with data becomes a `dense`."""

    def __init__(self, context: Context, text: str, name: str) -> None:
        super().__init__(context, text, name)
        self._resources: dict[str, bytes] = {}
        self._resource_uses: dict[DenseResourceAttr, int] = {}

    def parse_optional_builtin_int_or_float_attr(self) -> IntegerAttr | FloatAttr | None:
        if self._current_token.kind not in _NUMBERS:
            return self.try_parse_builtin_boolean_attr()
        literal = self._parse_literal()
        if self.parse_optional_punctuation(":"):
            return self._typed(literal, self.parse_type())
        return self._typed(literal, f64 if isinstance(literal.value, float) else i64)

    def parse_dense_int_or_fp_elements_attr(
        self, type: RankedStructure[AnyDenseElement] | None
    ) -> DenseIntOrFPElementsAttr:
        start, literals = self.pos, list[_Literal]()
        self.parse_punctuation("<", " in dense attribute")
        data = self._parse_hex() if self._current_token.kind == MLIRTokenKind.STRING_LIT else None
        is_listed = data is None and self._current_token.kind != MLIRTokenKind.GREATER
        shape = self._parse_elements(literals) if is_listed else ()
        self.parse_punctuation(">", " in dense attribute")
        if type is None:
            self.parse_punctuation(":", " in dense attribute")
            type = self._parse_dense_literal_type()
        if shape and shape != type.get_shape():
            self.raise_error(f"the elements have the shape {list(shape)}, but the type is {type}", start)
        if data is None:
            data = b"".join(_bytes(self._typed(literal, type.element_type)) for literal in literals)
        return self._dense(type, data, start)

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        module = super().parse_module(allow_implicit_module)
        if self._resources:
            for op in module.walk():
                self._inline_resources(op.properties)
                self._inline_resources(op.attributes)
        return module

    def _parse_literal(self) -> _Literal:
        start = self.pos
        if (truth := self.parse_optional_boolean()) is not None:
            return _Literal(truth, False, False, start)
        is_negative = self._parse_optional_token(MLIRTokenKind.MINUS) is not None
        token = self._current_token
        if token.kind == MLIRTokenKind.FLOAT_LIT:
            value = token.kind.get_float_value(token.span)
        elif token.kind == MLIRTokenKind.INTEGER_LIT:
            value = token.kind.get_int_value(token.span)
        else:
            self.raise_error("expected a real number; an infinity or a NaN is written as its bits, in hex")
        self._consume_token()
        return _Literal(-value if is_negative else value, token.text[:2] in ("0x", "0X"), is_negative, start)

    def _typed(self, literal: _Literal, type: Attribute) -> IntegerAttr | FloatAttr:
        value, start = literal.value, literal.start
        if isinstance(value, bool) and type != i1:
            self.raise_error(f"true and false are of type i1, not {type}", start)
        if isinstance(type, AnyFloat):
            if not literal.is_hex:
                return floats.from_number(-0.0 if literal.is_negative and not value else value, type)
            if literal.is_negative or int(value) >> type.bitwidth:
                self.raise_error(f"in hex, {type} is written as its {type.bitwidth} bits, unsigned", start)
            return floats.from_bits(int(value), type)
        if not isa(type, IntegerType | IndexType) or isinstance(value, float):
            self.raise_error(f"this number cannot have the type {type}", start)
        low, high = (-(1 << 63), 1 << 63) if isinstance(type, IndexType) else type.value_range()
        if not low <= value < high:
            self.raise_error(f"this constant is out of range: {type} takes {low} to {high - 1}", start)
        return IntegerAttr(int(value), type)

    def _parse_elements(self, literals: list[_Literal]) -> tuple[int, ...]:
        """Adds one element, or nested lists of them, to `literals`. Gives their shape."""
        start = self.pos
        shapes = self.parse_optional_comma_separated_list(
            self.Delimiter.SQUARE, lambda: self._parse_elements(literals)
        )
        if shapes is None:
            literals.append(self._parse_literal())
            return ()
        if len(set(shapes)) > 1:
            self.raise_error("the entries of this list differ in shape", start)
        return len(shapes), *next(iter(shapes), ())

    def _parse_hex(self) -> bytes:
        start, text = self.pos, self.parse_str_literal()
        if not _HEX.fullmatch(text):
            self.raise_error('expected "0x" and two hex digits for each byte', start)
        return bytes.fromhex(text[2:])

    def _dense(
        self, type: RankedStructure[AnyDenseElement], data: bytes, start: int, *, may_repeat: bool = True
    ) -> DenseIntOrFPElementsAttr:
        if isinstance(type.element_type, ComplexType):
            self.raise_error("complex constants are not supported", start)
        size, count = type.element_type.compile_time_size, math.prod(type.get_shape())
        if len(data) != size * count and not (may_repeat and len(data) == size):
            self.raise_error(f"this constant has {len(data)} bytes, but {type} has {size * count}", start)
        if type.element_type == i1:
            data = i1.pack([-1 if byte else 0 for byte in data])
        if data == data[:size] * (len(data) // size):
            data = data[: size * min(count, 1)]
        return DenseIntOrFPElementsAttr(type, BytesAttr(data))

    def _parse_key(self) -> str:
        return self.parse_optional_identifier() or self.parse_str_literal(" or a name")

    def _parse_builtin_dense_resource_attr(self) -> DenseResourceAttr:
        start = self.pos
        with self.in_angle_brackets():
            key = self._parse_key()
        self.parse_punctuation(":", " in dense_resource attribute")
        resource = DenseResourceAttr.from_params(key, self._parse_dense_literal_type())
        self._resource_uses.setdefault(resource, start)
        return resource

    def _parse_metadata_element(self) -> None:
        """Resources stay with their file. xDSL has one table for the process, where a second use is lost."""

        def group(section: str) -> None:
            owner = self._parse_key()
            self.parse_punctuation(":")
            is_data = (section, owner) == ("dialect_resources", "builtin")
            self.parse_comma_separated_list(self.Delimiter.BRACES, lambda: entry(is_data))

        def entry(is_data: bool) -> None:
            key = self._parse_key()
            self.parse_punctuation(":")
            if not is_data:
                self._consume_token()
                return
            start, blob = self.pos, self._parse_hex()
            if len(blob) < _ALIGNMENT_BYTES or int.from_bytes(blob[:_ALIGNMENT_BYTES]).bit_count() != 1:
                self.raise_error("a resource starts with its alignment: a power of two, in 4 bytes", start)
            self._resources[key] = blob[_ALIGNMENT_BYTES:]

        section = self.parse_keyword_in({"dialect_resources", "external_resources"})
        self.parse_punctuation(":")
        self.parse_comma_separated_list(self.Delimiter.BRACES, lambda: group(section))

    def _inline_resources(self, attributes: MutableMapping[str, Attribute]) -> None:
        for name, found in attributes.items():
            if isinstance(found, DenseResourceAttr) and found.resource_handle.data in self._resources:
                assert isa(found.type, RankedStructure[AnyDenseElement])
                data = self._resources[found.resource_handle.data]
                attributes[name] = self._dense(found.type, data, self._resource_uses[found], may_repeat=False)


def _bytes(number: IntegerAttr | FloatAttr) -> bytes:
    if isinstance(number, FloatAttr):
        bits = floats.to_bits(number.value.data, number.type)
        return bits.to_bytes(number.type.compile_time_size, "little")
    return number.type.pack((number.value.data,))
