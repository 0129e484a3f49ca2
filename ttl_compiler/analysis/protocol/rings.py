"""Follows the pointers of a ring, to find the calls that would reach past its end."""

from collections.abc import Iterable

from ttl_compiler.analysis.blocks import End
from ttl_compiler.analysis.protocol.events import AtLaunch, Event, Repeat, Trace, filtered
from ttl_compiler.dialects import ttl


class RingWalk:
    """The calls at one end of a buffer, for every kind of core. They must be in FIFO form."""

    def __init__(self, traces: Iterable[Trace], end: End) -> None:
        self._traces = {_only(trace, end) for trace in traces}

    def crossings(self, depth: int) -> set[ttl.SyncOp]:
        """The calls that cross the end of a ring of `depth` blocks, on any core at any time."""
        found: set[ttl.SyncOp] = set()
        known: dict[tuple[int, int], set[int]] = {}

        def walk(trace: Trace, front: int) -> set[int]:
            """Where the pointer may be afterwards."""
            if (id(trace), front) not in known:
                fronts = {front}
                for item in trace:
                    fronts = {after for before in fronts for after in step(item, before)}
                known[id(trace), front] = fronts
            return known[id(trace), front]

        def step(item: Event | Repeat | AtLaunch, front: int) -> set[int]:
            if isinstance(item, Event):
                op = item.op
                assert isinstance(op, ttl.SyncOp)
                size = op.buffer_type.block_size
                wraps = isinstance(op, ttl.AcquireOp) and op.wraps is not None
                if front + max(op.tiles, op.offset + size) // size > depth and not wraps:
                    found.add(op)
                return {(front + op.tiles // size * isinstance(op, ttl.ReleaseOp)) % depth}
            starts = [front]
            while not isinstance(item, Repeat) or len(starts) <= item.times:
                (after,) = walk(item.body, starts[-1])
                # Each iteration moves the pointer equally, so its first repeat is the start.
                if after == front:
                    break
                starts.append(after)
            return {starts[item.times % len(starts)]} if isinstance(item, Repeat) else set(starts)

        for trace in self._traces:
            walk(trace, 0)
        return found


def _only(trace: Trace, end: End) -> Trace:
    kinds = ("reserve", "push") if end[1] == "producer" else ("wait", "pop")
    return filtered(trace, lambda event: event.buffer == end[0] and event.kind in kinds)
