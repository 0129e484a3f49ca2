"""How a block of a kernel lies in a tensor, and so what it takes to move it."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple, TypeAlias

from ttl_compiler.frontends.linalg.indices import Index, Variable, ranges_of, unravel
from ttl_compiler.frontends.linalg.leaves import Load
from ttl_compiler.ir.polynomials import Size, quotient
from ttl_compiler.tensors import TILE_SIDE

Axes: TypeAlias = tuple[Variable | None, Variable | None]
"""The variables along a block's rows and columns. With None, only row 0 or column 0 has values."""


class Way(IntEnum):
    TILES = 0
    """Whole tiles of the tensor."""
    ROWS = 1
    """Each row is contiguous in a dense tensor."""
    ELEMENTS = 2


class Access(NamedTuple):
    load: Load
    axes: Axes
    way: Way
    is_regular: bool
    """Whether each axis has a stride, and each guard cuts off the ends of at most one."""
    corner: tuple[Index, ...] = ()
    """For tiles: the matrix, the row and the column."""

    @property
    def is_row(self) -> bool:
        return self.axes[0] is None

    def stride(self, axis: int) -> Size:
        variable = self.axes[axis]
        return (
            self.load.number.terms.get(variable, 0) if variable else (self.load.tensor.matrices[2], 1)[axis]
        )


def access_of(load: Load, axes: Axes, *, is_dense: bool) -> Access:
    """For the block, or for its transpose if that is easier to move."""
    straight, turned = (_access(load, each, is_dense) for each in (axes, (axes[1], axes[0])))
    return (
        turned if turned.way < straight.way and (straight.way is Way.ELEMENTS or not is_dense) else straight
    )


def _access(load: Load, axes: Axes, is_dense: bool) -> Access:
    own = {axis for axis in axes if axis}
    is_regular = own.isdisjoint(load.number.buried) and all(
        own.isdisjoint(index.buried) and [n for atom, n in index.terms.items() if atom in own] in ([], [1])
        for index, _ in load.guards
    )
    access = Access(load, axes, Way.ELEMENTS, is_regular)
    if not is_regular or access.stride(1) != 1:
        return access
    ranges = ranges_of(load.guards)
    corner = unravel(load.number, load.tensor.matrices, ranges)
    cuts = [index.without(*axes) for index, _ in load.guards if not own.isdisjoint(index.variables)]
    starts = [
        index - Index(0, {axis: 1} if axis else {}) for index, axis in zip(corner[1:], axes, strict=True)
    ]
    if all(own.isdisjoint(index.variables) for index in (corner[0], *starts)) and all(
        map(_is_aligned, cuts + starts)
    ):
        return access._replace(way=Way.TILES, corner=corner)
    return access._replace(way=Way.ROWS) if is_dense else access


def _is_aligned(index: Index) -> bool:
    return all(quotient(size, TILE_SIDE) is not None for size in (index.constant, *index.terms.values()))
