"""Traces every thread on every core, treating a rectangle of cores that act alike as one."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

from ttl_compiler._xdsl.internals import cached_analysis
from ttl_compiler.analysis.affine import Counter, Refine, over
from ttl_compiler.analysis.blocks import End
from ttl_compiler.analysis.footprints import Access
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.analysis.protocol.events import Trace
from ttl_compiler.analysis.protocol.held_blocks import OverfullError, overfull
from ttl_compiler.analysis.protocol.relevant_ops import RelevantOps
from ttl_compiler.analysis.protocol.tracer import Budget, Tracer, UndefinedOpError
from ttl_compiler.diagnostics import CompileError, error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.pipes import Core, Rectangle

_STEPS = 1_500_000
"""Scalar ops and buffer calls to evaluate one by one before giving up: some ten seconds."""


@dataclass(frozen=True)
class ThreadRun:
    thread: Thread
    trace: Trace
    accesses: list[Access]
    faults: list[CompileError]
    finished: bool
    """False where a fault ended the trace early."""
    most_held: Mapping[End, int]
    unplaced: list[ttl.ElementOp]


@dataclass(frozen=True)
class Cores:
    """A rectangle of cores whose threads all have the same traces."""

    corner: tuple[int, int]
    x: Counter
    y: Counter
    runs: tuple[ThreadRun, ...]

    @property
    def traces(self) -> tuple[Trace, ...]:
        return tuple(run.trace for run in self.runs)

    @property
    def members(self) -> list[Core]:
        return Rectangle(
            self.corner, (self.corner[0] + self.x.size - 1, self.corner[1] + self.y.size - 1)
        ).cores

    def accesses(self, copies: Container[ttl.CopyOp]) -> list[Access]:
        return [access for run in self.runs for access in run.accesses if access.copy in copies]


@dataclass
class _Traced:
    relevant: RelevantOps
    everywhere: ThreadRun | None = None
    """The thread's run, once it is known, if that is the same on every core."""


def trace_cores(
    program: Program,
    lives: Sequence[Lifetimes],
    depths: Mapping[int, int],
    copies: Container[ttl.CopyOp],
    tracing: type[Tracer],
    timed: bool,
) -> list[Cores]:
    """Rectangles that cover the grid, in row order, with the accesses of `copies`. Raises UnprovenError."""

    def prepare(thread: Thread, life: Lifetimes) -> _Traced:
        def fresh() -> _Traced:
            return _Traced(RelevantOps(life, copies, timed))

        # Most of a large program is its compute thread, and most passes leave that as it is.
        kind = tracing, thread.name, timed, *depths.items()
        return cached_analysis(thread.func, kind, fresh) if thread.is_compute else fresh()

    traced = list(map(prepare, program.threads, lives))
    size = sum(len(steps) for known in traced for steps in known.relevant.steps.values())
    budget = Budget(_STEPS + 4 * size * program.cores)
    found: list[Cores] = []
    boxes = [(0, 0, *program.grid)]
    while boxes:
        left, top, columns, rows = boxes.pop()
        x, y = Counter(columns, 1), Counter(rows, 0)
        runs: list[ThreadRun] = []
        try:
            for thread, life, known in zip(program.threads, lives, traced, strict=True):
                if known.everywhere:
                    runs.append(replace(known.everywhere, thread=thread))
                    continue
                tracer = tracing(life, known.relevant, depths, (left + over(x), top + over(y)), budget)
                runs.append(_run(tracer, thread, (left, top)))
                places = (v for v in known.relevant.values if isinstance(v.owner, ttl.CoreXOp | ttl.CoreYOp))
                if not known.relevant.pipes and next(places, None) is None:
                    known.everywhere = runs[-1]
        except Refine as refine:
            cut = refine.size or 1
            if refine.counter is x:
                boxes += [(left + cut, top, columns - cut, rows), (left, top, cut, rows)]
            else:
                boxes += [(left, top + cut, columns, rows - cut), (left, top, columns, cut)]
        else:
            found.append(Cores((left, top), x, y, tuple(runs)))
    return sorted(found, key=lambda cores: cores.corner[::-1])


def _run(tracer: Tracer, thread: Thread, core: tuple[int, int]) -> ThreadRun:
    last: list[CompileError] = []
    try:
        tracer.run()
    except OverfullError as problem:
        last = [overfull(problem, thread.name, core)]
    except UndefinedOpError as problem:
        op, reason = problem.op, problem.reason
        is_assert = isinstance(op, ttl.AssertOp)
        last = [
            error(op, f"{reason}, on core {core}" if is_assert else f"{op.name} on core {core}: {reason}")
        ]
    held_blocks = tracer.held_blocks
    faults = held_blocks.faults + last
    return ThreadRun(
        thread,
        tuple(held_blocks.events),
        tracer.accesses,
        faults,
        not last,
        held_blocks.most,
        [*tracer.unplaced],
    )
