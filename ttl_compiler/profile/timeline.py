"""The picture of `ttl-run --timeline`. Its size is bounded, however many cores and tasks the run has."""

import math
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ttl_compiler.host.recording import Act
from ttl_compiler.integers import round_up
from ttl_compiler.profile.bottleneck import causes
from ttl_compiler.profile.calls import printable
from ttl_compiler.profile.report import headline
from ttl_compiler.profile.run import Column, Run
from ttl_compiler.profile.spans import Span, signposts, stack

_MARGIN, _LEFT, _PLOT = 16, 136, 800
_WIDTH = _LEFT + _PLOT + 2 * _MARGIN
_LANE, _GAP, _SIGNPOST = 18, 5, 13
_CHARACTER = 6.2
"""A generous width for a letter of the small text."""

_MOST_BARS = 120
"""A lane with more tasks than this is drawn as shares of `_SLICES` equal stretches of time."""
_SLICES = 200
_DETAIL_TASKS = 90
_MOST_ARROWS = 40
_MOST_SIGNPOST_ROWS = 3

_BUSY, _TRANSFER, _STALL = "#2f6db5", "#f2b134", "#dde1e6"
_LEGEND = {_BUSY: "busy", _TRANSFER: "transfers", _STALL: "stalled"}
_INK, _FAINT, _MARK = "#1f2328", "#59636e", "#d9c8f0"


