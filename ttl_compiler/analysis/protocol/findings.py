"""Everything that is wrong with a program's protocol: each fault once, for the first core that shows it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol import Protocol, slices, stories
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.analysis.protocol.holdings import never_written
from ttl_compiler.analysis.protocol.simulation import simulate
from ttl_compiler.diagnostics import CompileError, Diagnostic, diagnostic


@dataclass
class Findings:
    errors: dict[Hashable, Diagnostic] = field(default_factory=dict[Hashable, Diagnostic])
    advice: dict[Hashable, Diagnostic] = field(default_factory=dict[Hashable, Diagnostic])
    """Warnings and remarks."""
    unproven: dict[str, UnprovenError] = field(default_factory=dict[str, UnprovenError])
    """Why there is no proof of `slices` (all are in bounds) or of `progress` (all threads finish)."""

    def add(self, fault: CompileError | None, key: Hashable = None) -> None:
        for message in fault.diagnostics if fault else ():
            self.errors.setdefault(
                key or (message.position, message.message.partition(" on core")[0]), message
            )


def examine(program: Program, lives: Sequence[Lifetimes]) -> Findings:
    found = Findings()
    doubtful = [copy for thread in program.threads for copy in slices.doubtful_copies(program, thread)]
    copies = (copy for thread in program.threads for copy in slices.tensor_copies(thread))
    writes = [copy for copy in copies if copy.is_write and program.cores > 1]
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
        if writes and not found.errors and not found.unproven:
            found.advice |= {message: message for message in slices.shared_writes(protocol.grid)}
    return found


def _check_threads(protocol: Protocol, found: Findings) -> None:
    for cores in protocol.grid:
        for run in cores.runs:
            for fault in run.faults:
                found.add(fault)
            for access in run.accesses:
                try:
                    found.add(slices.out_of_bounds(access, cores))
                except UnprovenError as problem:
                    found.unproven.setdefault("slices", problem)


def _check_cores(protocol: Protocol, found: Findings) -> None:
    for traces, cores in protocol.kinds.items():
        outcome = simulate(traces, protocol.depths)
        for reader, reserve in outcome.unwritten_reads.items():
            found.add(never_written(reader, reserve))
        if outcome.stuck:
            found.add(stories.deadlock(protocol.program, cores.corner, outcome), "deadlock")
        for index, warning in stories.leftovers(protocol.program, cores.corner, outcome):
            found.advice.setdefault(index, warning)
