"""Stretches of a lane that begin with one call and end with another: signposts and held blocks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ttl_compiler.host.recording import Act
from ttl_compiler.profile.calls import Call
from ttl_compiler.profile.run import Run


class Span(NamedTuple):
    start: int
    end: int
    call: Call
    """The one that began it."""


def signposts(run: Run, lane: slice) -> list[Span]:
    """An end closes the latest open signpost of its name. One that has no end lasts as long as its lane."""
    spans: list[Span] = []
    opened: defaultdict[str, list[Span]] = defaultdict(list)
    for call, time in _calls(run, lane, Act.SIGNPOST_BEGIN, Act.SIGNPOST_END):
        if call.act == Act.SIGNPOST_BEGIN:
            opened[call.event.name].append(Span(time, int(run.resume[lane.stop - 1]), call))
        elif opened[call.event.name]:
            spans.append(opened[call.event.name].pop()._replace(end=time))
    return spans + [span for unended in opened.values() for span in unended]


def blocks(run: Run, lane: slice) -> dict[tuple[int, bool], list[Span]]:
    """By buffer, and whether they are reserved.

    A span ends at a release. It starts at the first acquire since the release before, if there is one.
    """
    spans: defaultdict[tuple[int, bool], list[Span]] = defaultdict(list)
    acquired: dict[tuple[int, bool], tuple[int, Call]] = {}
    for call, time in _calls(run, lane, Act.RESERVE, Act.PUSH, Act.WAIT, Act.POP):
        side = call.event.buffer, call.act in (Act.RESERVE, Act.PUSH)
        if call.act in (Act.RESERVE, Act.WAIT):
            acquired.setdefault(side, (time, call))
        elif side in acquired:
            start, acquire = acquired.pop(side)
            spans[side].append(Span(start, time, acquire))
        elif side in spans:
            spans[side].append(Span(spans[side][-1].end, time, spans[side][-1].call))
    return spans


def stack(spans: Iterable[Span], *, nest: bool) -> list[list[Span]]:
    """Shares spans among rows, so that those of a row lie apart or, with `nest`, one inside the other."""
    rows: list[list[Span]] = []
    open_ends: list[list[int]] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        for row, ends in zip(rows, open_ends, strict=True):
            while ends and ends[-1] <= span.start:
                ends.pop()
            if not ends or (nest and span.end <= ends[-1]):
                row.append(span)
                ends.append(span.end)
                break
        else:
            rows.append([span])
            open_ends.append([span.end])
    return rows


def _calls(run: Run, lane: slice, *acts: Act) -> Iterator[tuple[Call, int]]:
    """The lane's calls of these kinds, each with the time at which it returned."""
    chosen = np.isin(run.act[lane], acts)
    numbers: list[int] = run.call[lane][chosen].tolist()
    return zip((run.calls[number] for number in numbers), run.resume[lane][chosen].tolist(), strict=True)
