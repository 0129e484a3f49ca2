"""Sees loops and guards around one body as a single loop, whose trip count depends only on the core."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.integers import ceil_div
from ttl_compiler.ir import scalars
from ttl_compiler.ir.linear import Index, expanded, index_of, parts
from ttl_compiler.ir.scalars import CoreConstants, integer_constant

Core: TypeAlias = tuple[int, int]
PerCore: TypeAlias = dict[Core, int]


class Limit(NamedTuple):
    """A loop runs at most `room` / `divisor` times, rounded up."""

    room: Index
    divisor: int


class Level(NamedTuple):
    loop: scf.ForOp
    limits: list[Limit]
    """Its bound and its guards, but for those that no core reaches first."""
    counts: PerCore
    """The least of the limits. It is negative where the loop ends before it starts."""


@dataclass(frozen=True, eq=False)
class Nest:
    """Loops and branches with nothing but scalar ops between them. Each branch cuts one loop short."""

    shell: tuple[scf.ForOp | scf.IfOp, ...]
    """Outermost first, like `levels`."""
    levels: list[Level]

    def trips(self, core: Core) -> int:
        return math.prod(max(level.counts[core], 0) for level in self.levels)

    @property
    def all_trips(self) -> set[int]:
        """On the cores where it runs at all."""
        return {self.trips(core) for core in self.levels[0].counts} - {0}


def nests_around(body: Block, grid: Core) -> list[Nest]:
    """The ways to see `body` as the iteration of one loop, from the fewest levels to the most."""
    cores = CoreConstants(grid)
    nests: list[Nest] = []
    shell: list[scf.ForOp | scf.IfOp] = []
    op = body.parent_op()
    while isinstance(op, scf.ForOp) or (isinstance(op, scf.IfOp) and _is_guard(op)):
        if op.results and (shell or not all(scalars.is_scalar(value.type) for value in op.results)):
            break
        shell.insert(0, op)
        if isinstance(op, scf.ForOp) and (levels := _levels(shell, cores)):
            nests.append(Nest(tuple(shell), levels))
        assert op.parent is not None
        others = (
            other for other in op.parent.ops if other is not op and other.name not in scalars.SCALAR_OPS
        )
        if op.results or not all(
            isinstance(other, ttl.CoreXOp | ttl.CoreYOp | scf.YieldOp) for other in others
        ):
            break
        op = op.parent_op()
    return nests


def _is_guard(op: scf.IfOp) -> bool:
    return not op.results and all(isinstance(other, scf.YieldOp) for other in op.false_region.walk())


def _levels(shell: list[scf.ForOp | scf.IfOp], cores: CoreConstants) -> list[Level] | None:
    loops = {op.body.block.args[0]: op for op in shell if isinstance(op, scf.ForOp)}
    steps = {loop: integer_constant(loop.step) or 0 for loop in loops.values()}
    if min(steps.values()) <= 0 or not all(isinstance(counter.type, IndexType) for counter in loops):
        return None
    limits = {loop: [Limit(expanded(loop.ub) - expanded(loop.lb), step)] for loop, step in steps.items()}
    for test in (test for op in shell if isinstance(op, scf.IfOp) for test in _conjuncts(op.cond)):
        predicate = scalars.predicate(test) if isinstance(test, arith.CmpiOp) else ""
        if not isinstance(test, arith.CmpiOp) or predicate[0] != "s" or scalars.width(test.lhs.type) < 64:
            return None
        lesser, greater = (test.lhs, test.rhs) if predicate[1] == "l" else (test.rhs, test.lhs)
        _, terms = parts(excess := expanded(lesser) - expanded(greater))
        counter = next((counter for counter in loops if terms.get(counter, 0) > 0), None)
        if counter is None:
            return None
        loop, factor = loops[counter], terms[counter]
        room = (index_of(counter) - expanded(loop.lb)) * factor - excess
        limits[loop].append(Limit(room + (predicate[2] == "e"), factor * steps[loop]))
    levels = [_level(loop, found, cores) for loop, found in limits.items()]
    return None if None in levels else [level for level in levels if level]


def _level(loop: scf.ForOp, limits: list[Limit], cores: CoreConstants) -> Level | None:
    reached: list[PerCore] = []
    for room, divisor in limits:
        constant, terms = parts(room)
        totals = dict.fromkeys(cores.cores, constant)
        for value, factor in terms.items():
            if (numbers := cores.of(value)) is None:
                return None
            totals = {core: totals[core] + factor * int(n) for core, n in zip(totals, numbers, strict=True)}
        reached.append({core: ceil_div(total, divisor) for core, total in totals.items()})
    least = {core: min(counts[core] for counts in reached) for core in cores.cores}
    pairs = zip(limits, reached, strict=True)
    return Level(loop, [limit for limit, counts in pairs if counts.items() & least.items()], least)


def _conjuncts(condition: SSAValue) -> Iterator[Operation | Block]:
    if isinstance(op := condition.owner, arith.AndIOp):
        yield from (test for side in op.operands for test in _conjuncts(side))
    else:
        yield op
