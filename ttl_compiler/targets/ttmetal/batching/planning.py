"""Chooses the batch sizes and ring depths that are estimated to be fastest, and are proved to work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.analysis.protocol import first_deadlock
from ttl_compiler.analysis.protocol.events import Trace
from ttl_compiler.analysis.protocol.rings import RingWalk
from ttl_compiler.targets.ttmetal.batching.estimate import Estimator, Load, cycles
from ttl_compiler.targets.ttmetal.batching.streams import Stream
from ttl_compiler.targets.ttmetal.batching.traces import Choice, Traces
from ttl_compiler.targets.ttmetal.chips import TensixChip

_SIZES = (1, 2, 4, 8, 16, 32, 64)
_CALL_WEIGHT = 0.05
"""A plan's score is its cycles and this part of all overheads, so that fewer calls break a tie."""
_WORTHWHILE, _WORTHWHILE_ON_A_SHARED_LINK = 0.98, 0.9
"""The part of the score with no batches that a plan must get below, since the estimate is rough."""
_SLOWDOWN, _MOST_LOSS = 2, 1.01
"""A plan may cost only this much if the arithmetic takes twice its estimate, as accuracy can make it."""
_ATTEMPTS = 12
_MOST_EXTRA_BLOCKS = 64


class Plan(NamedTuple):
    choice: Choice
    depths: dict[int, int]
    """The block_count of each buffer that a batch uses."""


class _Option(NamedTuple):
    """One way to batch the streams of one thread."""

    choice: Choice
    load: Load
    depths: dict[int, int]


class _Scored(NamedTuple):
    score: float
    time: float
    parts: Sequence[_Option]

    @staticmethod
    def of(parts: Sequence[_Option]) -> _Scored:
        time = cycles(*(part.load for part in parts))
        return _Scored(time + _CALL_WEIGHT * sum(part.load.overhead for part in parts), time, parts)


