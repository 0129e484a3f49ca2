"""Builds the slice of a tensor that a load or a store moves."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import AffineMapAttr, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from ttl_compiler._xdsl.affine import combined
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import Tensor
from ttl_compiler.frontends.linalg.accesses import Access, Axes, Way
from ttl_compiler.frontends.linalg.counters import Counters
from ttl_compiler.frontends.linalg.indices import Index, Variable
from ttl_compiler.frontends.linalg.leaves import Load
from ttl_compiler.frontends.linalg.nests import Step
from ttl_compiler.integers import round_up
from ttl_compiler.ir.folding import Int
from ttl_compiler.ir.polynomials import Size, volume
from ttl_compiler.ir.scalars import constant
from ttl_compiler.tensors import TILE_SIDE


def slice_of(step: Step, at: Counters, tensor: SSAValue, block: Tensor, is_dense: bool) -> Operation:
    """A `ttl.tensor_slice` where one will do, as the back ends know more about those."""
    access: Access = step.detail
    build, load = at.build, access.load
    _, height, width = load.tensor.matrices
    spans: list[list[Int]] = [[0, at.inside(axis) if axis else 1] for axis in access.axes]
    is_plain = access.way is Way.TILES and not load.guards and isinstance(volume(load.tensor.shape), int)
    loops = (scope.variables for scope in step.scope.outwards())
    if (
        is_plain
        and not any(variable.is_open for variables in loops for variable in variables)
        and not (access.is_row and step.kind == "load")
        and block.element_type == ttl.tensor_type(tensor).element_type
        and all(_is_tiles(axis, at, is_dense) for axis in access.axes)
    ):
        return ttl.TensorSliceOp(tensor, _corner(access, at)[-len(ttl.shape_of(tensor)) :], block.get_shape())
    symbols = _corner(access, at) if access.way is Way.TILES and not is_dense else []
    properties: dict[str, Attribute | None] = {
        "tiled": UnitAttr() if access.way is Way.TILES else None,
        "padded": UnitAttr() if step.is_padded else None,
    }
    if access.is_regular:
        place: Sequence[Int] = [at.index(load.number), *(at.size(access.stride(axis)) for axis in (0, 1))]
        for index, size in load.guards:
            _cut(spans, index, size, access, at)
    else:
        place, properties["map"] = [0, 0, 0], AffineMapAttr(_map(load, access.axes, at, symbols))
        if load.guards and not isinstance(volume(load.tensor.shape), int):
            spans[0][1] = build.choose(build.less(0, at.size(volume(load.tensor.shape))), spans[0][1], 0)
    operands = place[0], at.size(height), at.size(width), *place[1:], *spans[0], *spans[1]
    return ttl.StridedSliceOp.create(
        operands=[tensor, *map(build.operand, operands), *symbols],
        result_types=[block],
        properties={key: value for key, value in properties.items() if value is not None},
    )


def _corner(access: Access, at: Counters) -> list[SSAValue]:
    return [at.index(*each) for each in zip(access.corner, (1, TILE_SIDE, TILE_SIDE), strict=True)]


def _is_tiles(axis: Variable | None, at: Counters, is_dense: bool) -> bool:
    """A dense target would clear the rest of a block, and can move less than whole tiles."""
    if axis is None:
        return not is_dense
    if constant(at.inside(axis)) == at.blocks[axis]:
        return True
    return (
        not is_dense and isinstance(axis.size, int) and round_up(axis.size, TILE_SIDE) % at.blocks[axis] == 0
    )


def _cut(spans: list[list[Int]], index: Index, size: Size, access: Access, at: Counters) -> None:
    """Leaves out what lies where `index` is not from 0 to before `size`."""
    calculate, corner = at.build.calculate, at.index(index)
    axis = next((axis for axis, variable in enumerate(access.axes) if variable in index.terms), None)
    first, end = spans[axis or 0]
    before, beyond = calculate(0, "-", corner), calculate(at.size(size), "-", corner)
    if axis is None:
        is_inside = at.build.less(calculate(before, "max", calculate(1, "-", beyond)), 1)
        spans[0][1] = at.build.choose(is_inside, end, first)
    else:
        first = calculate(calculate(first, "max", before), "min", end)
        spans[axis] = [first, calculate(calculate(end, "min", beyond), "max", first)]


def _map(load: Load, axes: Axes, at: Counters, symbols: list[SSAValue]) -> AffineMap:
    def symbol(value: SSAValue) -> AffineExpr:
        symbols.append(value)
        return AffineExpr.symbol(len(symbols) - 1)

    def size(own: Size) -> AffineExpr:
        return AffineExpr.constant(own) if isinstance(own, int) else symbol(at.size(own))

    def expression(index: Index) -> AffineExpr:
        inner = [atom for atom in index.terms if not Index(0, {atom: 1}).variables.isdisjoint(axes)]
        outer = {
            atom: n for atom, n in index.terms.items() if atom not in inner or isinstance(atom, Variable)
        }
        total = symbol(at.index(Index(index.constant, outer)))
        for atom in inner:
            if isinstance(atom, Variable):
                part = AffineExpr.dimension(axes.index(atom))
            else:
                part = combined(
                    expression(atom.index), "mod" if atom.is_remainder else "floordiv", size(atom.divisor)
                )
            total += combined(part, "*", size(index.terms[atom]))
        return total

    number = expression(load.number)
    # Where a guard fails any element will do, so long as it is one of the tensor's.
    number = combined(number, "mod", size(volume(load.tensor.shape))) if load.guards else number
    return AffineMap(2, len(symbols), (number,))