def text(run: Run) -> str:
    picture = _Picture(run)
    picture.header()
    if order := list(run.durations):
        chosen = {order[-1]: "fastest", order[len(order) // 2]: "median", order[0]: "slowest"}
        # Cores that took the same time are most likely alike.
        shown = {run.durations[core]: core for core in chosen}
        for core in sorted(shown.values(), key=order.index):
            rank = f", the {chosen[core]} of {len(order)}" if len(order) > 1 else ""
            picture.panel(core, f"{run.core_name(core)}{rank}", _Window.of(run, core, order[0]))
        if detail := _Window.detail(run, order[0]):
            picture.panel(order[0], f"Detail of {run.core_name(order[0])}", detail)
    return picture.text()


@dataclass(frozen=True)
class _Window:
    start: int
    end: int

    @staticmethod
    def of(run: Run, core: int, slowest: int) -> "_Window":
        """All of a core's run, at the scale of the slowest."""
        start, _ = run.extent(run.cores[core])
        return _Window(start, start + max(run.durations[slowest], 1))

    @staticmethod
    def detail(run: Run, core: int) -> "_Window | None":
        """A few tasks from the middle of a run that has too many to tell apart."""
        if all(rows.stop - rows.start <= _MOST_BARS for rows in run.lanes(core).values()):
            return None
        ends = np.sort(run.end[run.cores[core]])
        first = (len(ends) - _DETAIL_TASKS) // 2
        return _Window(ends.item(first), max(ends.item(first + _DETAIL_TASKS), ends.item(first) + 1))

    def x(self, time: int) -> float:
        share = (time - self.start) / (self.end - self.start)
        return round(_LEFT + _PLOT * min(max(share, 0), 1), 1)

    def ticks(self) -> range:
        rough = max((self.end - self.start) / 8, 1)
        power = 10 ** int(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        return range(round_up(self.start, step), self.end + 1, step)


class _Picture:
    def __init__(self, run: Run) -> None:
        self._run, self._y = run, _MARGIN
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg")
        self._add("rect", width="100%", height="100%", fill="white")

    def text(self) -> str:
        size = {"width": str(_WIDTH), "height": str(self._y), "viewBox": f"0 0 {_WIDTH} {self._y}"}
        self._root.attrib |= size | {"font-family": "Helvetica, Arial, sans-serif", "font-size": "11"}
        indent(self._root, "")
        return tostring(self._root, encoding="unicode") + "\n"

    def header(self) -> None:
        self._write(_MARGIN, self._y + 12, headline(self._run), font_size=14, font_weight="bold")
        for index, (colour, name) in enumerate(_LEGEND.items()):
            x = _LEFT + _PLOT - 80 * (len(_LEGEND) - index) + 24
            self._add("rect", x=x, y=self._y + 22, width=11, height=11, fill=colour)
            self._write(x + 15, self._y + 32, name)
        for cause in causes(self._run)[:1]:
            finding = "Most host time" if self._run.wall_clock else "Likely bottleneck"
            self._write(_MARGIN, self._y + 32, _cut(f"{finding}: {cause.name}", 600), font_size=12)
        self._y += 48

    def panel(self, core: int, title: str, window: _Window) -> None:
        run = self._run
        self._write(_MARGIN, self._y + 12, title, font_weight="bold")
        self._y += 20
        middles: dict[int, float] = {}
        for lane, rows in run.lanes(core).items():
            middles[lane] = self._y + _LANE / 2
            self._write(_MARGIN, self._y + 13, _cut(run.layout.lanes[lane].name, _LEFT - _MARGIN))
            seen = (run.resume[rows] > window.start) & (run.start[rows] < window.end)
            draw = self._bars if seen.sum() <= _MOST_BARS else self._shares
            draw(
                rows.start + np.flatnonzero(seen),
                window,
                _TRANSFER if run.layout.lanes[lane].copies else _BUSY,
            )
            self._y += _LANE
            self._signposts(signposts(run, rows), window)
            self._y += _GAP
        self._arrows(run.answered_waits(run.cores[core]), window, middles)
        self._axis(window)

    def _bars(self, rows: Column, window: _Window, busy: str) -> None:
        """Each stall, over one bar for all the tasks."""
        run = self._run
        if len(rows):
            self._box(window.x(run.start[rows].item(0)), window.x(run.resume[rows].item(-1)), _LANE, busy)
        for row in rows[run.resume[rows] > run.end[rows]].tolist():
            call, end, resume = run.call_of(row), window.x(run.end.item(row)), window.x(run.resume.item(row))
            name = call.title if len(call.title) * _CHARACTER < resume - end - 4 else call.buffer
            self._box(end, resume, _LANE, _TRANSFER if call.act == Act.TRANSFER else _STALL, name)

    def _shares(self, rows: Column, window: _Window, busy: str) -> None:
        """Areas drawn one over another, so that the height of each colour is its share of the time."""
        run = self._run
        start, end, resume = run.start[rows], run.end[rows], run.resume[rows]
        edges = np.linspace(window.start, window.end, _SLICES + 1)
        with_transfers = np.where(run.act[rows] == Act.TRANSFER, resume, end)
        for colour, stop in ((_STALL, resume), (_TRANSFER, with_transfers), (busy, end)):
            after = np.cumsum(stop - start)
            times, covered = np.stack([start, stop], 1), np.stack([after - (stop - start), after], 1)
            shares = np.diff(np.interp(edges, times.ravel(), covered.ravel())) / (edges[1] - edges[0])
            heights: list[int] = np.rint(shares * _LANE).astype(int).tolist()
            base = self._y + _LANE
            steps = (
                f"H{_LEFT + index * _PLOT // _SLICES}V{base - height}"
                for index, (before, height) in enumerate(zip([0, *heights], [*heights, 0], strict=True))
                if height != before
            )
            self._add("path", d=f"M{_LEFT} {base}{''.join(steps)}Z", fill=colour)

    def _signposts(self, spans: list[Span], window: _Window) -> None:
        wide = [span for span in spans if window.x(span.end) - window.x(span.start) >= 16]
        for row in stack(wide, nest=False)[:_MOST_SIGNPOST_ROWS]:
            self._y += 1
            for span in row:
                left, right = window.x(span.start), window.x(span.end) - 1
                self._box(left, right, _SIGNPOST, _MARK, _cut(span.call.event.name, right - left - 4))
            self._y += _SIGNPOST

    def _arrows(self, waits: Column, window: _Window, middles: dict[int, float]) -> None:
        """Only those that end a stall."""
        run = self._run
        waits = waits[run.resume[waits] > run.end[waits]]
        waits = waits[(run.end[run.waker[waits]] >= window.start) & (run.resume[waits] <= window.end)]
        if len(waits) <= _MOST_ARROWS:
            for wait in waits.tolist():
                push = run.waker.item(wait)
                x, y = window.x(run.resume.item(wait)), middles[run.lane.item(wait)]
                path = f"M{window.x(run.end.item(push))} {middles[run.lane.item(push)]}L{x} {y}"
                self._add("path", d=path, stroke=_INK, stroke_width=0.7)
                self._add("circle", cx=x, cy=y, r=2, fill=_INK)

    def _axis(self, window: _Window) -> None:
        marks = "".join(f"M{window.x(tick)} {self._y}v4" for tick in window.ticks())
        self._add("path", d=f"M{_LEFT} {self._y}h{_PLOT}{marks}", stroke=_FAINT, fill="none")
        for tick in window.ticks():
            self._write(window.x(tick), self._y + 16, f"{tick:,}", fill=_FAINT, text_anchor="middle")
        self._write(_MARGIN, self._y + 16, self._run.unit, fill=_FAINT)
        self._y += 30

    def _box(self, left: float, right: float, height: int, colour: str, name: str = "") -> None:
        """With its name, if that fits."""
        if right > left:
            self._add("rect", x=left, y=self._y, width=round(right - left, 1), height=height, fill=colour)
        if name and len(name) * _CHARACTER <= right - left - 4:
            self._write(left + 4, self._y + height / 2 + 3.5, name, font_size=10)

    def _write(self, x: float, y: float, words: str, **attributes: str | float) -> None:
        self._add("text", **({"x": round(x, 1), "y": y, "fill": _INK} | attributes)).text = printable(words)

    def _add(self, tag: str, **attributes: str | float) -> Element:
        return SubElement(self._root, tag, {key.replace("_", "-"): str(v) for key, v in attributes.items()})


def _cut(words: str, width: float) -> str:
    room = int(width / _CHARACTER)
    return words if len(words) <= room else words[: max(room - 1, 0)] + "…"
