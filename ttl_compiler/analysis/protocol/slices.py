"""Checks where copies land: inside their tensors, and on tiles that no other core or thread writes."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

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

NO_SHARED_TILE = "that no two cores write the same tile, nor one a tile that another reads"

_Party = TypeVar("_Party")

_BITS = 1 << 31
"""The most tiles times cores for which each core's tiles are listed, a bit to a tile."""


def index_ranges(program: Program, thread: Thread) -> Ranges:
    """Over all cores."""

    def coordinate(value: SSAValue) -> Range | None:
        is_core = isinstance(value.owner, ttl.CoreXOp | ttl.CoreYOp)
        return Range(0, program.grid[isinstance(value.owner, ttl.CoreYOp)] - 1) if is_core else None

    return Ranges(thread.func.body.block, coordinate)


def doubtful_copies(program: Program, thread: Thread) -> list[ttl.CopyOp]:
    """The copies of a thread that the ranges of their starts do not show to be in bounds."""

    def is_inside(view: ttl.TensorSliceOp | ttl.FlatSliceOp) -> bool:
        if isinstance(view, ttl.FlatSliceOp):
            return False
        axes = zip(view.indices, view.extent, ttl.shape_of(view.tensor), strict=True)
        return all(Range(0, size - extent).holds(ranges[start]) for start, extent, size in axes)

    ranges = index_ranges(program, thread)
    return [op for op in tensor_copies(thread) if op.slice and not is_inside(op.slice)]


def tensor_copies(thread: Thread) -> list[ttl.CopyOp]:
    ops = () if thread.is_compute else thread.func.walk()
    return [op for op in ops if isinstance(op, ttl.CopyOp) and op.slice]


def copies_of_written(program: Program) -> list[ttl.CopyOp]:
    """The copies to and from the tensors that some thread writes."""
    return [
        op
        for thread in program.threads
        for op in tensor_copies(thread)
        if op.slice and program.tensors[thread.tensor_of(op.slice.tensor)].access != "read"
    ]


def contended_tensors(program: Program) -> set[int]:
    """Those that one thread writes and another reads or writes."""
    movers = [thread for thread in program.threads if not thread.is_compute]
    if program.flat or len(movers) < 2:
        return set()
    first, second = (set(thread.tensors) for thread in movers)
    return {index for index in first & second if program.tensors[index].access in ("write", "readwrite")}


def out_of_bounds(access: Access, cores: Cores) -> CompileError | None:
    """The error for a copy that leaves its tensor. Raises UnprovenError."""
    view = access.copy.slice
    if not isinstance(view, ttl.TensorSliceOp):
        return _check_flat(access)
    sizes = ttl.shape_of(view.tensor)
    for axis, (start, extent, size) in enumerate(zip(starts_of(access), view.extent, sizes, strict=True)):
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


def starts_of(access: Access) -> list[Integer]:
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


class _Footprint(NamedTuple):
    copy: ttl.CopyOp
    first: int
    strides: list[tuple[int, int]]
    """The tiles are `first` plus any sum of multiples: (stride, how many), all strides positive."""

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


def core_races(grid: Sequence[Cores]) -> Iterator[Diagnostic]:
    """A warning for each tensor with a tile that one core writes and another uses. Slices are in bounds."""
    found: dict[int, dict[tuple[int, int], list[_Footprint]]] = {}
    for cores in grid:
        for tensor, _, core, footprint in _footprints(cores):
            found.setdefault(tensor, {}).setdefault(core, []).append(footprint)
    for tensor, by_core in sorted(found.items()):
        if any(footprint.copy.is_write for footprints in by_core.values() for footprint in footprints):
            yield from _clashes(tensor, by_core)


def distinct_cores(cores: Cores) -> dict[tuple[int, int], bool]:
    """One of the cores of a rectangle whose copies lie alike, and whether its threads may meet on a tile."""
    found: dict[tuple[int, int], dict[int, dict[str, list[_Footprint]]]] = {}
    for tensor, thread, core, footprint in _footprints(cores):
        found.setdefault(core, {}).setdefault(tensor, {}).setdefault(thread.name, []).append(footprint)
    kinds: dict[tuple[int, ...], tuple[int, int]] = {}
    for core, tensors in found.items():
        lists = ([f.first for side in sides.values() for f in side] for sides in tensors.values())
        kinds.setdefault(tuple(first - firsts[0] for firsts in lists for first in firsts), core)
    return {core: not all(map(_are_apart, found[core].values())) for core in kinds.values()}


