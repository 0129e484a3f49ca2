"""A constant plus multiples of unknowns. One with no unknown left is a plain `int`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from ttl_compiler.ir.scalars import integer_constant, width

_Unknown = TypeVar("_Unknown", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Linear(Generic[_Unknown]):
    constant: int
    terms: Mapping[_Unknown, int]
    """Never empty, and no factor is zero."""

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    def __add__(self, other: int | Linear[_Unknown]) -> int | Linear[_Unknown]:
        if isinstance(other, int):
            return Linear(self.constant + other, self.terms)
        sums = {unknown: self.terms.get(unknown, 0) + factor for unknown, factor in other.terms.items()}
        return linear(self.constant + other.constant, {**self.terms, **sums})

    def __mul__(self, other: int) -> int | Linear[_Unknown]:
        return linear(self.constant * other, {unknown: n * other for unknown, n in self.terms.items()})

    def __neg__(self) -> int | Linear[_Unknown]:
        return self * -1

    def __sub__(self, other: int | Linear[_Unknown]) -> int | Linear[_Unknown]:
        return self + -other

    def __rsub__(self, other: int) -> int | Linear[_Unknown]:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__


Index: TypeAlias = int | Linear[SSAValue]


def linear(constant: int, terms: Mapping[_Unknown, int]) -> int | Linear[_Unknown]:
    kept = {unknown: factor for unknown, factor in terms.items() if factor}
    return Linear(constant, kept) if kept else constant


def parts(form: int | Linear[_Unknown]) -> tuple[int, Mapping[_Unknown, int]]:
    """The constant and the terms."""
    return (form, {}) if isinstance(form, int) else (form.constant, form.terms)


def dot(forms: Sequence[int | Linear[_Unknown]], factors: Sequence[int]) -> int | Linear[_Unknown]:
    return sum(form * factor for form, factor in zip(forms, factors, strict=False))


def index_of(value: SSAValue, depth: int = 0) -> Index:
    """`value` in terms of those that it is computed from, up to `depth` sums and products back."""
    op = value.owner
    if (number := integer_constant(value)) is not None:
        return number
    if depth and isinstance(op, arith.IndexCastOp) and width(op.input.type) == width(value.type):
        return index_of(op.input, depth)
    if depth and isinstance(op, arith.AddiOp | arith.SubiOp | arith.MuliOp):
        left, right = index_of(op.lhs, depth - 1), index_of(op.rhs, depth - 1)
        if not isinstance(op, arith.MuliOp):
            return left + right if isinstance(op, arith.AddiOp) else left - right
        if isinstance(left, int):
            return right * left
        if isinstance(right, int):
            return left * right
    return Linear(0, {value: 1})


def expanded(value: SSAValue) -> Index:
    """As far back as index arithmetic usually goes. Each level may double the work."""
    return index_of(value, 8)
