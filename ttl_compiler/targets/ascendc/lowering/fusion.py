"""Weaves the threads into one order that is fixed at compile time.

Each thread runs until it would block or meets a loop or branch that uses a shared buffer. Such loops are
joined where their trip counts agree, and branches where their conditions do. The buffers are followed all
the way: a joined body must leave them as it found them, so the order is right for any number of trips.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TypeAlias

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.dialects import ttl
from ttl_compiler.integers import trip_count
from ttl_compiler.ir.folding import INDEX, FoldingBuilder, Int
from ttl_compiler.ir.scalars import SCALAR_OPS, CoreConstants, constant
from ttl_compiler.ir.scf import constant_trips, yielded

_MOST_COPIES = 8
"""How many times over a data-movement thread's code may be repeated."""
_MOST_PEELS = 256


class MismatchError(Exception):
    """The threads have no common shape."""


@dataclass(frozen=True)
class _Trips:
    """`count` trips of a perfect nest of loops taken as one loop, from the trip numbered `first`."""

    nest: tuple[scf.ForOp, ...]
    first: Int = 0
    count: int | None = None
    """None for all trips of a lone loop."""


_Item: TypeAlias = Operation | _Trips | Callable[[], None]


@dataclass(eq=False)
class _Cursor:
    """What one thread has left to do in the block being built. The next item is the last."""

    thread: Thread
    items: list[_Item] = field(default_factory=list[_Item])
    copies: int = 1

    def do_next(self, items: Iterable[_Item]) -> None:
        self.items += reversed(list(items))

    @property
    def head(self) -> _Item | None:
        return self.items[-1] if self.items else None


def fuse(
    program: Program,
    lives: Mapping[func.FuncOp, Lifetimes],
    shared: set[int],
    body: Block,
    tensors: Mapping[int, SSAValue],
    *,
    peels: bool = False,
) -> None:
    """Fills `body`. Only the `shared` buffers can make a thread wait. Raises MismatchError.

    If it `peels`, a data-movement loop is cut to match what the compute thread does before and after its own.
    """
    fusion = _Fusion(program, lives, shared, body)
    fusion.peels_left = _MOST_PEELS * peels
    cursors = [_Cursor(thread) for thread in program.threads]
    for cursor in cursors:
        fusion.assign(cursor.thread.func.args, [tensors[index] for index in cursor.thread.tensors])
        cursor.do_next(_statements(cursor.thread.func.body.block))
    fusion.weave(cursors)
    if any(fusion.filled.values()):
        raise MismatchError


def _take_heads(cursors: Iterable[_Cursor]) -> None:
    for cursor in cursors:
        cursor.items.pop()


def _statements(body: Block | None) -> list[Operation]:
    return list(body.ops)[:-1] if body else []


def _fixed_trips(loop: scf.ForOp) -> int | None:
    return None if loop.iter_args else constant_trips(loop)


def _inner_loop(loop: scf.ForOp) -> scf.ForOp | None:
    """The loop of fixed bounds that is all there is to `loop`, scalars apart."""
    rest = [op for op in _statements(loop.body.block) if op.name not in SCALAR_OPS]
    if (
        len(rest) == 1
        and isinstance(inner := rest[0], scf.ForOp)
        and _fixed_trips(inner)
        and _fixed_trips(loop)
    ):
        return inner
    return None


def _blocks_per_trip(loop: Operation, buffer: int) -> int:
    """Those that it acquires whatever the data and the core."""
    return sum(
        (constant_trips(op) or 0) * _blocks_per_trip(op, buffer)
        if isinstance(op, scf.ForOp)
        else isinstance(op, ttl.AcquireOp) and op.buffer == buffer
        for op in loop.regions[0].ops
    )


