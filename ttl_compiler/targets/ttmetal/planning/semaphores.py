"""Gives each pipe its semaphores. emitter/pipes.inc says how they are used."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import count
from typing import NamedTuple

from xdsl.ir import Operation

from ttl_compiler.analysis.program import Program, unproven
from ttl_compiler.analysis.protocol import Protocol
from ttl_compiler.analysis.protocol.events import Event, Trace, UnprovenError, events_of, filtered
from ttl_compiler.analysis.protocol.simulation import scattered_pipes
from ttl_compiler.diagnostics import error, remark
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.pipes import Core, Pipe
from ttl_compiler.ir.names import pipe_name

ALWAYS_SET = 0
"""The semaphore that holds 1."""
MOST_SEMAPHORES = 256
"""Each beyond the sixteenth takes a runtime argument, of which a kernel may have 341."""


class Channel(NamedTuple):
    """A pipe's blocks go through `turns` sets of semaphores, so that as many posts may be open."""

    turns: int
    is_multicast: bool
    width: int
    """The semaphores of one turn on the source: one, or else one for each destination."""
    posts: int
    arrival: int
    """The first on the source, and on the destinations."""

    @property
    def end(self) -> int:
        return max(self.posts + self.turns * self.width, self.arrival + self.turns)


class _Facts(NamedTuple):
    turns: Mapping[Pipe, int]
    scattered: set[Pipe]
    receivers: Mapping[tuple[Pipe, Core], str]
    """The thread, if it has one post open at a time. All its pipes can then use one semaphore."""


def plan_channels(program: Program) -> dict[Pipe, Channel]:
    if not program.pipes:
        return {}
    try:
        facts = _unproven(program) if "progress" in unproven(program.module) else _traced(program)
    except UnprovenError:
        facts = _unproven(program)
    owners: dict[tuple[Core, int], Hashable] = {}

    def take(claims: Mapping[Core, Hashable], size: int) -> int:
        def words(first: int) -> Iterator[tuple[tuple[Core, int], Hashable]]:
            return (((core, n), owner) for core, owner in claims.items() for n in range(first, first + size))

        first = next(n for n in count(ALWAYS_SET + 1) if all(owners.get(w, o) == o for w, o in words(n)))
        owners.update(words(first))
        return first

    arrivals = {
        pipe: take(
            {to: facts.receivers.get((pipe, to), pipe) for to in pipe.to.cores}, facts.turns.get(pipe, 1)
        )
        for pipe in program.pipes
    }
    channels: dict[Pipe, Channel] = {}
    for pipe, op in program.pipes.items():
        turns, size = facts.turns.get(pipe, 1), len(pipe.to.cores)
        width = size if pipe in facts.scattered else 1
        posts = take({pipe.source: (pipe, "posts")}, turns * width)
        channels[pipe] = Channel(turns, size > width, width, posts, arrivals[pipe])
        if (end := channels[pipe].end) > MOST_SEMAPHORES:
            raise error(
                op,
                f"with {pipe_name(op, pipe)} a core needs {end} semaphores; the limit is {MOST_SEMAPHORES}",
            )
    if pipe := next((pipe for pipe, channel in channels.items() if channel.width > 1), None):
        remark(
            op := program.pipes[pipe],
            f"{pipe_name(op, pipe)} writes to each destination in turn, because a multicast has one address "
            "and they are not proved to receive in the same slot of one buffer",
        )
    return channels


def _traced(program: Program) -> _Facts:
    protocol = Protocol(program)
    turns: dict[Pipe, int] = defaultdict(int)
    receivers: dict[tuple[Pipe, Core], str] = {}
    for cores in protocol.grid:
        for run in cores.runs:
            trace = filtered(run.trace, lambda event: event.kind in ("post", "arrive"))
            is_simple = _alternates(trace)
            for event in events_of(trace):
                assert event.pipe is not None
                turns[event.pipe] = max(turns[event.pipe], 1 + event.amount * (event.kind == "arrive"))
                receivers |= {(event.pipe, core): run.thread.name for core in cores.members if is_simple}
    scattered = scattered_pipes(protocol.systems()[-1], protocol.depths)
    return _Facts(turns, scattered, receivers)


def _alternates(trace: Trace) -> bool:
    items = iter(trace)
    for item in items:
        if not isinstance(item, Event):
            if not _alternates(item.body):
                return False
        elif not (isinstance(wait := next(items, None), Event) and item.kind == "post") or (
            wait.kind,
            wait.pipe,
            wait.amount,
        ) != ("arrive", item.pipe, 0):
            return False
    return True


def _unproven(program: Program) -> _Facts:
    """With no traces, each receive must plainly be waited for before the next on its pipe."""
    for op in program.module.walk():
        if isinstance(op, ttl.CopyOp) and op.pipe and op.fills:
            wait, later = op.transfer.get_user_of_unique_use(), op.next_op
            while later and later is not wait and not _receives(later, op.pipe):
                later = later.next_op
            if later is not wait or not isinstance(wait, ttl.TransferWaitOp):
                text = "in an unproven program, a receive must be waited for before the next on its pipe"
                raise error(op, text)
    return _Facts({}, set(program.pipes), {})


def _receives(op: Operation, pipe: Pipe) -> bool:
    return any(isinstance(inner, ttl.CopyOp) and inner.pipe == pipe and inner.fills for inner in op.walk())
