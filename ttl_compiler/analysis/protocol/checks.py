"""Everything that is wrong with a program's protocol: each fault once, for the first core that shows it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.ir import Operation

from ttl_compiler.analysis.footprints import copies_of_written
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program, Thread, unproven
from ttl_compiler.analysis.protocol import Protocol, messages, slices
from ttl_compiler.analysis.protocol.cores import Cores
from ttl_compiler.analysis.protocol.events import UnprovenError, events_of
from ttl_compiler.analysis.protocol.fifo import FifoTracer
from ttl_compiler.analysis.protocol.held_blocks import never_written
from ttl_compiler.analysis.protocol.races import thread_races
from ttl_compiler.analysis.protocol.rings import RingWalk
from ttl_compiler.analysis.protocol.simulation import simulate
from ttl_compiler.analysis.protocol.tracer import Tracer
from ttl_compiler.diagnostics import CompileError, Diagnostic, diagnostic, error, note, position
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.pipes import Pipe
from ttl_compiler.ir.names import pipe_name


@dataclass
class Findings:
    errors: dict[Hashable, Diagnostic] = field(default_factory=dict[Hashable, Diagnostic])
    advice: dict[Hashable, Diagnostic] = field(default_factory=dict[Hashable, Diagnostic])
    """Warnings and remarks."""
    unproven: dict[str, UnprovenError] = field(default_factory=dict[str, UnprovenError])
    """Why there is no proof of `slices` (all are in bounds) or of `progress` (all threads finish)."""

    def add(self, fault: CompileError | None, key: Hashable = None) -> None:
        """Only the first fault with each `key` is kept. With none, that is the first of equal ones."""
        if fault:
            for message in fault.diagnostics:
                self.errors.setdefault(key or (message.position, message.message), message)


def check_protocol(program: Program, lives: Sequence[Lifetimes]) -> Findings:
    found = Findings()
    doubtful = [copy for thread in program.threads for copy in slices.doubtful_copies(program, thread)]
    writes = copies_of_written(program) if program.cores > 1 else []
    try:
        try:
            protocol = Protocol(program, lives, copies={*doubtful, *writes})
        except UnprovenError as problem:
            # The arithmetic of a slice may be all that stands in the way.
            if doubtful:
                found.unproven["slices"] = UnprovenError(doubtful[0], "that this copy stays in its tensor")
            elif writes:
                found.advice["writes"] = diagnostic("remark", writes[0], f"unproven: {slices.NO_SHARED_TILE}")
            else:
                raise problem
            protocol = Protocol(program, lives)
        _check_threads(protocol, found)
        if protocol.finishes_alone:
            _check_cores(protocol, found)
    except UnprovenError as problem:
        found.unproven["progress"] = problem
    else:
        if not found.errors and not found.unproven:
            races = list(slices.core_races(program, protocol.grid)) if writes else []
            if slices.contended_tensors(program):
                races += thread_races(program, lives)
            found.advice |= {message: message for message in races}
    return found


def proved_faults(program: Program, *, fifo: bool) -> list[Diagnostic]:
    """The errors alone, for a program whose releases are all explicit. With `fifo`, as Tensix runs it."""
    found = Findings()
    threads = () if "slices" in unproven(program.module) else program.threads
    copies = {copy for thread in threads for copy in slices.doubtful_copies(program, thread)}
    try:
        protocol = Protocol(program, copies=copies, tracing=FifoTracer if fifo else Tracer)
        _check_threads(protocol, found)
        if protocol.finishes_alone:
            # An AICore takes the blocks of a window one at a time.
            acquires = (op for op in program.module.walk() if isinstance(op, ttl.AcquireOp))
            _check_cores(protocol, found, None if fifo else dict.fromkeys(acquires, 1))
        if fifo and not found.errors:
            _check_rings(protocol, found)
    except UnprovenError:
        pass
    except CompileError as fault:
        found.add(fault)
    return list(found.errors.values())


def _check_rings(protocol: Protocol, found: Findings) -> None:
    traces = {trace for kind in protocol.kinds for trace in kind}
    calls = (event.op for trace in traces for event in events_of(trace))
    windows = {op.end for op in calls if isinstance(op, ttl.SyncOp) and op.is_counted}
    for end in sorted(windows):
        if crossing := RingWalk(traces, end).crossings(protocol.depths[end[0]]):
            first = next(op for op in protocol.program.module.walk() if op in crossing)
            found.add(error(first, f"this reaches past the end of buffer {end[0]}"))


def _check_threads(protocol: Protocol, found: Findings) -> None:
    for cores in protocol.grid:
        if protocol.program.pipes and (shared := _shared_pipe_end(cores)):
            found.add(shared, "shared pipe")
        for run in cores.runs:
            if stray := slices.stray_element(protocol.program, run):
                found.unproven.setdefault(
                    "slices", UnprovenError(stray, "that this element lies in its block")
                )
            for fault in run.faults:
                # The fault that stops a thread names its core, and so would be repeated for each.
                stops = not run.finished and fault is run.faults[-1]
                found.add(fault, (fault.diagnostics[0].position, "stops") if stops else None)
            for access in run.accesses:
                try:
                    found.add(slices.out_of_bounds(access, cores), (position(access.copy.slice), "bounds"))
                except UnprovenError as problem:
                    found.unproven.setdefault("slices", problem)


def _check_cores(protocol: Protocol, found: Findings, amounts: Mapping[Operation, int] | None = None) -> None:
    for system in protocol.systems():
        outcome = simulate(system, protocol.depths, amounts)
        for reader, reserve in outcome.unwritten_reads.items():
            found.add(never_written(reader, reserve))
        for mismatch in messages.mismatches(outcome):
            found.add(mismatch)
        if outcome.stuck:
            found.add(messages.deadlock(protocol.program, outcome), "deadlock")
        for index, warning in messages.leftovers(protocol.program, outcome):
            found.advice.setdefault(index, warning)


def _shared_pipe_end(cores: Cores) -> CompileError | None:
    owners: dict[tuple[Pipe, str], tuple[Thread, Operation]] = {}
    for run in cores.runs:
        for event in events_of(run.trace):
            if event.pipe:
                owner, first = owners.setdefault((event.pipe, event.kind), (run.thread, event.op))
                if owner is not run.thread:
                    verb = "send" if event.kind == "send" else "receive"
                    return error(
                        event.op,
                        f"@{owner.name} and @{run.thread.name} of core {cores.corner} both {verb} on "
                        f"{pipe_name(first, event.pipe)}, and only one may",
                        note(first, f"@{owner.name} does so here"),
                    )
    return None