class _Fusion:
    def __init__(
        self, program: Program, lives: Mapping[func.FuncOp, Lifetimes], shared: set[int], body: Block
    ) -> None:
        self.program, self.lives, self.shared = program, lives, shared
        self.build = FoldingBuilder.at_end(body, program.threads[0].func)
        self.new: dict[SSAValue, SSAValue] = {}
        self.filled = dict.fromkeys(shared, 0)
        self.in_use = dict.fromkeys(shared, 0)
        self.on_cores = CoreConstants(program.grid).of
        self.peels_left = 0
        self.buffers_in = cache(self._buffers_in)

    def assign(self, names: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
        self.new.update(zip(names, values, strict=True))

    def pass_on(self, names: Sequence[SSAValue], old: Sequence[SSAValue]) -> None:
        self.assign(names, [self.new[value] for value in old])

    def weave(self, cursors: list[_Cursor]) -> None:
        """Runs the threads to their ends, in turns: reader, compute, writer."""
        cursors = sorted(cursors, key=lambda cursor: cursor.thread.kind or 0)
        while any(cursor.items for cursor in cursors):
            if not sum(self._advance(cursor) for cursor in cursors):
                self._unblock(cursors)

    def _advance(self, cursor: _Cursor) -> bool:
        """Runs a thread as far as it can go alone."""
        moved = False
        while (item := cursor.head) is not None and not self._blocks(item):
            cursor.items.pop()
            moved = True
            if isinstance(item, scf.ForOp):
                self.pass_on(item.body.block.args[1:], item.iter_args)
                cursor.do_next(
                    [_Trips((item,)), partial(self.pass_on, item.results, item.body.block.args[1:])]
                )
            elif isinstance(item, _Trips | scf.IfOp):
                self._alone(cursor, item)
            elif isinstance(item, Operation):
                self._copy(item, cursor.thread)
            else:
                item()
        return moved

    def _blocks(self, item: _Item) -> bool:
        if isinstance(item, ttl.AcquireOp) and (index := item.buffer) in self.shared:
            if isinstance(item, ttl.WaitOp):
                return self.filled[index] == 0
            return self.in_use[index] == item.buffer_type.block_count
        if isinstance(item, scf.IfOp):
            return constant(self.new[item.cond]) is None and bool(self.buffers_in(item))
        return (
            isinstance(item, _Trips)
            and self._count(item) not in (0, 1)
            and bool(self.buffers_in(item.nest[0]))
        )

    def _copy(self, op: Operation, thread: Thread) -> None:
        self.build.source = op
        operands = [self.new[operand] for operand in op.operands]
        if op.name in SCALAR_OPS:
            self.new[op.results[0]] = self.build.scalar(op, operands)
            return
        clone = op.clone(dict(zip(op.operands, operands, strict=True)))
        is_name = isinstance(op, ttl.BindOp | ttl.CoreXOp | ttl.CoreYOp | ttl.CoreSpanOp)
        self.assign(op.results, self.build.unique(clone) if is_name else self.build.add(clone).results)
        if isinstance(op, ttl.SyncOp) and (index := op.buffer) in self.shared:
            count = len(self.lives[thread.func].ends(op)) if isinstance(op, ttl.ReleaseOp) else 1
            counter = self.in_use if isinstance(op, ttl.ReserveOp | ttl.PopOp) else self.filled
            counter[index] += count if op.side == "producer" else -count

    def _alone(self, cursor: _Cursor, item: _Trips | scf.IfOp) -> None:
        """A loop or branch that waits for no other thread, or that is decided already."""
        if isinstance(item, _Trips):
            if self._count(item) in (0, 1):
                self._unroll(cursor, item)
            else:
                self._join_loops([(cursor, item)])
        elif (known := constant(self.new[item.cond])) is None:
            self._join_branches([(cursor, item)])
        else:
            arm = item.regions[not known].first_block
            cursor.do_next([*_statements(arm), partial(self.pass_on, item.results, yielded(arm))])

    def _unblock(self, cursors: list[_Cursor]) -> None:
        """Joins the loops or branches that the threads stand at, or else unrolls a short loop."""
        if self.peels_left and any(self._cut(cursor, cursors) for cursor in cursors):
            self.peels_left -= 1
            return
        waiting = [cursor for cursor in cursors if isinstance(cursor.head, _Trips | scf.IfOp)]
        for leader in sorted(waiting, key=lambda cursor: not cursor.thread.is_compute):
            group = self._group(leader, cursors)
            heads = [(cursor, cursor.head) for cursor in group]
            branches = [(cursor, head) for cursor, head in heads if isinstance(head, scf.IfOp)]
            loops = [(cursor, head) for cursor, head in heads if isinstance(head, _Trips)]
            if len(branches) == len(group) and all(
                self._same(b.cond, branches[0][1].cond) for _, b in branches
            ):
                _take_heads(group)
                self._join_branches(branches)
                return
            if len(loops) == len(group) and (matched := self._matched(loops)):
                _take_heads(group)
                self._join_loops(matched)
                return
        wanted = {cursor.head.buffer for cursor in cursors if isinstance(cursor.head, ttl.AcquireOp)}
        loops = [(c, c.head) for c in waiting if isinstance(c.head, _Trips) and not c.thread.is_compute]
        for cursor, loop in sorted(loops, key=lambda pair: not wanted & self.buffers_in(pair[1].nest[0])):
            count = self._count(loop)
            if count is not None and cursor.copies * count <= _MOST_COPIES:
                cursor.items.pop()
                self._unroll(cursor, loop)
                return
        raise MismatchError

    def _cut(self, mover: _Cursor, cursors: list[_Cursor]) -> bool:
        """Cuts off the trips of a data-movement loop that the compute thread's next step needs."""
        loop, lead = mover.head, next((cursor.head for cursor in cursors if cursor.thread.is_compute), None)
        if mover.thread.is_compute or not isinstance(loop, _Trips) or not (count := self._count(loop)):
            return False
        buffers, needed = self.buffers_in(loop.nest[0]), 0
        has_blocks = any(self.filled[i] and self.program.buffers[i].consumer is mover.thread for i in buffers)
        if has_blocks or (isinstance(lead, ttl.AcquireOp) and lead.buffer in buffers):
            needed = 1
        elif isinstance(lead, _Trips) and (common := buffers & self.buffers_in(lead.nest[0])):
            wanted, each = (_blocks_per_trip(trips.nest[-1], min(common)) for trips in (lead, loop))
            needed = (self._count(lead) or 0) * wanted // each if each and wanted % each == 0 else 0
        if 0 < needed < count:
            rest = replace(loop, first=self.build.calculate(loop.first, "+", needed), count=count - needed)
            mover.items[-1:] = rest, replace(loop, count=needed)
        return 0 < needed < count

    def _group(self, leader: _Cursor, cursors: list[_Cursor]) -> list[_Cursor]:
        """`leader`, and the threads at the other end of the buffers that its loop or branch uses."""
        group = [leader]
        for cursor in group:
            region_op = cursor.head.nest[0] if isinstance(cursor.head, _Trips) else cursor.head
            if isinstance(region_op, Operation):
                for index in sorted(self.buffers_in(region_op)):
                    ends = self.program.buffers[index].producer, self.program.buffers[index].consumer
                    group += [
                        other
                        for other in cursors
                        if other not in group and any(other.thread is end for end in ends)
                    ]
        return group

    def _matched(self, loops: list[tuple[_Cursor, _Trips]]) -> list[tuple[_Cursor, _Trips]] | None:
        """The loops, each widened to a nest whose trips are a multiple of the first's."""
        lead = loops[0][1]
        if lead.count is not None:
            return None
        matched, trips = loops[:1], self._count(lead)
        for cursor, loop in loops[1:]:
            if trips is None:
                if loop.count is not None or not self._same_trips(loop.nest[0], lead.nest[0]):
                    return None
            else:
                count = self._count(loop)
                is_whole = loop.count is None
                while is_whole and count and count % trips and (inner := _inner_loop(loop.nest[-1])):
                    count *= _fixed_trips(inner) or 0
                    loop = replace(loop, nest=(*loop.nest, inner), count=count)
                if not count or count % trips:
                    return None
            matched.append((cursor, loop))
        return matched

    def _join_loops(self, members: list[tuple[_Cursor, _Trips]]) -> None:
        lead, build = members[0][1], self.build
        build.source, trips = lead.nest[0], self._count(lead)
        bounds = self._bounds(lead.nest[0])
        carried = [value for _, loop in members for value in loop.nest[0].body.block.args[1:]]
        first = [self.new[value] for value in carried]
        body = Block(arg_types=[bounds[0].type, *(value.type for value in carried)])
        for new, old in zip(body.args, (lead.nest[0].body.block.args[0], *carried), strict=True):
            new.name_hint = old.name_hint
        joined = build.add(scf.ForOp(bounds[0], bounds[1], bounds[2], first, body))
        before = self._state()
        with build.within(body):
            self.assign(carried, body.args[1:])
            inner = [_Cursor(cursor.thread, copies=cursor.copies) for cursor, _ in members]
            for cursor, (_, loop) in zip(inner, members, strict=True):
                if loop.count is None and self._bounds(loop.nest[0]) == bounds:
                    cursor.do_next(self._trip(loop.nest[0], body.args[0]))
                    continue
                self._require_index(bounds[0])
                each = (self._count(loop) or 1) // (trips or 1)
                trip = build.calculate(build.calculate(body.args[0], "-", bounds[0]), "/", bounds[2])
                start = build.calculate(loop.first, "+", build.calculate(trip, "*", each))
                cursor.do_next([replace(loop, first=start, count=each)])
            self.weave(inner)
            build.add(scf.YieldOp(*(self.new[value] for value in carried)))
        if self._state() != before:
            raise MismatchError
        self.assign(carried, joined.results)

    def _join_branches(self, members: list[tuple[_Cursor, scf.IfOp]]) -> None:
        build, results = self.build, [result for _, branch in members for result in branch.results]
        build.source, condition = members[0][1], self.new[members[0][1].cond]
        joined = build.add(scf.IfOp(condition, [r.type for r in results], Region(Block()), Region(Block())))
        before, after = self._state(), None
        for side, region in enumerate(joined.regions):
            self.filled, self.in_use = map(dict, before)
            arms = [branch.regions[side].first_block for _, branch in members]
            inner = [_Cursor(cursor.thread, copies=cursor.copies) for cursor, _ in members]
            for cursor, arm in zip(inner, arms, strict=True):
                cursor.do_next(_statements(arm))
            with build.within(region.block):
                self.weave(inner)
                build.add(scf.YieldOp(*(self.new[value] for arm in arms for value in yielded(arm))))
            if after not in (None, self._state()):
                raise MismatchError
            after = self._state()
        self.assign(results, joined.results)

    def _unroll(self, cursor: _Cursor, loop: _Trips) -> None:
        count, copies = self._count(loop) or 0, cursor.copies
        cursor.copies *= max(count, 1)
        trips = (partial(self._start_trip, cursor, loop, number) for number in range(count))
        cursor.do_next([*trips, partial(setattr, cursor, "copies", copies)])

    def _start_trip(self, cursor: _Cursor, loop: _Trips, number: int) -> None:
        """Sets the counters of the nest, and queues its innermost body."""
        build, outer = self.build, loop.nest[0]
        if loop.count is None and number == 0:
            cursor.do_next(self._trip(outer, self.new[outer.lb]))
            return
        trip = build.calculate(loop.first, "+", number)
        sizes = [_fixed_trips(inner) or 1 for inner in loop.nest]
        for level, inner in enumerate(loop.nest):
            start, _, step = self._bounds(inner)
            self._require_index(start)
            own = build.calculate(trip, "/", math.prod(sizes[level + 1 :]))
            own = build.calculate(own, "%", sizes[level]) if level else own
            items = self._trip(inner, build.calculate(start, "+", build.calculate(own, "*", step)))
            if inner is loop.nest[-1]:
                cursor.do_next(items)
            else:
                for op in itertools.takewhile(lambda op: not op.regions, _statements(inner.body.block)):
                    self._copy(op, cursor.thread)

    def _trip(self, loop: scf.ForOp, counter: SSAValue) -> list[_Item]:
        body = loop.body.block
        self.new[body.args[0]] = counter
        return [*_statements(body), partial(self.pass_on, body.args[1:], yielded(body))]

    @staticmethod
    def _require_index(value: SSAValue) -> None:
        if value.type != INDEX:
            raise MismatchError

    def _state(self) -> tuple[dict[int, int], dict[int, int]]:
        return dict(self.filled), dict(self.in_use)

    def _bounds(self, loop: scf.ForOp) -> list[SSAValue]:
        return [self.new[bound] for bound in (loop.lb, loop.ub, loop.step)]

    def _count(self, loop: _Trips) -> int | None:
        """The number of trips, where it is the same on every core."""
        counts = {loop.count} if loop.count is not None else set(self._trips_on_cores(loop.nest[0]) or ())
        return counts.pop() if len(counts) == 1 else None

    def _trips_on_cores(self, loop: scf.ForOp) -> tuple[int, ...] | None:
        start, stop, step = map(self.on_cores, self._bounds(loop))
        if start is None or stop is None or step is None or min(step) < 1:
            return None
        return tuple(trip_count(*map(int, bounds)) for bounds in zip(start, stop, step, strict=True))

    def _same_trips(self, one: scf.ForOp, other: scf.ForOp) -> bool:
        trips = self._trips_on_cores(one)
        return self._bounds(one) == self._bounds(other) or (
            trips is not None and trips == self._trips_on_cores(other)
        )

    def _same(self, one: SSAValue, other: SSAValue) -> bool:
        one, other = self.new[one], self.new[other]
        return one is other or (self.on_cores(one) is not None and self.on_cores(one) == self.on_cores(other))

    def _buffers_in(self, op: Operation) -> set[int]:
        return {inner.buffer for inner in op.walk() if isinstance(inner, ttl.SyncOp)} & self.shared
