"""What a program takes of an AICore's Unified Buffer (UB)."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL
from ttl_compiler.formats import FORMATS
from ttl_compiler.integers import ceil_div, round_up
from ttl_compiler.ir.scf import loops_around
from ttl_compiler.targets.ascendc.dialect import DATA_BLOCK_BYTES, Route
from ttl_compiler.targets.ascendc.planning.queues import EVENT_IDS, fitting_queues, route_of, usable_ids
from ttl_compiler.targets.ascendc.planning.scratch import Scratch, plan_scratch
from ttl_compiler.targets.ascendc.planning.workspace import (
    bounce_bytes,
    bounced_buffers,
    choose_moved,
    marked_buffers,
)

_FAIR_STRIP = 8
"""Buffers get no depth to spare until strips have this many rows."""
_IN_FLIGHT_BYTES = 16384
"""What a core moves in the latency of one copy. A stream of smaller blocks needs more than two slots."""
_DEEPEST = 4
_STAGING_SHARES = 0.25, 0.5, 1
"""A kernel that has to use the workspace leaves its strips the first of these parts of UB that will do."""


def slot_bytes(buffer: ttl.BufferType) -> int:
    return round_up(buffer.block_bytes, DATA_BLOCK_BYTES)


def flat_bytes(module: ModuleOp, tile_length: int, *, fast_math: bool = False) -> int:
    """The bytes of buffers and scratch that a flat kernel would need with tiles of `tile_length` elements."""
    program = Program.of(module)
    types = [buffer.type for buffer in program.buffers.values()]
    buffers = sum(
        t.block_count * round_up(tile_length * FORMATS[ttl.dtype_of(t)].bytes, DATA_BLOCK_BYTES)
        for t in types
    )
    computes = [thread.func for thread in program.threads if thread.is_compute]
    plans = (
        plan_scratch(Lifetimes.of(f), sys.maxsize, tile_length=tile_length, fast_math=fast_math)
        for f in computes
    )
    return buffers + sum(plan.bytes for plan in plans)


def near_handovers(program: Program, ub_bytes: int, *, fast_math: bool = False) -> dict[int, int]:
    """A depth for each buffer that is handed over, if UB has room for two blocks of each that is in a loop.

    Their copies then overlap the arithmetic on other blocks, and not only that on other strips.
    """
    handed = {index for index, buffer in program.buffers.items() if EXTERNAL in buffer.bind.attributes}
    far, computes = marked_buffers(program.module), [t.func for t in program.threads if t.is_compute]
    if not handed or far != handed or not computes:
        return {}
    life = Lifetimes.of(computes[0])
    repeated = {block.buffer for block in life.uses.blocks if loops_around(block.acquire)}
    used = {i: b for i, b in program.buffers.items() if b.producer or b.consumer}
    depths = {i: 1 + (i in repeated) if i in handed else min(2, b.type.block_count) for i, b in used.items()}
    taken = sum(depths[index] * slot_bytes(buffer.type) for index, buffer in used.items())
    scratch = plan_scratch(life, sys.maxsize, most_rows=_FAIR_STRIP, fast_math=fast_math).bytes
    return {index: depths[index] for index in handed & used.keys()} if taken + scratch <= ub_bytes else {}


def fit_buffers(
    program: Program,
    ub_bytes: int,
    is_safe: Callable[[Mapping[int, int]], bool],
    *,
    overlap: bool,
    fast_math: bool = False,
) -> tuple[dict[int, int], set[int]]:
    """A `block_count` for each buffer in use, and those that move to the workspace.

    Unless the declared depths fit UB and the queues' event ids, each is lowered as far as `is_safe` finds no
    deadlock. If that is not enough, buffers move. For the sake of `overlap` the depths of the others then
    rise a step at a time while there is room.
    """
    marked = marked_buffers(program.module)
    buffers = {i: b for i, b in program.buffers.items() if (b.producer or b.consumer) and i not in marked}
    declared = {index: buffer.type.block_count for index, buffer in buffers.items()}
    routes: dict[int, Route] = {index: route_of(buffer) for index, buffer in buffers.items()}
    sizes = {index: slot_bytes(buffer.type) for index, buffer in buffers.items()}
    lives = {thread.func: Lifetimes.of(thread.func) for thread in program.threads}
    ids = usable_ids(lives.values(), program.tensors, is_flat=program.flat is not None)
    ids = EVENT_IDS - 1 if marked else ids
    computes = [lives[thread.func] for thread in program.threads if thread.is_compute]
    bounced = cache(lambda: bounced_buffers(lives.values()))

    def bounce(far: set[int]) -> int:
        return bounce_bytes(ub_bytes) if far and far & bounced() else 0

    def fair_scratch(far: set[int]) -> int:
        plans = (
            plan_scratch(c, sys.maxsize, far, most_rows=_FAIR_STRIP, fast_math=fast_math) for c in computes
        )
        return sum(plan.bytes for plan in plans)

    def taken(depths: Mapping[int, int]) -> int:
        return sum(depths[index] * sizes[index] for index in routes)

    def fits(depths: Mapping[int, int], queues: set[int]) -> bool:
        return spare + taken(depths) <= ub_bytes and queues <= fitting_queues(near(depths), routes, ids)

    def near(depths: Mapping[int, int]) -> dict[int, int]:
        return {index: depths[index] for index in routes}

    spare = fair_scratch(marked) + bounce(marked)
    depths, moved = dict(declared), set[int]()
    if not (overlap and fits(declared, {index for index in buffers if routes[index] != "local"})):
        for index in sorted(buffers, key=lambda i: -sizes[i]):
            unsafe, trial = 0, 1
            while unsafe + 1 < depths[index]:
                if is_safe(depths | {index: trial}):
                    depths[index] = trial
                else:
                    unsafe = trial
                trial = min(2 * trial, (unsafe + depths[index]) // 2)
    # Of equal buffers, one that no copy touches is the cheapest to move.
    whole = {i: depths[i] * sizes[i] for i in sorted(buffers, key=lambda i: routes[i] != "local")}

    def room(gone: set[int]) -> int:
        return ub_bytes - bounce(gone | marked) - sum(size for i, size in whole.items() if i not in gone)

    def plans(gone: set[int]) -> Iterator[Scratch]:
        return (plan_scratch(c, room(gone), gone | marked, fast_math=fast_math) for c in computes)

    if spare + taken(depths) > ub_bytes and (room(moved) < 0 or any(plan.is_cut for plan in plans(moved))):
        for share in _STAGING_SHARES:
            moved = choose_moved(whole, room, share * ub_bytes if computes else 0)
            if all(plan.bytes <= room(moved) for plan in plans(moved)):
                break
        routes = {index: route for index, route in routes.items() if index not in moved}
        spare, ids = fair_scratch(moved | marked) + bounce(moved | marked), EVENT_IDS - 1
    queues = fitting_queues(near(depths), routes, ids)
    growing = sorted(sorted(queues), key=sizes.__getitem__) if overlap else []
    wanted = declared | {
        index: max(declared[index], min(_DEEPEST, ceil_div(_IN_FLIGHT_BYTES, sizes[index])))
        for index in _streams(program, lives.values()) - marked
    }
    while growing:
        for index in list(growing):
            if depths[index] < wanted[index] and fits(depths | {index: depths[index] + 1}, queues):
                depths[index] += 1
            else:
                growing.remove(index)
    return depths, moved


def _streams(program: Program, lives: Iterable[Lifetimes]) -> set[int]:
    """The buffers that are filled in a loop and may be deeper than declared.

    None may where a tensor is updated in place or has two writers: a full buffer can be what orders them.
    """
    writers = sum(
        any(isinstance(op, ttl.CopyOp) and op.is_write for op in t.func.walk()) for t in program.threads
    )
    if program.flat or writers > 1 or any(spec.access == "readwrite" for spec in program.tensors):
        return set()

    blocks = (block for life in lives for block in life.uses.blocks)
    return {block.buffer for block in blocks if block.side == "producer" and loops_around(block.acquire)}
