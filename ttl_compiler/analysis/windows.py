"""Plans how overlapping blocks of a buffer are waited for and released through one front pointer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from xdsl import ir
from xdsl.dialects import scf
from xdsl.ir import Operation

from ttl_compiler.analysis.blocks import BlockName, End
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.movement import couples_cores
from ttl_compiler.ir.scf import bodies


class Count(NamedTuple):
    """One call, in blocks."""

    blocks: int
    """For an acquire, how many must be there, counted from the front; for a release, how many go."""
    ahead: int
    """For an acquire, how many are held before it; for a release, how many stay held after it."""


@dataclass(frozen=True)
class Plan:
    kind: Literal["window", "growing", "queue"]
    """One wait and one release; growing waits and one release; or growing waits and the earliest releases."""
    counts: dict[ttl.SyncOp, Count]
    hoists: bool
    """Whether it waits for a block earlier than the program does, across a release of any buffer."""
    lag: int
    """The most slots that it keeps across an acquire of any buffer after the program has given them up."""

    @property
    def is_safe(self) -> bool:
        """Whether it cannot add a deadlock, whatever the other threads do."""
        return not self.hoists and not self.lag

    @property
    def depth(self) -> int:
        """The block_count that it needs."""
        return max(count.blocks for count in self.counts.values())

    def amounts(self) -> dict[Operation, int]:
        """The calls as the simulation takes them: an acquire counts from its own block."""
        return {
            op: max(0, blocks - ahead) if isinstance(op, ttl.AcquireOp) else blocks
            for op, (blocks, ahead) in self.counts.items()
        }


@dataclass(eq=False)
class Group:
    """A stretch of a thread throughout which it holds some block of one end of a buffer."""

    life: Lifetimes
    end: End
    ops: list[Operation] = field(default_factory=list[Operation])
    """The acquires and releases, or the loops and branches around them, all in one scope."""
    plans: list[Plan] = field(default_factory=list[Plan])
    """Cheapest first. Empty where the offsets would depend on the path taken."""
    overlapping: dict[BlockName, None] = field(default_factory=dict[BlockName, None])
    """Blocks that still have a use to come when a later one is acquired."""
    outliving: dict[BlockName, None] = field(default_factory=dict[BlockName, None])
    """Those of them for which that happens inside a loop or a branch."""
    most_held: int = 0
    divergence: Operation | None = None
    """The first loop or branch after which the queue of blocks depends on the path taken."""

    @property
    def calls(self) -> list[ttl.SyncOp]:
        inside = (
            call
            for op in self.ops
            for call in (op.walk() if op.regions else (op,))
            if isinstance(call, ttl.SyncOp)
        )
        return [call for call in inside if call.end == self.end]

    @property
    def is_fifo(self) -> bool:
        """Whether its calls can be emitted as they stand."""
        return self.most_held <= 1 or (
            not self.is_reordered and self.life.out_of_order.isdisjoint(self.calls)
        )

    @property
    def is_reordered(self) -> bool:
        """Whether a loop or a branch changes the order of its blocks."""
        found = (op for op, ends in self.life.reordered.items() if self.end in ends)
        return any(self.life.uses.is_within(op, self.ops[0], self.ops[-1]) for op in found)


def find_groups(life: Lifetimes) -> list[Group]:
    """The groups of a thread whose releases are all explicit, in which two blocks are held at once."""
    return _GroupFinder(life).groups


def _has_calls(op: Operation) -> bool:
    return any(isinstance(inner, ttl.SyncOp) for inner in op.walk())


class _GroupFinder:
    def __init__(self, life: Lifetimes) -> None:
        self.life = life
        self.changes: dict[Operation, dict[End, int]] = {}
        """How the number of held blocks changes over an op. An end that it does not touch is absent."""
        self.releases_before: dict[Operation, int] = {}
        self.acquires_before: dict[Operation, int] = {}
        """Two calls of one scope with the same number have no release, or no acquire, between them."""
        self._has_pipes = any(map(couples_cores, life.uses.func.walk()))
        self._measure(life.uses.func.body.block)
        found = (
            group
            for group in self._split(life.uses.func.body.block, set())
            if len(group.ops) > 2 or any(op.regions for op in group.ops)
        )
        self.groups = [group for group in map(self._plan, found) if group.most_held > 1]

    def _measure(self, scope: ir.Block) -> dict[End, int]:
        total, releases, acquires = dict[End, int](), 0, 0
        for op in scope.ops:
            change: dict[End, int] = {}
            if isinstance(op, ttl.SyncOp):
                change[op.end] = -len(self.life.ends(op)) if isinstance(op, ttl.ReleaseOp) else 1
            elif op.regions:
                # The arms of a branch agree, so the first to touch an end speaks for both.
                for inner in bodies(op):
                    change = self._measure(inner) | change
                # A block that is passed on gets a new name, and perhaps a new place in the queue.
                change = {block.end: 0 for block in map(self.life.block_of, op.results) if block} | change
            if self._has_pipes and any(map(couples_cores, op.walk())):
                # It may block like an acquire, and other cores wait for it as for a release.
                releases, acquires = releases + 1, acquires + 1
            if change:
                self.changes[op], self.releases_before[op], self.acquires_before[op] = (
                    change,
                    releases,
                    acquires,
                )
                if not op.regions or _has_calls(op):
                    releases += not isinstance(op, ttl.AcquireOp)
                    acquires += not isinstance(op, ttl.ReleaseOp)
                for end, n in change.items():
                    total[end] = total.get(end, 0) + n
        return total

    def _split(self, scope: ir.Block, outer: set[End]) -> Iterator[Group]:
        growing: dict[End, Group] = {}
        held = Counter[End]()
        for op in filter(self.changes.__contains__, scope.ops):
            changes = self.changes[op]
            changes = {end: n for end, n in changes.items() if end not in outer} if outer else changes
            for end, change in changes.items():
                if change or end in growing:
                    if end not in growing:
                        growing[end] = Group(self.life, end)
                    growing[end].ops.append(op)
                    held[end] += change
            if changes:
                for inner in bodies(op):
                    yield from self._split(inner, outer | growing.keys())
            for end in changes:
                if end in growing and not held[end]:
                    yield growing.pop(end)

    def _plan(self, group: Group) -> Group:
        walk = _QueueWalk(self, group)
        walk.ops(group.ops, [], 0)
        if group.divergence or group.is_fifo:
            return group
        # The consumer cannot see a block until those before it are pushed, so a producer never lags.
        queue = Plan("queue", walk.counts, False, walk.lag * (group.end[1] == "consumer"))
        acquires = [op for op in group.ops if isinstance(op, ttl.AcquireOp)]
        releases = [op for op in group.ops if isinstance(op, ttl.ReleaseOp)]
        if len(acquires) + len(releases) == len(group.calls):
            size = len(acquires)
            lag = size * (self.acquires_before[releases[0]] != self.acquires_before[releases[-1]])
            hoists = self.releases_before[acquires[0]] != self.releases_before[acquires[-1]]
            at_last: dict[ttl.SyncOp, Count] = {op: Count(size * (op is releases[-1]), 0) for op in releases}
            at_once = {op: Count(0 if i else size, i) for i, op in enumerate(acquires)}
            group.plans.append(Plan("window", at_last | at_once, hoists, lag))
            if hoists:
                group.plans.append(Plan("growing", at_last | self.in_runs(acquires, 0), False, lag))
        if not group.plans or not group.plans[-1].is_safe:
            group.plans.append(queue)
        return group

    def in_runs(self, acquires: list[ttl.AcquireOp], ahead: int) -> dict[ttl.SyncOp, Count]:
        """Growing waits: one for each run of acquires that has no release within it."""
        counts: dict[ttl.SyncOp, Count] = {}
        for _, found in groupby(acquires, self.releases_before.get):
            run = list(found)
            counts |= {op: Count(0 if i else ahead + len(run), ahead + i) for i, op in enumerate(run)}
            ahead += len(run)
        return counts


class _QueueWalk:
    """Follows a group as a FIFO would hold it: a block leaves only once all before it have left."""

    def __init__(self, finder: _GroupFinder, group: Group) -> None:
        self.finder, self.group, self.uses = finder, group, group.life.uses
        self.counts: dict[ttl.SyncOp, Count] = {}
        self.lag = 0

    def ops(self, ops: list[Operation], queue: list[BlockName], owed: int) -> tuple[list[BlockName], int]:
        """`owed` counts the slots that the program has released and the FIFO has not."""

        def run_of(op: Operation) -> object:
            if isinstance(op, ttl.ReleaseOp):
                return "releases", self.finder.acquires_before[op]
            return "acquires" if isinstance(op, ttl.AcquireOp) else op

        for _, found in groupby(ops, run_of):
            run = list(found)
            if acquires := [op for op in run if isinstance(op, ttl.AcquireOp)]:
                self.counts |= self.finder.in_runs(acquires, len(queue))
                for op in acquires:
                    queue = self._acquire(op, queue, owed)
            elif releases := [op for op in run if isinstance(op, ttl.ReleaseOp)]:
                owed += sum(len(self.group.life.ends(op)) for op in releases)
                going = next(
                    (i for i, b in enumerate(queue[:owed]) if self.uses.has_later_use(b, run[-1])), owed
                )
                queue, owed = queue[going:], owed - going
                self.counts |= {op: Count(going * (op is run[-1]), len(queue)) for op in releases}
                self.lag = max(self.lag, owed)
            else:
                queue, owed = self._regions(run[0], queue, owed)
        return queue, owed

    def _acquire(self, op: ttl.AcquireOp, queue: list[BlockName], owed: int) -> list[BlockName]:
        block = self.uses.block_of(op.block)
        assert block is not None
        for older in queue:
            if older not in self.group.outliving and self.uses.has_later_use(older, op):
                self.group.overlapping[older] = None
                if older.is_carried or older.scope is not op.parent:
                    self.group.outliving[older] = None
        self.group.most_held = max(self.group.most_held, len(queue) - owed + 1)
        return [*queue, block]

    def _regions(self, op: Operation, queue: list[BlockName], owed: int) -> tuple[list[BlockName], int]:
        entering = self.uses.moves(op)
        start = [entering.get(block, block) for block in queue]
        ends = [(start, owed)] if isinstance(op, scf.ForOp) or not op.regions[1].blocks else []
        for scope in bodies(op):
            inner = [child for child in scope.ops if self.group.end in self.finder.changes.get(child, ())]
            left, still_owed = self.ops(inner, start, owed)
            leaving = self.uses.moves(scope.last_op) if scope.last_op else {}
            ends.append(([leaving.get(block, block) for block in left], still_owed))
        if ends[0] != ends[1] and not self.group.divergence:
            self.group.divergence = op
        results = self.uses.results(op) if isinstance(op, scf.ForOp) else {}
        return [results.get(block, block) for block in ends[0][0]], ends[0][1]
