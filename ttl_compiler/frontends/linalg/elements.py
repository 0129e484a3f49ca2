"""What each op of `arith` and `math` does to one element. `f64` is computed as `f32`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import f64
from xdsl.ir import Attribute, Operation

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.diagnostics import error, note, remark
from ttl_compiler.dialects import ttl
from ttl_compiler.formats import FLOATS, DType, listed
from ttl_compiler.frontends import formulas
from ttl_compiler.frontends.linalg import integers
from ttl_compiler.frontends.linalg.indices import Atom, Index
from ttl_compiler.frontends.linalg.integers import EXACT, I32, Integer
from ttl_compiler.frontends.linalg.intervals import interval
from ttl_compiler.frontends.linalg.leaves import Expressions
from ttl_compiler.interp.elements import evaluate
from ttl_compiler.ir.expressions import Node, where
from ttl_compiler.ir.polynomials import Size, is_at_least, value_at
from ttl_compiler.ir.scalars import predicate, width

Value: TypeAlias = Node | Integer | Index | float | Operation
"""A float; an integer; one that is a form of the loops' variables; an `f64` constant; or a `tensor.empty`."""

_FLOAT_CASTS = ("arith.extf", "arith.truncf", "arith.convertf")
_INTEGER_CASTS = ("index_cast", "index_castui", "extsi", "extui", "trunci")
_MOST_CONVERTED = 2_100_000_000
"""Of an `i64` that was a float. It leaves room in 32 bits to add an offset."""


def float_type(op: Operation, type: Attribute) -> DType:
    if (element := element_type(type)) not in (*ttl.FLOAT_TYPES.values(), f64):
        raise error(op, f"{op.name} is not supported on {element}: only on {listed(FLOATS)}")
    return "f32" if element == f64 else ttl.dtype_of(element)


def bits_of(type: Attribute) -> int:
    return width(element_type(type))