class Planner:
    def __init__(self, program: Program, traces: Traces, chip: TensixChip, room: int) -> None:
        """`room` is the bytes by which rings may grow."""
        self._program, self._traces, self._room = program, traces, room
        self._estimator = Estimator(program, traces, chip)
        self._declared = {index: buffer.type.block_count for index, buffer in program.buffers.items()}
        producers = [thread for thread in program.threads if not thread.is_compute and self._lead(thread, {})]
        self._shares_link = len(producers) > 1

    def plan(self, streams: Sequence[Stream]) -> Plan | None:
        """Raises UnprovenError. Streams that get in the way of a plan are allowed less in the next one."""
        limits = dict.fromkeys(streams, _SIZES[-1])
        for _ in range(_ATTEMPTS):
            if (plan := self._fastest(limits)) is None:
                break
            culprits = self._repair(plan)
            if not culprits:
                return plan
            for stream in culprits:
                limits[stream] = 1 if stream.thread.is_compute else plan.choice[stream][0] // 2
        return None

    def holds(self, choice: Choice) -> bool:
        """Whether batches that are given work in the rings as they are. Raises UnprovenError."""
        return not self._repair(Plan(choice, {i: self._declared[i] for s in choice for i in s.blocks}))

    def _fastest(self, limits: dict[Stream, int]) -> Plan | None:
        movers = [thread for thread in self._program.threads if not thread.is_compute]
        compute = [thread for thread in self._program.threads if thread.is_compute]
        options = [
            list(self._options(found[0], limits)) if found else [_Option({}, Load(), {})]
            for found in (movers[:1], compute, movers[1:])
        ]
        scored = list(map(_Scored.of, product(*options)))
        plain = scored[0]
        for score, time, parts in sorted(scored, key=lambda entry: entry.score):
            if score > (_WORTHWHILE_ON_A_SHARED_LINK if self._shares_link else _WORTHWHILE) * plain.score:
                break
            depths = dict(sorted(entry for part in parts for entry in part.depths.items()))
            is_safe = time <= plain.time and _slowed(parts) <= _MOST_LOSS * _slowed(plain.parts)
            if is_safe and self._growth(depths) <= self._room:
                return Plan({s: stages for part in parts for s, stages in part.choice.items()}, depths)
        return None

    def _options(self, thread: Thread, limits: dict[Stream, int]) -> Iterator[_Option]:
        """The first leaves the thread as it is."""
        seen: list[Choice] = []
        for size in _SIZES:
            stages = {s: s.stages(min(size, most)) for s, most in limits.items() if s.thread is thread}
            choice = {stream: found for stream, found in stages.items() if found[0] > 1}
            if choice in seen:
                continue
            seen.append(choice)
            load = self._estimator.load(thread, choice)
            windows = [(i, n * found[0]) for s, found in choice.items() for i, n in s.blocks.items()]
            # The other end works on one batch while this one works on the next, if there is a next.
            doubled = self._at_least([(i, min(2 * blocks, self._traces.blocks[i])) for i, blocks in windows])
            yield _Option(choice, load._replace(lead=self._lead(thread, doubled)), doubled)
            if (single := self._at_least(windows)) != doubled:
                yield _Option(
                    choice, load._replace(in_lockstep=True, lead=self._lead(thread, single)), single
                )

    def _lead(self, thread: Thread, depths: dict[int, int]) -> float:
        fed = [i for i, b in self._program.buffers.items() if b.producer is thread and self._traces.blocks[i]]
        sizes = {i: self._program.buffers[i].type.block_bytes for i in fed}
        ahead = sum(min(depths.get(i, self._declared[i]), self._traces.blocks[i]) * sizes[i] for i in fed)
        return ahead / sum(self._traces.blocks[i] * sizes[i] for i in fed) if fed else 0

    def _at_least(self, needs: list[tuple[int, int]]) -> dict[int, int]:
        return {index: max(blocks, self._declared[index]) for index, blocks in sorted(needs)}

    def _growth(self, depths: dict[int, int]) -> int:
        buffers = self._program.buffers
        return sum((n - self._declared[i]) * buffers[i].type.block_bytes for i, n in depths.items())

    def _repair(self, plan: Plan) -> list[Stream]:
        """Deepens rings until no window crosses an end. Gives the streams to blame if the plan fails."""
        systems = self._traces.batched(plan.choice)
        traces = [trace for system in systems for kind in system.values() for trace in kind]
        for index in plan.depths:
            depth = self._depth(index, plan.depths, traces)
            users = [stream for stream in plan.choice if index in stream.blocks]
            # Batches that are out of step at the two ends of a ring wait for each other.
            if depth is None or (
                depth > plan.depths[index] and len({user.thread.name for user in users}) > 1
            ):
                return _suspects(users)
            plan.depths[index] = depth
        if found := first_deadlock(systems, self._declared | plan.depths):
            buffers = {event.buffer for event in found.stuck.values()}
            return _suspects([s for s in plan.choice if buffers & s.blocks.keys()] or list(plan.choice))
        return []

    def _depth(self, index: int, depths: dict[int, int], traces: list[Trace]) -> int | None:
        walks = [RingWalk(traces, (index, side)) for side in ("producer", "consumer")]
        spare = (self._room - self._growth(depths)) // self._program.buffers[index].type.block_bytes
        # On a shared link, a ring that is deeper than the estimate knew costs time.
        extra = 0 if self._shares_link else min(spare, _MOST_EXTRA_BLOCKS)
        tried = range(depths[index], depths[index] + extra + 1)
        return next((n for n in tried if not any(walk.crossings(n) for walk in walks)), None)


def _slowed(parts: Sequence[_Option]) -> float:
    first, compute, last = (part.load for part in parts)
    return cycles(first, compute._replace(work=compute.work * _SLOWDOWN), last)


def _suspects(streams: list[Stream]) -> list[Stream]:
    """The compute thread gives way first, since it gains least."""
    return [stream for stream in streams if stream.thread.is_compute] or streams
