"""Checks where copies land: inside their tensors, and on tiles that no other core writes."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from xdsl.ir import SSAValue

from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.analysis.protocol import affine
from ttl_compiler.analysis.protocol.affine import Affine, Counter, Integer
from ttl_compiler.analysis.protocol.cores import Cores
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.analysis.protocol.tracer import Access, Launch
from ttl_compiler.analysis.ranges import Range, Ranges
from ttl_compiler.diagnostics import CompileError, Diagnostic, diagnostic, error, note
from ttl_compiler.dialects import ttl

NO_SHARED_TILE = "that no two cores write the same tile"

_BITS = 1 << 31
"""The most tiles times cores for which each core's tiles are listed, a bit to a tile."""


def doubtful_copies(program: Program, thread: Thread) -> list[ttl.CopyOp]:
    """The copies of a thread that the ranges of their starts do not show to be in bounds."""

    def coordinate(value: SSAValue) -> Range | None:
        is_core = isinstance(value.owner, ttl.CoreXOp | ttl.CoreYOp)
        return Range(0, program.grid[isinstance(value.owner, ttl.CoreYOp)] - 1) if is_core else None

    def is_inside(view: ttl.TensorSliceOp | ttl.FlatSliceOp) -> bool:
        if isinstance(view, ttl.FlatSliceOp):
            return False
        axes = zip(view.indices, view.extent, ttl.shape_of(view.tensor), strict=True)
        return all(Range(0, size - extent).holds(ranges[start]) for start, extent, size in axes)

    ranges = Ranges(thread.func.body.block, coordinate)
    return [op for op in tensor_copies(thread) if op.slice and not is_inside(op.slice)]


def tensor_copies(thread: Thread) -> list[ttl.CopyOp]:
    ops = () if thread.is_compute else thread.func.walk()
    return [op for op in ops if isinstance(op, ttl.CopyOp) and op.slice]


def out_of_bounds(access: Access, cores: Cores) -> CompileError | None:
    """The error for a copy that leaves its tensor. Raises UnprovenError."""
    view = access.copy.slice
    if not isinstance(view, ttl.TensorSliceOp):
        return _check_flat(access)
    sizes = ttl.shape_of(view.tensor)
    for axis, (start, extent, size) in enumerate(zip(_starts(access), view.extent, sizes, strict=True)):
        low, high = affine.bounds(start)
        if low < 0 or high + extent > size:
            first, sign = (low, -1) if low < 0 else (high, 1)
            far = {counter for counter, factor in affine.parts(start)[1] if factor * sign > 0}
            core = tuple(
                c + (n.size - 1) * (n in far) for c, n in zip(cores.corner, (cores.x, cores.y), strict=True)
            )
            return error(
                view,
                f"slice out of bounds on core {core}: it covers {first} to {first + extent - 1} "
                f"along axis {axis}, where the tensor has 0 to {size - 1}"
                + " (in tiles)"
                * (axis >= len(sizes) - 2),
            )
    return None


def _starts(access: Access) -> list[Integer]:
    starts = [start for start in access.starts if isinstance(start, int | Affine)]
    if len(starts) < len(access.starts):
        raise UnprovenError(access.copy, "this slice's place is known only at launch")
    return starts


def _check_flat(access: Access) -> None:
    """A flat slice is in bounds when it is the next piece of the core's span, and no longer than a block."""
    offset, count = access.starts
    buffer_side = access.copy.source if access.copy.is_write else access.copy.target
    room = (
        buffer_side.type.block_size
        if isinstance(buffer_side.type, ttl.BufferType)
        else ttl.shape_of(buffer_side)[0]
    )
    match count:
        case Launch("arith.minsi", (Launch("arith.subi", (Launch("length"), done)), int(most))) if (
            0 < most <= room
        ):
            in_span = (
                isinstance(done, Launch)
                and done.name == "index"
                and done.operands[:2] == (0, Launch("length"))
            )
            if in_span and offset == Launch("arith.addi", (Launch("start"), done)):
                return
        case _:
            pass
    raise UnprovenError(access.copy, "this slice is not plainly within the core's span")


class _Write(NamedTuple):
    copy: ttl.CopyOp
    first: int
    strides: list[tuple[int, int]]
    """The tiles written are `first` plus any sum of multiples: (stride, how many), all strides positive."""

    @property
    def last(self) -> int:
        return self.first + sum(stride * (count - 1) for stride, count in self.strides)

    def tiles(self) -> int:
        bits = 1
        for stride, count in self.strides:
            have = 1
            while have < count:
                more = min(have, count - have)
                bits |= bits << more * stride
                have += more
        return bits << self.first


def shared_writes(grid: Sequence[Cores]) -> Iterator[Diagnostic]:
    """A warning for each tensor that two cores write the same tile of. The slices must be in bounds."""
    writes: dict[int, dict[tuple[int, int], list[_Write]]] = {}
    for cores in grid:
        for run in cores.runs:
            for access in run.accesses:
                if access.copy.is_write and isinstance(view := access.copy.slice, ttl.TensorSliceOp):
                    by_core = writes.setdefault(run.thread.tensor_of(view.tensor), {})
                    for core, write in _by_core(access, view, cores):
                        by_core.setdefault(core, []).append(write)
    for tensor, by_core in sorted(writes.items()):
        yield from _clashes(tensor, by_core)


def _by_core(
    access: Access, view: ttl.TensorSliceOp, cores: Cores
) -> Iterator[tuple[tuple[int, int], _Write]]:
    sizes = ttl.shape_of(view.tensor)
    place: Integer = 0
    for axis, (start, extent) in enumerate(zip(_starts(access), view.extent, strict=True)):
        place += (start + affine.over(Counter(extent, 0))) * math.prod(sizes[axis + 1 :])
    first, terms = affine.parts(place)
    factors = dict(terms)
    along_x, along_y = factors.pop(cores.x, 0), factors.pop(cores.y, 0)
    first += sum(factor * (counter.size - 1) for counter, factor in factors.items() if factor < 0)
    strides = sorted((abs(factor), counter.size) for counter, factor in factors.items())
    for y in range(cores.y.size):
        for x in range(cores.x.size):
            core = cores.corner[0] + x, cores.corner[1] + y
            yield core, _Write(access.copy, first + x * along_x + y * along_y, strides)


def _clashes(tensor: int, by_core: Mapping[tuple[int, int], list[_Write]]) -> Iterable[Diagnostic]:
    spans = sorted((min(w.first for w in writes), max(w.last for w in writes)) for writes in by_core.values())
    if all(end < start for (_, end), (start, _) in pairwise(spans)):
        return []
    if max(end for _, end in spans) * sum(map(len, by_core.values())) > _BITS:
        copy = next(iter(by_core.values()))[0].copy
        return [diagnostic("remark", copy, f"unproven: {NO_SHARED_TILE} of tensor {tensor}")]
    taken = 0
    for core, writes in by_core.items():
        mine = 0
        for write in writes:
            if clash := (tiles := write.tiles()) & taken:
                bit = clash & -clash
                rival, other = next(
                    (c, w) for c, ws in by_core.items() for w in ws if c != core and w.tiles() & bit
                )
                text = f"cores {rival} and {core} both write tile {bit.bit_length() - 1} of tensor {tensor}"
                notes = [note(other.copy, f"core {rival} writes it here")] * (other.copy is not write.copy)
                return [
                    diagnostic(
                        "warning", write.copy, f"{text}, so the result depends on their timing", *notes
                    )
                ]
            mine |= tiles
        taken |= mine
    return []
