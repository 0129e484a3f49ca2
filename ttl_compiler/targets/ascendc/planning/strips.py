"""Turns one evaluation into vector calls, a strip of rows at a time.

A block lies row-major in UB, so a strip is one run of elements and takes one call per op. Where only
column 0 of a value matters, as between a row reduction and its broadcast, only that column is computed.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from ttl_compiler import floats
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.structured import StructuredOp
from ttl_compiler.formats import FORMATS, DType
from ttl_compiler.integers import round_up, row_major
from ttl_compiler.targets.ascendc.dialect import DATA_BLOCK_BYTES
from ttl_compiler.targets.ascendc.planning.calls import Area, Call, Index, Loop, Scalar, Steps, View, term
from ttl_compiler.targets.ascendc.planning.formulas import FAST_FORMULAS, FORMULAS, Formula
from ttl_compiler.targets.ascendc.planning.lanes import FLOATS_PER_REPEAT, Lanes, temporary
from ttl_compiler.targets.ascendc.planning.placement import (
    Evaluation,
    Placement,
    inputs,
    matrix_shape,
    sums_rows,
)
from ttl_compiler.targets.ascendc.planning.precision import EXACT_KINDS
from ttl_compiler.tensors import TILE_SIDE

Part: TypeAlias = Literal["rows", "column"]

_FLOATS_PER_DATA_BLOCK = DATA_BLOCK_BYTES // 4
_MOST_REPEATS = 255
_MOST_ROWS = 4096
"""More than UB holds."""
_FOLDS = {"sum": ("Add", 0.0), "max": ("Max", -math.inf)}


@dataclass
class Tables:
    """Byte offsets 0, stride, 2 * stride, ... for `Gather`, which the kernel writes once."""

    by_stride: dict[int, Area] = field(default_factory=dict[int, Area])

    def get(self, stride: int, length: int) -> View:
        table = self.by_stride.setdefault(stride, Area(f"steps_of_{stride}", "u32", length))
        table.length = max(table.length, length)
        return table.view


def strip_heights(evaluation: Evaluation, placement: Placement) -> list[int]:
    """The numbers of rows that a strip may have, most first. Even ones make whole repeats."""
    entries, rows, _ = placement.shape(_walked(evaluation))
    structured = [op for op in evaluation.ops if isinstance(op, StructuredOp)]
    total, most = (rows, _MOST_REPEATS) if structured else (entries * rows, _MOST_ROWS)
    if any(isinstance(op, ttl.RearrangeOp) for op in structured):
        total = math.gcd(total, TILE_SIDE)
    return [height for height in range(min(total, most) // 2 * 2, 0, -2) if total % height == 0] or [1]


def expand(
    evaluation: Evaluation, placement: Placement, tables: Tables, height: int, live: SSAValue | None
) -> Steps:
    """The calls for `evaluation`. In a flat kernel, `live` is how many elements of a block matter."""
    entries, rows, columns = placement.shape(_walked(evaluation))
    loop = Loop("row", 0, entries * rows, height)
    once = loop.stop == height
    strip = _Strip(placement, tables, loop.body, 0 if once else loop, height, live, evaluation.target.dtype)
    steps: Steps = loop.body if once else [loop]
    last = evaluation.ops[-1] if evaluation.ops else None
    if isinstance(last, ttl.ReduceOp) and sums_rows(last):
        strip.compute(evaluation.ops[:-1], last.input)
        function, neutral = _FOLDS[last.kind]
        total = temporary(f"column_{last.kind}", "f32", columns)
        folded = _fold(loop.body, function, strip.floats(last.input), height, columns, keep=True)
        loop.body.append(Call(function, (total, total, folded, columns)))
        start = Call("Duplicate", (total, Scalar(neutral), columns))
        return [
            start,
            *steps,
            *_finish_reduction(last, total, evaluation.target, *placement.shape(last.result)[1:]),
        ]
    is_half = evaluation.target.dtype == "f16" and not evaluation.accumulate
    strip.compute(evaluation.ops, evaluation.value, is_stored_in_half=is_half)
    lanes, target = strip.lanes(columns), evaluation.target.at(strip.row, columns)
    result = strip.get(evaluation.value)
    lanes.write(target, lanes.add(target, result) if evaluation.accumulate else result)
    return steps


def _walked(evaluation: Evaluation) -> SSAValue:
    """The value whose rows the strips go through."""
    last = evaluation.ops[-1] if evaluation.ops else None
    return last.operands[0] if last and sums_rows(last) else evaluation.value


def _finish_reduction(op: ttl.ReduceOp, total: View, target: View, rows: int, columns: int) -> Steps:
    steps: Steps = [Call("Duplicate", (target, Scalar(0.0), rows * columns))]
    if 1 in op.axes:
        total = _reduce_rows(steps, op.kind, total, 1, matrix_shape(op.input)[2], TILE_SIDE)
    Lanes(steps, columns, columns).write(target, total)
    return steps


def _fold(steps: Steps, function: str, source: View, rows: int, columns: int, *, keep: bool) -> View:
    """Combines an even number of rows into one by halving. Unless `keep`, it overwrites them."""
    result = temporary("partial", "f32", rows // 2 * columns) if keep else source
    while rows > 1:
        half = rows // 2
        rows -= half
        steps.append(Call(function, (result, source, source.at(rows, columns), half * columns)))
        source = result
    return result


def _reduce_rows(steps: Steps, kind: str, source: View, rows: int, columns: int, spacing: int) -> View:
    """A result per row, `spacing` elements apart with zeros between."""
    width = math.gcd(columns, FLOATS_PER_REPEAT)
    function, mode = (
        ("WholeReduceSum", None) if kind == "sum" else ("WholeReduceMax", "ReduceOrder::ORDER_ONLY_VALUE")
    )

    def fresh(name: str) -> View:
        made = temporary(name, "f32", rows * spacing)
        if spacing > 1:
            steps.append(Call("Duplicate", (made, Scalar(0.0), rows * spacing)))
        return made

    def reduce(target: View, column: Index) -> Call:
        strides = spacing, 1, columns // _FLOATS_PER_DATA_BLOCK
        return Call(function, (target, source.at(column), width, rows, *strides), mode)

    total = fresh(f"row_{kind}")
    steps.append(reduce(total, 0))
    if columns > width:
        part, loop = fresh("partial"), Loop("column", width, columns, width)
        once = columns == 2 * width
        loop.body += [
            reduce(part, width if once else loop),
            Call(_FOLDS[kind][0], (total, total, part, rows * spacing)),
        ]
        steps += loop.body if once else [loop]
    return total


def _spread(steps: Steps, target: View, source: View, shape: tuple[int, int], given: tuple[int, int]) -> None:
    """A2 turns each source row into one data block first, eight at a time (broadcast_v220_impl.h)."""
    work = temporary("broadcast_work", "u8", round_up(given[0], _FLOATS_PER_DATA_BLOCK) * DATA_BLOCK_BYTES)
    steps.append(Call("Broadcast", (target, source, *shape, *given, work)))


class _Strip:
    """The values of `height` rows, from `row` on."""

    def __init__(
        self,
        placement: Placement,
        tables: Tables,
        steps: Steps,
        row: Index,
        height: int,
        live: SSAValue | None,
        stored: DType,
    ) -> None:
        self.row, self._dtype = row, "i32" if stored == "i32" else "f32"
        self._placement, self._tables, self._steps = placement, tables, steps
        self._height, self._live = height, live
        self._values: dict[tuple[SSAValue, Part], View | Scalar] = {}
        self._lanes: dict[int, Lanes] = {}
        self._half_result: SSAValue | None = None

    def lanes(self, columns: int) -> Lanes:
        length = self._height * columns
        return self._lanes.setdefault(columns, Lanes(self._steps, length, self._live or length, self._dtype))

    def compute(
        self, ops: list[ttl.ArithmeticOp], wanted: SSAValue, *, is_stored_in_half: bool = False
    ) -> None:
        self._half_result = wanted if is_stored_in_half else None
        needs: dict[SSAValue, set[Part]] = defaultdict(set, {wanted: {"rows"}})
        for op in reversed(ops):
            if not isinstance(op, StructuredOp):
                passed = needs[op.result]
            else:
                passed: set[Part] = {"column" if isinstance(op, ttl.BroadcastOp) else "rows"}
            for value, _ in inputs(op):
                needs[value] |= passed
        for op in ops:
            spreads = isinstance(op, StructuredOp) and not isinstance(op, ttl.ReduceOp)
            parts: list[Part] = ["rows"] if spreads else sorted(needs[op.result])
            for part in parts:
                self._values[op.result, part] = self._compute(op, part)

    def get(self, value: SSAValue, part: Part = "rows") -> View | Scalar:
        if (value, part) not in self._values:
            if part == "rows":
                return self._placement.view_of(value).at(self.row, self._placement.shape(value)[2])
            rows = self.get(value)
            self._values[value, part] = self._column(rows) if isinstance(rows, View) else rows
        return self._values[value, part]

    def floats(self, value: SSAValue) -> View:
        return self.lanes(matrix_shape(value)[2]).tensor(self.get(value))

    def _compute(self, op: ttl.ArithmeticOp, part: Part) -> View | Scalar:
        columns = self._placement.shape(op.result)[2]
        if isinstance(op, ttl.ReduceOp):
            shape = self._height, matrix_shape(op.input)[2]
            return _reduce_rows(
                self._steps, op.kind, self.floats(op.input), *shape, columns if part == "rows" else 1
            )
        if isinstance(op, ttl.BroadcastOp):
            return self._broadcast(op)
        if isinstance(op, ttl.MatmulOp):
            return self._matmul(op)
        if isinstance(op, ttl.RearrangeOp):
            return self._rearranged(op)
        if isinstance(op, ttl.TransposeOp):
            source = self._placement.view_of(op.input)
            return self._transposed(self._steps, source, matrix_shape(op.input), self.row, self._height)
        operands = [self.get(value, part) for value, _ in inputs(op)]
        lanes = self.lanes(columns if part == "rows" else 1)
        if not isinstance(op, ttl.ElementwiseOp) or isinstance(op, ttl.SnapshotOp):
            return _converted(op, lanes, operands)
        formula = (FAST_FORMULAS if self._placement.fast_math else FORMULAS)[op.kind]
        return _elementwise(op, formula, lanes, operands, may_round=op.result is self._half_result)

    def _gather(self, steps: Steps, target: View, source: View, count: int, stride: int) -> None:
        size = FORMATS[source.dtype].bytes
        table = self._tables.get(stride * size, count)
        steps.append(
            Call("Gather", (target, source._replace(start=0), table, term(source.start, "*", size), count))
        )

    def _column(self, rows: View) -> View:
        """Column 0 of a strip that is one tile wide."""
        column = temporary("column", rows.dtype, self._height)
        self._gather(self._steps, column, rows, self._height, TILE_SIDE)
        return column

    def _transposed(self, steps: Steps, source: View, shape: Sequence[int], first: Index, count: int) -> View:
        """`count` columns of a matrix as rows."""
        rows, columns = shape[-2:]
        result, loop = temporary("transposed", source.dtype, count * rows), Loop("column", 0, count)
        self._gather(loop.body, result.at(loop, rows), source.at(term(first, "+", loop)), rows, columns)
        steps.append(loop)
        return result

    def _rearranged(self, op: ttl.RearrangeOp) -> View:
        """The strip lies in one row of tiles, and is copied a row of a tile at a time."""
        source, (*shape, across) = self._placement.view_of(op.input), ttl.shape_of(op.result)
        *strides, step = op.strides.get_values()
        result = temporary("rearranged", source.dtype, self._height * across * TILE_SIDE)
        tiles, rows = Loop("tile", 0, across), Loop("i", 0, self._height)
        tile = term(term(tiles, "*", step), "+", op.first.value.data)
        for size, stride, inner in zip(shape, strides, row_major(shape), strict=True):
            tile = term(tile, "+", term(term(term(self.row, "/", inner * TILE_SIDE), "%", size), "*", stride))
        given = ttl.shape_of(op.input)[-1]
        row = term(
            term(term(tile, "/", given), "*", TILE_SIDE), "+", term(term(self.row, "%", TILE_SIDE), "+", rows)
        )
        start = source.at(row, given * TILE_SIDE).at(term(tile, "%", given), TILE_SIDE)
        rows.body.append(
            Call("DataCopy", (result.at(rows, across * TILE_SIDE).at(tiles, TILE_SIDE), start, TILE_SIDE))
        )
        tiles.body.append(rows)
        self._steps.append(tiles)
        return result

    def _broadcast(self, op: ttl.BroadcastOp) -> View:
        rank, columns = len(ttl.shape_of(op.result)), matrix_shape(op.result)[2]
        down, across, height = rank - 2 in op.axes, rank - 1 in op.axes, self._height
        if op.axes == (rank - 1,):
            source = self.get(op.input, "column")
        else:
            source = self._placement.view_of(op.input).at(self._source_row(op), matrix_shape(op.input)[2])
            if not down and not across:
                return source
            source = source if down else self._column(source)
        if down and across:
            shape, given, read = (1, height * columns), (1, 1), TILE_SIDE
        else:
            shape, given, read = (
                (height, columns),
                *(((1, columns), columns) if down else ((height, 1), height)),
            )
        result = temporary("spread", "f32", height * columns)
        _spread(self._steps, result, Lanes(self._steps, read, read).tensor(source), shape, given)
        return result

    def _source_row(self, op: ttl.BroadcastOp) -> Index:
        """The row of its operand that the strip's first row comes from."""
        made, given = ([*ttl.shape_of(v)[:-2], matrix_shape(v)[1]] for v in (op.result, op.input))
        row: Index = 0
        for axis, size in enumerate(made):
            if axis not in op.axes:
                along = term(term(self.row, "/", math.prod(made[axis + 1 :])), "%", size)
                row = term(row, "+", term(along, "*", math.prod(given[axis + 1 :])))
        return row

    def _matmul(self, op: ttl.MatmulOp) -> View:
        """Each row of the result adds up `depth` rows of the right operand at a time, scaled by its own."""
        inner, columns = matrix_shape(op.lhs)[2], matrix_shape(op.result)[2]
        depth = max(_FLOATS_PER_DATA_BLOCK, math.gcd(self._height, TILE_SIDE))
        left, result = self.floats(op.lhs), temporary("matmul", "f32", self._height * columns)
        chunks, rows = Loop("k", 0, inner, depth), Loop("i", 0, self._height)
        right, shape = self._placement.view_of(op.rhs), matrix_shape(op.rhs)
        if shape[0] > 1:
            right = right.at(term(self.row, "/", matrix_shape(op.result)[1]), inner * columns)
        if op.transpose_rhs is None:
            right = right.at(chunks, columns)
        else:
            right = self._transposed(chunks.body, right, shape, chunks, depth)
        right = Lanes(chunks.body, depth * columns, depth * columns).tensor(right)
        products, row = temporary("products", "f32", depth * columns), result.at(rows, columns)
        _spread(rows.body, products, left.at(rows, inner).at(chunks), (depth, columns), (depth, 1))
        rows.body.append(Call("Mul", (products, products, right, depth * columns)))
        rows.body.append(
            Call("Add", (row, row, _fold(rows.body, "Add", products, depth, columns, keep=False), columns))
        )
        chunks.body.append(rows)
        self._steps += [Call("Duplicate", (result, Scalar(0.0), self._height * columns)), chunks]
        return result


