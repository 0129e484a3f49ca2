"""Decides where each computed block is computed: inside the expression of a store, or into a buffer."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import NARROW
from ttl_compiler.ir.scf import loops_around
from ttl_compiler.targets.ttmetal.planning.ops import buffer_operands, is_view, rounds, shares_exponents

_CHEAP = (ttl.FillOp, ttl.SplatOp, ttl.SnapshotOp, ttl.BroadcastOp, ttl.TransposeOp, ttl.RearrangeOp)


@dataclass
class Placement:
    """An *anchor* is where an expression is computed: a store, or an op whose result gets a buffer."""

    buffered: set[Operation] = field(default_factory=set[Operation])
    expressions: dict[Operation, list[ttl.ArithmeticOp]] = field(default_factory=lambda: defaultdict(list))
    """The ops that move to each anchor, the last first. An op at no anchor is dead."""
    delays: list[tuple[ttl.PopOp, Operation]] = field(default_factory=list[tuple[ttl.PopOp, Operation]])
    """Pops that move to just after an anchor, in their order."""

    @staticmethod
    def of(thread: func.FuncOp, *, fuse_reductions: bool) -> Placement:
        order = _Order(thread)
        ops = [op for op in order.number if isinstance(op, ttl.ArithmeticOp)]
        required = {op for op in ops if _needs_buffer(op, fuse_reductions)}
        if NARROW in thread.attributes:
            # The packer rounds for nothing, and a load is quicker than a copy within DST.
            required |= {op for op in ops if rounds(op) and _is_shared(op.result)}
        deadlines = order.deadlines(ops, required)
        plan = Placement()
        anchors: dict[Operation, set[Operation]] = {}
        for op in reversed(ops):
            found: set[Operation] = set()
            for use in op.result.uses:
                found |= anchors.get(use.operation, {use.operation})
            if found and (op in required or not order.can_move(op, found, deadlines[op])):
                plan.buffered.add(op)
                found = {op}
            else:
                for anchor in found:
                    plan.expressions[anchor].append(op)
            anchors[op] = found
        plan.delays = order.delays(anchors)
        return plan


def _is_shared(value: SSAValue) -> bool:
    """Whether it has several users, perhaps behind a cast to a wider type."""
    user = value.get_user_of_unique_use()
    return _is_shared(user.result) if isinstance(user, ttl.TypecastOp) and not rounds(user) else user is None


def _is_cheap(op: Operation) -> bool:
    """Whether it is no dearer to compute again than to read back."""
    return isinstance(op, _CHEAP) or is_view(op)


def _needs_buffer(op: ttl.ArithmeticOp, fuse_reductions: bool) -> bool:
    if any(op.result in buffer_operands(use.operation) for use in op.result.uses):
        return not is_view(op)
    if shares_exponents(op):
        return not all(isinstance(use.operation, ttl.StoreOp) for use in op.result.uses)
    if not isinstance(op, ttl.ReduceOp):
        return False
    # The zeros around a reduction's result are the packer's work. In DST that part is noise.
    user = op.result.get_user_of_unique_use()
    while isinstance(user, ttl.TypecastOp) and not user.has_integers:
        user = user.result.get_user_of_unique_use()
    return not isinstance(user, ttl.StoreOp) and not (fuse_reductions and _only_broadcast(op))


def _only_broadcast(reduce: ttl.ReduceOp) -> bool:
    """Whether the result goes through ops of one block to broadcasts that read nothing but the result."""
    value: SSAValue = reduce.result
    while isinstance(user := value.get_user_of_unique_use(), ttl.UnaryOp | ttl.ScaleOp | ttl.BinaryOp):
        if not all(other is value or isinstance(other.owner, ttl.FillOp) for other in user.operands):
            return False
        value = user.result
    users = (use.operation for use in value.uses)
    return all(isinstance(user, ttl.BroadcastOp) and set(user.axes) >= set(reduce.axes) for user in users)


class _Order:
    """Numbers the ops as they are written, and knows up to which number each block can be read."""

    def __init__(self, thread: func.FuncOp) -> None:
        self.number = {op: number for number, op in enumerate(thread.body.walk())}
        self._signposts = [number for op, number in self.number.items() if isinstance(op, ttl.SignpostOp)]
        sides = {(op.buffer, op.side) for op in self.number if isinstance(op, ttl.SyncOp)}
        self._own = {buffer for buffer, side in sides if side == "producer" and (buffer, "consumer") in sides}
        self._latest: dict[Operation, int] = {}
        for body in thread.walk_blocks():
            self._find_latest(body)
        life = Lifetimes.of(thread)
        self._ends: dict[SSAValue, list[Operation]] = defaultdict(list)
        for op in self.number:
            if isinstance(op, ttl.PopOp):
                for ended in life.ends(op):
                    self._ends[ended.value].append(op)
            elif isinstance(op, scf.ForOp | scf.YieldOp):
                for value in op.operands:
                    self._ends[value].append(op)

    def _find_latest(self, body: Block) -> None:
        """A pop passes no acquire of its buffer, nor, if another thread needs it, one that may block."""
        region = blocking = self.number[body.last_op] if body.last_op else 0
        acquires: dict[int, int] = {}
        for op in reversed(body.ops):
            if op.regions:
                region = self.number[op]
            elif isinstance(op, ttl.AcquireOp):
                acquires[op.buffer] = self.number[op]
                if op.buffer not in self._own:
                    blocking = self.number[op]
            elif isinstance(op, ttl.PopOp):
                self._latest[op] = min(
                    region, acquires.get(op.buffer, region) if op.buffer in self._own else blocking
                )

    def _end(self, block: SSAValue, reader: Operation) -> Operation | None:
        return next(
            (end for end in self._ends.get(block, ()) if self.number[end] > self.number[reader]), None
        )

    def deadlines(self, ops: list[ttl.ArithmeticOp], buffered: set[ttl.ArithmeticOp]) -> dict[Operation, int]:
        """The last number at which each op, and the ops that move with it, could still be computed."""
        found: dict[Operation, int] = {}
        for op in ops:
            number = self.number[op]
            limits = [len(self.number)]
            for operand in op.operands:
                if isinstance(operand.owner, ttl.ArithmeticOp):
                    if operand.owner not in buffered and found[operand.owner] > number:
                        limits.append(found[operand.owner])
                elif end := self._end(operand, op):
                    limits.append(self._latest.get(end, self.number[end]))
            if not _is_cheap(op):
                # Work stays in the profiling region where it is written.
                following = bisect_right(self._signposts, number)
                limits += self._signposts[following : following + 1]
            found[op] = min(limits)
        return found

    def can_move(self, op: Operation, anchors: set[Operation], deadline: int) -> bool:
        if any(self.number[anchor] > deadline for anchor in anchors):
            return False
        return _is_cheap(op) or (len(anchors) == 1 and loops_around(*anchors) == loops_around(op))

    def delays(self, anchors: dict[Operation, set[Operation]]) -> list[tuple[ttl.PopOp, Operation]]:
        last_read: dict[Operation, Operation] = {}
        for op, places in anchors.items():
            for operand in op.operands:
                if end := self._end(operand, op):
                    last_read[end] = max(end, last_read.get(end, end), *places, key=self.number.__getitem__)
        delays: list[tuple[ttl.PopOp, Operation]] = []
        previous: dict[int, Operation] = {}
        for pop in self.number:
            if isinstance(pop, ttl.PopOp):
                # The pops of a buffer keep their order.
                place = max(
                    last_read.get(pop, pop), previous.get(pop.buffer, pop), key=self.number.__getitem__
                )
                previous[pop.buffer] = place
                if place is not pop:
                    delays.append((pop, place))
        return delays
