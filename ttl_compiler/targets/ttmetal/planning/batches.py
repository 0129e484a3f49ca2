"""The loops that `ttl-batch-loops` has marked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Operation

from ttl_compiler.analysis.blocks import BlockName, End
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import BATCHED
from ttl_compiler.ir.linear import Index
from ttl_compiler.ir.scalars import integer_constant
from ttl_compiler.targets.ttmetal.planning.ops import tile_axes, uncast


def batch_calls(calls: Sequence[ttl.SyncOp], size: int) -> list[tuple[ttl.SyncOp, int]]:
    """The calls that serve `size` iterations, each with its count of blocks: acquires, then releases."""
    counts = Counter((type(call), call.buffer) for call in calls)
    firsts = {(type(call), call.buffer): call for call in reversed(calls)}
    merged = [(firsts[key], count * size) for key, count in counts.items()]
    return sorted(merged, key=lambda entry: isinstance(entry[0], ttl.ReleaseOp))


@dataclass
class Iteration:
    """Where the lowering stands in a batch, whose releases wait until its end."""

    number: Index = 0
    width: int = 1
    """How many iterations each store does at once."""
    blocks: Counter[End] = field(default_factory=Counter[End])
    """How many an iteration takes at each end."""
    released: Counter[End] = field(default_factory=Counter[End])
    """How many of those this iteration is done with."""

    def ahead_of(self, block: BlockName) -> Index:
        """The spent blocks between the pointer and `block`."""
        return self.number * self.blocks[block.end] + self.released[block.end]


class Batch(NamedTuple):
    loop: scf.ForOp
    size: int
    acquires: list[tuple[ttl.SyncOp, int]]
    waits: list[ttl.TransferWaitOp]
    releases: list[tuple[ttl.SyncOp, int]]

    @staticmethod
    def of(loop: scf.ForOp) -> Batch | None:
        marked = [op for op in loop.body.ops if BATCHED in op.attributes]
        if not marked:
            return None
        start, size, step = map(integer_constant, (loop.lb, loop.ub, loop.step))
        if (start, step) != (0, 1) or size is None or size < 1:
            raise error(marked[0], f"{BATCHED} needs a loop that counts from 0 to a constant")
        calls = batch_calls([op for op in marked if isinstance(op, ttl.SyncOp)], size)
        return Batch(
            loop,
            size,
            [entry for entry in calls if isinstance(entry[0], ttl.AcquireOp)],
            [op for op in marked if isinstance(op, ttl.TransferWaitOp)],
            [entry for entry in calls if isinstance(entry[0], ttl.ReleaseOp)],
        )

    @property
    def blocks(self) -> Counter[End]:
        return Counter({call.end: count // self.size for call, count in self.acquires})

    @property
    def is_elementwise(self) -> bool:
        """Whether the iterations differ only in their blocks, so that each store can do all at once."""
        return not self.loop.results and all(map(_widens, self.loop.body.ops))


def _widens(op: Operation) -> bool:
    if isinstance(op, ttl.SyncOp):
        return BATCHED in op.attributes
    if isinstance(op, ttl.StoreOp):
        return op.accumulate is None
    if isinstance(op, ttl.BroadcastOp) and tile_axes(op) and ttl.dtype_of(uncast(op.input)) == "f32":
        return False  # It may be spread into a buffer, which holds one block.
    return not op.regions and not isinstance(
        op, ttl.CopyOp | ttl.MatmulOp | ttl.SplatOp | ttl.AssertOp | ttl.PrintfOp
    )
