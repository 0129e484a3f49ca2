"""Integer elements in terms of TTL ops: in `f32` while that is exact, and otherwise in `i32`, which wraps.

MLIR's integers have no sign. An `Integer` is any number with the same low bits, until an op needs a sign.
"""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

from ttl_compiler.diagnostics import error
from ttl_compiler.ir.expressions import Graph, Node, where

EXACT = 2**24 - 1
I32 = -(2**31), 2**31 - 1
_HALF = 16


class Integer(NamedTuple):
    node: Node
    low: int
    high: int

    @staticmethod
    def of(graph: Graph, number: int) -> Integer:
        if abs(number) <= EXACT or not I32[0] <= number <= I32[1]:
            return Integer(graph.fill(number, "f32"), number, number)
        high, low = (graph.fill(part, "i32") for part in (number & -(1 << _HALF), number % (1 << _HALF)))
        return Integer(high + low, number, number)

    @staticmethod
    def within(node: Node, low: int, high: int) -> Integer:
        """Holds `node` as its bounds require."""
        if low == high:
            return Integer.of(node.graph, low)
        if max(-low, high) > EXACT:
            return Integer(node.to("i32"), low, high)
        return Integer(node.to("f32") if node.dtype == "i32" else node, low, high)

    @staticmethod
    def mask(node: Node) -> Integer:
        return Integer(node, 0, 1) if node.constant is None else Integer.of(node.graph, int(node.constant))

    @property
    def constant(self) -> int | None:
        return self.low if self.low == self.high else None

    @property
    def is_small(self) -> bool:
        return max(-self.low, self.high) <= EXACT

    @property
    def real(self) -> Node:
        return self.node.to("f32")

    @property
    def wide(self) -> Node:
        check_range(self.node.graph, self.low, self.high)
        return self.node.to("i32")

    def like(self, other: Integer | int) -> Integer:
        return other if isinstance(other, Integer) else Integer.of(self.node.graph, other)

    def read(self, bits: int, *, signed: bool) -> Integer:
        """The number that its low bits are."""
        least = -(1 << bits - 1) if signed else 0
        if least <= self.low and self.high < least + (1 << bits):
            return self
        if self.constant is not None:
            return self.like((self.constant - least) % (1 << bits) + least)
        if bits > _HALF:
            check_range(self.node.graph, 0, 1 << bits)
        number = field(self, 0, bits).real
        return Integer(
            number - (number >= -least) * (1 << bits) if signed else number, least, least + (1 << bits) - 1
        )


def check_range(graph: Graph, low: int, high: int) -> None:
    if low < I32[0] or high > I32[1]:
        text = f"{graph.source.name} may need more than the 32 signed bits that a chip has for an integer"
        raise error(graph.source, f"{text}: compute in i32 or in floats")


