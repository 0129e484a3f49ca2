"""Indices into tensors, as sums of multiples of loop variables. A reshape adds quotients and remainders."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from ttl_compiler.ir.linear import parts
from ttl_compiler.ir.polynomials import (
    Size,
    is_at_least,
    quotient,
    substituted,
    times,
    unknown,
    unknowns,
    volume,
)

Bounds: TypeAlias = tuple[Size, Size]
"""The least and the greatest."""
Name: TypeAlias = tuple[Size, int, str]
"""The size of a whole axis, which of that size it is, and the way to a part that has been split off."""


@dataclass(frozen=True, eq=False)
class Variable:
    name: Name
    size: Size

    @property
    def bounds(self) -> Bounds:
        return 0, self.size - 1

    @property
    def is_open(self) -> bool:
        return not isinstance(self.size, int)


@dataclass(frozen=True)
class Digit:
    """`index // divisor`, or with `is_remainder` what that leaves."""

    index: Index
    divisor: Size
    is_remainder: bool
    bounds: Bounds = field(compare=False)


Atom: TypeAlias = Variable | Digit
Ranges: TypeAlias = Mapping[Variable, Bounds]
_UNGUARDED: Ranges = {}
Guards: TypeAlias = tuple[tuple["Index", Size], ...]
"""An element matters only where each of these indices is from 0 to before its size."""


@dataclass(frozen=True)
class Index:
    constant: Size = 0
    terms: Mapping[Atom, Size] = field(default_factory=dict[Atom, Size])

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    def __add__(self, other: Index | Size) -> Index:
        if not isinstance(other, Index):
            return Index(self.constant + other, self.terms)
        terms = {**self.terms, **{atom: self.terms.get(atom, 0) + n for atom, n in other.terms.items()}}
        return Index(self.constant + other.constant, {atom: n for atom, n in terms.items() if n != 0})

    def __mul__(self, factor: Size) -> Index:
        terms = {atom: times(n, factor) for atom, n in self.terms.items()} if factor != 0 else {}
        return Index(times(self.constant, factor), terms)

    def __sub__(self, other: Index | Size) -> Index:
        return self + other * -1

    @cached_property
    def variables(self) -> frozenset[Variable]:
        own = ({atom} if isinstance(atom, Variable) else atom.index.variables for atom in self.terms)
        return frozenset[Variable]().union(*own)

    @cached_property
    def buried(self) -> frozenset[Variable]:
        """The variables inside its digits."""
        return frozenset[Variable]().union(*(a.index.variables for a in self.terms if isinstance(a, Digit)))

    def digits(self) -> Iterator[Digit]:
        for atom in self.terms:
            if isinstance(atom, Digit):
                yield from (atom, *atom.index.digits())

    def without(self, *variables: Variable | None) -> Index:
        return Index(self.constant, {atom: n for atom, n in self.terms.items() if atom not in variables})

    def bounds(self, ranges: Ranges = _UNGUARDED) -> Bounds:
        low = high = self.constant
        for atom, factor in self.terms.items():
            ends = ranges.get(atom, atom.bounds) if isinstance(atom, Variable) else atom.bounds
            first, last = ends if is_at_least(factor, 0) else ends[::-1]
            low, high = low + times(first, factor), high + times(last, factor)
        return low, high

    def lies_below(self, size: Size, ranges: Ranges = _UNGUARDED) -> bool:
        """Whether it is from 0 to before `size`, if anything is."""
        low, high = self.bounds(ranges)
        nonzero = {} if parts(size)[0] else {number: unknown(number) + 1 for number in unknowns(size)}
        return is_at_least(low, 0) and is_at_least(substituted(size - high, nonzero), 1)

    def divide(self, divisor: Size, ranges: Ranges = _UNGUARDED) -> tuple[Index, Index]:
        """Rounds down."""
        shares = {
            atom: share for atom, n in self.terms.items() if (share := quotient(n, divisor)) is not None
        }
        rest = Index(self.constant, {atom: n for atom, n in self.terms.items() if atom not in shares})
        low = rest.bounds(ranges)[0]
        carry = (
            low // divisor
            if isinstance(low, int) and isinstance(divisor, int)
            else quotient(low, divisor) or 0
        )
        whole, rest = Index(carry, shares), rest - times(carry, divisor)
        if rest.lies_below(divisor, ranges):
            return whole, rest
        low, high = rest.bounds()
        if isinstance(low, int) and isinstance(high, int) and isinstance(divisor, int):
            low, high = low // divisor, high // divisor
        elif (count := quotient(high + 1, divisor)) is not None:
            high = count - 1
        plain = rest.recombined()
        above = Digit(plain, divisor, False, (low, high))
        below = Digit(plain, divisor, True, (0, divisor - 1))
        return whole + Index(0, {above: 1}), Index(0, {below: 1})

    def recombined(self) -> Index:
        """With no remainders, so that the digits of one number add up to it again."""
        total = Index(self.constant)
        for atom, factor in self.terms.items():
            part = Index(0, {atom: 1})
            if isinstance(atom, Digit) and atom.is_remainder:
                above = Digit(atom.index, atom.divisor, False, atom.index.bounds())
                part = atom.index - Index(0, {above: atom.divisor})
            total += part * factor
        return total


def strides_of(shape: Sequence[Size]) -> list[Size]:
    return [volume(shape[axis + 1 :]) for axis in range(len(shape))]


def weighted(indices: Sequence[Index], strides: Sequence[Size]) -> Index:
    return sum((index * stride for index, stride in zip(indices, strides, strict=True)), Index())


def ravel(indices: Sequence[Index], shape: Sequence[Size]) -> Index:
    return weighted(indices, strides_of(shape))


def unravel(index: Index, shape: Sequence[Size], ranges: Ranges = _UNGUARDED) -> tuple[Index, ...]:
    found: list[Index] = []
    for axis in reversed(range(len(shape))):
        is_first = all(size == 1 for size in shape[:axis])
        index, own = (Index(), index) if is_first else index.divide(shape[axis] or 1, ranges)
        found.append(Index() if shape[axis] == 1 else own)
    return tuple(found[::-1])


def ranges_of(guards: Guards) -> dict[Variable, Bounds]:
    """What the guards on a single variable leave of it."""
    ranges: dict[Variable, Bounds] = {}
    for index, size in guards:
        for variable in index.variables if [*index.terms.values()] == [1] and not index.buried else ():
            low, high = ranges.get(variable, variable.bounds)
            first, last = -index.constant, size - index.constant - 1
            ranges[variable] = (
                first if is_at_least(first, low) else low,
                last if is_at_least(high, last) else high,
            )
    return ranges


class Space:
    """The variables of one kernel. Each of `splits` is two: an outer one, and an inner one of that size."""

    def __init__(self, splits: Mapping[Name, Size], *, shares: bool = True) -> None:
        self._splits, self._shares, self._axes = splits, shares, dict[Name, Index]()

    def axes(self, sizes: Sequence[Size], beside: Iterable[Index] = ()) -> tuple[Index, ...]:
        """The first axis of each size that is not in use. So loops over equal rows share their variable."""
        used = (variable.name for index in beside for variable in index.variables)
        taken = {name[:2] for name in (used if self._shares else self._axes)}
        found: list[Index] = []
        for size in sizes:
            number = next(n for n in range(len(taken) + 1) if (size, n) not in taken)
            taken.add((size, number))
            found.append(self._axis((size, number, ""), size))
        return tuple(found)

    def _axis(self, name: Name, size: Size) -> Index:
        if name not in self._axes:
            if inner := self._splits.get(name):
                outer = self._axis((*name[:2], name[2] + "o"), quotient(size, inner) or 1)
                self._axes[name] = outer * inner + self._axis((*name[:2], name[2] + "i"), inner)
            else:
                self._axes[name] = Index(0, {} if size == 1 else {Variable(name, size): 1})
        return self._axes[name]


def splits_for(indices: Iterable[Index]) -> dict[Name, Size]:
    """Those that would do away with some digits."""
    splits: dict[Name, Size] = {}
    for digit in (digit for index in indices for digit in index.digits()):
        for atom, factor in digit.index.terms.items():
            inner = quotient(digit.divisor, factor)
            if isinstance(atom, Variable) and inner and is_at_least(inner, 0) and inner != 1:
                splits |= {} if quotient(atom.size, inner) in (None, 1) else {atom.name: inner}
    return splits
