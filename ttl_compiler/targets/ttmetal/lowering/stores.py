"""Lowers a store, with its expression, to loops of DST sections."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import bf16, f32, i1
from xdsl.ir import SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.integers import ceil_div, row_major
from ttl_compiler.ir.folding import Int
from ttl_compiler.ir.linear import Index, dot
from ttl_compiler.targets.ttmetal import dialect as ttkernel
from ttl_compiler.targets.ttmetal.dialect import api
from ttl_compiler.targets.ttmetal.lowering.kernel import Axes, Kernel, axis_names
from ttl_compiler.targets.ttmetal.planning.batches import Iteration
from ttl_compiler.targets.ttmetal.planning.needs import CARRIED
from ttl_compiler.targets.ttmetal.planning.ops import expression_of, is_short
from ttl_compiler.targets.ttmetal.planning.selection import (
    ONE,
    Constant,
    Held,
    Rules,
    Source,
    Spread,
    Step,
    select,
    tile_count,
    tile_shape,
)
from ttl_compiler.targets.ttmetal.planning.slots import Placed, Section, allocate, dst_capacity


class _Tiles(NamedTuple):
    """A block in a buffer."""

    buffer: SSAValue
    first: Index


@dataclass
class _Job:
    """One store. Each section works on a *box* of the result's tiles, and a slot is that many tiles wide."""

    sections: list[Section]
    blocks: dict[Held, _Tiles]
    target: Source
    sizes: list[int]
    strides: dict[Source, list[int]]
    """The strides of each source, on the axes of `sizes`."""
    box: list[int]
    common: int | None = None
    """The last slot, if it holds the same for every tile and so is only one tile wide."""
    origin: list[Index] = field(default_factory=list[Index])
    extent: list[Int] = field(default_factory=list[Int])
    """The box, cut at the edge of the block."""

    @property
    def width(self) -> int:
        return math.prod(self.box)

    def slot(self, slot: int, tile: Sequence[Index]) -> Index:
        return dot(() if slot == self.common else tile, row_major(self.box)) + slot * self.width

    def locate(self, source: Source, tile: Sequence[Index]) -> tuple[SSAValue, Index]:
        buffer, first = self.blocks[source.block]
        if isinstance(source.block, Step):
            return buffer, self.slot(0, tile)
        strides, skipped = self.strides[source], source.first_term * source.term_stride
        return buffer, dot(self.origin, strides) + dot(tile, strides) + first + skipped


