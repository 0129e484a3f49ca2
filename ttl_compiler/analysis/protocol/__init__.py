"""Decides, for every core and without running any arithmetic, whether a program's threads work together."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence

from xdsl.ir import Operation

from ttl_compiler.analysis.footprints import traced_once
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol.cores import Cores, trace_cores
from ttl_compiler.analysis.protocol.events import Trace, UnprovenError, events_of, filtered
from ttl_compiler.analysis.protocol.simulation import Outcome, System, simulate
from ttl_compiler.analysis.protocol.tracer import Tracer
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL
from ttl_compiler.dialects.ttl.pipes import Core


class Protocol:
    """The traces of a program. Making one raises UnprovenError where they cannot be had."""

    def __init__(
        self,
        program: Program,
        lives: Sequence[Lifetimes] | None = None,
        depths: Mapping[int, int] | None = None,
        copies: Container[ttl.CopyOp] = (),
        tracing: type[Tracer] = Tracer,
        timed: bool = False,
    ) -> None:
        self.program, self._copies = program, copies
        self.depths = {index: buffer.type.block_count for index, buffer in program.buffers.items()} | dict(
            depths or {}
        )
        lives = lives or [Lifetimes.of(thread.func) for thread in program.threads]
        self.grid = trace_cores(program, lives, self.depths, copies, tracing, timed)
        self.kinds: dict[tuple[Trace, ...], Cores] = {}
        """The first rectangle of cores with each distinct set of traces."""
        for cores in self.grid:
            self.kinds.setdefault(cores.traces, cores)

    @property
    def finishes_alone(self) -> bool:
        """Whether each thread would reach its end if the others kept up."""
        return all(run.finished for cores in self.grid for run in cores.runs)

    def touch_once(self, copies: Collection[ttl.CopyOp]) -> bool:
        """Whether no core touches a tile twice with these copies, which are of one tensor."""
        return all(copy in self._copies for copy in copies) and all(
            traced_once(cores.accesses(copies), cores.x, cores.y) for cores in self.grid
        )

    def raise_thread_faults(self) -> None:
        """Raises the first fault that needs no other thread to show."""
        if faults := [fault for cores in self.grid for run in cores.runs for fault in run.faults]:
            raise faults[0]

    def systems(self, traces_of: Callable[[Cores], tuple[Trace, ...]] = lambda c: c.traces) -> list[System]:
        """One core of each kind that uses no pipe, and then all that do, together.

        A call on a buffer whose other end is no thread is taken not to block.
        """
        external = {
            index for index, buffer in self.program.buffers.items() if EXTERNAL in buffer.bind.attributes
        }
        alone: dict[tuple[Trace, ...], System] = {}
        joined: dict[Core, tuple[Trace, ...]] = {}
        for cores in self.grid:
            traces = traces_of(cores)
            if external:
                traces = tuple(
                    filtered(trace, lambda event: event.buffer not in external) for trace in traces
                )
            if self.program.pipes and any(event.pipe for trace in traces for event in events_of(trace)):
                joined |= dict.fromkeys(cores.members, traces)
            else:
                alone.setdefault(traces, {cores.corner: traces})
        return [*alone.values(), *[joined] * bool(joined)]

    def deadlock(self, amounts: Mapping[Operation, int] | None = None) -> Outcome | None:
        """The first deadlock, with the amounts of some calls replaced. Raises UnprovenError."""
        return first_deadlock(self.systems(), self.depths, amounts)


def first_deadlock(
    systems: Iterable[System], depths: Mapping[int, int], amounts: Mapping[Operation, int] | None = None
) -> Outcome | None:
    outcomes = (simulate(system, depths, amounts or {}) for system in systems)
    return next((outcome for outcome in outcomes if outcome.stuck), None)


def is_deadlock_free(program: Program, depths: Mapping[int, int] | None = None) -> bool:
    """Whether the program is proved to finish on every core, with some buffers' block_count replaced."""
    try:
        protocol = Protocol(program, depths=depths)
        return protocol.finishes_alone and protocol.deadlock() is None
    except UnprovenError:
        return False