def arithmetic(kind: str, a: Integer, b: Integer | int, bits: int = 32) -> Integer:
    """`add`, `sub`, `mul`, `max` or `min`."""
    b = a.like(b)
    exact = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__, "max": max, "min": min}[kind]
    ends = [exact(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    low, high = min(ends), max(ends)
    if kind in ("max", "min") and (a.low >= b.high or b.low >= a.high):
        return a if (a.low >= b.high) == (kind == "max") else b
    if b.constant == int(kind == "mul") and kind in ("add", "sub", "mul"):
        return a
    if a.constant == int(kind == "mul") and kind in ("add", "mul"):
        return b
    if max(-low, high) <= EXACT and ((a.is_small and b.is_small) or kind in ("max", "min") or low == high):
        return Integer.within(a.real * b.real if kind == "mul" else a.real.apply(kind, b.real), low, high)
    if bits > 32:
        check_range(a.node.graph, low, high)
    return Integer.within(
        a.wide.apply(kind, b.wide), *((low, high) if I32[0] <= low <= high <= I32[1] else I32)
    )


def compare(relation: str, a: Integer, b: Integer | int) -> Integer:
    """Of the numbers as they are held."""
    b = a.like(b)
    if relation in ("gt", "ge"):
        return compare(relation.replace("g", "l"), b, a)
    if a.high < b.low or a.low > b.high or a.low == a.high == b.low == b.high:
        return a.like(int(getattr(int, f"__{relation}__")(a.low, b.low)))
    if relation in ("lt", "le") and (a.low >= b.high if relation == "lt" else a.high <= b.low):
        return a.like(int(relation == "le"))
    if a.is_small or b.is_small:
        # Rounding keeps the order between a large number and a small one.
        return Integer.mask(a.real.apply(relation, b.real))
    other = {"lt": a.wide.apply("max", b.wide), "le": a.wide.apply("min", b.wide)}.get(relation, b.wide)
    return Integer.mask((other - a.wide).to("f32").apply("ne" if relation in ("lt", "ne") else "eq", 0))


def select(mask: Integer, a: Integer, b: Integer) -> Integer:
    if mask.constant is not None:
        return a if mask.constant else b
    low, high = min(a.low, b.low), max(a.high, b.high)
    if a.is_small and b.is_small:
        return Integer.within(where(mask.node, a.real, b.real), low, high)
    return Integer(b.wide + (a.wide - b.wide).apply("mul", mask.wide), low, high)


def divide(a: Integer, b: Integer) -> tuple[Integer, Integer]:
    """Towards zero. Each estimate stays a little short, so the remainder keeps its sign."""
    is_small, most = a.is_small and b.is_small, max(-a.low, a.high)
    rest, divisor = (a.real, b.real) if is_small else (a.wide, b.wide)
    total = rest.like(0)
    for _ in range(1 if most < 2**18 else 2):
        part = rest.like((rest.to("f32") / b.real * (1 - 2**-20)).apply("trunc"))
        total, rest = total + part, rest - part * divisor
    sign = a.real.apply("sign")
    step = sign * b.real.apply("sign")
    step = rest.like(step * ((rest - rest.like(step) * divisor).to("f32") * sign >= 0))
    limit, most = max(-b.low, b.high) - 1, min(most // max(b.low, 1), I32[1])
    return (
        Integer.within(total + step, -most - (most == I32[1]) if min(a.low, b.low) < 0 else 0, most),
        Integer.within(rest - step * divisor, max(min(a.low, 0), -limit), min(max(a.high, 0), limit)),
    )


def _halves(x: Integer) -> tuple[Node, Node]:
    """In f32: the high 16 bits with their sign, and the low ones with none."""
    low = x.wide.apply("mul", 1 << _HALF).to("f32") * 2.0**-_HALF
    low = low + (low < 0) * (1 << _HALF)
    return (x.wide - low.to("i32")).to("f32") * 2.0**-_HALF, low


def _scaled(x: Node, exponent: Node) -> Node:
    return (x * (exponent.apply("exp2") if exponent.constant is None else 2.0**exponent.constant)).apply(
        "floor"
    )


def shift_right(x: Integer, count: Integer) -> Integer:
    """Rounds down."""
    ends = [end >> max(shift, 0) for end in (x.low, x.high) for shift in (count.low, min(count.high, 63))]
    if x.is_small:
        return Integer.within(_scaled(x.real, -count.real), min(ends), max(ends))
    high, low = _halves(x)
    node = _scaled(high * (1 << _HALF), -count.real).to("i32") + _scaled(low, -count.real).to("i32")
    return Integer.within(node, min(ends), max(ends))


def shift_left(x: Integer, count: Integer, bits: int) -> Integer:
    count = arithmetic("min", arithmetic("max", count, 0), bits - 1)
    first = arithmetic("min", count, _HALF)
    second = Integer.within(count.real - first.real, max(count.low - _HALF, 0), max(count.high - _HALF, 0))
    for part in first, second:
        x = arithmetic("mul", x, Integer.within(part.real.apply("exp2"), 1 << part.low, 1 << part.high), bits)
    return x


def field(x: Integer, first: int, count: int) -> Integer:
    """Some of its bits, which lie in one half of the 32."""
    if x.constant is not None:
        return x.like((x.constant >> first) % (1 << count))
    number, first = (x.real, first) if x.is_small else (_halves(x)[first < _HALF], first % _HALF)
    number = _scaled(number, number.like(-first)) if first else number
    if not x.is_small or x.low < 0 or x.high >> first + count:
        number = number - _scaled(number, number.like(-count)) * (1 << count)
    return Integer(number, 0, (1 << count) - 1)


def bitwise(kind: str, a: Integer, b: Integer) -> Integer:
    """`and`, `or` or `xor`, in two's complement."""
    a, b = (b, a) if a.constant is not None else (a, b)
    lengths = [max(x.high, ~x.low).bit_length() for x in (a, b)]
    length = min((n for n, x in zip(lengths, (a, b), strict=True) if x.low >= 0), default=max(lengths))
    both = arithmetic("mul", arithmetic("mul", compare("lt", a, 0), compare("lt", b, 0)), -(1 << length))

    def run_of(bit: int) -> object:
        return bit if b.constant is None else (b.constant >> bit & 1, bit // _HALF)

    for first, *others in (run for _, run in groupby(range(length), run_of)):
        other = field(b, first, 1)
        both = arithmetic(
            "add",
            both,
            arithmetic("mul", arithmetic("mul", field(a, first, 1 + len(others)), other), 1 << first),
        )
    if kind == "and":
        return both
    result = arithmetic("sub", arithmetic("add", a, b), arithmetic("mul", both, 1 + (kind == "xor")))
    return Integer.within(
        result.node, -(1 << max(lengths)) * (min(a.low, b.low) < 0), (1 << max(lengths)) - 1
    )