class Elements:
    """With `folds`, arithmetic on float constants is done here, as the interpreter does it."""

    def __init__(self, expressions: Expressions, sizes: Sizes, *, folds: bool) -> None:
        self._expressions = expressions
        self._graph = expressions.graph
        self._sizes = sizes
        self._folds = folds

    def constant(self, op: Operation, number: float, type: Attribute) -> Value:
        if bits := bits_of(type):
            return Integer.of(self._graph, int(number != 0)) if bits == 1 else Index(int(number))
        return float(number) if element_type(type) == f64 else self._graph.fill(number, float_type(op, type))

    def real(self, op: Operation, value: Value) -> Node:
        if isinstance(value, Operation):
            raise error(
                op, f"{op.name} reads elements that nothing has written", note(value, "they come from here")
            )
        if isinstance(value, Integer | Index):
            raise error(op, f"{op.name} is not supported on integers")
        return value if isinstance(value, Node) else self._graph.fill(value, "f32")

    def integer(self, op: Operation, value: Value) -> Integer:
        if isinstance(value, Integer):
            return value
        if not isinstance(value, Index):
            self.real(op, value)
            raise error(op, f"{op.name} is not supported on floats")
        if not value.terms and isinstance(value.constant, int):
            return Integer.of(self._graph, value.constant)
        low, high = value.bounds()
        for size in (size for size in (-low, high) if not isinstance(size, int) and not is_at_least(0, size)):
            if is_at_least(size, value_at(size, 0)):
                self._sizes.limit(
                    op, size, EXACT, "this op computes on an index or a size, which must stay below 2^24"
                )
        ends = [value_at(end, n) for end in (low, high) for n in (0, self._sizes.most)]
        if max(map(abs, ends)) > EXACT:
            raise error(op, f"{op.name} computes on an index that may pass 2^24, which is not supported")
        node = self._with_digits(op, value).node if value.buried else self._expressions.leaf(value, "f32")
        return Integer.within(node, min(ends), max(ends))

    def _with_digits(self, op: Operation, value: Index) -> Integer:
        plain: dict[Atom, Size] = {atom: n for atom, n in value.terms.items() if atom in value.variables}
        total = self.integer(op, Index(value.constant, plain))
        for digit in (digit for digit in value.digits() if digit in value.terms):
            parts = self._floor_divide(self.integer(op, digit.index), self.integer(op, Index(digit.divisor)))
            factor = self.integer(op, Index(value.terms[digit]))
            total = integers.arithmetic(
                "add", total, integers.arithmetic("mul", parts[digit.is_remainder], factor)
            )
        return total

    def compute(self, op: Operation, operands: Sequence[Value]) -> Value:
        self._graph.source = op
        if self._folds or any(isinstance(value, float) for value in operands):
            numbers = [value.constant if isinstance(value, Node) else value for value in operands]
            if all(isinstance(number, float) for number in numbers):
                with np.errstate(all="ignore"):
                    number = evaluate(op, [np.asarray(number) for number in numbers]).item()
                return self.constant(op, number, op.results[0].type)
        if isinstance(op, arith.SelectOp):
            return self._select(op, *operands)
        if isinstance(op, arith.CmpfOp):
            return Integer.mask(self._compare(op, *operands))
        if op.name in ("arith.sitofp", "arith.uitofp"):
            return self._to_float(op, self.integer(op, operands[0]))
        if bits_of(op.operands[0].type):
            return self._symbolic(op, operands) or self._on_integers(
                op, [self.integer(op, v) for v in operands]
            )
        first = self.real(op, operands[0])
        if op.name in ("arith.fptosi", "arith.fptoui"):
            return self._to_integer(op, first)
        if op.name in _FLOAT_CASTS:
            return first.to(float_type(op, op.results[0].type))
        if op.name in formulas.COMPOSED:
            others = [
                self._exponent(op, v) if op.name == "math.fpowi" else self.real(op, v) for v in operands[1:]
            ]
            wide = [node.to("f32") for node in (first, *others)]
            return formulas.COMPOSED[op.name](*wide).to(float_type(op, op.results[0].type))
        if op.name not in formulas.EXACT:
            raise error(op, f"{op.name} is not supported in a tensor program")
        result = formulas.EXACT[op.name](*(self.real(op, value) for value in operands))
        return Integer.mask(result) if bits_of(op.results[0].type) else result

    def _exponent(self, op: Operation, value: Value) -> Node:
        exponent = self.integer(op, value).read(bits_of(op.operands[1].type), signed=True)
        if not exponent.is_small:
            raise error(op, "the exponent of math.fpowi must be known to be below 2^24")
        return exponent.real

    def _select(self, op: Operation, condition: Value, a: Value, b: Value) -> Value:
        mask = self.integer(op, condition)
        if mask.constant is not None:
            return a if mask.constant else b
        if bits_of(op.results[0].type):
            return integers.select(mask, self.integer(op, a), self.integer(op, b))
        return where(mask.node, self.real(op, a), self.real(op, b))

    def _compare(self, op: arith.CmpfOp, a: Value, b: Value) -> Node:
        """An `f64` constant that is no `f32` lies between two, and the relation picks one."""
        name = predicate(op)
        sides = [self.real(op, a), self.real(op, b)]
        for side, number in enumerate((a, b)):
            if (
                isinstance(number, float)
                and (near := sides[side].number) != number
                and not math.isnan(number)
            ):
                is_up = (
                    (name[1:] in ("lt", "ge")) == bool(side) if name[1:] in ("lt", "ge", "gt", "le") else None
                )
                if is_up is None and name[1:] in ("eq", "ne"):
                    other = sides[not side]
                    return formulas.compare(
                        {"oeq": "false", "ueq": "uno", "one": "ord", "une": "true"}[name], other, other
                    )
                if is_up != (near > number):
                    beyond = np.nextafter(np.float32(near), np.float32(math.inf if is_up else -math.inf))
                    sides[side] = sides[side].like(float(beyond))
        return formulas.compare(name, *sides)

    def _to_float(self, op: Operation, x: Integer) -> Node:
        dtype = float_type(op, op.results[0].type)
        bits = bits_of(op.operands[0].type)
        is_signed = "sito" in op.name
        if bits == 1:
            # A true `i1` is -1 as a signed integer.
            return 0 - x.node.to(dtype) if is_signed else x.node.to(dtype)
        if not is_signed and bits >= 32 and x.low < 0 and x.constant is None:
            return (x.real + (x.real < 0) * 2.0**bits).to(dtype)
        x = x.read(bits, signed=is_signed)
        return x.real.to(dtype) if x.constant is None else self._graph.fill(x.constant, dtype)

    def _to_integer(self, op: Operation, x: Node) -> Integer:
        """torch-mlir makes a `uint8` with `fptosi`, so a narrow type takes both ranges."""
        bits, whole = bits_of(op.results[0].type), x.to("f32").apply("trunc")
        if bits == 1:
            return Integer.mask(whole.differs(0))
        if bits < 24:
            return Integer(whole, -(1 << bits - 1) * (op.name == "arith.fptosi"), (1 << bits) - 1)
        low, high = interval(op.operands[0], self._sizes)
        if I32[0] < low <= high < I32[1]:
            return Integer.within(whole, int(low), int(high))
        if bits > 32:
            remark(op, f"{op.name} gives 32 bits on a chip: its operand must lie within ±2.1e9")
            return Integer.within(whole, -_MOST_CONVERTED, _MOST_CONVERTED)
        if op.name == "arith.fptoui":
            whole = whole - (whole >= 2.0**31) * 2.0**32
        return Integer.within(whole, *I32)

    def _symbolic(self, op: Operation, operands: Sequence[Value]) -> Value | None:
        """Keeps the form of an index, for `tensor.extract` and for cheap masks."""
        a, b, name = operands[0], operands[-1], op.name.removeprefix("arith.")
        if not isinstance(a, Index) or not isinstance(b, Index) or bits_of(op.operands[0].type) < 32:
            return None
        is_positive = is_at_least(a.bounds()[0], 0) and is_at_least(b.bounds()[0], 0)
        if name in ("index_cast", "extsi", "trunci") and bits_of(op.results[0].type) >= 32:
            return a if a.terms or not isinstance(a.constant, int) else None
        if name in ("addi", "subi"):
            return a + b if name == "addi" else a - b
        if name == "muli" and not (a.terms and b.terms):
            return a * b.constant if a.terms else b * a.constant
        if (
            name[-5:-2] in ("div", "rem")
            and name[0] != "c"
            and is_positive
            and not b.terms
            and b.constant != 0
        ):
            return a.divide(b.constant)[name[0] == "r"]
        return None

    def _on_integers(self, op: Operation, operands: Sequence[Integer]) -> Value:
        name, bits = op.name.partition(".")[2], bits_of(op.operands[0].type)
        if op.name in formulas.MASKS and bits == 1:
            a, b = operands if operands[0].constant is None else operands[::-1]
            if b.constant is not None and name != "xori":
                return a if b.constant == (name == "andi") else b
            return Integer.mask(formulas.MASKS[op.name](a.node, b.node))
        relation = predicate(op) if isinstance(op, arith.CmpiOp) else ""
        is_signed = not (name.endswith("ui") or relation.startswith("u") or relation in ("eq", "ne"))
        if relation and bits >= 32 and not is_signed:
            flips = relation[0] == "u" and min(x.low for x in operands) < 0
            a, b = (integers.arithmetic("add", x.read(bits, signed=True), I32[0] * flips) for x in operands)
            return integers.compare(relation[-2:], a, b)
        if name in ("addi", "subi", "muli"):
            result = integers.arithmetic(name[:3], operands[0], operands[1], bits)
        elif name in ("andi", "ori", "xori"):
            result = integers.bitwise(name[:-1], *operands)
        elif name == "shli":
            result = integers.shift_left(operands[0], operands[1].read(bits, signed=True), bits)
        elif name == "trunci":
            result = operands[0]
        elif name == "shrui" and bits == 32 and operands[0].low < 0:
            x, count = operands
            top = integers.shift_left(
                integers.compare("lt", x, 0), integers.arithmetic("sub", x.like(31), count), bits
            )
            result = integers.arithmetic(
                "add", integers.shift_right(x, count), integers.arithmetic("mul", top, 2)
            )
        else:
            result = self._on_numbers(
                op, relation[-2:] or name, [x.read(bits, signed=is_signed) for x in operands]
            )
        if bits_of(op.results[0].type) == 1:
            return result.read(1, signed=False)
        result = result.read(32, signed=True) if bits_of(op.results[0].type) == 32 else result
        return result if result.constant is None else Index(result.constant)

    def _on_numbers(self, op: Operation, name: str, operands: Sequence[Integer]) -> Integer:
        """The ops for which the sign matters."""
        a, b = operands[0], operands[-1]
        if name in _INTEGER_CASTS:
            return a
        if isinstance(op, arith.CmpiOp):
            return integers.compare(name, a, b)
        if name[:3] in ("max", "min"):
            return integers.arithmetic(name[:3], a, b)
        if name == "absi":
            return integers.arithmetic("max", a, integers.arithmetic("sub", a.like(0), a))
        if name[:3] == "shr":
            return integers.shift_right(a, b)
        if name == "floordivsi":
            return self._floor_divide(a, b)[0]
        if name[:7] == "ceildiv":
            whole, rest = self._floor_divide(a, b)
            return integers.arithmetic("add", whole, integers.compare("ne", rest, 0))
        if name[:3] in ("div", "rem"):
            return integers.divide(a, b)[name[0] == "r"]
        raise error(op, f"{op.name} is not supported in a tensor program")

    @staticmethod
    def _floor_divide(a: Integer, b: Integer) -> tuple[Integer, Integer]:
        whole, rest = integers.divide(a, b)
        if min(a.low, b.low) >= 0:
            return whole, rest
        is_over = Integer.mask(rest.real * b.real < 0)
        return integers.arithmetic("sub", whole, is_over), integers.arithmetic(
            "add", rest, integers.arithmetic("mul", b, is_over)
        )
