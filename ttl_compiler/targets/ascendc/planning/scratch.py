"""Lays out the scratch buffer: kept values and temporaries share it by liveness, first fit."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.targets.ascendc.dialect import FUNCTIONS
from ttl_compiler.targets.ascendc.planning.calls import Area, Call, Loop, Steps, View
from ttl_compiler.targets.ascendc.planning.lanes import Temporary
from ttl_compiler.targets.ascendc.planning.placement import Placement, Savings
from ttl_compiler.targets.ascendc.planning.strips import Tables, expand, strip_heights


@dataclass(frozen=True)
class Scratch:
    """How a function's arithmetic is done."""

    steps: dict[Operation, list[Steps]]
    """The evaluations that come just before each op."""
    delays: dict[ttl.PopOp, Operation]
    """The pops that wait for the evaluations of a later op."""
    tables: dict[int, Area]
    """`Gather`'s offsets, by their stride."""
    bytes: int
    busiest: Operation | None
    """Where the most is in use."""
    rounded: list[SSAValue]
    """The kept values that there is no room for in f32."""


_LOSSLESS = Savings.NARROW | Savings.RECOMPUTE
_SAVINGS = (
    Savings.NONE,
    Savings.NARROW,
    _LOSSLESS,
    Savings.NARROW | Savings.ROUND,
    _LOSSLESS | Savings.ROUND,
)


def plan_scratch(
    life: Lifetimes,
    budget: int,
    *,
    most_rows: int | None = None,
    live: SSAValue | None = None,
    tile_length: int | None = None,
    fast_math: bool = False,
) -> Scratch:
    """The tallest strips that fit in `budget` bytes, or the smallest plan there is if none does.

    Of a flat kernel's blocks `live` elements matter, and `tile_length` stands in for their length.
    """
    plans: list[Scratch] = []
    for savings in _SAVINGS:
        placement = Placement(life, savings, tile_length, fast_math=fast_math)
        plan = _plan(placement, budget, most_rows, live)
        if plan.bytes > budget and plan.tables:
            plan = _plan(
                placement, budget - sum(table.bytes for table in plan.tables.values()), most_rows, live
            )
        if plan.bytes <= budget or not placement.homes:
            return plan
        plans.append(plan)
    return min(plans, key=lambda plan: plan.bytes)


def _plan(placement: Placement, budget: int, most_rows: int | None, live: SSAValue | None) -> Scratch:
    steps: dict[Operation, list[Steps]] = defaultdict(list)
    tables, spans = Tables(), placement.spans()
    coming = deque(sorted(spans, key=spans.__getitem__))
    kept: list[Area] = []
    peak, busiest = 0, None
    for evaluation in placement.evaluations:
        now = placement.position(evaluation.anchor)
        kept = [area for area in kept if spans[area][1] >= now]
        while coming and spans[coming[0]][0] <= now:
            _place(coming.popleft(), kept)
        heights = strip_heights(evaluation, placement)
        heights = [height for height in heights[:-1] if height <= (most_rows or height)] + heights[-1:]
        for height in heights:
            calls = expand(evaluation, placement, tables, height, live)
            top = _place_temporaries(calls, kept)
            if top <= budget or height == heights[-1]:
                steps[evaluation.anchor].append(calls)
                peak, busiest = (top, evaluation.anchor) if top > peak else (peak, busiest)
                break
    for table in tables.by_stride.values():
        table.offset, peak = peak, peak + table.bytes
    rounded = [*{placement.homes[v]: v for v in placement.rounded if v in placement.homes}.values()]
    return Scratch(dict(steps), placement.delays(), tables.by_stride, peak, busiest, rounded)


def _place(area: Area, taken: list[Area]) -> None:
    area.offset = 0
    for other in sorted(taken, key=lambda other: other.offset):
        if area.offset + area.bytes <= other.offset:
            break
        area.offset = other.offset + other.bytes
    taken.append(area)


def _top(areas: Iterable[Area]) -> int:
    return max((area.offset + area.bytes for area in areas), default=0)


def _temporaries(call: Call) -> list[Temporary]:
    views = (operand for operand in call.operands if isinstance(operand, View))
    return list(dict.fromkeys(view.base for view in views if isinstance(view.base, Temporary)))


def _place_temporaries(steps: Steps, kept: list[Area]) -> int:
    """Gives each temporary its offset, and returns the top of all that is in use."""
    events: list[Call | None] = []
    spans: dict[Area, list[int]] = {}
    _trace(steps, events, spans)
    starting: dict[int, list[Area]] = defaultdict(list)
    ending: dict[int, list[Area]] = defaultdict(list)
    for area, (first, last) in spans.items():
        starting[first].append(area)
        ending[last].append(area)
    taken, top = list(kept), _top(kept)
    for now, call in enumerate(events):
        for area in starting[now]:
            dying = _overwritable(call, area, ending[now]) if call else None
            if dying is None:
                _place(area, taken)
            else:
                area.offset, area.replaces = dying.offset, dying.replaces or dying
                taken.append(area)
            top = max(top, area.offset + area.bytes)
        for area in ending[now]:
            taken.remove(area)
    return top


def _trace(steps: Steps, events: list[Call | None], spans: dict[Area, list[int]]) -> None:
    """Lists the calls, with None for the end of a loop, and the first and last that need each temporary."""
    for step in steps:
        now = len(events)
        if isinstance(step, Loop):
            _trace(step.body, events, spans)
            for area in (area for call in events[now:] if call for area in _temporaries(call)):
                if spans[area][0] < now:
                    spans[area][1] = len(events)
            events.append(None)
        else:
            events.append(step)
            for area in _temporaries(step):
                spans.setdefault(area, [now, now])[1] = now


def _overwritable(call: Call, made: Area, dying: list[Area]) -> Area | None:
    """A source that `call` reads for the last time, and that `made` can take the place of."""
    if not FUNCTIONS[call.function].in_place or call.operands[0] != made.view:
        return None
    for area in dying:
        views = [view for view in call.operands[1:] if isinstance(view, View) and view.base is area]
        if set(views) == {area.view} and (area.dtype, area.length) == (made.dtype, made.length):
            return area
    return None
