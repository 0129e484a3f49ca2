"""Shares the vector side of a mixed kernel between the two vector cores of a group, by rows.

Each runs the threads on its half of every block, which is a block of tiles half as tall. A block of which
only row 0 matters, such as a bias, is the same on both.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType, UnitAttr, f32, i32
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.utils.hints import isa

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program, unproven
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL
from ttl_compiler.dialects.ttl.types import element_shape
from ttl_compiler.ir.dead_code import is_control
from ttl_compiler.ir.folding import INDEX, FoldingBuilder, Int, erase_unused
from ttl_compiler.ir.scalars import integer_constant
from ttl_compiler.ir.scf import flows, reachable
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.cube.cube_side import place_of
from ttl_compiler.targets.ascendc.lowering.buffers import unit
from ttl_compiler.tensors import TILE_SIDE

_HALF = TILE_SIDE // 2
_CONSTANTS = ttl.FillOp | ttl.SplatOp
_ROW_BY_ROW = (
    ttl.ElementwiseOp
    | ttl.TypecastOp
    | _CONSTANTS
    | ttl.StoreOp
    | ttl.SyncOp
    | ttl.BindOp
    | ttl.CopyOp
    | ttl.TransferWaitOp
    | ttl.StridedSliceOp
    | ttl.IotaOp
    | ttl.CoreXOp
    | ttl.CoreYOp
    | ttl.SignpostOp
)


def shared_buffers(program: Program) -> set[int] | None:
    """The buffers whose blocks both cores need row 0 of. None unless each core can keep to its own rows.

    No core may write a place twice, as the two writes could then fall to different cores.
    """
    ops = [op for thread in program.threads for op in thread.func.body.walk()]
    if unproven(program.module) or any(spec.access == "readwrite" for spec in program.tensors):
        return None
    if not all(map(_is_row_by_row, ops)):
        return None
    if not all((end := program.buffers[index].consumer) and end.is_compute for index in _numbering(ops)):
        return None
    links: list[tuple[object, object]] = []
    heads: list[object] = []
    split: list[object] = []
    for op in ops:
        blocks = [value for value in (*op.operands, *op.results) if _is_block(value)]
        if isinstance(op, ttl.BroadcastOp) and 0 in op.axes:
            heads.append(op.input)
        elif isinstance(op, ttl.AcquireOp):
            links.append((op.block, op.buffer))
            split += [op.block] * (EXTERNAL in program.buffers[op.buffer].bind.attributes)
        elif op.regions or is_control(op):
            links += flows(op)
        else:
            links += pairwise(blocks)
            split += blocks * (isinstance(op, ttl.CopyOp) and op.is_write)
    links = [pair for pair in links if not any(_is_constant(each) for each in pair)]
    found = reachable(heads, [*links, *((b, a) for a, b in links)])
    return {each for each in found if isinstance(each, int)} if found.isdisjoint(split) else None


def _is_constant(value: object) -> bool:
    return isinstance(value, SSAValue) and isinstance(value.owner, _CONSTANTS)


def _is_block(value: SSAValue) -> bool:
    return (
        not _is_constant(value)
        and _halved(value.type) is not None
        and not isinstance(value.type, ttl.BufferType)
    )


def _is_row_by_row(op: Operation) -> bool:
    if isinstance(op, ttl.BindOp):
        kind = op.cb.type
        is_tiled = isinstance(kind.element, ttl.TileType) and kind.element.rows.data == TILE_SIDE
        return is_tiled and len(kind.shape) == 2
    if isinstance(op, ttl.TensorSliceOp):
        return len(op.indices) >= len(ttl.shape_of(op.result)) == 2
    if isinstance(op, ttl.StridedSliceOp):
        return op.map is None
    if isinstance(op, ttl.ReduceOp):
        return op.axes == (1,)
    return isinstance(op, _ROW_BY_ROW | ttl.BroadcastOp) or is_control(op)


def _halved(kind: Attribute) -> Attribute | None:
    """For a block or a buffer."""
    if isinstance(kind, ttl.BufferType) and isinstance(tile := kind.element, ttl.TileType):
        return ttl.BufferType.of(kind.shape, ttl.TileType(tile.element, (_HALF, TILE_SIDE)), kind.block_count)
    if isa(kind, TensorType) and not isinstance(kind.encoding, ttl.LayoutAttr):
        tile, shape = kind.element_type, kind.get_shape()
        if isinstance(tile, ttl.TileType):
            return TensorType(ttl.TileType(tile.element, (_HALF, TILE_SIDE)), shape)
    return None


def _numbering(ops: Iterable[Operation]) -> set[int]:
    """The buffers that hold the numbers of rows."""
    blocks = (op.block.owner for op in ops if isinstance(op, ttl.IotaOp) and op.axis.value.data == 0)
    return {block.buffer for block in blocks if isinstance(block, ttl.ReserveOp)}


def _first_row(build: FoldingBuilder, block: SSAValue) -> SSAValue:
    half = build.value(ascendc.SubBlockOp.create(result_types=[INDEX], attributes={EXTERNAL: UnitAttr()}))
    return build.calculate(half, "*", element_shape(block)[0] // 2, "first_row")


def _strided(build: FoldingBuilder, view: ttl.TensorSliceOp, shape: Sequence[int]) -> list[Int]:
    """The operands of a `ttl.strided_slice` for the same elements, after the tensor."""
    place = place_of(build, view, view.tensor, shape)
    return [place.offset, *shape[-2:], place.pitch, 1, 0, place.rows, 0, place.columns]


def _narrow(copy: ttl.CopyOp, shape: Sequence[int], *, is_shared: bool) -> None:
    """Gives it a slice of this core's rows."""
    build, view, block = FoldingBuilder.before(copy), copy.slice, copy.operands[not copy.is_write]
    assert view is not None
    is_tiles, calculate = isinstance(view, ttl.TensorSliceOp), build.calculate
    offset, height, width, down, across, top, bottom, *columns = map(
        build.operand,
        _strided(build, view, shape) if isinstance(view, ttl.TensorSliceOp) else view.operands[1:],
    )
    first, rows = 0 if is_shared else _first_row(build, block), element_shape(block)[0] // 2

    def clamped(row: SSAValue) -> Int:
        if (known := integer_constant(row)) in (0, 2 * rows):
            return known // 2
        return calculate(calculate(calculate(row, "-", first), "max", 0), "min", rows)

    offset = calculate(offset, "+", calculate(first, "*", down))
    operands = view.tensor, offset, height, width, down, across, clamped(top), clamped(bottom), *columns
    padded = unit(not copy.is_write and (is_tiles or "padded" in view.properties))
    narrow = build.make(ttl.StridedSliceOp, *operands, result=block.type, padded=padded)
    copy.operands[copy.is_write] = narrow.results[0]


