"""Lowers copies between a dense row-major tensor and a block, which lies row-major in UB."""

from __future__ import annotations

import math
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from ttl_compiler.diagnostics import error
from ttl_compiler.formats import FORMATS, INTEGERS, DType
from ttl_compiler.ir.folding import FoldingBuilder, Int
from ttl_compiler.ir.scalars import constant
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.tensors import TILE_SIDE, TensorSpec

_MOST_ROWS = 4095


def view(build: FoldingBuilder, tensor: SSAValue, start: Int, dtype: DType | None = None) -> SSAValue:
    start, old = build.operand(start), tensor.type
    assert isinstance(old, ascendc.TensorType)
    kind = ascendc.GlobalType if isinstance(old, ascendc.GlobalType) else ascendc.LocalType
    if constant(start) == 0 and dtype in (None, old.dtype):
        return tensor
    return build.pure(ascendc.ViewOp, tensor, start, result=kind(ascendc.ELEMENTS[dtype or old.dtype]))


def sync(build: FoldingBuilder, event: str) -> None:
    build.make(ascendc.SyncOp, event=StringAttr(event))


def clear(build: FoldingBuilder, block: SSAValue, length: int) -> None:
    """The vector unit has no fill for single bytes."""
    assert isinstance(block.type, ascendc.TensorType)
    zero = build.number(0) if block.type.dtype in INTEGERS else build.number(0.0, ascendc.ELEMENTS["f32"])
    if block.type.dtype == "u8":
        block, length = view(build, block, 0, "u16"), length // 2
    build.make(ascendc.VectorOp, block, zero, length, function=StringAttr("Duplicate"))


def move_window(
    build: FoldingBuilder,
    near: SSAValue,
    far: SSAValue,
    rows: int,
    columns: int,
    pitch: int,
    *,
    is_write: bool,
) -> None:
    """Between rows that are `pitch` elements apart in GM, and one after the other in UB."""
    assert isinstance(far.type, ascendc.GlobalType)
    size, ends = FORMATS[far.type.dtype].bytes, (far, near) if is_write else (near, far)
    if (rows == 1 or columns == pitch) and columns * size % ascendc.DATA_BLOCK_BYTES == 0:
        build.make(ascendc.CopyOp, *ends, rows * columns)
    else:
        gaps = (0, (pitch - columns) * size)[:: 1 if is_write else -1]
        build.make(ascendc.CopyRowsOp, *ends, rows, columns * size, *gaps)


@contextmanager
def alone(build: FoldingBuilder) -> Generator[None]:
    """Every pipe finishes its work before what the `with` block builds, and again after it."""
    for event in ("MTE2_V", "MTE3_V", "V_MTE2", "V_MTE3"):
        sync(build, event)
    yield
    for event in ("MTE2_V", "MTE3_V", "V_MTE2", "V_MTE3"):
        sync(build, event)


def copy_block(build: FoldingBuilder, source: SSAValue, target: SSAValue, length: int) -> None:
    """Within UB. That is the vector pipe's work, and both copy pipes may use either block before or after."""
    for event in ("MTE2_V", "MTE3_V"):
        sync(build, event)
    build.make(ascendc.BarrierOp, pipe=StringAttr("V"))
    build.make(ascendc.VectorOp, target, source, length, function=StringAttr("DataCopy"))
    build.make(ascendc.BarrierOp, pipe=StringAttr("V"))
    for event in ("V_MTE2", "V_MTE3"):
        sync(build, event)