def _converted(op: ttl.ArithmeticOp, lanes: Lanes, operands: list[View | Scalar]) -> View | Scalar:
    dtype = ttl.dtype_of(op.result)
    if isinstance(op, ttl.FillOp):
        return Scalar(floats.nearest(op.value.value.data, dtype))
    if isinstance(op, ttl.SplatOp):
        source = op.scalar.owner
        is_exact = dtype == "f32" or (
            isinstance(source, arith.ExtFOp) and source.input.type == ttl.FLOAT_TYPES[dtype]
        )
        return Scalar(op.scalar) if is_exact else lanes.converted(Scalar(op.scalar), dtype)
    if isinstance(op, ttl.SnapshotOp) or (
        isinstance(op, ttl.TypecastOp) and (dtype == "f32" or op.unrounded is not None)
    ):
        return operands[0]
    return lanes.converted(operands[0], dtype)


def _elementwise(
    op: ttl.ElementwiseOp, formula: Formula, lanes: Lanes, operands: list[View | Scalar], *, may_round: bool
) -> View:
    if isinstance(op, ttl.ScaleOp):
        operands = [*operands, Scalar(op.value.value.data)]
    halves = (o.dtype == "f16" if isinstance(o, View) else isinstance(o.value, float) for o in operands)
    if (
        formula.in_half
        and (may_round or op.kind in EXACT_KINDS)
        and ttl.dtype_of(op.result) == "f16"
        and all(halves)
    ):
        lanes = Lanes(lanes.steps, lanes.length, lanes.count, "f16")
    return formula.build(lanes, *operands)
