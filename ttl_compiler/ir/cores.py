"""Builds the test of whether a core is one of a set."""

from collections.abc import Collection, Iterator
from functools import reduce

from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.pipes import Core, Rectangle
from ttl_compiler.ir.folding import FoldingBuilder


def whole_grid(grid: tuple[int, int]) -> Rectangle:
    return Rectangle((0, 0), (grid[0] - 1, grid[1] - 1))


def is_among(build: FoldingBuilder, cores: Collection[Core], grid: tuple[int, int]) -> SSAValue:
    def tests(rectangle: Rectangle) -> Iterator[SSAValue]:
        for axis, low, high, size in zip((ttl.CoreXOp, ttl.CoreYOp), *rectangle, grid, strict=True):
            bounds = {"sge": low} if low > 0 else {}
            bounds |= {"sle": high} if high < size - 1 else {}
            for predicate, bound in ({"eq": low} if bounds and low == high else bounds).items():
                yield build.unique(arith.CmpiOp(build.unique(axis())[0], build.number(bound), predicate))[0]

    def joined(values: list[SSAValue], kind: type[arith.AndIOp | arith.OrIOp]) -> SSAValue:
        if not values:
            return build.number(int(kind is arith.AndIOp), i1)
        return reduce(lambda a, b: build.unique(kind(a, b))[0], values)

    return joined([joined([*tests(each)], arith.AndIOp) for each in _rectangles(set(cores))], arith.OrIOp)


def _rectangles(left: set[Core]) -> Iterator[Rectangle]:
    """A few that together are those cores."""
    while left:
        x, y = first = min(left, key=lambda core: core[::-1])
        while (x + 1, y) in left:
            x += 1
        while left.issuperset(Rectangle((first[0], y + 1), (x, y + 1)).cores):
            y += 1
        yield (found := Rectangle(first, (x, y)))
        left = left.difference(found.cores)
