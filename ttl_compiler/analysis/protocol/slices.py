"""Checks where copies land: inside their tensors, and on tiles that no other core or thread writes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import NamedTuple, TypeVar

from xdsl.ir import SSAValue

from ttl_compiler.analysis import affine
from ttl_compiler.analysis.footprints import Access, Footprint
from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.analysis.protocol.cores import Cores, ThreadRun
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.analysis.protocol.tracer import Launch
from ttl_compiler.analysis.ranges import Range, Ranges
from ttl_compiler.diagnostics import CompileError, Diagnostic, diagnostic, error, note
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.linear import parts
from ttl_compiler.ir.names import tensor_name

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

    def is_inside(view: ttl.SliceOp) -> bool:
        if not isinstance(view, ttl.TensorSliceOp):
            return isinstance(view, ttl.StridedSliceOp)
        axes = zip(view.indices, view.extent, ttl.shape_of(view.tensor), strict=True)
        return all(Range(0, size - extent).holds(ranges[start]) for start, extent, size in axes)

    ranges = index_ranges(program, thread)
    ops = () if thread.is_compute else thread.func.walk()
    return [op for op in ops if isinstance(op, ttl.CopyOp) and op.slice and not is_inside(op.slice)]


def stray_element(program: Program, run: ThreadRun) -> ttl.ElementOp | None:
    """One whose indices neither the trace nor their ranges show to be in bounds."""
    if not run.unplaced:
        return None
    ranges = index_ranges(program, run.thread)
    axes = ((op, *axis) for op in run.unplaced for axis in zip(op.indices, op.sizes, strict=True))
    return next((op for op, index, size in axes if not Range(0, size - 1).holds(ranges[index])), None)


def contended_tensors(program: Program) -> set[int]:
    """Those that one thread writes and another reads or writes. With pipes, that may be on another core."""
    if program.pipes:
        return {index for index, spec in enumerate(program.tensors) if spec.access in ("write", "readwrite")}
    movers = [thread for thread in program.threads if not thread.is_compute]
    if program.flat or len(movers) < 2:
        return set()
    first, second = (set(thread.tensors) for thread in movers)
    return {index for index in first & second if program.tensors[index].access in ("write", "readwrite")}


def out_of_bounds(access: Access, cores: Cores) -> CompileError | None:
    """The error for a copy that leaves its tensor. Raises UnprovenError."""
    view = access.copy.slice
    if not isinstance(view, ttl.TensorSliceOp):
        return _check_flat(access) if isinstance(view, ttl.FlatSliceOp) else None
    if not access.is_known:
        raise UnprovenError(access.copy, "this slice's place is known only as the kernel runs")
    sizes = ttl.shape_of(view.tensor)
    for axis, (start, extent, size) in enumerate(zip(access.starts, view.extent, sizes, strict=True)):
        low, high = affine.bounds(start)
        if low < 0 or high + extent > size:
            first, sign = (low, -1) if low < 0 else (high, 1)
            far = {counter for counter, factor in parts(start)[1].items() if factor * sign > 0}
            core = tuple(
                c + (n.size - 1) * (n in far) for c, n in zip(cores.corner, (cores.x, cores.y), strict=True)
            )
            return error(
                view,
                f"slice out of bounds on core {core}: it covers {first} to {first + extent - 1} "
                f"along axis {axis}, where the tensor has 0 to {size - 1}"
                + (" (in tiles)" if axis >= len(sizes) - 2 else ""),
            )
    return None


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


class _Touch(NamedTuple):
    copy: ttl.CopyOp
    tiles: Footprint


def _touches(cores: Cores) -> Iterator[tuple[int, Thread, tuple[int, int], _Touch]]:
    for run in cores.runs:
        for access in run.accesses:
            if (view := access.copy.slice) and access.is_known:
                tensor, tiles = run.thread.tensor_of(view.tensor), Footprint.of(access, (cores.x, cores.y))
                for y, x in product(range(cores.y.size), range(cores.x.size)):
                    core = cores.corner[0] + x, cores.corner[1] + y
                    yield tensor, run.thread, core, _Touch(access.copy, tiles.at({cores.x: x, cores.y: y}))


def core_races(program: Program, grid: Sequence[Cores]) -> Iterator[Diagnostic]:
    """A warning for each tensor with a tile that one core writes and another uses. Slices are in bounds."""
    found: dict[int, dict[tuple[int, int], list[_Touch]]] = {}
    for cores in grid:
        for tensor, _, core, touch in _touches(cores):
            found.setdefault(tensor, {}).setdefault(core, []).append(touch)
    for tensor, by_core in sorted(found.items()):
        if any(touch.copy.is_write for touches in by_core.values() for touch in touches):
            yield from _clashes(tensor, by_core, bool(program.pipes))


def distinct_cores(cores: Cores) -> dict[tuple[int, int], bool]:
    """One of the cores of a rectangle whose copies lie alike, and whether its threads may meet on a tile."""
    found: dict[tuple[int, int], dict[int, dict[str, list[_Touch]]]] = {}
    for tensor, thread, core, touch in _touches(cores):
        found.setdefault(core, {}).setdefault(tensor, {}).setdefault(thread.name, []).append(touch)
    kinds: dict[tuple[int, ...], tuple[int, int]] = {}
    for core, tensors in found.items():
        lists = (
            [affine.concrete(f.tiles.first) for side in sides.values() for f in side]
            for sides in tensors.values()
        )
        kinds.setdefault(tuple(first - firsts[0] for firsts in lists for first in firsts), core)
    return {core: not all(map(_are_apart, found[core].values())) for core in kinds.values()}


def _are_apart(parties: Mapping[_Party, list[_Touch]]) -> bool:
    try:
        return _first_clash(parties) is None
    except UnprovenError:
        return False


def _first_clash(
    parties: Mapping[_Party, list[_Touch]],
) -> tuple[int, tuple[_Party, ttl.CopyOp], tuple[_Party, ttl.CopyOp]] | None:
    """A tile that one party writes and another uses, with the earlier and the later. Raises UnprovenError."""
    ends = ([end for touch in own for end in touch.tiles.bounds] for own in parties.values())
    spans = sorted((min(own), max(own)) for own in ends)
    if all(end < start for (_, end), (start, _) in pairwise(spans)):
        return None
    if spans[0][0] < 0 or max(end for _, end in spans) * sum(map(len, parties.values())) > _BITS:
        raise UnprovenError(next(iter(parties.values()))[0].copy, NO_SHARED_TILE)
    used = written = 0
    for party, own in parties.items():
        uses = writes = 0
        for touch in own:
            tiles, is_write = touch.tiles.bits(), touch.copy.is_write
            if clash := tiles & (used if is_write else written):
                bit = clash & -clash
                rivals = (
                    (rival, other.copy)
                    for rival, others in parties.items()
                    for other in others
                    if rival != party and (is_write or other.copy.is_write) and other.tiles.bits() & bit
                )
                rival = max(rivals, key=lambda found: found[1].is_write)
                return bit.bit_length() - 1, rival, (party, touch.copy)
            uses, writes = uses | tiles, writes | tiles if is_write else writes
        used, written = used | uses, written | writes
    return None


def _clashes(
    tensor: int, by_core: Mapping[tuple[int, int], list[_Touch]], has_pipes: bool
) -> Iterable[Diagnostic]:
    try:
        found = _first_clash(by_core)
    except UnprovenError as problem:
        return [
            diagnostic(
                "remark", problem.op, f"unproven: {problem.reason}, of {tensor_name(problem.op, tensor)}"
            )
        ]
    if found is None:
        return []
    tile, *sides = found
    (rival, write), (core, copy) = sorted(sides, key=lambda side: not side[1].is_write)
    if copy.is_write:
        text = f"cores {rival} and {core} both write tile {tile} of {tensor_name(copy, tensor)}"
    else:
        text = f"core {core} reads tile {tile} of {tensor_name(copy, tensor)} and core {rival} writes it"
    notes = [note(write, f"core {rival} writes it here")] if write is not copy else []
    if has_pipes:
        return [diagnostic("remark", copy, f"{text}; it is unproven that pipes put them in order", *notes)]
    return [diagnostic("warning", copy, f"{text}, so the result depends on their timing", *notes)]
