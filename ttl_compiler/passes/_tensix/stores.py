"""Lowers a store, with its expression, to loops of DST sections."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import bf16, f32
from xdsl.ir import SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttkernel, ttl
from ttl_compiler.passes._tensix.batches import Turn
from ttl_compiler.passes._tensix.kernel import Axes, Index, Kernel, Operand, axis_names, dot
from ttl_compiler.passes._tensix.selection import (
    Constant,
    Source,
    Step,
    expression_of,
    row_major,
    select,
    tile_shape,
)
from ttl_compiler.passes._tensix.slots import Placed, Section, allocate, dst_capacity
from ttl_compiler.tensors import DType


class _Tiles(NamedTuple):
    """A block in a buffer."""

    buffer: SSAValue
    first: Operand


@dataclass
class _Job:
    """One store. Each section works on a *box* of the result's tiles, and a slot is that many tiles wide."""

    sections: list[Section]
    blocks: dict[SSAValue | Constant | Step, _Tiles]
    target: Source
    sizes: list[int]
    strides: dict[Source, list[int]]
    """The strides of each source, on the axes of `sizes`."""
    box: list[int]
    origin: list[Index] = field(default_factory=list[Index])
    extent: list[Operand] = field(default_factory=list[Operand])
    """The box, cut at the edge of the block."""

    @property
    def width(self) -> int:
        return math.prod(self.box)

    def slot(self, slot: int, tile: Sequence[Index]) -> Index:
        return dot(tile, row_major(self.box)) + slot * self.width

    def locate(self, source: Source, tile: Sequence[Index]) -> tuple[SSAValue, Index]:
        buffer, first = self.blocks[source.block]
        if isinstance(source.block, Step):
            return buffer, self.slot(0, tile)
        strides = self.strides[source]
        return buffer, dot(self.origin, strides) + dot(tile, strides) + first


