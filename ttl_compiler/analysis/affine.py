"""Integers that stand for a whole box of loop iterations and cores at once.

A value is a constant plus multiples of counters. Whatever cannot be answered alike over the whole box raises
`Refine`, which asks the owner of one counter to try again with a smaller or a regrouped range. So every
answer given is exact.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from xdsl.dialects import arith
from xdsl.ir import Operation

from ttl_compiler.ir import scalars
from ttl_compiler.ir.linear import Linear, linear, parts


@dataclass(frozen=True, eq=False)
class Counter:
    """Takes each value from 0 to `size` - 1. The larger the `depth`, the further inside the nest."""

    size: int
    depth: int


class Refine(Exception):
    """Try again with `counter` cut to `size` values, or else taken `period` values at a time."""

    def __init__(self, counter: Counter, *, size: int | None = None, period: int = 1) -> None:
        self.counter, self.size, self.period = counter, size, period


Integer: TypeAlias = int | Linear[Counter]


def over(counter: Counter) -> Integer:
    """The value of a counter."""
    return Linear(0, {counter: 1}) if counter.size > 1 else 0


def at(value: Integer, counters: Mapping[Counter, int]) -> Integer:
    """`value` with some counters fixed."""
    constant, terms = parts(value)
    constant += sum(factor * counters.get(counter, 0) for counter, factor in terms.items())
    return linear(constant, {counter: factor for counter, factor in terms.items() if counter not in counters})


def bounds(value: Integer) -> tuple[int, int]:
    """The least and the greatest value. Both are reached."""
    constant, terms = parts(value)
    spans = [factor * (counter.size - 1) for counter, factor in terms.items()]
    return constant + sum(min(span, 0) for span in spans), constant + sum(max(span, 0) for span in spans)


def concrete(value: Integer) -> int:
    """The value, once the box is so small that it has only one."""
    if isinstance(value, int):
        return value
    raise Refine(_outermost(value.terms), size=1)


def _outermost(counters: Iterable[Counter]) -> Counter:
    return min(counters, key=lambda counter: counter.depth)


def is_negative(value: Integer) -> bool:
    low, high = bounds(value)
    if high < 0 or low >= 0:
        return high < 0
    terms = parts(value)[1]
    factor = terms[counter := _outermost(terms)]
    low, high = bounds(at(value, {counter: 0}))
    if low < 0 <= high:
        raise Refine(counter, size=1)
    # The answer is the same throughout the first value of the outermost counter: keep all that share it.
    raise Refine(counter, size=(-high - 1) // factor + 1 if high < 0 else low // -factor + 1)


def is_zero(value: Integer) -> bool:
    constant, terms = parts(value)
    if not terms or constant % math.gcd(*terms.values()):
        return not terms and not constant
    return not is_negative(value) and not is_negative(-value)


def floor_divide(value: Integer, divisor: int) -> Integer:
    """`divisor` is positive."""
    constant, terms = parts(value)
    quotient = linear(0, {counter: n // divisor for counter, n in terms.items() if not n % divisor})
    uneven = {counter: factor for counter, factor in terms.items() if factor % divisor}
    rest = linear(constant, uneven)
    if len({bound // divisor for bound in bounds(rest)}) > 1:
        period = divisor // math.gcd(uneven[counter := _outermost(uneven)], divisor)
        if counter.size >= 2 * period:
            raise Refine(counter, period=period)
        is_negative(rest - constant // divisor * divisor)
        is_negative(rest - (constant // divisor + 1) * divisor)
    return quotient + constant // divisor


def evaluate(op: Operation, operands: Sequence[Integer | float]) -> Integer | float:
    """The result of a scalar op over the box. Raises Refine or `scalars.UndefinedError`."""
    if any(isinstance(operand, Linear) for operand in operands):
        integers = [operand for operand in operands if not isinstance(operand, float)]
        result = _linear(op, *integers) if len(integers) == len(operands) else None
        if result is not None and op.name in ("arith.cmpi", "emitc.logical_not"):
            return result
        if result is not None and (bits := scalars.width(op.results[0].type)) > 1:
            return _wrapped(result, bits)
    return scalars.evaluate(
        op, [value if isinstance(value, float) else concrete(value) for value in operands]
    )


def _wrapped(value: Integer, bits: int) -> Integer:
    half, (low, high) = 1 << (bits - 1), bounds(value)
    if -half <= low and high < half:
        return value
    return value - floor_divide(value + half, 2 * half) * (2 * half)


def _linear(op: Operation, a: Integer, b: Integer = 0, c: Integer = 0) -> Integer | None:
    """The result where it is affine, before any wrap-around."""
    name = op.name.partition(".")[2]
    match name:
        case "index_cast" | "extsi" | "trunci" | "unary_plus":
            return a
        case "unary_minus" | "bitwise_not":
            return -a - (name == "bitwise_not")
        case "addi" | "subi":
            return a + b if name == "addi" else a - b
        case "muli":
            if isinstance(a, int):
                return b * a
            if isinstance(b, int):
                return a * b
            raise Refine(_outermost([*a.terms, *b.terms]), size=1)
        case "minsi" | "maxsi":
            return a if is_negative(a - b) == (name == "minsi") else b
        case "select":
            return b if a else c
        case "logical_not":
            return int(is_zero(a))
        case "cmpi":
            assert isinstance(op, arith.CmpiOp)
            return int(_compare(scalars.predicate(op), a, b))
        case "andi" if isinstance(a, int):
            return _by_constant(name, b, a)
        case _:
            return _by_constant(name, a, b) if isinstance(b, int) else None


def _compare(predicate: str, a: Integer, b: Integer) -> bool:
    if predicate in ("eq", "ne"):
        return is_zero(a - b) == (predicate == "eq")
    if predicate[0] == "u":
        a, b = (value + (1 << 64) * is_negative(value) for value in (a, b))
    lesser, greater = (a, b) if predicate[1] == "l" else (b, a)
    return is_negative(lesser - greater - (predicate[2] == "e"))


def _by_constant(name: str, a: Integer, b: int) -> Integer | None:
    match name:
        case "shli" | "shrsi" if 0 <= b < 32:
            return a * (1 << b) if name == "shli" else floor_divide(a, 1 << b)
        case "andi" if b >= 0:
            # Only the low bits of `a` matter, and they repeat.
            low = a - floor_divide(a, 1 << b.bit_length()) * (1 << b.bit_length())
            return low if not b & (b + 1) else concrete(low) & b
        case "floordivsi" | "ceildivsi" if b > 0:
            return floor_divide(a + (b - 1) * (name == "ceildivsi"), b)
        case "divsi" | "remsi" | "divui" | "remui" if b > 0:
            if is_negative(a) and name[3] == "u":
                return None
            quotient = -floor_divide(-a, b) if is_negative(a) else floor_divide(a, b)
            return quotient if name[:3] == "div" else a - quotient * b
        case _:
            return None
