"""Puts the outcome of a simulation into words."""

from collections.abc import Iterator

from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.analysis.protocol.events import Event
from ttl_compiler.analysis.protocol.simulation import Outcome
from ttl_compiler.diagnostics import CompileError, Diagnostic, diagnostic, error, note, plural
from ttl_compiler.ir.names import buffer_name


def deadlock(program: Program, core: tuple[int, int], outcome: Outcome) -> CompileError:
    """The error, placed where the trouble starts, with a note for each stuck thread."""
    stuck = {program.threads[number]: event for number, event in outcome.stuck.items()}

    def peer(event: Event) -> Thread | None:
        buffer = program.buffers[event.buffer]
        return buffer.producer if event.kind == "wait" else buffer.consumer

    def describe(thread: Thread, event: Event) -> str:
        ring, other = outcome.rings[event.buffer], peer(event)
        if event.kind == "wait":
            role, did = "producer", f"pushing {plural(ring.waited + ring.ready, 'block')}"
            wanted, there = plural(event.amount, "block"), f"{ring.ready} ready"
        else:
            role, did = "consumer", f"taking {plural(ring.waited, 'block')}"
            wanted = plural(event.amount, "free slot")
            there = f"{ring.depth - ring.used} free of its block_count of {ring.depth}"
        if other is None or other is thread:
            cause = f"it is its own {role}" if other else f"the buffer has no {role}"
        else:
            cause = f"@{other.name} {'is stuck' if other in stuck else 'has finished'} after {did}"
        buffer = buffer_name(event.op, event.buffer)
        return f"@{thread.name} waits for {wanted} of {buffer}, which has {there}; {cause}"

    thread, event = min(
        stuck.items(), key=lambda item: peer(item[1]) in stuck and peer(item[1]) is not item[0]
    )
    others = [
        note(blocked.op, describe(other, blocked)) for other, blocked in stuck.items() if other is not thread
    ]
    return error(event.op, f"deadlock on core {core}: {describe(thread, event)}", *others)


def leftovers(program: Program, core: tuple[int, int], outcome: Outcome) -> Iterator[tuple[int, Diagnostic]]:
    """A warning for each buffer that still has blocks at the end."""
    for index, ring in outcome.rings.items():
        if ring.ready > 0:
            buffer, left = buffer_name(program.module, index), plural(ring.ready, "block")
            text = f"{buffer} ends with {left} pushed and never consumed on core {core}"
            yield index, diagnostic("warning", program.buffers[index].bind, text)
