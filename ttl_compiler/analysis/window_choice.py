"""Chooses for each group of overlapping blocks the cheapest plan under which the program still finishes."""

from collections.abc import Sequence

from xdsl.ir import Operation

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol import Protocol
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.analysis.windows import Group, Plan

_CAREFUL_ROUNDS = 12
"""Deadlocks mended one group at a time. After that, all like groups of a buffer step back together."""


def choose_plans(program: Program, lives: Sequence[Lifetimes], groups: Sequence[Group]) -> dict[Group, Plan]:
    """A group is left out where every plan for it would, or might, deadlock."""
    options = {
        group: [plan for plan in group.plans if plan.depth <= program.buffers[group.end[0]].type.block_count]
        for group in groups
    }
    if any(plans and not plans[0].is_safe for plans in options.values()) and not _repair(
        program, lives, options
    ):
        options = {group: [plan for plan in plans if plan.is_safe] for group, plans in options.items()}
    return {group: plans[0] for group, plans in options.items() if plans}


def _repair(program: Program, lives: Sequence[Lifetimes], options: dict[Group, list[Plan]]) -> bool:
    """Drops plans until the first of each group is proved to work with the others; False if that fails."""
    try:
        protocol = Protocol(program, lives)
        rounds = 0
        while protocol.finishes_alone:
            chosen = {group: plans[0] for group, plans in options.items() if plans}
            found = protocol.deadlock({op: n for plan in chosen.values() for op, n in plan.amounts().items()})
            if found is None:
                return True
            culprit = _culprit(chosen, [event.op for event in found.stuck.values()])
            if culprit is None:
                break
            rounds += 1
            for group, plan in chosen.items():
                alike = group.end == culprit.end and plan.kind == chosen[culprit].kind and not plan.is_safe
                if group is culprit or (alike and rounds > _CAREFUL_ROUNDS):
                    del options[group][0]
    except UnprovenError:
        pass
    return False


def _culprit(chosen: dict[Group, Plan], stuck: Sequence[Operation]) -> Group | None:
    """A group that waits early where a thread is stuck; failing that, one that releases late there."""
    hoisting = (group for group, plan in chosen.items() if plan.hoists and group.ops[0] in stuck)
    lagging = (
        g
        for g, plan in chosen.items()
        if plan.lag and any(g.life.uses.is_within(op, g.ops[0], g.ops[-1]) for op in stuck)
    )
    return next(hoisting, None) or next(lagging, None)
