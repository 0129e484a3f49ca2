"""What happens to one element, as a graph of TTL ops that Python's operators build."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

from xdsl.ir import Operation, SSAValue

from ttl_compiler import floats
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import Tensor
from ttl_compiler.formats import DType

Operand: TypeAlias = "Node | float"
ERFC = (
    *(0.010664166, -0.06636979, 0.04639292, 0.097106434, -0.10291161),
    *(-0.17200623, 0.14574026, 0.55894274, 0.68716097, 0.51079136),
)
"""erfc(x) e^(x^2) / t in t - 1/2, where t = 2 / (2 + x): a least-squares fit on [0, 11], good to 5e-8."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One TTL op. A comparison gives a mask: 1 or 0 in the type of what was compared."""

    graph: Graph
    kind: str
    """`argument`, `fill`, `scale`, `cast`, `select`, or a key of `ttl.UNARY` or `ttl.BINARY`."""
    dtype: DType
    operands: tuple[Node, ...]
    number: float
    """The index of an argument, or the constant of a fill or a scale."""
    source: Operation

    @property
    def constant(self) -> float | None:
        return self.number if self.kind == "fill" else None

    def op(self, operands: Sequence[SSAValue], block: Tensor) -> ttl.ArithmeticOp:
        """The op of any node but an argument, with a result of the type `block`."""
        return op_of(self.kind, operands, self.number, block)

    def like(self, other: Operand) -> Node:
        """`other` in this node's type."""
        return other.to(self.dtype) if isinstance(other, Node) else self.graph.fill(other, self.dtype)

    def apply(self, kind: str, *others: Operand) -> Node:
        return self.graph.node(kind, self.dtype, (self, *map(self.like, others)))

    def to(self, dtype: DType) -> Node:
        if dtype == self.dtype:
            return self
        if self.constant is not None:
            return self.graph.fill(self.constant, dtype)
        # No chip converts between the two 16-bit types.
        return self.graph.node("cast", dtype, (self if dtype == "f32" else self.to("f32"),))

    def __add__(self, other: Operand) -> Node:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Node:
        return self.apply("sub", other)

    def __rsub__(self, other: float) -> Node:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Node:
        other = self.like(other)
        for block, factor in (self, other.constant), (other, self.constant):
            if factor is not None:
                return self.graph.node("scale", self.dtype, (block,), factor)
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Node:
        divisor = self.like(other).constant
        # Only the inverse of a power of two is exact.
        if divisor and abs(math.frexp(divisor)[0]) == 0.5 and 2**-14 <= abs(divisor) <= 2**14:
            return self * (1 / divisor)
        return self.apply("div", other)

    def __rtruediv__(self, other: float) -> Node:
        return self.like(other) / self

    def __neg__(self) -> Node:
        return self.apply("neg") if self.constant is None else self.like(-self.constant)

    def __abs__(self) -> Node:
        return self.apply("abs") if self.constant is None else self.like(abs(self.constant))

    def __lt__(self, other: Operand) -> Node:
        return self.apply("lt", other)

    def __gt__(self, other: Operand) -> Node:
        return self.apply("gt", other)

    def __ge__(self, other: Operand) -> Node:
        return self.apply("ge", other)

    def equals(self, other: Operand) -> Node:
        return self.apply("eq", other)

    def differs(self, other: Operand) -> Node:
        return self.apply("ne", other)

    def __and__(self, mask: Node) -> Node:
        return self.apply("min", mask)

    def __or__(self, mask: Node) -> Node:
        return self.apply("max", mask)

    def __invert__(self) -> Node:
        return self.operands[1] if self.is_inverted else 1 - self

    @property
    def is_inverted(self) -> bool:
        """Whether this mask is `~` of another."""
        return self.kind == "sub" and self.operands[0].constant == 1


def op_of(kind: str, operands: Sequence[SSAValue], number: float, block: Tensor) -> ttl.ArithmeticOp:
    match kind:
        case "fill":
            return ttl.FillOp(number, block)
        case "scale":
            return ttl.ScaleOp(operands[0], number)
        case "cast":
            return ttl.TypecastOp(operands[0], block.element_type)
        case "select":
            return ttl.SelectOp(*operands)
        case _:
            return ttl.UNARY[kind](*operands) if kind in ttl.UNARY else ttl.BINARY[kind](*operands)


def where(mask: Node, if_true: Operand, if_false: Node) -> Node:
    """A select, in the type of `if_false`."""
    if_true = if_false.like(if_true)
    if mask.constant is not None:
        return if_true if mask.constant else if_false
    if mask.is_inverted:
        return where(~mask, if_false, if_true)
    return if_false.like(mask).apply("select", if_true, if_false)


class Graph:
    """Makes each distinct node once. New nodes stand for the op `source`."""

    def __init__(self, source: Operation, *, fast_math: bool = False) -> None:
        self.source, self.fast_math = source, fast_math
        self._nodes: dict[tuple[str, DType, tuple[Node, ...], str], Node] = {}

    def node(self, kind: str, dtype: DType, operands: tuple[Node, ...] = (), number: float = 0) -> Node:
        # The text of the number tells 0 from -0, and makes NaN equal to itself.
        key = (kind, dtype, operands, repr(number))
        return self._nodes.setdefault(key, Node(self, kind, dtype, operands, number, self.source))

    def fill(self, value: float, dtype: DType) -> Node:
        return self.node("fill", dtype, number=floats.nearest(value, dtype))

    def needed_for(self, results: Iterable[Node]) -> list[Node]:
        """The nodes that `results` depend on, each after its operands."""
        needed = set(results)
        for node in reversed(self._nodes.values()):
            if node in needed:
                needed.update(node.operands)
        return [node for node in self._nodes.values() if node in needed]


def polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    """The highest power comes first."""
    return reduce(
        lambda total, coefficient: total * x + coefficient, coefficients[1:], x.like(coefficients[0])
    )
