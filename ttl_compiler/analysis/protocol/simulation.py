"""Plays the traces of threads against their cores' buffers and the pipes, to see whether they all finish.

Each buffer and pipe has one thread at each end, and a call that can go ahead stays able to. So the
outcome is the same under every schedule, and one is enough. When the state repeats but for loop counters,
the repetitions that the counters still allow are skipped in one jump.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

from xdsl.ir import Operation

from ttl_compiler.analysis.protocol.events import (
    AtLaunch,
    Event,
    Repeat,
    Trace,
    UnprovenError,
    events_of,
)
from ttl_compiler.dialects.ttl.pipes import Core, Pipe

_BACK_EDGES = 500_000


@dataclass
class Ring:
    """A buffer, in blocks."""

    depth: int
    used: int = 0
    """Reserved and not yet popped."""
    ready: int = 0
    """Pushed and not yet waited for."""
    waited: int = 0
    unwritten: tuple[tuple[Operation | None, ...], tuple[Operation | None, ...]] | None = None
    """For the ready and the held blocks, the reserve of each that was never written; None if none ever is."""

    @property
    def back(self) -> int:
        """The slot of the next push."""
        return (self.waited + self.ready) % self.depth


@dataclass
class Inlet:
    """A pipe at one of its destinations."""

    posts: tuple[Operation, ...] = ()
    """Those that no send has met yet."""
    waited: int = 0
    """Those that one has."""
    slots: tuple[tuple[int, int], ...] = ()
    """If asked for: the buffer of each post, and its place in that ring."""


System: TypeAlias = Mapping[Core, Sequence[Trace]]
"""The threads of some cores, which share pipes with no others."""


@dataclass
class Outcome:
    rings: dict[Core, dict[int, Ring]] = field(default_factory=dict[Core, dict[int, Ring]])
    inlets: dict[Pipe, dict[Core, Inlet]] = field(default_factory=dict[Pipe, dict[Core, Inlet]])
    stuck: dict[tuple[Core, int], Event] = field(default_factory=dict[tuple[Core, int], Event])
    """The call that each unfinished thread is blocked in, by its core and number."""
    unwritten_reads: dict[Operation, Operation] = field(default_factory=dict[Operation, Operation])
    """Ops that read a block that was never written, with its reserve."""
    meetings: dict[tuple[Operation, Operation], None] = field(default_factory=dict[Any, None])
    """Each send, with each receive that it has met."""
    scattered: set[Pipe] = field(default_factory=set[Pipe])
    """If asked for: those whose destinations do not always receive in the same slot of the same ring."""


def simulate(
    system: System, depths: Mapping[int, int], amounts: Mapping[Operation, int] | None = None
) -> Outcome:
    """`amounts` replaces the amounts of some acquires and releases, to try a plan. Raises UnprovenError."""
    return _Simulation(system, depths, amounts).run()


def scattered_pipes(system: System, depths: Mapping[int, int]) -> set[Pipe]:
    """See `Outcome.scattered`. The calls must be in FIFO form. Raises UnprovenError."""
    return _Simulation(system, depths, {}, follows_slots=True).run().scattered


class _Enter(NamedTuple):
    times: int


class _Again(NamedTuple):
    target: int


_Step: TypeAlias = Event | _Enter | _Again | AtLaunch


@dataclass
class _Thread:
    code: list[_Step]
    core: Core
    number: int
    rings: dict[int, Ring]
    at: int = 0
    left: list[int] = field(default_factory=list[int])
    """Iterations left in each open loop, this one included, outermost first."""


class _Moment(NamedTuple):
    left: list[tuple[int, ...]]
    waited: list[int]


class _Simulation:
    def __init__(
        self,
        system: System,
        depths: Mapping[int, int],
        amounts: Mapping[Operation, int] | None,
        follows_slots: bool = False,
    ) -> None:
        self.followed: dict[tuple[Core, int], Ring] = {}
        """The rings that multicasts land in, where their slots are asked for."""
        self.amounts = amounts or {}
        self.outcome = outcome = Outcome()
        self.threads: list[_Thread] = []
        for core, traces in system.items():
            rings = outcome.rings[core] = {index: Ring(depth) for index, depth in depths.items()}
            for event in (event for trace in traces for event in events_of(trace)):
                if amounts is None and any(event.unwritten):
                    rings[event.buffer].unwritten = (), ()
                if follows_slots and event.kind == "post" and event.pipe and len({*event.pipe.to}) > 1:
                    self.followed[core, event.buffer] = rings[event.buffer]
                if event.pipe and event.pipe not in outcome.inlets:
                    outcome.inlets[event.pipe] = {to: Inlet() for to in event.pipe.to.cores}
            self.threads += (
                _Thread(self._compile(t, rings, []), core, n, rings) for n, t in enumerate(traces)
            )
        self.rings = [ring for rings in outcome.rings.values() for ring in rings.values()]
        self.inlets = [inlet for inlets in outcome.inlets.values() for inlet in inlets.values()]
        self.in_sweeps = len(system) > 1
        """The state of a grid is too large to compare at each back edge, so all threads first take a turn."""
        self.seen: dict[object, tuple[int, _Moment, _Moment]] = {}
        self.back_edges = 0

    def _compile(self, trace: Trace, rings: Mapping[int, Ring], code: list[_Step]) -> list[_Step]:
        for item in trace:
            if isinstance(item, AtLaunch):
                code += [item] if item.body else []
            elif isinstance(item, Repeat):
                code.append(_Enter(item.times))
                start = len(code)
                self._compile(item.body, rings, code).append(_Again(start))
            elif item.kind != "read" or rings[item.buffer].unwritten is not None:
                code.append(item._replace(amount=self.amounts[item.op]) if item.op in self.amounts else item)
        return code

    def run(self) -> Outcome:
        self._play()
        for thread in self.threads:
            if thread.at < len(thread.code) and isinstance(event := thread.code[thread.at], Event):
                self.outcome.stuck[thread.core, thread.number] = event
        return self.outcome

    def _play(self) -> None:
        while True:
            while sum(self._resume(thread) for thread in self.threads):
                if self.in_sweeps:
                    self._skip_repetitions(None)
            loops = [
                (t, step)
                for t in self.threads
                for step in t.code[t.at : t.at + 1]
                if isinstance(step, AtLaunch)
            ]
            if not loops:
                return
            sizes = () if self.in_sweeps else range(len(loops), 0, -1)
            groups = (group for size in sizes for group in combinations(loops, size))
            if (passing := next(filter(self._balances, groups), None)) is None:
                agree = all(loop.bounds == loops[0][1].bounds for _, loop in loops)
                raise UnprovenError(
                    loops[0][1].op,
                    "the trip count is known only at launch, and an iteration does not balance"
                    if agree
                    else "the threads' trip counts are known only at launch, and may differ",
                )
            for thread, _ in passing:
                thread.at += 1

    def _balances(self, loops: Sequence[tuple[_Thread, AtLaunch]]) -> bool:
        """Any trip count works if these threads agree on it, and a trip leaves the buffers as they were."""
        if any(loop.bounds != loops[0][1].bounds for _, loop in loops):
            return False
        trip, rings = copy(self), {index: copy(ring) for index, ring in loops[0][0].rings.items()}
        trip.rings, trip.seen = [*rings.values()], {}
        trip.threads = [
            _Thread(self._compile(loop.body, rings, []), t.core, t.number, rings) for t, loop in loops
        ]
        try:
            trip._play()
        except UnprovenError:
            return False
        return all(thread.at == len(thread.code) for thread in trip.threads) and all(
            replace(after, waited=before.waited) == before
            for before, after in zip(self.rings, trip.rings, strict=True)
        )

    def _resume(self, thread: _Thread) -> bool:
        """Runs a thread until it blocks or ends, and says whether it got anywhere."""
        moved = False
        while thread.at < len(thread.code):
            step = thread.code[thread.at]
            if isinstance(step, AtLaunch) or (isinstance(step, Event) and not self._apply(step, thread)):
                break
            moved = True
            thread.at += 1
            if isinstance(step, _Enter):
                thread.left.append(step.times)
            elif isinstance(step, _Again) and (left := thread.left.pop() - 1):
                thread.left.append(left)
                thread.at = step.target
                self.back_edges += 1
                if self.in_sweeps:
                    break
                self._skip_repetitions(thread)
        return moved

    def _pass(self, event: Event, inlets: Mapping[Core, Inlet], core: Core) -> bool:
        if event.kind == "arrive":
            return len(inlets[core].posts) <= event.amount
        if event.kind == "post":
            inlets[core].posts += (event.op,)
            if len(inlets) > 1 and (ring := self.followed.get((core, event.buffer))):
                inlets[core].slots += ((event.buffer, (ring.back + event.amount) % ring.depth),)
            return True
        if not all(inlet.posts for inlet in inlets.values()):
            return False
        if event.pipe and len({inlet.slots[:1] for inlet in inlets.values()}) > 1:
            self.outcome.scattered.add(event.pipe)
        for inlet in inlets.values():
            self.outcome.meetings[event.op, inlet.posts[0]] = None
            inlet.posts, inlet.slots, inlet.waited = inlet.posts[1:], inlet.slots[1:], inlet.waited + 1
        return True

    def _apply(self, event: Event, thread: _Thread) -> bool:
        if event.pipe:
            return self._pass(event, self.outcome.inlets[event.pipe], thread.core)
        ring = thread.rings[event.buffer]
        if event.kind == "reserve":
            if ring.depth - ring.used < event.amount:
                return False
            ring.used += 1
        elif event.kind == "wait":
            if ring.ready < event.amount:
                return False
            ring.ready -= 1
            ring.waited += 1
        elif event.kind == "push":
            ring.ready += event.amount
        elif event.kind == "pop":
            ring.used -= event.amount
        if ring.unwritten is not None:
            ready, held = ring.unwritten
            if event.kind == "wait":
                ready, held = ready[1:], held + (ready[:1] or (None,))
            elif event.kind == "read" and (reserve := held[event.amount]):
                self.outcome.unwritten_reads[event.op] = reserve
            ring.unwritten = (
                ready + event.unwritten,
                tuple(x for i, x in enumerate(held) if i not in event.positions),
            )
        return True

    def _skip_repetitions(self, running: _Thread | None) -> None:
        if self.back_edges > _BACK_EDGES:
            op = next(step.op for thread in self.threads for step in thread.code if isinstance(step, Event))
            raise UnprovenError(op, "the threads' loops do not fall into a repeating pattern")
        rings = ((ring.used, ring.ready, ring.unwritten) for ring in self.rings)
        pipes = (
            *((inlet.posts, inlet.slots) for inlet in self.inlets),
            *(r.back for r in self.followed.values()),
        )
        state = id(running), *(thread.at for thread in self.threads), *rings, *pipes
        now = self._now()
        visits, anchor, previous = self.seen.get(state, (0, now, now))
        # The anchor moves at each power of two, so it finds a period of any length (Brent's method).
        if visits and (self._jump(previous, now) or self._jump(anchor, now)):
            now = self._now()
        self.seen[state] = visits + 1, anchor if visits & (visits - 1) else now, now

    def _now(self) -> _Moment:
        counts = [each.waited for each in (*self.rings, *self.inlets)]
        return _Moment([tuple(thread.left) for thread in self.threads], counts)

    def _jump(self, then: _Moment, now: _Moment) -> bool:
        """Repeats what happened between two like states, if each thread only went round one of its loops."""
        moves: list[tuple[_Thread, int, int]] = []
        for thread, old, new in zip(self.threads, then.left, now.left, strict=True):
            changed = [level for level, (a, b) in enumerate(zip(old, new, strict=True)) if a != b]
            if len(changed) > 1:
                return False
            moves += [(thread, level, old[level] - new[level]) for level in changed]
        times = min(
            ((thread.left[level] - 1) // iterations for thread, level, iterations in moves), default=0
        )
        for thread, level, iterations in moves:
            thread.left[level] -= times * iterations
        for ring, waited in zip((*self.rings, *self.inlets), then.waited, strict=True):
            ring.waited += times * (ring.waited - waited)
        return times > 0
