"""Turns one evaluation into vector calls, a strip of rows at a time.

A block lies row-major in UB, so a strip is one run of elements and takes one call per op. Where only
column 0 of a value matters, as between a row reduction and its broadcast, only that column is computed.
Where whole rows are too long, a strip is cut along its columns too.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from typing import Literal, NamedTuple, TypeAlias, cast

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from ttl_compiler import floats
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.structured import StructuredOp
from ttl_compiler.formats import FORMATS, DType
from ttl_compiler.integers import row_major
from ttl_compiler.targets.ascendc.dialect import BINARY_CALLS
from ttl_compiler.targets.ascendc.planning.calls import Area, Call, Index, Loop, Scalar, Steps, View, term
from ttl_compiler.targets.ascendc.planning.formulas import FAST_FORMULAS, FORMULAS, Formula
from ttl_compiler.targets.ascendc.planning.lanes import Lanes, temporary
from ttl_compiler.targets.ascendc.planning.placement import (
    Evaluation,
    Placement,
    computed_as,
    inputs,
    matrix_shape,
    sums_rows,
)
from ttl_compiler.targets.ascendc.planning.precision import EXACT_KINDS
from ttl_compiler.targets.ascendc.planning.rows import (
    FLOATS_PER_DATA_BLOCK,
    FOLDS,
    MOST_REPEATS,
    Spread,
    combine,
    fold,
    gains_by_strides,
    reduce_rows,
    spread,
)
from ttl_compiler.targets.ascendc.planning.staging import Body, Staging, Window
from ttl_compiler.tensors import TILE_SIDE

Part: TypeAlias = Literal["rows", "column"]

_MOST_ROWS = 4094
_MOST_COLUMNS = 65536
"""Either is more than UB holds."""


@dataclass
class Tables:
    """Byte offsets 0, stride, 2 * stride, ... for `Gather`, which the kernel writes once."""

    by_stride: dict[int, Area] = field(default_factory=dict[int, Area])

    def get(self, stride: int, length: int) -> View:
        table = self.by_stride.setdefault(stride, Area(f"steps_of_{stride}", "u32", length))
        table.length = max(table.length, length)
        return table.view

    def restore(self, lengths: dict[int, int]) -> None:
        """Forgets what a strip that was not chosen has asked for."""
        self.by_stride = {stride: self.by_stride[stride] for stride in lengths}
        for stride, length in lengths.items():
            self.by_stride[stride].length = length


def strip_shapes(
    evaluation: Evaluation, placement: Placement, most_rows: int | None
) -> list[tuple[int, int]]:
    """The rows and columns that a strip may have, largest first. An even height makes whole repeats."""
    entries, rows, columns = placement.shape(_walked(evaluation, placement))
    structured = [op for op in evaluation.ops if isinstance(op, StructuredOp)]
    total, most = (rows, MOST_REPEATS) if structured else (entries * rows, _MOST_ROWS)
    if any(isinstance(op, ttl.RearrangeOp) for op in structured):
        total = math.gcd(total, TILE_SIDE)
    heights = [h for h in range(min(total, most, most_rows or most) // 2 * 2, 0, -2) if total % h == 0] or [1]
    parts = range(TILE_SIDE, min(columns, _MOST_COLUMNS), TILE_SIDE) if placement.may_cut else ()
    widths = [columns, *(width for width in parts if columns % width == 0)]
    return sorted(product(heights, widths), key=lambda shape: (-math.prod(shape), shape))


def expand(
    evaluation: Evaluation,
    placement: Placement,
    tables: Tables,
    shape: tuple[int, int],
    live: SSAValue | None,
) -> Steps:
    """The calls for `evaluation`. In a flat kernel, `live` is how many elements of a block matter."""
    whole, (height, width) = Body([]), shape
    entries, rows, columns = placement.shape(_walked(evaluation, placement))
    staging, target = Staging(placement.is_far), evaluation.target
    last = evaluation.ops[-1] if evaluation.ops else None

    def strip_at(body: Body, row: Index, column: Index) -> _Strip:
        counted = live if width == columns else None
        area = _Extent(row, height, column, width, columns)
        return _Strip(placement, tables, staging, body, area, counted)

    if isinstance(last, ttl.ReduceOp) and sums_rows(last):
        function, neutral = FOLDS[last.kind]
        total = temporary(f"column_{last.kind}", "f32", width)
        outer, column = (whole, 0) if 1 in last.axes else whole.loop("part", columns, width)
        outer.steps.append(Call("Duplicate", (total, Scalar(neutral), width)))
        inner, row = outer.loop("row", rows, height)
        inner, part = inner.loop("part", columns, width) if 1 in last.axes else (inner, column)
        strip = strip_at(inner, row, part)
        strip.compute(evaluation.ops[:-1], last.input)
        folded = fold(inner.steps, function, strip.floats(last.input), height, width, keep=True)
        inner.steps.append(Call(function, (total, total, folded, width)))
        _, tall, pitch = placement.shape(last.result)
        wide = min(width, pitch)
        with staging.write(outer, Window(target.at(column), tall, wide, pitch)) as near:
            outer.steps.append(Call("Duplicate", (near, Scalar(0.0), tall * wide)))
            if 1 in last.axes:
                total = reduce_rows(outer.steps, last.kind, total, 1, width, TILE_SIDE)
            Lanes(outer.steps, wide, wide).write(near, total)
    elif isinstance(last, ttl.ReduceOp) and placement.may_cut:
        (function, neutral), length = FOLDS[last.kind], height * TILE_SIDE
        total = temporary(f"row_{last.kind}", "f32", length)
        outer, row = whole.loop("row", rows, height)
        outer.steps.append(Call("Duplicate", (total, Scalar(neutral), length)))
        inner, column = outer.loop("part", columns, width)
        strip = strip_at(inner, row, column)
        strip.compute(evaluation.ops[:-1], last.input)
        folded = reduce_rows(inner.steps, last.kind, strip.floats(last.input), height, width, TILE_SIDE)
        inner.steps.append(Call(function, (total, total, folded, length)))
        with staging.write(outer, Window(target.at(row, TILE_SIDE), height, TILE_SIDE, TILE_SIDE)) as near:
            Lanes(outer.steps, length, length).write(near, total)
    else:
        body, row = whole.loop("row", entries * rows, height)
        body, column = body.loop("part", columns, width)
        strip, window = (
            strip_at(body, row, column),
            Window(target.at(row, columns).at(column), *shape, columns),
        )
        is_half = target.dtype == "f16" and not evaluation.accumulate
        strip.compute(evaluation.ops, evaluation.value, is_stored_in_half=is_half)
        lanes, result = strip.lanes(width, target.dtype), strip.get(evaluation.value)
        if evaluation.accumulate:
            result = lanes.add(staging.read(body, window), result)
        with staging.write(body, window) as near:
            lanes.write(near, result)
    return staging.fenced(whole.steps)


def _walked(evaluation: Evaluation, placement: Placement) -> SSAValue:
    """The value that the strips go through."""
    last = evaluation.ops[-1] if evaluation.ops else None
    is_total = isinstance(last, ttl.ReduceOp) and (sums_rows(last) or placement.may_cut)
    return last.operands[0] if last and is_total else evaluation.value


class _Extent(NamedTuple):
    """Where a strip lies in a value of so many `columns`. It has whole rows of any other value."""

    row: Index
    height: int
    column: Index
    width: int
    columns: int


class _Strip:
    """The values within one `_Extent`."""

    def __init__(
        self,
        placement: Placement,
        tables: Tables,
        staging: Staging,
        body: Body,
        extent: _Extent,
        live: SSAValue | None,
    ) -> None:
        self._row = extent.row
        self._placement, self._tables, self._staging = placement, tables, staging
        self._body, self._steps = body, body.steps
        self._extent, self._height, self._live = extent, extent.height, live
        self._values: dict[tuple[SSAValue, Part], View | Scalar] = {}
        self._spreads: set[SSAValue] = set()
        """The broadcasts, which are large and cheap, and so are made only when they are used."""
        self._lanes: dict[tuple[int, DType], Lanes] = {}
        self._half_result: SSAValue | None = None

    def lanes(self, columns: int, result: DType = "f32") -> Lanes:
        length, dtype = self._height * columns, "i32" if result == "i32" else "f32"
        return self._lanes.setdefault(
            (columns, dtype), Lanes(self._steps, length, self._live or length, dtype)
        )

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
            if isinstance(op, ttl.BroadcastOp):
                self._spreads.add(op.result)
                continue
            spreads = isinstance(op, StructuredOp) and not isinstance(op, ttl.ReduceOp)
            parts: list[Part] = ["rows"] if spreads else sorted(needs[op.result])
            for part in parts:
                self._values[op.result, part] = self._compute(op, part)

    def get(self, value: SSAValue, part: Part = "rows") -> View | Scalar:
        if (value, part) not in self._values:
            if part == "rows" and value in self._spreads:
                found = self._broadcast(cast(ttl.BroadcastOp, value.owner))
            elif part == "rows":
                found = self._staging.read(self._body, self._window(value, self._row, self._height))
            elif isinstance(found := self.get(value), View):
                # `Gather` takes no bytes.
                found = self._column(self.floats(value) if found.dtype == "u8" else found)
            self._values[value, part] = found
        return self._values[value, part]

    def floats(self, value: SSAValue) -> View:
        return self.lanes(self._span(value)[1]).tensor(self.get(value))

    def _span(self, value: SSAValue) -> tuple[Index, int]:
        """The first of the strip's columns in `value`, and their number."""
        extent, columns = self._extent, self._placement.shape(value)[2]
        return (extent.column, extent.width) if columns == extent.columns else (0, columns)

    def _window(
        self, value: SSAValue, row: Index, rows: int, span: tuple[Index, int] | None = None
    ) -> Window:
        """Of a block or a kept value."""
        (column, width), pitch = span or self._span(value), self._placement.shape(value)[2]
        return Window(self._placement.view_of(value).at(row, pitch).at(column), rows, width, pitch)

    def _compute(self, op: ttl.ArithmeticOp, part: Part) -> View | Scalar:
        column, columns = self._span(op.result)
        if isinstance(op, ttl.ReduceOp):
            shape = self._height, matrix_shape(op.input)[2]
            return reduce_rows(
                self._steps, op.kind, self.floats(op.input), *shape, columns if part == "rows" else 1
            )
        if isinstance(op, ttl.MatmulOp):
            return self._matmul(op)
        if isinstance(op, ttl.RearrangeOp):
            return self._rearranged(op)
        if isinstance(op, ttl.TransposeOp):
            source = self._window(op.input, column, columns, (self._row, self._height))
            return self._transposed(self._body, source)
        if part == "rows" and (combined := self._combined(op)):
            return combined
        operands = [self.get(value, part) for value, _ in inputs(op)]
        width = columns if part == "rows" else 1
        if not isinstance(op, ttl.ElementwiseOp) or isinstance(op, ttl.SnapshotOp):
            return _converted(op, self.lanes(width), operands)
        lanes = self.lanes(width, computed_as(op.result))
        formula = (FAST_FORMULAS if self._placement.fast_math else FORMULAS)[op.kind]
        return _elementwise(op, formula, lanes, operands, may_round=op.result is self._half_result)

    def _combined(self, op: ttl.ArithmeticOp) -> View | None:
        """The result of a binary op, if one operand is a broadcast that need not be made."""
        function = op.kind.title() if isinstance(op, ttl.BinaryOp) else ""
        waiting = [v in self._spreads and (v, "rows") not in self._values for v in op.operands]
        shape = self._height, self._span(op.result)[1]
        if function not in BINARY_CALLS or sum(waiting) != 1 or not gains_by_strides(*shape):
            return None
        full, other = op.operands[waiting[0]], cast(ttl.BroadcastOp, op.operands[waiting[1]].owner)
        if ttl.dtype_of(full) not in ("f32", "bf16") or len(ttl.shape_of(full)) != 2 or other.axes[1:]:
            return None
        if is_row := other.axes == (0,):
            source, length = self._staging.read(self._body, self._window(other.input, 0, 1)), shape[1]
        else:
            source, length = self.get(other.input, "column"), shape[0]
        whole, each = self.floats(full), Spread(Lanes(self._steps, length, length).tensor(source), is_row)
        return combine(self._steps, function, whole, each, shape, is_swapped=waiting[0])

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

    def _transposed(self, body: Body, window: Window) -> View:
        source, rows, columns, pitch = self._staging.near(body, window)
        result, loop = temporary("transposed", source.dtype, columns * rows), Loop("column", 0, columns)
        self._gather(loop.body, result.at(loop, rows), source.at(loop), rows, pitch)
        body.steps.append(loop)
        return result

    def _rearranged(self, op: ttl.RearrangeOp) -> View:
        """The strip lies in one row of tiles, and is copied a row of a tile at a time."""
        (column, width), shape = self._span(op.result), ttl.shape_of(op.result)[:-1]
        *strides, step = op.strides.get_values()
        tiles, rows = Loop("tile", 0, width // TILE_SIDE), Loop("i", 0, self._height)
        tile = term(term(term(term(column, "/", TILE_SIDE), "+", tiles), "*", step), "+", op.first.value.data)
        for size, stride, inner in zip(shape, strides, row_major(shape), strict=True):
            tile = term(
                tile, "+", term(term(term(self._row, "/", inner * TILE_SIDE), "%", size), "*", stride)
            )
        given = ttl.shape_of(op.input)[-1]
        row = term(term(term(tile, "/", given), "*", TILE_SIDE), "+", term(self._row, "%", TILE_SIDE))
        span = term(term(tile, "%", given), "*", TILE_SIDE), TILE_SIDE
        window = self._staging.near(self._body.within(tiles), self._window(op.input, row, self._height, span))
        result = temporary("rearranged", window.start.dtype, self._height * width)
        source = window.start.at(rows, window.pitch)
        rows.body.append(Call("DataCopy", (result.at(rows, width).at(tiles, TILE_SIDE), source, TILE_SIDE)))
        tiles.body.append(rows)
        self._steps.append(tiles)
        return result

    def _broadcast(self, op: ttl.BroadcastOp) -> View:
        rank, columns = len(ttl.shape_of(op.result)), self._span(op.result)[1]
        down, across, height = rank - 2 in op.axes, rank - 1 in op.axes, self._height
        if op.axes == (rank - 1,):
            source = self.get(op.input, "column")
        else:
            window = self._window(op.input, self._source_row(op), 1 if down else height)
            source = self._staging.read(self._body, window)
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
        spread(self._steps, result, Lanes(self._steps, read, read).tensor(source), shape, given)
        return result

    def _source_row(self, op: ttl.BroadcastOp) -> Index:
        """The row of its operand that the strip's first row comes from."""
        made, given = ([*ttl.shape_of(v)[:-2], matrix_shape(v)[1]] for v in (op.result, op.input))
        row: Index = 0
        for axis, size in enumerate(made):
            if axis not in op.axes:
                along = term(term(self._row, "/", math.prod(made[axis + 1 :])), "%", size)
                row = term(row, "+", term(along, "*", math.prod(given[axis + 1 :])))
        return row

    def _matmul(self, op: ttl.MatmulOp) -> View:
        """Each row of the result adds up `depth` rows of the right operand at a time, scaled by its own."""
        inner, (column, columns) = matrix_shape(op.lhs)[2], self._span(op.result)
        is_cut, (entries, tall, _) = self._placement.may_cut, matrix_shape(op.rhs)
        # Part of a row has to be a whole data block, in 16 bits too.
        depth = max(FLOATS_PER_DATA_BLOCK * (1 + is_cut), math.gcd(self._height, TILE_SIDE))
        result = temporary("matmul", "f32", self._height * columns)
        chunks, rows = Loop("k", 0, inner, depth), Loop("i", 0, self._height)
        chunk = self._body.within(chunks)

        def floats(view: View, length: int) -> View:
            return Lanes(chunks.body, length, length).tensor(view)

        if is_cut:
            left = self._staging.read(chunk, self._window(op.lhs, self._row, self._height, (chunks, depth)))
            left = floats(left, self._height * depth).at(rows, depth)
        else:
            left = self.floats(op.lhs).at(rows, inner).at(chunks)
        top = term(term(self._row, "/", matrix_shape(op.result)[1]), "*", tall) if entries > 1 else 0
        if op.transpose_rhs is None:
            right = self._staging.read(chunk, self._window(op.rhs, term(top, "+", chunks), depth))
        else:
            right = self._transposed(
                chunk, self._window(op.rhs, term(top, "+", column), columns, (chunks, depth))
            )
        right = floats(right, depth * columns)
        products, row = temporary("products", "f32", depth * columns), result.at(rows, columns)
        spread(rows.body, products, left, (depth, columns), (depth, 1))
        rows.body.append(Call("Mul", (products, products, right, depth * columns)))
        rows.body.append(
            Call("Add", (row, row, fold(rows.body, "Add", products, depth, columns, keep=False), columns))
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
        isinstance(op, ttl.TypecastOp)
        and not op.has_integers
        and (dtype == "f32" or op.unrounded is not None)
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