def _footprints(cores: Cores) -> Iterator[tuple[int, Thread, tuple[int, int], _Footprint]]:
    for run in cores.runs:
        for access in run.accesses:
            if isinstance(view := access.copy.slice, ttl.TensorSliceOp):
                for core, footprint in _by_core(access, view, cores):
                    yield run.thread.tensor_of(view.tensor), run.thread, core, footprint


def _by_core(
    access: Access, view: ttl.TensorSliceOp, cores: Cores
) -> Iterator[tuple[tuple[int, int], _Footprint]]:
    sizes = ttl.shape_of(view.tensor)
    place: Integer = 0
    for axis, (start, extent) in enumerate(zip(starts_of(access), view.extent, strict=True)):
        place += (start + affine.over(Counter(extent, 0))) * math.prod(sizes[axis + 1 :])
    first, terms = affine.parts(place)
    factors = dict(terms)
    along_x, along_y = factors.pop(cores.x, 0), factors.pop(cores.y, 0)
    first += sum(factor * (counter.size - 1) for counter, factor in factors.items() if factor < 0)
    strides = sorted((abs(factor), counter.size) for counter, factor in factors.items())
    for y in range(cores.y.size):
        for x in range(cores.x.size):
            core = cores.corner[0] + x, cores.corner[1] + y
            yield core, _Footprint(access.copy, first + x * along_x + y * along_y, strides)


def _are_apart(parties: Mapping[_Party, list[_Footprint]]) -> bool:
    try:
        return _first_clash(parties) is None
    except UnprovenError:
        return False


def _first_clash(
    parties: Mapping[_Party, list[_Footprint]],
) -> tuple[int, tuple[_Party, ttl.CopyOp], tuple[_Party, ttl.CopyOp]] | None:
    """A tile that one party writes and another uses, with the earlier and the later. Raises UnprovenError."""
    spans = sorted((min(f.first for f in own), max(f.last for f in own)) for own in parties.values())
    if all(end < start for (_, end), (start, _) in pairwise(spans)):
        return None
    if spans[0][0] < 0 or max(end for _, end in spans) * sum(map(len, parties.values())) > _BITS:
        raise UnprovenError(next(iter(parties.values()))[0].copy, NO_SHARED_TILE)
    used = written = 0
    for party, own in parties.items():
        uses = writes = 0
        for footprint in own:
            tiles, is_write = footprint.tiles(), footprint.copy.is_write
            if clash := tiles & (used if is_write else written):
                bit = clash & -clash
                rivals = (
                    (rival, other.copy)
                    for rival, others in parties.items()
                    for other in others
                    if rival != party and (is_write or other.copy.is_write) and other.tiles() & bit
                )
                rival = max(rivals, key=lambda found: found[1].is_write)
                return bit.bit_length() - 1, rival, (party, footprint.copy)
            uses, writes = uses | tiles, writes | tiles if is_write else writes
        used, written = used | uses, written | writes
    return None


def _clashes(tensor: int, by_core: Mapping[tuple[int, int], list[_Footprint]]) -> Iterable[Diagnostic]:
    try:
        found = _first_clash(by_core)
    except UnprovenError as problem:
        return [diagnostic("remark", problem.op, f"unproven: {problem.reason}, of tensor {tensor}")]
    if found is None:
        return []
    tile, *sides = found
    (rival, write), (core, copy) = sorted(sides, key=lambda side: not side[1].is_write)
    if copy.is_write:
        text = f"cores {rival} and {core} both write tile {tile} of tensor {tensor}"
    else:
        text = f"core {core} reads tile {tile} of tensor {tensor} and core {rival} writes it"
    notes = [note(write, f"core {rival} writes it here")] * (write is not copy)
    return [diagnostic("warning", copy, f"{text}, so the result depends on their timing", *notes)]