class Stores:
    def __init__(
        self,
        kernel: Kernel,
        life: Lifetimes,
        values: Mapping[SSAValue, SSAValue],
        *,
        wide: bool,
        optimize: bool,
    ) -> None:
        """`values` maps the thread's scalars and buffers to their lowered forms, as those are made."""
        self._kernel, self._life, self._values = kernel, life, values
        self._wide, self._optimize = wide, optimize
        self._constants: dict[DType, tuple[SSAValue, list[str]]] = {}

    def store(self, op: ttl.StoreOp, adds: SSAValue | bool, turn: Turn) -> None:
        """`adds` says whether the packer adds to what the block holds."""
        kernel, job = self._kernel, self._plan(op, turn)
        last_readers = {
            s.block: section for section in job.sections for p in section.steps for s in p.step.sources
        }
        with ExitStack() as loops:
            for size, width, name in zip(job.sizes, job.box, axis_names(len(job.box)), strict=False):
                start = loops.enter_context(kernel.loop(size, f"first_{name}" if width > 1 else name, width))
                job.origin.append(start)
                left = kernel.arithmetic(arith.SubiOp, size, start) if size % width else None
                job.extent.append(
                    kernel.arithmetic(arith.MinSIOp, left, width, f"{name}s") if left else width
                )
            for section in job.sections:
                kernel.call("tile_regs_acquire")
                self._compute(job, section)
                if section is job.sections[-1]:
                    self._pack(job, adds)
                else:
                    self._spill(job, section)
                for block in dict.fromkeys(s.block for placed in section.steps for s in placed.step.sources):
                    if isinstance(block, Step) and last_readers[block] is section:
                        kernel.call("cb_pop_front", job.blocks[block].buffer, job.width)
        if any(placed.step.function == "reduce_tile" for placed in job.sections[0].steps):
            kernel.call("reduce_uninit")

    def fits_dst(self, op: ttl.StoreOp) -> bool:
        return math.prod(tile_shape(op.block)) <= dst_capacity(self._wide)

    def add_to_dst(self, op: ttl.StoreOp, turn: Turn) -> None:
        """The math of a store of a matmul that `fits_dst`, inside a section that someone else has opened."""
        job = self._whole(op, turn)
        self._compute(job, job.sections[0])

    def pack_sum(self, op: ttl.StoreOp, adds: SSAValue | bool, turn: Turn) -> None:
        """Ends that section."""
        self._pack(self._whole(op, turn), adds)

    def finish(self) -> None:
        """Makes the constant tiles at the start of the kernel."""
        kernel = self._kernel
        for buffer, numbers in self._constants.values():
            tiles = len(numbers)
            ttkernel.BufferOp.of(buffer).resize(tiles)
            with kernel.inside(kernel.setup):
                kernel.call("cb_reserve_back", buffer, tiles)
                for tile, number in enumerate(numbers):
                    kernel.call("tile_regs_acquire")
                    kernel.call("fill_tile", 0, kernel.constant(float(number)))
                    self._hand_over()
                    kernel.call("pack_tile", 0, buffer, tile)
                    kernel.call("tile_regs_release")
                kernel.call("cb_push_back", buffer, tiles)
                kernel.call("cb_wait_front", buffer, tiles)
            kernel.call("cb_pop_front", buffer, tiles)

    def _whole(self, op: ttl.StoreOp, turn: Turn) -> _Job:
        job = self._plan(op, turn)
        job.extent = list(job.sizes)
        return job

    def _plan(self, op: ttl.StoreOp, turn: Turn) -> _Job:
        shape = tile_shape(op.block)
        order = select(op, wide=self._wide, fuse=self._optimize)
        sections = allocate(order, wide=self._wide, tiles=turn.width * math.prod(shape))
        steps = [placed.step for section in sections for placed in section.steps]
        target = Source(op.block, row_major(shape))
        sources = [target, *(source for step in steps for source in step.sources)]
        blocks: dict[SSAValue | Constant | Step, _Tiles] = {}
        turn_strides: dict[SSAValue | Constant | Step, int] = {}
        for reader in (*expression_of(op), op):
            for block in self._life.uses.used_by(reader):
                size = math.prod(tile_shape(block.value))
                first = (turn.ahead_of(block) + self._life.position(reader, block)) * size
                turn_strides[block.value] = turn.blocks[block.end] * size
                blocks[block.value] = _Tiles(self._values[block.acquire.cb], first)
        blocks |= {s.block: self._constant(s.block) for s in sources if isinstance(s.block, Constant)}
        if any(isinstance(s.block, SSAValue) and s.block not in blocks for s in sources):
            raise error(op, "this store reads a value that is carried: run ttl-carry-in-buffers first")
        room = dst_capacity(self._wide) // max(section.slots for section in sections) if self._optimize else 1
        walks = [source.strides for source in sources]
        if turn.width > 1:
            shape = turn.width, *shape
            walks = [s.strides and (turn_strides.get(s.block, 0), *s.strides) for s in sources]
        if any(step.function == "matmul_block" for step in steps):
            axes, box = Axes(list(shape), [list(walk) for walk in walks]), _matmul_box(shape, room)
        else:
            axes = Axes.merged(shape, walks)
            box = _box(axes.sizes, room)
        return _Job(sections, blocks, target, axes.sizes, dict(zip(sources, axes.strides, strict=True)), box)

    def _constant(self, constant: Constant) -> _Tiles:
        if constant.dtype not in self._constants:
            buffer = self._kernel.scratch("constants", 1, constant.dtype, direct=False)
            self._constants[constant.dtype] = buffer, []
        buffer, numbers = self._constants[constant.dtype]
        if constant.number not in numbers:
            numbers.append(constant.number)
        return _Tiles(buffer, numbers.index(constant.number))

    def _compute(self, job: _Job, section: Section) -> None:
        kernel = self._kernel
        for placed in section.steps:
            step = placed.step
            if step.function == "matmul_block":
                self._matmul(job, placed)
                continue
            scalar = () if step.scalar is None else (self._scalar(step.scalar),)
            with kernel.loops(job.extent) as tile, kernel.loop(step.terms, "term") as term:
                located = [job.locate(source, tile) for source in step.sources]
                indices = [
                    at + term * s.term_stride for s, (_, at) in zip(step.sources, located, strict=True)
                ]
                slots = [job.slot(slot, tile) for slot in (*placed.inputs, placed.slot)]
                buffers = [buffer for buffer, _ in located]
                kernel.call(step.function, *buffers, *indices, *slots, *scalar, template=step.template)

    def _matmul(self, job: _Job, placed: Placed) -> None:
        """One call does a step of the inner sum for the whole box, if the right side's tiles lie in a row."""
        kernel, step = self._kernel, placed.step
        (rows, columns), outer = ([1, 1], job.box) if step.transposes else (job.box, [])
        with kernel.loops(outer) as tile, kernel.loop(step.terms, "term") as term:
            (left, i), (right, j) = (job.locate(source, tile) for source in step.sources)
            indices = (
                at + term * source.term_stride for at, source in zip((i, j), step.sources, strict=True)
            )
            dimensions = int(step.transposes), columns, rows, step.terms
            kernel.call(step.function, left, right, *indices, job.slot(placed.slot, tile), *dimensions)

    def _scalar(self, scalar: float | ttl.SplatOp) -> SSAValue:
        if not isinstance(scalar, ttl.SplatOp):
            return self._kernel.constant(float(scalar))
        value = self._values[scalar.scalar]
        if ttl.dtype_of(scalar.result) == "bf16":
            return self._kernel.value(arith.ExtFOp(self._kernel.value(arith.TruncFOp(value, bf16)), f32))
        return value

    def _hand_over(self) -> None:
        self._kernel.call("tile_regs_commit")
        self._kernel.call("tile_regs_wait")

    def _pack(self, job: _Job, adds: SSAValue | bool) -> None:
        kernel = self._kernel
        (slot,) = job.sections[-1].packs.values()
        self._hand_over()
        if adds is not False:
            kernel.call("pack_reconfig_l1_acc", kernel.constant(True) if adds is True else adds)
        with kernel.loops(job.extent) as tile:
            kernel.call("pack_tile", job.slot(slot, tile), *job.locate(job.target, tile))
        if adds is not False:
            kernel.call("pack_reconfig_l1_acc", kernel.constant(False))
        kernel.call("tile_regs_release")

    def _spill(self, job: _Job, section: Section) -> None:
        """Values keep all the bits that they had in DST."""
        kernel = self._kernel
        self._hand_over()
        for step, slot in section.packs.items():
            buffer = kernel.scratch("spill", job.width, "f32" if self._wide else "bf16", direct=self._wide)
            job.blocks[step] = _Tiles(buffer, 0)
            kernel.call("cb_reserve_back", buffer, job.width)
            with kernel.loops(job.extent) as tile:
                kernel.call("pack_tile", job.slot(slot, tile), buffer, job.slot(0, tile))
            kernel.call("cb_push_back", buffer, job.width)
        kernel.call("tile_regs_release")
        for step in section.packs:
            kernel.call("cb_wait_front", job.blocks[step].buffer, job.width)


def _box(sizes: list[int], room: int) -> list[int]:
    """Whole inner axes as far as they fit, then even parts of the next one."""
    box: list[int] = []
    for size in reversed(sizes):
        parts = -(-size // room)
        box.append(-(-size // parts))
        room = room // size or 1
    return box[::-1]


def _matmul_box(shape: Sequence[int], room: int) -> list[int]:
    """The largest box that divides the block; of those the squarest, which reads the fewest tiles."""
    divisors = ([n for n in range(1, room + 1) if size % n == 0] for size in shape)
    boxes = (box for box in product(*divisors) if math.prod(box) <= room)
    return list(max(boxes, key=lambda box: (math.prod(box), -sum(box), box[1])))