@dataclass(frozen=True)
class Transfer:
    """One `ttl.copy`, with its operands lowered."""

    build: FoldingBuilder
    tensor: SSAValue
    spec: TensorSpec
    block: SSAValue
    is_write: bool

    def flat(self, offset: Int, count: SSAValue) -> None:
        size = self.build.calculate(count, "*", self._size, "bytes")
        self.rows(view(self.build, self.tensor, offset), self.block, 1, size, 0, 0)

    def tiles(
        self, starts: Sequence[SSAValue], extent: Sequence[int], busy: Sequence[str], *, merge: bool
    ) -> None:
        """One call per matrix of the block, or with `merge` one per run of them that is contiguous.

        What lies beyond a ragged tensor's edge reads as zero. The `busy` pipes may still be at the block.
        """
        build, shape = self.build, [size or 0 for size in self.spec.shape]
        corner = [*starts[:-2], *(build.calculate(start, "*", TILE_SIDE) for start in starts[-2:])]
        *entries, height, width = (*extent[:-2], *(size * TILE_SIDE for size in extent[-2:]))
        rows, columns = (
            self._inside(wanted, size, at, name)
            for wanted, size, at, name in zip(
                (height, width), shape[-2:], corner[-2:], ("rows", "columns"), strict=True
            )
        )
        if not self.is_write and (constant(rows), constant(columns)) != (height, width):
            self.clear_edge(build.calculate(rows, "*", columns), height * width, math.prod(entries), busy)
        is_whole = merge and constant(rows) == height == shape[-2]
        while is_whole and entries and height * entries[-1] <= _MOST_ROWS:
            is_whole = entries[-1] == shape[len(entries) - 1]
            height *= entries.pop()
            rows = build.number(height)
        with ExitStack() as loops:
            entry: Int = 0
            for axis, count in enumerate(entries):
                if count > 1:
                    counter = loops.enter_context(build.loop(0, count, 1, "entry"))
                    corner[axis] = build.calculate(corner[axis], "+", counter)
                    entry = build.calculate(build.calculate(entry, "*", count), "+", counter)
            offset: Int = 0
            for axis, start in enumerate(corner):
                offset = build.calculate(
                    offset, "+", build.calculate(start, "*", math.prod(shape[axis + 1 :]))
                )
            far = view(build, self.tensor, offset)
            near = view(build, self.block, build.calculate(entry, "*", height * width))
            if merge and constant(columns) == width == shape[-1]:
                build.make(ascendc.CopyOp, *self._ends(far, near), build.calculate(rows, "*", width))
            else:
                self._matrix(far, near, rows, columns, width, shape[-1])

    @property
    def _size(self) -> int:
        return FORMATS[self.spec.dtype].bytes

    def _ends(self, far: Int, near: Int) -> tuple[Int, Int]:
        """Target, then source."""
        return (far, near) if self.is_write else (near, far)

    def _inside(self, wanted: int, size: int, start: SSAValue, name: str) -> SSAValue:
        if size % TILE_SIDE == 0:
            return self.build.number(wanted)
        return self.build.calculate(wanted, "min", self.build.calculate(size, "-", start), name)

    def clear_edge(self, moved: SSAValue, whole: int, entries: int, busy: Sequence[str]) -> None:
        with ExitStack() as branch:
            if constant(moved) is None:
                branch.enter_context(self.build.branch(self.build.less(moved, whole)))
            for pipe in busy:
                sync(self.build, f"{pipe}_V")
            clear(self.build, self.block, entries * whole)
            sync(self.build, "V_MTE2")

    def _matrix(
        self, far: SSAValue, near: SSAValue, rows: SSAValue, columns: SSAValue, width: int, pitch: int
    ) -> None:
        if pitch * self._size >= 1 << 32:
            raise error(
                self.build.source,
                f"a row of this tensor has {pitch * self._size} bytes, and an AICore's limit is 2^32",
            )
        calculate, per_data_block = self.build.calculate, ascendc.DATA_BLOCK_BYTES // self._size
        missing = calculate(width, "-", columns)
        gaps = (
            calculate(calculate(pitch, "-", columns), "*", self._size),
            calculate(missing, "/", per_data_block),
        )
        zeros = (
            [calculate(missing, "%", per_data_block)] if pitch % per_data_block and not self.is_write else []
        )
        self.rows(far, near, rows, calculate(columns, "*", self._size), *gaps, *zeros)

    def rows(
        self, far: SSAValue, near: SSAValue, rows: Int, size: Int, far_gap: Int, near_gap: Int, *zeros: Int
    ) -> None:
        target_gap, source_gap = self._ends(far_gap, near_gap)
        self.build.make(
            ascendc.CopyRowsOp, *self._ends(far, near), rows, size, source_gap, target_gap, *zeros
        )