class Stores:
    def __init__(
        self,
        kernel: Kernel,
        life: Lifetimes,
        values: Mapping[SSAValue, SSAValue],
        rules: Rules,
    ) -> None:
        """`values` maps the thread's scalars and buffers to their lowered forms, as those are made."""
        self._kernel, self._life, self._values = kernel, life, values
        self._rules, self._wide, self._optimize = rules, rules.config.wide, rules.optimize
        self._constants: dict[Constant, int] = {}
        self._constant_buffer: SSAValue | None = None

    def store(self, op: ttl.StoreOp, adds: SSAValue | bool, iteration: Iteration) -> None:
        """`adds` says whether the packer adds to what the block holds."""
        kernel, job = self._kernel, self._plan(op, iteration)
        last_readers = {
            s.block: section for section in job.sections for p in section.steps for s in p.step.sources
        }
        spreads = [block for block in last_readers if isinstance(block, Spread)]
        for spread in spreads:
            job.blocks[spread] = self._spread(spread, job.blocks[spread.block])
        functions = {placed.step.function for section in job.sections for placed in section.steps}
        with ExitStack() as loops:
            for size, width, name in zip(job.sizes, job.box, axis_names(len(job.box)), strict=False):
                start = loops.enter_context(kernel.count(size, f"first_{name}" if width > 1 else name, width))
                job.origin.append(start)
                left = kernel.calculate(size, "-", start) if size % width else None
                job.extent.append(kernel.calculate(left, "min", width, f"{name}s") if left else width)
            for section in job.sections:
                kernel.call("tile_regs_acquire")
                self._compute(job, section)
                if section is not job.sections[-1]:
                    self._spill(job, section)
                elif (
                    "sfpu_reduce" in functions
                    and "where_tile" not in functions
                    and not self._rules.config.is_only_spread(op)
                ):
                    self._pack_masked(op, job, adds)
                else:
                    self._pack(job, adds)
                for block in dict.fromkeys(s.block for placed in section.steps for s in placed.step.sources):
                    if isinstance(block, Step) and last_readers[block] is section:
                        kernel.call("cb_pop_front", job.blocks[block].buffer, job.width)
        if "reduce_tile" in functions:
            kernel.call("reduce_uninit")
        for spread in spreads:
            kernel.call("cb_pop_front", job.blocks[spread].buffer, tile_count(spread.block))

    def fits_dst(self, op: ttl.StoreOp) -> bool:
        return tile_count(op.block) <= dst_capacity(self._wide)

    def add_to_dst(self, op: ttl.StoreOp, iteration: Iteration) -> None:
        """The math of a store of a matmul that `fits_dst`, inside a section that someone else has opened."""
        job = self._whole(op, iteration)
        self._compute(job, job.sections[0])

    def pack_sum(self, op: ttl.StoreOp, adds: SSAValue | bool, iteration: Iteration) -> None:
        """Ends that section."""
        self._pack(self._whole(op, iteration), adds)

    def finish(self) -> None:
        """Makes the constant tiles at the start of the kernel."""
        kernel = self._kernel
        if buffer := self._constant_buffer:
            tiles = len(self._constants)
            ttkernel.BufferOp.of(buffer).resize(tiles)
            with kernel.within(kernel.setup):
                kernel.call("cb_reserve_back", buffer, tiles)
                pushed = 0
                for constant, tile in self._constants.items():
                    if from_ones := bool(constant.reduced) and self._rules.masks_each_face:
                        # The mask alone would not do, but the FPU leaves the other faces zero.
                        kernel.call("cb_push_back", buffer, tile - pushed)
                        kernel.call("cb_wait_front", buffer, pushed := tile)
                        kernel.call("cb_reserve_back", buffer, tiles - pushed)
                    kernel.call("tile_regs_acquire")
                    if from_ones:
                        one, template = self._constants[ONE], api.REDUCTIONS["max", constant.reduced]
                        kernel.call("reduce_tile", buffer, buffer, one, one, 0, template=template)
                    else:
                        kernel.call("fill_tile", 0, kernel.number(constant.number, f32))
                        if constant.reduced:
                            template = api.REDUCTIONS["sum", constant.reduced]
                            kernel.call("reduce_init", buffer, buffer, buffer, template=template)
                    self._hand_over()
                    kernel.call("pack_tile", 0, buffer, tile - pushed)
                    kernel.call("tile_regs_release")
                    if constant.reduced:
                        kernel.call("reduce_uninit")
                kernel.call("cb_push_back", buffer, tiles - pushed)
                kernel.call("cb_wait_front", buffer, tiles)
            kernel.call("cb_pop_front", buffer, tiles)

    def _whole(self, op: ttl.StoreOp, iteration: Iteration) -> _Job:
        job = self._plan(op, iteration)
        job.extent = list(job.sizes)
        return job

    def _plan(self, op: ttl.StoreOp, iteration: Iteration) -> _Job:
        shape = tile_shape(op.block)
        order = select(op, self._rules)
        sections = allocate(order, wide=self._wide, tiles=iteration.width * math.prod(shape))
        steps = [placed.step for section in sections for placed in section.steps]
        target = Source(op.block, row_major(shape))
        sources = [target, *(source for step in steps for source in step.sources)]
        blocks: dict[Held, _Tiles] = {}
        iteration_strides: dict[Held, int] = {}
        for reader in (*expression_of(op), op):
            for block in self._life.uses.used_by(reader):
                size = tile_count(block.value)
                first = (iteration.ahead_of(block) + self._life.position(reader, block)) * size
                iteration_strides[block.value] = iteration.blocks[block.end] * size
                blocks[block.value] = _Tiles(self._values[block.acquire.cb], first)
        blocks |= {s.block: self._constant(s.block) for s in sources if isinstance(s.block, Constant)}
        read = (s.block.block if isinstance(s.block, Spread) else s.block for s in sources)
        if any(isinstance(block, SSAValue) and block not in blocks for block in read):
            raise CARRIED.missing(op)
        slots, common = max(section.slots for section in sections), None
        room = dst_capacity(self._wide) // slots if self._optimize else 1
        walks = [source.strides for source in sources]
        if iteration.width > 1:
            shape = iteration.width, *shape
            walks = [s.strides and (iteration_strides.get(s.block, 0), *s.strides) for s in sources]
        if any(step.function == "matmul_block" for step in steps):
            axes, box = Axes(list(shape), [list(walk) for walk in walks]), _matmul_box(shape, room)
        else:
            axes = Axes.merged(shape, walks)
            if self._optimize and _is_common(
                sections, slots - 1, dict(zip(sources, axes.strides, strict=True))
            ):
                room, common = (dst_capacity(self._wide) - 1) // (slots - 1), slots - 1
            box = _box(axes.sizes, room)
        strides = dict(zip(sources, axes.strides, strict=True))
        return _Job(sections, blocks, target, axes.sizes, strides, box, common)

    def _constant(self, constant: Constant) -> _Tiles:
        if self._constant_buffer is None:
            self._constant_buffer = self._kernel.scratch("constants", 1, "bf16", direct=False)
        if constant.reduced and self._rules.masks_each_face:
            self._constant(ONE)
        return _Tiles(self._constant_buffer, self._constants.setdefault(constant, len(self._constants)))

    def _spread(self, spread: Spread, source: _Tiles) -> _Tiles:
        """Makes the copy ahead of the store, since its init is a full one."""
        kernel, tiles = self._kernel, tile_count(spread.block)
        buffer = kernel.scratch("spread", tiles, "f32", direct=True)
        kernel.call("unary_bcast_init", source.buffer, buffer, template=spread.template)
        kernel.call("cb_reserve_back", buffer, tiles)
        with kernel.count(tiles, "tile") as tile:
            kernel.call("tile_regs_acquire")
            kernel.call("unary_bcast", source.buffer, tile + source.first, 0, template=spread.template)
            self._hand_over()
            kernel.call("pack_tile", 0, buffer, tile)
            kernel.call("tile_regs_release")
        kernel.call("cb_push_back", buffer, tiles)
        kernel.call("unary_bcast_uninit", source.buffer, template=spread.template)
        kernel.call("cb_wait_front", buffer, tiles)
        return _Tiles(buffer, 0)

    def _compute(self, job: _Job, section: Section) -> None:
        kernel = self._kernel
        for placed in section.steps:
            step = placed.step
            if step.function == "matmul_block":
                self._matmul(job, placed)
                continue
            if step.folds:
                self._fold(job, placed)
                continue
            scalar = () if step.scalar is None else (self._scalar(step.scalar),)
            extent = () if placed.slot == job.common else job.extent
            with kernel.loops(extent) as tile, kernel.count(step.terms, "term") as term:
                located = [job.locate(source, tile) for source in step.sources]
                indices = [
                    at + term * s.term_stride for s, (_, at) in zip(step.sources, located, strict=True)
                ]
                slots = [job.slot(slot, tile) for slot in (*placed.inputs, placed.slot)]
                buffers = [buffer for buffer, _ in located]
                kernel.call(step.function, *buffers, *indices, *slots, *scalar, template=step.template)

    def _fold(self, job: _Job, placed: Placed) -> None:
        kernel, step = self._kernel, placed.step
        (source,) = step.sources
        with kernel.loops(job.extent) as tile:
            kernel.call(step.function, *(job.slot(slot, tile) for slot in (*placed.inputs, placed.slot)))
            if step.terms:
                spare = next(slot for slot in placed.inputs if slot != placed.slot)
                total, term_slot = job.slot(placed.slot, tile), job.slot(spare, tile)
                with kernel.count(step.terms, "term") as term:
                    buffer, first = job.locate(source, tile)
                    kernel.call("copy_tile", buffer, first + term * source.term_stride, term_slot)
                    kernel.call(step.function, total, term_slot, total)

    def _matmul(self, job: _Job, placed: Placed) -> None:
        """One call does a step of the inner sum for the whole box, if the right side's tiles lie in a row."""
        kernel, step = self._kernel, placed.step
        (rows, columns), outer = ([1, 1], job.box) if step.transposes else (job.box[-2:], [])
        with kernel.loops(outer) as tile, kernel.count(step.terms, "term") as term:
            (left, i), (right, j) = (job.locate(source, tile) for source in step.sources)
            indices = (
                at + term * source.term_stride for at, source in zip((i, j), step.sources, strict=True)
            )
            dimensions = int(step.transposes), columns, rows, step.terms
            kernel.call(step.function, left, right, *indices, job.slot(placed.slot, tile), *dimensions)

    def _scalar(self, scalar: float | ttl.SplatOp) -> SSAValue:
        if not isinstance(scalar, ttl.SplatOp):
            return (
                self._kernel.number(scalar) if isinstance(scalar, int) else self._kernel.number(scalar, f32)
            )
        value = self._values[scalar.scalar]
        if is_short(scalar.result):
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
            kernel.call("pack_reconfig_l1_acc", kernel.number(True, i1) if adds is True else adds)
        with kernel.loops(job.extent) as tile:
            kernel.call("pack_tile", job.slot(slot, tile), *job.locate(job.target, tile))
        if adds is not False:
            kernel.call("pack_reconfig_l1_acc", kernel.number(False, i1))
        kernel.call("tile_regs_release")

    def _pack_masked(self, op: ttl.StoreOp, job: _Job, adds: SSAValue | bool) -> None:
        """The SFPU leaves noise around a reduction's result. The init of the FPU's has the packer zero it."""
        reduce = next(inner for inner in expression_of(op) if isinstance(inner, ttl.ReduceOp))
        unread, target = self._constant(ONE).buffer, job.blocks[op.block].buffer
        self._kernel.call("reduce_init", unread, unread, target, template=api.REDUCTIONS["sum", reduce.axes])
        self._pack(job, adds)
        self._kernel.call("reduce_uninit")

    def _spill(self, job: _Job, section: Section) -> None:
        """Values keep all the bits that they had in DST."""
        kernel = self._kernel
        self._hand_over()
        for step, slot in section.packs.items():
            dtype = step.integers or ("f32" if self._wide else "bf16")
            buffer = kernel.scratch("spill", job.width, dtype, direct=dtype == "f32")
            job.blocks[step] = _Tiles(buffer, 0)
            kernel.call("cb_reserve_back", buffer, job.width)
            with kernel.loops(job.extent) as tile:
                kernel.call("pack_tile", job.slot(slot, tile), buffer, job.slot(0, tile))
            kernel.call("cb_push_back", buffer, job.width)
        kernel.call("tile_regs_release")
        for step in section.packs:
            kernel.call("cb_wait_front", job.blocks[step].buffer, job.width)


