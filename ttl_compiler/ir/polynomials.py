"""Sizes that depend on those of a function's arguments. No unknown is negative."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product
from typing import TypeAlias

from ttl_compiler.ir.linear import Linear, linear, parts

Size: TypeAlias = int | Linear[tuple[int, ...]]
"""Each term is a product of numbered unknowns."""


def unknown(number: int) -> Size:
    return Linear(0, {(number,): 1})


def factors(size: Size) -> dict[tuple[int, ...], int]:
    """Of each term. The empty product stands for the constant."""
    constant, terms = parts(size)
    return {(): constant, **terms}


def unknowns(size: Size) -> set[int]:
    return {number for term in parts(size)[1] for number in term}


def times(a: Size, b: Size) -> Size:
    if isinstance(a, int):
        return b * a
    if isinstance(b, int):
        return a * b
    terms = Counter[tuple[int, ...]]()
    for (left, m), (right, n) in product(factors(a).items(), factors(b).items()):
        terms[tuple(sorted(left + right))] += m * n
    return linear(terms.pop(()), terms)


def volume(sizes: Iterable[Size]) -> Size:
    total: Size = 1
    for size in sizes:
        total = times(total, size)
    return total


def quotient(a: Size, b: Size) -> Size | None:
    """Where `b` divides `a` whatever the unknowns are."""
    if isinstance(a, int) and isinstance(b, int):
        return a // b if b and a % b == 0 else None
    total: Size = 0
    while a != 0:
        (above, m), (below, n) = (max(factors(s).items(), key=lambda t: (len(t[0]), t[0])) for s in (a, b))
        if not n or m % n or Counter(below) - Counter(above):
            return None
        term = tuple(sorted((Counter(above) - Counter(below)).elements()))
        part = Linear(0, {term: m // n}) if term else m // n
        total, a = total + part, a - times(part, b)
    return total


def is_at_least(a: Size, b: Size) -> bool:
    """Whether the form of the two shows it."""
    return min(factors(a - b).values()) >= 0


def substituted(size: Size, values: Mapping[int, Size]) -> Size:
    terms = factors(size).items()
    return sum(volume(values.get(number, unknown(number)) for number in term) * n for term, n in terms)


def value_at(size: Size, number: int) -> int:
    """With every unknown at `number`."""
    if isinstance(size, int):
        return size
    return sum(n * math.prod(number for _ in term) for term, n in factors(size).items())


def as_line(size: Size) -> tuple[int, int] | None:
    """The factor and the offset of one that is linear in one unknown."""
    constant, terms = parts(size)
    return (*terms.values(), constant) if [*map(len, terms)] == [1] else None  # pyright: ignore[reportReturnType]
