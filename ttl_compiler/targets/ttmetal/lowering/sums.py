"""Tracks which reserved blocks have had a store, since a block's first store overwrites."""

from __future__ import annotations

from typing import TypeAlias

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.scf import always_runs
from ttl_compiler.targets.ttmetal.planning.ops import uncast

Place: TypeAlias = tuple[int, int]
"""A buffer, and a position among its reserved blocks."""


class Stored:
    """For each held block of a buffer that is accumulated into: an `i1`, or a bool where it is known."""

    def __init__(self, thread: func.FuncOp, life: Lifetimes) -> None:
        self.flags: dict[Place, SSAValue | bool] = {}
        self._life = life
        stores = (op for op in thread.walk() if isinstance(op, ttl.StoreOp) and op.accumulate is not None)
        self._buffers = {self._place(op, op.block)[0] for op in stores}

    def _place(self, op: Operation, value: SSAValue) -> Place:
        block = self._life.block_of(value)
        assert block is not None
        return block.buffer, self._life.position(op, block)

    def reserve(self, op: ttl.ReserveOp) -> None:
        if op.buffer in self._buffers:
            self.flags[self._place(op, op.block)] = False

    def push(self, op: ttl.PushOp) -> None:
        if op.buffer in self._buffers:
            gone = op.tiles // op.buffer_type.block_size
            moved = (((b, at - gone * (b == op.buffer)), flag) for (b, at), flag in self.flags.items())
            self.flags = {place: flag for place, flag in moved if place[1] >= 0}

    def store(self, op: ttl.StoreOp) -> SSAValue | bool:
        """Records the store, and tells whether it adds."""
        place = self._place(op, op.block)
        if place[0] not in self._buffers:
            return False
        before, self.flags[place] = self.flags.get(place, False), True
        return before if op.accumulate is not None else False

    def changed_by(self, loop: scf.ForOp) -> list[Place]:
        """The flags that `loop` must carry."""
        if not self.flags:
            return []
        pushed = {op.buffer for op in loop.walk() if isinstance(op, ttl.PushOp)}
        stored = {self._place(op, op.block) for op in loop.walk() if isinstance(op, ttl.StoreOp)}
        return [p for p, flag in self.flags.items() if p[0] in pushed or (p in stored and flag is not True)]


def matmul_sum(loop: scf.ForOp, life: Lifetimes) -> ttl.StoreOp | None:
    """The store, if all the math in `loop` is to add one matmul to a block that was reserved before it."""
    stores = [op for op in loop.body.ops if isinstance(op, ttl.StoreOp)]
    if len(stores) != 1 or any(op.regions for op in loop.body.ops) or not always_runs(loop):
        return None
    (store,) = stores
    block = life.block_of(store.block)
    if not block or block.scope is loop.body.block or store.accumulate is None:
        return None
    return store if isinstance(uncast(store.value).owner, ttl.MatmulOp) else None
