"""What a program takes of an AICore's Unified Buffer (UB)."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.dialects import ttl
from ttl_compiler.formats import FORMATS
from ttl_compiler.integers import ceil_div, round_up
from ttl_compiler.ir.scf import loops_around
from ttl_compiler.targets.ascendc.dialect import DATA_BLOCK_BYTES, Route
from ttl_compiler.targets.ascendc.planning.queues import fitting_queues, route_of, usable_ids
from ttl_compiler.targets.ascendc.planning.scratch import plan_scratch

_FAIR_STRIP = 8
"""Buffers get no depth to spare until strips have this many rows."""
_IN_FLIGHT_BYTES = 16384
"""What a core moves in the latency of one copy. A stream of smaller blocks needs more than two slots."""
_DEEPEST = 4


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


def choose_depths(
    program: Program,
    ub_bytes: int,
    is_safe: Callable[[Mapping[int, int]], bool],
    *,
    overlap: bool,
    fast_math: bool = False,
) -> dict[int, int]:
    """A `block_count` for each buffer in use. `is_safe` says whether lower depths are free of deadlock.

    Unless the declared depths fit UB and the queues' event ids, each is lowered as far as is safe. For the
    sake of `overlap` they then rise a step at a time while there is room.
    """
    buffers = {
        index: buffer for index, buffer in program.buffers.items() if buffer.producer or buffer.consumer
    }
    declared = {index: buffer.type.block_count for index, buffer in buffers.items()}
    routes: dict[int, Route] = {index: route_of(buffer) for index, buffer in buffers.items()}
    sizes = {index: slot_bytes(buffer.type) for index, buffer in buffers.items()}
    lives = {thread.func: Lifetimes.of(thread.func) for thread in program.threads}
    ids = usable_ids(lives.values(), program.tensors, is_flat=program.flat is not None)
    computes = [thread.func for thread in program.threads if thread.is_compute]
    scratch = sum(
        plan_scratch(lives[f], sys.maxsize, most_rows=_FAIR_STRIP, fast_math=fast_math).bytes
        for f in computes
    )
    copied = {index for index in buffers if routes[index] != "local"}

    def fits(depths: Mapping[int, int], queues: set[int]) -> bool:
        used = scratch + sum(depth * sizes[index] for index, depth in depths.items())
        return used <= ub_bytes and queues <= fitting_queues(depths, routes, ids)

    depths = dict(declared)
    if not (overlap and fits(declared, copied)):
        for index in sorted(buffers, key=lambda i: -sizes[i]):
            unsafe, trial = 0, 1
            while unsafe + 1 < depths[index]:
                if is_safe(depths | {index: trial}):
                    depths[index] = trial
                else:
                    unsafe = trial
                trial = min(2 * trial, (unsafe + depths[index]) // 2)
    queues = fitting_queues(depths, routes, ids)
    growing = sorted(sorted(queues), key=sizes.__getitem__) if overlap else []
    wanted = declared | {
        index: max(declared[index], min(_DEEPEST, ceil_div(_IN_FLIGHT_BYTES, sizes[index])))
        for index in _streams(program, lives.values())
    }
    while growing:
        for index in list(growing):
            if depths[index] < wanted[index] and fits(depths | {index: depths[index] + 1}, queues):
                depths[index] += 1
            else:
                growing.remove(index)
    return depths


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
