"""Finds the buffers of a fused kernel whose coalesced windows can each be one buffer of a queue."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from xdsl import ir
from xdsl.ir import SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.targets.ascendc.planning.queues import pushed_out_of_order


@dataclass
class Windows:
    """Both ends of the buffer take `size` blocks at a time."""

    size: int
    parts: dict[SSAValue, tuple[SSAValue, int]] = field(default_factory=dict[SSAValue, tuple[SSAValue, int]])
    """For each block, the first of its window and its own place there."""
    last: set[SSAValue] = field(default_factory=set[SSAValue])
    """The blocks whose release is that of their whole window."""


def find_windows(life: Lifetimes) -> dict[int, Windows]:
    """By buffer index. The other end must fall into groups of the same size, and those must still fit."""
    syncs: dict[int, list[ttl.SyncOp]] = defaultdict(list)
    for op in life.uses.func.walk():
        if isinstance(op, ttl.SyncOp):
            syncs[op.buffer].append(op)
    irregular = {block.buffer for block in life.uses.blocks if block.is_carried}
    irregular |= pushed_out_of_order(life.uses.func, life)
    found = {index: _group(ops, life) for index, ops in syncs.items() if index not in irregular}
    return {index: windows for index, windows in found.items() if windows is not None}


def _group(ops: list[ttl.SyncOp], life: Lifetimes) -> Windows | None:
    buffer = ops[0].buffer_type
    windows = Windows(max(op.tiles for op in ops) // buffer.block_size)
    if windows.size < 2:
        return None
    filling: dict[ttl.Side, list[SSAValue]] = {"producer": [], "consumer": []}
    released: Counter[SSAValue] = Counter()
    in_use = enqueued = 0
    scope: ir.Block | None = None
    for op in ops:
        # With the buffer empty at each change of scope, every path through the function looks alike.
        if op.parent is not scope and in_use:
            return None
        scope = op.parent
        if isinstance(op, ttl.AcquireOp):
            window = filling[op.side]
            if len(window) % windows.size == 0:
                window.clear()
                in_use, enqueued = (in_use + 1, enqueued) if op.side == "producer" else (in_use, enqueued - 1)
                if enqueued < 0 or in_use > buffer.block_count // windows.size:
                    return None
            window.append(op.block)
            windows.parts[op.block] = window[0], len(window) - 1
        if isinstance(op, ttl.ReleaseOp):
            for block in life.ends(op):
                first, _ = windows.parts[block.value]
                released[first] += 1
                if released[first] == windows.size:
                    windows.last.add(block.value)
                    in_use, enqueued = (
                        (in_use, enqueued + 1) if op.side == "producer" else (in_use - 1, enqueued)
                    )
    return None if in_use else windows
