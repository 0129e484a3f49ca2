"""Lowers the copy of a `ttl.strided_slice`: by rows where they are contiguous, or else by elements."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from xdsl.ir import SSAValue

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects.ttl.types import element_shape
from ttl_compiler.formats import FORMATS
from ttl_compiler.integers import largest_divisor
from ttl_compiler.ir.folding import Int
from ttl_compiler.ir.scalars import constant
from ttl_compiler.ir.strided import Strided, has_plain_rows, has_runs
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.lowering.bounce import Bounce, is_far
from ttl_compiler.targets.ascendc.lowering.copies import Transfer, move_window, sync, view
from ttl_compiler.tensors import TILE_SIDE


def copy_strided(bounce: Bounce, transfer: Transfer, part: Strided, busy: Sequence[str]) -> None:
    """The `busy` pipes may still be at the block."""
    build, (height, width) = transfer.build, element_shape(part.op.result)
    if transfer.is_write and not (has_runs(part.op) and constant(part.columns[0]) == 0):
        raise error(part.op, "on an AICore a strided write starts at column 0, and has contiguous rows")
    if not is_far(transfer.block):
        _move(transfer, part, (0, 0), (height, width), busy)
        return
    columns = TILE_SIDE * largest_divisor(width // TILE_SIDE, bounce.half(transfer.block) // TILE_SIDE)
    rows, across = largest_divisor(height, bounce.half(transfer.block) // columns), width // columns
    with bounce.parts(transfer, height // rows * across) as (number, near):
        top = build.calculate(build.calculate(number, "/", across), "*", rows)
        left = build.calculate(build.calculate(number, "%", across), "*", columns)

        def cut(span: tuple[SSAValue, SSAValue], start: SSAValue, size: int) -> tuple[SSAValue, SSAValue]:
            first = start if constant(span[0]) == 0 else build.calculate(span[0], "max", start)
            end = build.calculate(span[1], "min", build.calculate(start, "+", size))
            return first, build.calculate(first, "max", end)

        far = view(build, transfer.block, build.calculate(build.calculate(top, "*", width), "+", left))
        if transfer.is_write:
            move_window(build, near, far, rows, columns, width, is_write=False)
            bounce.turn()
        own = part._replace(rows=cut(part.rows, top, rows), columns=cut(part.columns, left, columns))
        _move(replace(transfer, block=near), own, (top, left), (rows, columns), ("MTE2", "MTE3"))
        if not transfer.is_write:
            bounce.turn()
            move_window(build, near, far, rows, columns, width, is_write=True)


def _move(
    transfer: Transfer, part: Strided, corner: tuple[Int, Int], shape: tuple[int, int], busy: Sequence[str]
) -> None:
    """The transfer's block holds a `shape` of the slice, from `corner` on."""
    build, calculate, width = transfer.build, transfer.build.calculate, shape[1]
    rows, columns = (calculate(end, "-", first) for first, end in (part.rows, part.columns))
    moved = calculate(rows, "*", columns)
    if part.op.padded is not None and constant(moved) != shape[0] * width:
        transfer.clear_edge(moved, shape[0] * width, 1, busy)

    def place(i: Int, j: Int) -> SSAValue:
        return calculate(
            calculate(calculate(i, "-", corner[0]), "*", width), "+", calculate(j, "-", corner[1])
        )

    if not has_runs(part.op):
        for pipe in ("V", "MTE2", "MTE3"):
            sync(build, f"{pipe}_S")
        with part.elements(build) as (i, j, number):
            build.make(ascendc.CopyElementOp, transfer.block, place(i, j), transfer.tensor, number)
        sync(build, "S_MTE2")
        return
    size = FORMATS[transfer.spec.dtype].bytes
    unit, first = ascendc.DATA_BLOCK_BYTES // size, part.columns[0]
    before = 0 if constant(part.op.first_column) == 0 else calculate(first, "%", unit)
    missing = calculate(calculate(width, "-", before), "-", columns)
    zeros = [calculate(missing, "%", unit), *([] if before == 0 else [before])]
    with ExitStack() as scope:
        if not constant(moved):
            scope.enter_context(build.branch(build.less(0, moved)))
        row, count, gap = part.rows[0], rows, calculate(calculate(part.down, "-", columns), "*", size)
        if not has_plain_rows(part.op):
            row, count, gap = scope.enter_context(build.loop(*part.rows, 1, "row")), 1, 0
        far = view(build, transfer.tensor, part.number(build, row, first))
        near = view(build, transfer.block, place(row, calculate(first, "-", before)))
        is_exact = transfer.is_write or (len(zeros) == 1 and constant(zeros[0]) == 0)
        transfer.rows(
            far,
            near,
            count,
            calculate(columns, "*", size),
            gap,
            calculate(missing, "/", unit),
            *(() if is_exact else zeros),
        )
