"""The tasks of a recording as one table, joined with their dispatches and the releases that woke them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ttl_compiler.host.program import HostProgram
from ttl_compiler.host.recording import Act, Kind, Layout, Recording, Records, split_tokens
from ttl_compiler.profile.calls import Call, name_calls

Column = NDArray[np.int64]

_RELEASES = (Act.PUSH, Act.POP, Act.SET_FLAG, Act.SEND, Act.SIGNAL)
_COLUMNS = 9


@dataclass(frozen=True)
class Run:
    """A row for each task, sorted by core, lane and time. Times count from the start of the run."""

    recording: Recording
    layout: Layout
    calls: Sequence[Call]
    core: Column
    lane: Column
    call: Column
    """The one that ended the task."""
    start: Column
    end: Column
    resume: Column
    """When that call returned. A stall lasts from `end` to here."""
    dispatch: Column
    finish: Column
    """From level 2, or else below zero."""
    waker: Column
    """The row whose release the call needed, or -1."""
    host_origin: int
    """The host's clock at the start, which the times of phases and submits count from."""

    @classmethod
    def of(cls, program: HostProgram, recording: Recording) -> Self:
        wall_clock = recording.profiling.wall_clock
        layout = program.layout(wall_clock)
        calls = name_calls(recording.events, layout, program.folder)
        pools = [_pool_columns(recording, pool) for pool in recording.records[Kind.TASK]]
        table = np.concatenate([np.empty((_COLUMNS, 0), np.int64), *pools], axis=1)
        table = table[:, np.lexsort((table[1], table[0]))]
        (core, lane, call, handover), times = table[:4], table[4:]
        host_kinds = Kind if wall_clock else (Kind.PHASE, Kind.SUBMIT)
        firsts = (pool["start"][0] for kind in host_kinds for pool in recording.records[kind].values())
        host_origin = int(min(firsts, default=0))
        origin = host_origin if wall_clock else -_earlier_rounds(core, times[1], len(layout.cores))
        start, end, resume, dispatch, finish = np.where(times < 0, -1, times - origin)
        scheduled = dispatch, finish
        is_release = np.array([each.act in _RELEASES for each in calls], np.bool_)[call]
        named = np.array([c.event.other if c.act == Act.AWAIT else -1 for c in calls], np.int64)[call]
        waker = _wakers(np.where(named < 0, core, named), handover, is_release)
        return cls(
            recording, layout, calls, core, lane, call, start, end, resume, *scheduled, waker, host_origin
        )

    @property
    def wall_clock(self) -> bool:
        return self.recording.profiling.wall_clock

    @property
    def unit(self) -> str:
        return "ns of host time" if self.wall_clock else "modelled cycles"

    @cached_property
    def act(self) -> Column:
        return np.array([call.act for call in self.calls], np.int64)[self.call]

    @cached_property
    def cores(self) -> dict[int, slice]:
        """The rows of each core."""
        return dict(_groups(self.core, 0))

    def lanes(self, core: int) -> dict[int, slice]:
        """The rows of each lane of a core."""
        return dict(_groups(self.lane[self.cores[core]], self.cores[core].start))

    def extent(self, rows: slice) -> tuple[int, int]:
        return int(self.start[rows].min()), int(self.resume[rows].max())

    @cached_property
    def durations(self) -> dict[int, int]:
        """The time that each core took, slowest first."""
        extents = {core: self.extent(rows) for core, rows in self.cores.items()}
        return dict(sorted(((core, b - a) for core, (a, b) in extents.items()), key=lambda pair: -pair[1]))

    def call_of(self, row: int) -> Call:
        return self.calls[self.call.item(row)]

    def core_name(self, core: int) -> str:
        earlier, index = divmod(core, len(self.layout.cores))
        return self.layout.cores[index] + (f", block {core}" if earlier else "")

    def answered_waits(self, rows: slice, by: Sequence[Act] = (Act.PUSH, Act.SET_FLAG)) -> Column:
        """The rows that end in a wait whose release, of one of these kinds, is in the table too."""
        wakers = self.waker[rows]
        is_answered = (wakers >= 0) & np.isin(self.act[wakers], by)
        return rows.start + np.flatnonzero(is_answered)

    def awaited(self, row: int) -> str:
        """What the call that ended a task was waiting for."""
        event, waker = self.call_of(row).event, self.waker.item(row)
        if event.act == Act.TRANSFER:
            owner = (
                "its" if event.other == self.lane[row] else f"the {self.layout.lanes[event.other].thread}'s"
            )
            return f"{owner} transfers"
        if event.act == Act.JOIN:
            return self.layout.lanes[event.other].name
        if event.act == Act.AWAIT:
            return self.core_name(event.other)
        return self.layout.lanes[self.lane.item(waker)].name if waker >= 0 else ""


def _pool_columns(recording: Recording, pool: int) -> Column:
    tasks = recording.records[Kind.TASK][pool]
    tasks = tasks[np.argsort(split_tokens(tasks["token"])[0], kind="stable")]  # Cores take turns on a pool.
    core, call, handover = split_tokens(tasks["token"])
    # Where records are lost, the gap that they leave is no stall.
    gaps = np.minimum(tasks["start"][1:] - tasks["end"][:-1], 2**32 - 1)
    follows = (gaps == tasks["delay"][1:]) & (np.diff(core) == 0)
    resume = np.append(np.where(follows, tasks["start"][1:], tasks["end"][:-1]), tasks["end"][-1])
    lane = np.full(len(tasks), pool % recording.lanes_per_worker)
    dispatches = _dispatch_times(tasks, recording.records[Kind.DISPATCH].get(pool))
    return np.stack([core, lane, call, handover, tasks["start"], tasks["end"], resume, *dispatches])


def _dispatch_times(tasks: Records, dispatches: Records | None) -> Column:
    """Joined by id, because either stream may have lost records."""
    times = np.full((2, len(tasks)), -1, np.int64)
    if dispatches is not None:
        _, mine, theirs = np.intersect1d(tasks["id"], dispatches["id"], return_indices=True)
        times[:, mine] = dispatches["start"][theirs], dispatches["end"][theirs]
    return times


def _earlier_rounds(block: Column, end: Column, cores: int) -> Column:
    """For each task, the time that its core spent on the blocks before the task's own."""
    lengths = np.zeros((block.max(initial=0) // cores + 1, cores), np.int64)
    np.maximum.at(lengths.reshape(-1), block, end)
    return (lengths.cumsum(axis=0) - lengths).reshape(-1)[block]


def _wakers(core: Column, handover: Column, is_release: NDArray[np.bool_]) -> Column:
    """`core` is the one that numbered each handover."""
    wakers, keys = np.full(len(core), -1, np.int64), core << 32 | handover
    releases = np.flatnonzero(is_release)
    if len(releases):
        releases = releases[np.argsort(keys[releases])]
        found = releases[np.searchsorted(keys[releases], keys).clip(max=len(releases) - 1)]
        wakers = np.where(~is_release & (keys[found] == keys), found, -1)
    return wakers


def _groups(keys: Column, offset: int) -> Iterator[tuple[int, slice]]:
    edges: list[int] = np.flatnonzero(np.diff(keys, prepend=-1, append=-1)).tolist()
    return ((int(keys[first]), slice(offset + first, offset + last)) for first, last in pairwise(edges))