def _is_common(sections: Sequence[Section], slot: int, strides: Mapping[Source, Sequence[int]]) -> bool:
    """Whether only loads that are alike for all tiles write to a slot, and other slots use it up."""
    steps = [placed.step for placed in sections[0].steps if placed.slot == slot]
    return (
        len(sections) == 1
        and 0 < slot not in sections[0].packs.values()
        and not any(placed.step.folds for placed in sections[0].steps)
        and all(step.is_load and not any(any(strides[source]) for source in step.sources) for step in steps)
    )


def _box(sizes: list[int], room: int) -> list[int]:
    """Whole inner axes as far as they fit, then even parts of the next one."""
    box: list[int] = []
    for size in reversed(sizes):
        parts = ceil_div(size, room)
        box.append(ceil_div(size, parts))
        room = room // size or 1
    return box[::-1]


def _matmul_box(shape: Sequence[int], room: int) -> list[int]:
    """The largest box that divides the block; of those the squarest, which reads the fewest tiles."""
    divisors = ([n for n in range(1, room + 1) if size % n == 0] for size in shape[-2:])
    boxes = (box for box in product(*divisors) if math.prod(box) <= room)
    return [*[1] * (len(shape) - 2), *max(boxes, key=lambda box: (math.prod(box), -sum(box), box[1]))]
