"""Reductions and broadcasts of the rows of a strip, as vector calls."""

from __future__ import annotations

import math
from typing import NamedTuple

from ttl_compiler.integers import round_up
from ttl_compiler.targets.ascendc.dialect import DATA_BLOCK_BYTES
from ttl_compiler.targets.ascendc.planning.calls import Call, Scalar, Steps, View
from ttl_compiler.targets.ascendc.planning.lanes import FLOATS_PER_REPEAT, temporary
from ttl_compiler.targets.ascendc.planning.staging import Body

FLOATS_PER_DATA_BLOCK = DATA_BLOCK_BYTES // 4
MOST_REPEATS = 255
"""And the longest stride between them, in data blocks."""
FOLDS = {"sum": ("Add", 0.0), "max": ("Max", -math.inf)}
_LEAST_REPEATS = 32
"""A call of fewer takes about as long to start as the broadcast that it saves."""


def fold(steps: Steps, function: str, source: View, rows: int, columns: int, *, keep: bool) -> View:
    """Combines an even number of rows into one by halving. Unless `keep`, it overwrites them."""
    result = temporary("partial", "f32", rows // 2 * columns) if keep else source
    while rows > 1:
        half = rows // 2
        rows -= half
        steps.append(Call(function, (result, source, source.at(rows, columns), half * columns)))
        source = result
    return result


def _fold_columns(steps: Steps, kind: str, source: View, rows: int, columns: int, width: int) -> View:
    """Combines the runs of `width` columns in each row into one, by a call for each run or for each row."""
    (function, neutral), runs = FOLDS[kind], columns // width
    function, result = f"{function}.repeats", temporary("folded", "f32", rows * width)
    short, long = width // FLOATS_PER_DATA_BLOCK, columns // FLOATS_PER_DATA_BLOCK
    if runs <= rows + 2 and long <= MOST_REPEATS:
        steps.append(Call(function, (result, source, source.at(width), width, rows, 1, 1, short, long, long)))
        if runs > 2:
            body, run = Body(steps).loop("run", runs - 2)
            later = source.at(2 * width).at(run, width)
            body.steps.append(Call(function, (result, later, result, width, rows, 1, 1, short, long, short)))
        return result
    steps.append(Call("Duplicate", (result, Scalar(neutral), rows * width)))
    body, row = Body(steps).loop("i", rows)
    total = result.at(row, width)
    for first in range(0, runs, MOST_REPEATS):
        part, repeats = source.at(row, columns).at(first * width), min(runs - first, MOST_REPEATS)
        body.steps.append(Call(function, (total, part, total, width, repeats, 1, 1, 0, short, 0)))
    return result


def reduce_rows(steps: Steps, kind: str, source: View, rows: int, columns: int, spacing: int) -> View:
    """A result per row, `spacing` elements apart with zeros between."""
    width = math.gcd(columns, FLOATS_PER_REPEAT)
    function, mode = (
        ("WholeReduceSum", None) if kind == "sum" else ("WholeReduceMax", "ReduceOrder::ORDER_ONLY_VALUE")
    )
    if columns > width:
        source = _fold_columns(steps, kind, source, rows, columns, width)
    total = temporary(f"row_{kind}", "f32", rows * spacing)
    if spacing > 1:
        steps.append(Call("Duplicate", (total, Scalar(0.0), rows * spacing)))
    steps.append(
        Call(function, (total, source, width, rows, spacing, 1, width // FLOATS_PER_DATA_BLOCK), mode)
    )
    return total


def spread(steps: Steps, target: View, source: View, shape: tuple[int, int], given: tuple[int, int]) -> None:
    """A2 turns each source row into one data block first, eight at a time (broadcast_v220_impl.h)."""
    work = temporary("broadcast_work", "u8", round_up(given[0], FLOATS_PER_DATA_BLOCK) * DATA_BLOCK_BYTES)
    steps.append(Call("Broadcast", (target, source, *shape, *given, work)))


class Spread(NamedTuple):
    """One row that stands for all, or else one element for each row."""

    source: View
    is_row: bool


def gains_by_strides(rows: int, columns: int) -> bool:
    """Whether `combine` is faster than making the broadcast."""
    runs, rest = divmod(columns, FLOATS_PER_REPEAT)
    return not rest and _LEAST_REPEATS <= max(rows, runs) <= MOST_REPEATS


def combine(
    steps: Steps, function: str, full: View, other: Spread, shape: tuple[int, int], *, is_swapped: bool
) -> View:
    """`function(full, other)`, which reads the same elements of `other` again by strides of 0."""
    (rows, columns), source, width = shape, other.source, FLOATS_PER_REPEAT
    result, runs = temporary("combined", "f32", rows * columns), columns // width
    if not other.is_row:
        source = temporary("blocks", "f32", rows * FLOATS_PER_DATA_BLOCK)
        spread(steps, source, other.source, (rows, FLOATS_PER_DATA_BLOCK), (rows, 1))
    if runs >= _LEAST_REPEATS:
        body, index = Body(steps).loop("i", rows)
        step, repeats, stride = columns, runs, width // FLOATS_PER_DATA_BLOCK
        source, own = (source, stride) if other.is_row else (source.at(index, FLOATS_PER_DATA_BLOCK), 0)
    else:
        body, index = Body(steps).loop("run", runs)
        step, repeats, stride = width, rows, columns // FLOATS_PER_DATA_BLOCK
        source, own = (source.at(index, width), 0) if other.is_row else (source, 1)
    sides = [(full.at(index, step), 1, stride), (source, int(other.is_row), own)]
    views, blocks, strides = zip(*sides[:: -1 if is_swapped else 1], strict=True)
    operands = result.at(index, step), *views, width, repeats, *blocks, stride, *strides
    body.steps.append(Call(f"{function}.repeats", operands))
    return result
