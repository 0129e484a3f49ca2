"""Lays out the scratch buffer: kept values and temporaries share it by liveness, first fit."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.targets.ascendc.dialect import FUNCTIONS
from ttl_compiler.targets.ascendc.planning.calls import Area, Call, Loop, Move, Step, Steps, View, areas_of
from ttl_compiler.targets.ascendc.planning.lanes import Temporary
from ttl_compiler.targets.ascendc.planning.placement import Placement, Savings
from ttl_compiler.targets.ascendc.planning.staging import Stage
from ttl_compiler.targets.ascendc.planning.strips import Tables, expand, strip_shapes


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
    spilled: list[SSAValue]
    """The kept values that lie in the workspace."""
    workspace_bytes: int
    """What they take there."""
    is_cut: bool
    """Whether no plan with whole rows and every kept value in UB would fit."""


_LOSSLESS = Savings.NARROW | Savings.RECOMPUTE
_KEPT_SHARE = 0.6
"""Of scratch, the most that kept values take where they may lie in the workspace instead."""
_EXACT = Savings.NONE, Savings.NARROW, _LOSSLESS
_ROUNDING = Savings.NARROW | Savings.ROUND, _LOSSLESS | Savings.ROUND


def plan_scratch(
    life: Lifetimes,
    budget: int,
    in_workspace: Collection[int] = (),
    *,
    most_rows: int | None = None,
    live: SSAValue | None = None,
    tile_length: int | None = None,
    fast_math: bool = False,
) -> Scratch:
    """The tallest strips that fit in `budget` bytes, or the smallest plan there is if none does.

    The buffers `in_workspace` are staged. A kernel that has any rounds nothing to save room.
    Of a flat kernel's blocks `live` elements matter, and `tile_length` stands in for their length.
    """

    def attempt(savings: Savings, share: float = 1) -> tuple[Scratch, Placement]:
        placement = Placement(life, savings, tile_length, in_workspace, fast_math=fast_math)
        plan, for_tables = _plan(placement, budget, share, most_rows, live), 0
        while plan.bytes > budget and (taken := sum(t.bytes for t in plan.tables.values())) > for_tables:
            # Narrower strips have shorter tables.
            for_tables = min(taken, for_tables + max(budget // 8, 1024)) if placement.may_cut else taken
            plan = _plan(placement, budget - for_tables, share, most_rows, live)
        return plan, placement

    for savings in (*_EXACT, *(() if in_workspace else _ROUNDING)):
        plan, placement = attempt(savings)
        if plan.bytes <= budget:
            return plan
        if not placement.homes:
            break
    plan, placement = attempt(_LOSSLESS | Savings.CUT, _KEPT_SHARE)
    return plan if plan.bytes <= budget or not placement.homes else attempt(_LOSSLESS | Savings.CUT, 0)[0]


def _plan(
    placement: Placement, budget: int, share: float, most_rows: int | None, live: SSAValue | None
) -> Scratch:
    """Where strips may be cut, kept values take at most a `share` of the budget."""
    steps: dict[Operation, list[Steps]] = defaultdict(list)
    tables, spans = Tables(), placement.spans()
    coming = deque(sorted(spans, key=spans.__getitem__))
    kept: list[Area] = []
    far: list[Area] = []
    peak, busiest = 0, None
    for evaluation in placement.evaluations:
        now = placement.position(evaluation.anchor)
        kept, far = ([area for area in areas if spans[area][1] >= now] for areas in (kept, far))
        while coming and spans[coming[0]][0] <= now:
            _place(area := coming.popleft(), kept)
            area.in_workspace = placement.may_cut and _top([area]) > budget * share
            if area.in_workspace:
                _place(kept.pop(), far)
        shapes = strip_shapes(evaluation, placement, most_rows)
        for shape in shapes:
            lengths = {stride: table.length for stride, table in tables.by_stride.items()}
            calls = expand(evaluation, placement, tables, shape, live)
            top = _place_temporaries(calls, kept)
            if top > budget and shape is not shapes[-1]:
                tables.restore(lengths)
            else:
                steps[evaluation.anchor].append(calls)
                peak, busiest = (top, evaluation.anchor) if top > peak else (peak, busiest)
                break
    for table in tables.by_stride.values():
        table.offset, peak = peak, peak + table.bytes
    rounded = [*{placement.homes[v]: v for v in placement.rounded if v in placement.homes}.values()]
    spilled = {area: value for value, area in reversed(placement.homes.items()) if area.in_workspace}
    return Scratch(
        dict(steps),
        placement.delays(),
        tables.by_stride,
        peak,
        busiest,
        rounded,
        list(reversed(spilled.values())),
        _top(spilled),
        placement.may_cut,
    )


def _place(area: Area, taken: list[Area]) -> None:
    area.offset = 0
    for other in sorted(taken, key=lambda other: other.offset):
        if area.offset + area.bytes <= other.offset:
            break
        area.offset = other.offset + other.bytes
    taken.append(area)


def _top(areas: Iterable[Area]) -> int:
    return max((area.offset + area.bytes for area in areas), default=0)


def _temporaries(step: Step) -> list[Temporary]:
    return [area for area in areas_of(step) if isinstance(area, Temporary)]


def _place_temporaries(steps: Steps, kept: list[Area]) -> int:
    """Gives each temporary its offset, and returns the top of all that is in use."""
    events: list[Step | None] = []
    spans: dict[Area, list[int]] = {}
    _trace(steps, events, spans)
    starting: dict[int, list[Area]] = defaultdict(list)
    ending: dict[int, list[Area]] = defaultdict(list)
    for area, (first, last) in spans.items():
        starting[first].append(area)
        ending[last].append(area)
    taken = list(kept)
    for stage in (e.near.base for e in events if isinstance(e, Move) and isinstance(e.near.base, Stage)):
        _place(stage, taken)
    top = _top(taken)
    for now, call in enumerate(events):
        for area in starting[now]:
            dying = _overwritable(call, area, ending[now]) if isinstance(call, Call) else None
            if dying is None:
                _place(area, taken)
            else:
                area.offset, area.replaces = dying.offset, dying.replaces or dying
                taken.append(area)
            top = max(top, area.offset + area.bytes)
        for area in ending[now]:
            taken.remove(area)
    return top


def _trace(steps: Steps, events: list[Step | None], spans: dict[Area, list[int]]) -> None:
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
