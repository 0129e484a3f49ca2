"""Finds the loop bodies whose calls could serve several iterations at once."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias

from xdsl.ir import Block, SSAValue

from ttl_compiler.analysis.nests import Nest, nests_around
from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import SCRATCH
from ttl_compiler.dialects.ttl.movement import couples_cores
from ttl_compiler.ir.scf import bodies, loops_around

Stages: TypeAlias = tuple[int, ...]
"""Batch sizes. Each stage makes as many whole batches as it can of the iterations that are left.

A size divides the one before it, unless it is the last.
"""


@dataclass(frozen=True, eq=False)
class Stream:
    """A body that takes and releases blocks of other threads, one at a time and alike in every iteration."""

    thread: Thread
    body: Block
    calls: list[ttl.SyncOp]
    """Those on buffers that it shares with another thread."""
    nests: list[Nest]

    @property
    def nest(self) -> Nest:
        return self.nests[-1]

    @property
    def blocks(self) -> Counter[int]:
        """How many an iteration takes of each buffer."""
        return Counter(call.buffer for call in self.calls if isinstance(call, ttl.AcquireOp))

    @property
    def copies(self) -> list[ttl.CopyOp]:
        return [op for op in self.body.ops if isinstance(op, ttl.CopyOp)]

    def stages(self, most: int) -> Stages:
        """Batches of about `most` iterations, and smaller ones for any core's rest. Counts stay literal."""
        trips = self.nest.all_trips
        size = min(most, max(trips))
        if max(trips) <= 4 * size or loops_around(self.nest.shell[0]):
            # A remainder would cost much here, or leave the next entry out of step with the ring.
            size = next((n for n in range(size, size // 2, -1) if math.gcd(*trips) % n == 0), size)
        left = {count % size for count in trips} - {0}
        if len(left) < 2:
            return size, *left
        parts = (n for n in range(1, size) if size % n == 0)
        second = min(parts, key=lambda n: max(sum(divmod(count, n)) for count in left))
        return (size, second, 1) if any(count % second for count in left) else (size, second)


def batches(trips: int, stages: Stages) -> list[tuple[int, int]]:
    """The size and the number of the batches in each stage."""
    left = accumulate(stages, lambda count, size: count % size, initial=trips)
    return [(size, count // size) for size, count in zip(stages, left, strict=False) if count >= size]


def shared_buffers(program: Program) -> set[int]:
    return {index for index, buffer in program.buffers.items() if buffer.producer is not buffer.consumer}


def find_streams(program: Program) -> Iterator[Stream]:
    shared = shared_buffers(program)
    for thread in program.threads:
        for body in _inner_bodies(thread.func.body.block):
            calls = [op for op in body.ops if isinstance(op, ttl.SyncOp) and op.buffer in shared]
            fits = _only_computes if thread.is_compute else _only_streams
            if calls and _alternate(calls) and fits(body, shared):
                nests = nests_around(body, program.grid)
                if nests and max(nests[-1].all_trips, default=0) > 1:
                    yield Stream(thread, body, calls, nests)


def _inner_bodies(body: Block) -> Iterator[Block]:
    for inner in (inner for op in body.ops for inner in bodies(op)):
        yield inner
        yield from _inner_bodies(inner)


def _alternate(calls: list[ttl.SyncOp]) -> bool:
    """Whether each block is released before the next of its buffer is taken. Windows stay as they are."""
    held: set[int] = set()
    for call in calls:
        if call.is_counted or isinstance(call, ttl.AcquireOp) == (call.buffer in held):
            return False
        held ^= {call.buffer}
    return not held


def _only_computes(body: Block, shared: set[int]) -> bool:
    """A signpost would no longer enclose its waits, and intermediates of two stages could not share room."""
    for op in body.walk():
        if isinstance(op, ttl.SignpostOp | ttl.PrintTileOp):
            return False
        if isinstance(op, ttl.SyncOp):
            bind = op.cb.owner
            assert isinstance(bind, ttl.BindOp)
            if SCRATCH in bind.attributes or (op.buffer in shared and op.parent is not body):
                return False
        # Such a sum stays in DST for the whole loop, and would be rounded after each batch.
        if isinstance(op, ttl.StoreOp) and op.accumulate is not None and op.block.owner.parent is not body:
            return False
    return True


def _only_streams(body: Block, shared: set[int]) -> bool:
    """Whether copies only fill each reserved block once from a tensor, and drain waited ones to tensors."""
    filled: set[SSAValue] = set()
    for op in body.ops:
        if (
            op.regions
            or isinstance(op, ttl.SignpostOp | ttl.ElementOp | ttl.IotaOp | ttl.StridedSliceOp)
            or couples_cores(op)
        ):
            return False
        if isinstance(op, ttl.SyncOp) and op.buffer not in shared:
            return False
        if isinstance(op, ttl.TransferWaitOp) and op.transfer.owner.parent is not body:
            return False
        if isinstance(op, ttl.CopyOp):
            block, kind = (op.source, ttl.WaitOp) if op.is_write else (op.target, ttl.ReserveOp)
            if not op.slice or not isinstance(block.owner, kind) or block.owner.parent is not body:
                return False
            if block in filled:
                return False
            filled.update(() if op.is_write else (block,))
    return True
