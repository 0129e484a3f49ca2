"""Decides, for every core and without running any arithmetic, whether a program's threads work together."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.ir import Operation

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol import slices, stories
from ttl_compiler.analysis.protocol.cores import Cores, trace_cores
from ttl_compiler.analysis.protocol.events import Trace, UnprovenError
from ttl_compiler.analysis.protocol.holdings import never_written
from ttl_compiler.analysis.protocol.simulation import Outcome, simulate
from ttl_compiler.diagnostics import CompileError, Diagnostic, position


@dataclass
class Findings:
    errors: list[Diagnostic] = field(default_factory=list[Diagnostic])
    advice: list[Diagnostic] = field(default_factory=list[Diagnostic])
    """Warnings and remarks."""
    unproven: list[UnprovenError] = field(default_factory=list[UnprovenError])


class Protocol:
    """The traces of a program. Making one raises UnprovenError where they cannot be had."""

    def __init__(
        self,
        program: Program,
        lives: Sequence[Lifetimes] | None = None,
        depths: Mapping[int, int] | None = None,
    ) -> None:
        self.program = program
        self.depths = {index: buffer.type.block_count for index, buffer in program.buffers.items()} | dict(
            depths or {}
        )
        lives = lives or [Lifetimes.of(thread.func) for thread in program.threads]
        self.grid = trace_cores(program, lives, self.depths)
        self.kinds: dict[tuple[Trace, ...], Cores] = {}
        """The first rectangle of cores with each distinct set of traces."""
        for cores in self.grid:
            self.kinds.setdefault(cores.traces, cores)

    @property
    def finishes_alone(self) -> bool:
        """Whether each thread would reach its end if the others kept up."""
        return all(run.finished for cores in self.grid for run in cores.runs)

    def deadlock(self, amounts: Mapping[Operation, int] | None = None) -> tuple[Cores, Outcome] | None:
        """The first deadlock, with the amounts of some calls replaced. Raises UnprovenError."""
        outcomes = (
            (cores, simulate(traces, self.depths, amounts or {})) for traces, cores in self.kinds.items()
        )
        return next((found for found in outcomes if found[1].stuck), None)

    def findings(self) -> Findings:
        """Everything that is wrong, each fault once, for the first core that shows it."""
        found = Findings()
        errors: dict[Hashable, Diagnostic] = {}
        warnings: dict[int, Diagnostic] = {}

        def add(fault: CompileError | None, kind: Hashable = None) -> None:
            for message in fault.diagnostics if fault else ():
                errors.setdefault(kind or (message.position, message.message[:16]), message)

        for cores in self.grid:
            for run in cores.runs:
                for fault in run.faults:
                    add(fault)
                for access in run.accesses:
                    try:
                        add(slices.out_of_bounds(access, cores))
                    except UnprovenError as problem:
                        found.unproven.append(problem)
        for traces, cores in self.kinds.items() if self.finishes_alone else ():
            try:
                outcome = simulate(traces, self.depths)
            except UnprovenError as problem:
                found.unproven.append(problem)
                break
            for reader, reserve in outcome.unwritten_reads.items():
                add(never_written(reader, reserve))
            if outcome.stuck:
                add(stories.deadlock(self.program, cores.corner, outcome), "deadlock")
            for index, warning in stories.leftovers(self.program, cores.corner, outcome):
                warnings.setdefault(index, warning)
        found.errors = list(errors.values())
        found.unproven = list({position(problem.op): problem for problem in found.unproven}.values())
        if not found.errors:
            found.advice = list(warnings.values())
            found.advice += (
                slices.shared_writes(self.grid) if self.program.cores > 1 and not found.unproven else ()
            )
        return found


def is_deadlock_free(program: Program, depths: Mapping[int, int] | None = None) -> bool:
    """Whether the program is proved to finish on every core, with some buffers' block_count replaced."""
    try:
        protocol = Protocol(program, depths=depths)
        return protocol.finishes_alone and protocol.deadlock() is None
    except UnprovenError:
        return False
