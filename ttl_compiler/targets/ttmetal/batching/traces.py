"""The verifier's traces of a program, and what they would be with some loops batched."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.nests import Core
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol import Protocol
from ttl_compiler.analysis.protocol.events import AtLaunch, Event, Repeat, Trace, UnprovenError, launch_loop
from ttl_compiler.analysis.protocol.simulation import System
from ttl_compiler.dialects import ttl
from ttl_compiler.targets.ttmetal.batching.streams import Stages, Stream, batches, shared_buffers
from ttl_compiler.targets.ttmetal.planning.batches import batch_calls

Choice: TypeAlias = Mapping[Stream, Stages]


class Traces:
    def __init__(self, program: Program, copies: Container[ttl.CopyOp]) -> None:
        """It notes the places of `copies`. Raises UnprovenError."""
        lives = [Lifetimes.of(thread.func) for thread in program.threads]
        protocol = Protocol(program, lives, copies=copies) if all(map(_is_explicit, lives)) else None
        if protocol is None or not protocol.finishes_alone:
            raise UnprovenError(program.module, "the threads' calls are not settled")
        if loop := launch_loop(tuple(item for cores in protocol.grid for t in cores.traces for item in t)):
            raise UnprovenError(loop.op, "this loop's trip count is known only at launch")
        self.module, self.protocol, self.grid = program.module, protocol, protocol.grid
        self._shared = shared_buffers(program)
        self._counts: dict[int, Counter[Operation]] = {}
        self._blocks: dict[int, Counter[int]] = {}
        self.blocks = Counter[int]()
        """The most that pass through each buffer on any core."""
        for trace in (trace for cores in self.grid for trace in cores.traces):
            self.blocks |= self.blocks_of(trace)

    def blocks_of(self, trace: Trace) -> Counter[int]:
        """How many a thread takes of each buffer that it shares."""
        if id(trace) not in self._blocks:
            blocks = self._blocks[id(trace)] = Counter[int]()
            for op, count in self.counts(trace).items():
                if isinstance(op, ttl.AcquireOp) and op.buffer in self._shared:
                    blocks[op.buffer] += count
        return self._blocks[id(trace)]

    def counts(self, trace: Trace) -> Counter[Operation]:
        """How often each acquire and release is executed."""
        if id(trace) not in self._counts:
            counts = self._counts[id(trace)] = Counter[Operation]()
            for item in trace:
                if isinstance(item, Repeat):
                    counts.update({op: n * item.times for op, n in self.counts(item.body).items()})
                elif isinstance(item, Event) and item.kind != "read" and not item.pipe:
                    counts[item.op] += 1
        return self._counts[id(trace)]

    def agree_with(self, stream: Stream) -> bool:
        """Whether the nest's trip counts are the verifier's. They would not be if its integers overflowed."""
        runs = (sum(self.counts(trace)[stream.calls[0]] for trace in cores.traces) for cores in self.grid)
        pairs = zip(runs, (stream.nest.trips(cores.corner) for cores in self.grid), strict=True)
        return all(iterations % trips == 0 if trips else not iterations for iterations, trips in pairs)

    def batched(self, choice: Choice) -> list[System]:
        """A thread's own buffers are left out, as their calls keep their order."""
        rewrite = _Rewriter(choice, self._shared).rewrite
        return self.protocol.systems(lambda cores: tuple(rewrite(t, cores.corner) for t in cores.traces))


def _is_explicit(life: Lifetimes) -> bool:
    """Whether every release is explicit and every copy names its block."""
    copies = (op for op in life.uses.func.walk() if isinstance(op, ttl.CopyOp))
    names_buffer = any(isinstance(end.type, ttl.BufferType) for copy in copies for end in copy.operands)
    return not (life.missing or life.conditional or names_buffer)


class _Iterations(NamedTuple):
    stream: Stream
    times: int


class _Rewriter:
    def __init__(self, choice: Choice, shared: set[int]) -> None:
        self._choice, self._shared = choice, shared
        self._streams = {call: stream for stream in choice for call in stream.calls}
        self._batches: dict[tuple[Stream, int], Trace] = {}

    def rewrite(self, trace: Trace, core: Core) -> Trace:
        return self._expand(self._gather(trace, core), core)

    def _gather(self, trace: Trace, core: Core) -> list[Event | Repeat | _Iterations]:
        """Counts the successive iterations of each stream, however the verifier has folded them."""
        items: list[Event | Repeat | _Iterations] = []
        for stream, found in groupby(
            self._items(trace, core), lambda item: item.stream if isinstance(item, _Iterations) else None
        ):
            run = list(found)
            items += (
                [_Iterations(stream, sum(i.times for i in run if isinstance(i, _Iterations)))]
                if stream
                else run
            )
        return items

    def _items(self, trace: Trace, core: Core) -> Iterator[Event | Repeat | _Iterations]:
        for item in trace:
            assert not isinstance(item, AtLaunch)
            if isinstance(item, Repeat):
                match self._gather(item.body, core):
                    case [_Iterations(stream, times)]:
                        yield _Iterations(stream, times * item.times)
                    case body:
                        yield from [Repeat(item.times, self._expand(body, core))] if body else ()
            elif isinstance(item.op, ttl.SyncOp) and item.op in self._streams:
                if item.op is (stream := self._streams[item.op]).calls[0]:
                    yield _Iterations(stream, 1)
            elif item.pipe or (item.kind != "read" and item.buffer in self._shared):
                yield item

    def _expand(self, items: list[Event | Repeat | _Iterations], core: Core) -> Trace:
        def entries(stream: Stream, iterations: int) -> Repeat:
            trips = stream.nest.trips(core)
            stages = batches(trips, self._choice[stream])
            return Repeat(
                iterations // trips, tuple(Repeat(n, self._batch(stream, size)) for size, n in stages)
            )

        return tuple(entries(*item) if isinstance(item, _Iterations) else item for item in items)

    def _batch(self, stream: Stream, size: int) -> Trace:
        """The calls of one batch, as windows. Their ops stand in no module."""
        if (stream, size) not in self._batches:
            events: list[Event] = []
            for call, blocks in batch_calls(stream.calls, size):
                cb = ttl.BindOp(call.buffer, call.buffer_type).cb
                fills, tiles = call.side == "producer", blocks * call.tiles
                if isinstance(call, ttl.AcquireOp):
                    first = Event("reserve" if fills else "wait", call.buffer, blocks, type(call)(cb, tiles))
                    events += [first, *[first._replace(amount=0)] * (blocks - 1)]
                else:
                    op = ttl.RELEASES[call.side](cb, tiles)
                    events.append(Event("push" if fills else "pop", call.buffer, blocks, op))
            self._batches[stream, size] = tuple(events)
        return self._batches[stream, size]
