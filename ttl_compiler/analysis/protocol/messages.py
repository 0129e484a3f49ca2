"""Puts the outcome of a simulation into words."""

from collections.abc import Iterator
from typing import TypeAlias

from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol.events import Event
from ttl_compiler.analysis.protocol.simulation import Outcome
from ttl_compiler.diagnostics import CompileError, Diagnostic, diagnostic, error, note, plural
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.pipes import Core, Pipe
from ttl_compiler.formats import listed
from ttl_compiler.ir.names import buffer_name, pipe_name

_Place: TypeAlias = tuple[Core, int]
"""A core, and the number of one of its threads."""


def deadlock(program: Program, outcome: Outcome) -> CompileError:
    """The error, placed where the trouble starts, with a note for each thread that has a part in it."""
    stuck, words = outcome.stuck, _Words(program, outcome)
    chain = [min(stuck, key=lambda place: words.peer(place) in stuck and words.peer(place) != place)]
    while (peer := words.peer(chain[-1])) and peer in stuck and peer not in chain:
        chain.append(peer)
    if peer and peer in chain:
        chain = chain[chain.index(peer) :]
    cores = dict.fromkeys(core for core, _ in chain)
    others = [place for place in dict.fromkeys((*chain, *stuck)) if place[0] in cores and place != chain[0]]
    names = tuple(map(str, cores))
    where = f"across cores {listed(names)}" if len(cores) > 1 else f"on core {names[0]}"
    first, *notes = (words.describe(place, len(cores) > 1) for place in (chain[0], *others))
    return error(
        stuck[chain[0]].op,
        f"deadlock {where}: {first}",
        *(note(stuck[place].op, text) for place, text in zip(others, notes, strict=True)),
    )


class _Words:
    def __init__(self, program: Program, outcome: Outcome) -> None:
        self._program, self._outcome = program, outcome
        self._users: dict[tuple[Pipe, bool], list[int]] = {}
        for number, thread in enumerate(program.threads):
            for op in thread.func.walk():
                if isinstance(op, ttl.CopyOp) and op.pipe:
                    self._users.setdefault((op.pipe, op.fills), []).append(number)

    def peer(self, place: _Place) -> _Place | None:
        """The thread that a stuck one waits for."""
        event = self._outcome.stuck[place]
        if event.pipe:
            core, users = self._other_core(event), self._users.get((event.pipe, event.kind == "send"), ())
            return min(((core, n) for n in users), key=lambda p: p not in self._outcome.stuck, default=None)
        buffer = self._program.buffers[event.buffer]
        thread = buffer.producer if event.kind == "wait" else buffer.consumer
        return thread and (place[0], self._program.threads.index(thread))

    def _other_core(self, event: Event) -> Core:
        assert event.pipe is not None
        late = (core for core, inlet in self._outcome.inlets[event.pipe].items() if not inlet.posts)
        return next(late) if event.kind == "send" else event.pipe.source

    def describe(self, place: _Place, with_core: bool) -> str:
        event, peer = self._outcome.stuck[place], self.peer(place)
        if event.pipe:
            other, pipe = self._other_core(event), pipe_name(event.op, event.pipe)
            met = plural(next(iter(self._outcome.inlets[event.pipe].values())).waited, "block")
            if event.kind == "send":
                wish, did, absent = (
                    f"core {other} to post a receive on {pipe}",
                    f"receiving {met}",
                    "nothing receives",
                )
            else:
                wish, did, absent = f"a block on {pipe}", f"sending {met}", "nothing sends"
            absent, itself = f"{absent} on it", "it is itself at the other end"
        else:
            ring, buffer = self._outcome.rings[place[0]][event.buffer], buffer_name(event.op, event.buffer)
            if event.kind == "wait":
                role, did = "producer", f"pushing {plural(ring.waited + ring.ready, 'block')}"
                wanted, there = plural(event.amount, "block"), f"{ring.ready} ready"
            else:
                role, did = "consumer", f"taking {plural(ring.waited, 'block')}"
                wanted = plural(event.amount, "free slot")
                there = f"{ring.depth - ring.used} free of its block_count of {ring.depth}"
            wish = f"{wanted} of {buffer}, which has {there}"
            absent, itself = f"the buffer has no {role}", f"it is its own {role}"
        if peer is None or peer == place:
            cause = itself if peer else absent
        else:
            state = "is stuck" if peer in self._outcome.stuck else "has finished"
            cause = f"{self._name(peer, peer[0] != place[0])} {state} after {did}"
        return f"{self._name(place, with_core)} waits for {wish}; {cause}"

    def _name(self, place: _Place, with_core: bool) -> str:
        return f"@{self._program.threads[place[1]].name}" + f" of core {place[0]}" * with_core


def leftovers(program: Program, outcome: Outcome) -> Iterator[tuple[int, Diagnostic]]:
    """A warning for each buffer that still has blocks at the end."""
    for core, rings in outcome.rings.items():
        for index, ring in rings.items():
            if ring.ready > 0:
                buffer, left = buffer_name(program.module, index), plural(ring.ready, "block")
                text = f"{buffer} ends with {left} pushed and never consumed on core {core}"
                yield index, diagnostic("warning", program.buffers[index].bind, text)


def mismatches(outcome: Outcome) -> Iterator[CompileError]:
    """An error for each send that meets a receive of another type."""
    for send, receive in outcome.meetings:
        assert isinstance(send, ttl.CopyOp) and isinstance(receive, ttl.CopyOp)
        if send.moved != receive.moved:
            text = f"this receives {receive.moved}, but is sent {send.moved}: a pipe cannot convert"
            yield error(receive, text, note(send, "it is sent here"))