def _count_on(wait: ttl.WaitOp) -> None:
    """The second core's rows are numbered on from the first's."""
    build, uses = FoldingBuilder.after(wait), [*wait.block.uses]
    first = build.value(
        arith.SIToFPOp(build.value(arith.IndexCastOp(_first_row(build, wait.block), i32)), f32)
    )
    numbers = build.value(ttl.BINARY["add"](wait.block, build.value(ttl.SplatOp(first, wait.block.type))))
    for use in uses:
        use.operation.operands[use.index] = numbers


def halve(program: Program, shared: set[int]) -> None:
    for thread in program.threads:
        uses = Lifetimes.of(thread.func).uses
        for copy in [op for op in thread.func.walk() if isinstance(op, ttl.CopyOp)]:
            if copy.slice:
                shape = [size or 0 for size in program.tensors[thread.tensor_of(copy.slice.tensor)].shape]
                _narrow(copy, shape, is_shared=uses.used_by(copy)[0].buffer in shared)
    ops = [op for thread in program.threads for op in thread.func.walk()]
    numbering = _numbering(ops) - shared
    for op in ops:
        if isinstance(op, ttl.WaitOp) and op.buffer in numbering:
            _count_on(op)
    for thread in program.threads:
        erase_unused(thread.func)
        for op in thread.func.body.walk():
            arguments = (value for region in op.regions for block in region.blocks for value in block.args)
            for value in (*op.results, *arguments):
                if kind := _halved(value.type):
                    Rewriter.replace_value_with_new_type(value, kind)
