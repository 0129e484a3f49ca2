"""Finds what the slowest core spent its time on.

The busiest lane need not be the one to blame, and most stalls only echo another lane's work. So this walks
back from the core's last task, and at each stall crosses to the lane that ended it, on any core. The tasks on
that path, and the transfers in flight between them, add up to the core's time: shortening anything else
gains nothing. A transfer that waits for the link is charged to the lane whose bytes it was carrying.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from ttl_compiler.host.recording import Act, Lane
from ttl_compiler.profile.run import Run


class Cause(NamedTuple):
    name: str
    share: float
    lane: Lane
    """The one that has most of it."""


def causes(run: Run) -> list[Cause]:
    """Largest first. The wall clock has no path to follow, since a core's threads take turns on the host."""
    if not run.cores:
        return []
    times = _host_times(run) if run.wall_clock else _critical_path(run, next(iter(run.durations)))
    by_name: defaultdict[str, Counter[Lane]] = defaultdict(Counter)
    for (index, in_flight), time in times.items():
        lane = run.layout.lanes[index]
        by_name[lane.thread if run.wall_clock else _name(lane, in_flight)][lane] += time
    found = [
        Cause(name, lanes.total() / times.total(), lanes.most_common(1)[0][0])
        for name, lanes in by_name.items()
        if lanes.total() > 0
    ]
    return sorted(found, key=lambda cause: -cause.share)


def _name(lane: Lane, in_flight: bool) -> str:
    if in_flight or lane.copies:
        return f"the {lane.thread}'s transfers"
    return lane.thread if lane.thread.endswith("compute") else f"issuing calls on {lane.name}"


def _host_times(run: Run) -> Counter[tuple[int, bool]]:
    busy: list[float] = np.bincount(run.lane, run.end - run.start).tolist()
    return Counter({(lane, False): int(time) for lane, time in enumerate(busy) if time})


def _critical_path(run: Run, core: int) -> Counter[tuple[int, bool]]:
    """The time on the path, by lane and by whether it passed in flight, between tasks."""
    lanes, rows = run.lanes(core), run.cores[core]
    unvisited: dict[tuple[int, int], int] = {}
    times: Counter[tuple[int, bool]] = Counter()
    row = rows.start + int(run.end[rows].argmax())
    lane, now = run.lane.item(row), run.end.item(row)
    # Going back on every visit to a lane ends the walk even where stalls end at the same instant.
    while lane in lanes and (row := min(row, unvisited.get((core, lane), row))) >= lanes[lane].start:
        start, end = min(run.start.item(row), now), min(run.end.item(row), now)
        # Past the end of a task, only a copy pipe or a call to another core has anything in flight.
        times[lane, run.layout.lanes[lane].copies or run.call_of(row).act in (Act.SEND, Act.SIGNAL)] += (
            now - end
        )
        times[lane, False] += end - start
        now, row = start, row - 1
        unvisited[core, lane] = row
        if row < lanes[lane].start or run.resume.item(row) == run.end.item(row):
            continue
        event, waker = run.call_of(row).event, run.waker.item(row)
        if waker >= 0:
            lane, row = run.lane.item(waker), waker
            if run.core.item(waker) != core:
                lanes = run.lanes(core := run.core.item(waker))
        elif event.act == Act.TRANSFER:
            times[event.other, True] += max(now - run.end.item(row), 0)
            now = min(now, run.end.item(row))
        elif event.act == Act.JOIN and event.other in lanes:
            lane = event.other
            row = bisect_right(run.start, now, lanes[lane].start, lanes[lane].stop) - 1
    return times
