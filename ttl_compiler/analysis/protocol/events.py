"""What a thread does to its buffers, in order, with repetition folded."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from xdsl.ir import Operation

from ttl_compiler.analysis.affine import Counter
from ttl_compiler.dialects.ttl.pipes import Pipe


class Event(NamedTuple):
    kind: Literal["reserve", "push", "wait", "pop", "read", "send", "post", "arrive", "copy", "done"]
    """A receive is a post, and the wait for it an arrival.

    The last two, the start of a copy and the wait for it, are only in timed traces.
    """
    buffer: int
    amount: int
    """Blocks that must be there for an acquire, or that a release hands over. For a read: which held one.

    For a copy: which of the thread's accesses it is. For a send or a post: which held block. For an
    arrival: how many later posts the thread has made on that pipe.
    """
    op: Operation
    unwritten: tuple[Operation | None, ...] = ()
    """For each block of a push: its reserve, if nothing was written to it."""
    positions: tuple[int, ...] = ()
    """Which of the held blocks a pop ends."""
    pipe: Pipe | None = None


class Repeat(NamedTuple):
    times: int
    body: Trace
    counter: Counter | None = None
    """In a timed trace: what counts the repetitions, in the places of the copies."""


class AtLaunch(NamedTuple):
    """A loop whose trip count is known only at launch. Equal `bounds` give equal counts."""

    bounds: object
    body: Trace
    op: Operation


Trace: TypeAlias = "tuple[Event | Repeat | AtLaunch, ...]"


def events_of(trace: Trace) -> Iterator[Event]:
    """Each event once, however often it repeats."""
    for item in trace:
        yield from (item,) if isinstance(item, Event) else events_of(item.body)


def launch_loop(trace: Trace) -> AtLaunch | None:
    """The first, at any depth."""
    loops = (item for item in trace if not isinstance(item, Event))
    found = (item if isinstance(item, AtLaunch) else launch_loop(item.body) for item in loops)
    return next(filter(None, found), None)


def unrolled(trace: Trace, counters: dict[Counter, int]) -> Iterator[Event]:
    """Each event as often as it happens. Keeps `counters` at the values that they have for it."""
    for item in trace:
        if isinstance(item, Event):
            yield item
        elif isinstance(item, AtLaunch):
            raise UnprovenError(item.op, "this loop's trip count is known only at launch")
        else:
            for value in range(item.times):
                if item.counter:
                    counters[item.counter] = value
                yield from unrolled(item.body, counters)


def filtered(trace: Trace, keep: Callable[[Event], bool]) -> Trace:
    """The events that pass a test, in their loops."""
    kept: list[Event | Repeat | AtLaunch] = []
    for item in trace:
        if isinstance(item, Event):
            kept += [item] if keep(item) else []
        elif body := filtered(item.body, keep):
            kept.append(item._replace(body=body))
    return tuple(kept)


class UnprovenError(Exception):
    """The analysis gave up at `op`. It says nothing about whether the program is right."""

    def __init__(self, op: Operation, reason: str) -> None:
        self.op, self.reason = op, reason
