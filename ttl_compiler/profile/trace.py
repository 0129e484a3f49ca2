"""The trace of `ttl-run --trace`, in the Chrome JSON format that Perfetto opens.

A process is a core, and a thread is a lane. The format knows only seconds, so a cycle is shown as 1 ns.
"""

import json
from collections.abc import Iterator
from functools import cache
from itertools import count

import numpy as np

from ttl_compiler.host.recording import Act, Kind, Lane
from ttl_compiler.profile.calls import Call
from ttl_compiler.profile.report import headline
from ttl_compiler.profile.run import Column, Run
from ttl_compiler.profile.spans import Span, blocks, signposts, stack

_BOUNDARIES = {Act.SIGNPOST_BEGIN: "signpost ", Act.SIGNPOST_END: "the end of "}


def text(run: Run) -> str:
    about = {
        "summary": headline(run),
        "clock": "host time" if run.wall_clock else "modelled cycles, each shown as 1 ns",
        "level": run.recording.profiling.level,
        "records": {kind.name.lower(): tally._asdict() for kind, tally in run.recording.tallies.items()},
    }
    events = ",\n".join(_Writer(run).events())
    return f'{{"displayTimeUnit":"ns","metadata":{json.dumps(about)},"traceEvents":[\n{events}\n]}}\n'


class _Writer:
    """Builds events as text, from pieces that are each encoded once: a run may have millions of tasks."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._pid = 0
        self._tids, self._arrow_ids = count(1), count(1)
        self._task_labels = [_label_task(call) for call in run.calls]
        self._arrow_names = [json.dumps(call.buffer or "flag") for call in run.calls]
        self._places: dict[tuple[int, int], str] = {}
        """By core and lane."""
        self._span_label = cache(_label_call)

    def events(self) -> Iterator[str]:
        for core in self._run.cores:
            yield from self._core(core)
        everywhere = slice(0, len(self._run.core))
        yield from self._arrows(self._run.answered_waits(everywhere), "handover")
        yield from self._arrows(self._run.answered_waits(everywhere, [Act.SEND]), "pipe")
        yield from self._host()

    def _process(self, name: str) -> Iterator[str]:
        self._pid += 1
        yield _metadata("process_name", self._pid, 0, name=name)
        yield _metadata("process_sort_index", self._pid, 0, sort_index=self._pid)

    def _thread(self, name: str) -> tuple[str, str]:
        """The event that names a new lane, and the fields that put an event on it."""
        tid = next(self._tids)
        return _metadata("thread_name", self._pid, tid, name=name), f'"pid":{self._pid},"tid":{tid}'

    def _core(self, core: int) -> Iterator[str]:
        run = self._run
        yield from self._process(f"{run.core_name(core)}, {'host time' if run.wall_clock else 'modelled'}")
        for index, rows in run.lanes(core).items():
            lane = run.layout.lanes[index]
            naming, place = self._thread(lane.name)
            self._places[core, index] = place
            yield naming
            yield _bar(place, _label(lane.file, "kernel"), *run.extent(rows))
            yield from self._signposts(lane, rows, place)
            yield from self._tasks(rows, place)
            yield from self._blocks(lane, rows)
            yield from self._dispatches(lane, rows)

    def _tasks(self, rows: slice, place: str) -> Iterator[str]:
        run = self._run
        stall_labels: dict[int, str] = {}
        tasks: list[list[int]] = np.column_stack(
            [c[rows] for c in (run.call, run.start, run.end, run.resume)]
        ).tolist()
        for row, (call, start, end, resume) in enumerate(tasks, rows.start):
            yield _bar(place, self._task_labels[call], start, end)
            if resume > end:
                if call not in stall_labels:
                    stall_labels[call] = self._label_stall(row)
                yield _bar(place, stall_labels[call], end, resume)

    def _label_stall(self, row: int) -> str:
        call = self._run.call_of(row)
        name = f"{call.title} ({call.source or call.cpp})" if call.place else call.title
        return _label_call(name, "stall", call, waiting_for=self._run.awaited(row))

    def _signposts(self, lane: Lane, rows: slice, place: str) -> Iterator[str]:
        """Those that cross another go on lanes of their own."""
        for depth, spans in enumerate(stack(signposts(self._run, rows), nest=True)):
            if depth:
                naming, place = self._thread(f"{lane.name}: more signposts")
                yield naming
            yield from (self._span(place, span.call.event.name, "signpost", span) for span in spans)

    def _blocks(self, lane: Lane, rows: slice) -> Iterator[str]:
        for (_, reserved), spans in blocks(self._run, rows).items():
            name = f"{'fills' if reserved else 'reads'} {spans[0].call.buffer}"
            naming, place = self._thread(f"{lane.name}: {name}")
            yield naming
            yield from (self._span(place, name, "block", span) for span in spans)

    def _span(self, place: str, name: str, category: str, span: Span) -> str:
        return _bar(place, self._span_label(name, category, span.call), span.start, span.end)

    def _dispatches(self, lane: Lane, rows: slice) -> Iterator[str]:
        run, label = self._run, _label("dispatch to finish", "dispatch")
        if (known := run.finish[rows] >= 0).any():
            naming, place = self._thread(f"{lane.name}: as scheduled")
            yield naming
            times = zip(run.dispatch[rows][known].tolist(), run.finish[rows][known].tolist(), strict=True)
            yield from (_bar(place, label, *pair) for pair in times)

    def _arrows(self, waits: Column, category: str) -> Iterator[str]:
        """From the start of the task that releases to that of the task after the wait, so never backwards."""
        run, pushes = self._run, self._run.waker[waits]
        ends = (
            zip(
                zip(run.core[rows].tolist(), run.lane[rows].tolist(), strict=True),
                times[rows].tolist(),
                strict=True,
            )
            for rows, times in ((pushes, run.start), (waits, run.resume))
        )
        calls: list[int] = run.call[pushes if category == "pipe" else waits].tolist()
        for call, (source, sent), (target, received) in zip(calls, *ends, strict=True):
            common = f'"cat":"{category}","name":{self._arrow_names[call]},"id":{next(self._arrow_ids)}'
            yield f'{{"ph":"s",{common},{self._places[source]},"ts":{sent / 1000}}}'
            yield f'{{"ph":"f","bp":"e",{common},{self._places[target]},"ts":{received / 1000}}}'

    def _host(self) -> Iterator[str]:
        records, origin = self._run.recording.records, self._run.host_origin
        if records[Kind.PHASE] or records[Kind.SUBMIT]:
            yield from self._process("this computer, host time")
        for submits in records[Kind.SUBMIT].values():
            naming, place = self._thread("orchestrator")
            yield naming
            for start, end, index in submits[["start", "end", "index"]].tolist():
                yield _bar(place, _label("submit", "submit", launch=str(index)), start - origin, end - origin)
        for worker, phases in records[Kind.PHASE].items():
            naming, place = self._thread(f"scheduler {worker}")
            yield naming
            for start, end, dispatches, tasks in phases[["start", "end", "dispatches", "tasks"]].tolist():
                label = _label("dispatch" if dispatches else "complete", "phase", kernels=str(tasks))
                yield _bar(place, label, start - origin, end - origin)


def _metadata(kind: str, pid: int, tid: int, **args: str | int) -> str:
    return json.dumps({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args}, separators=(",", ":"))


def _label(name: str, category: str, **args: str) -> str:
    fields = {"name": name, "cat": category, "args": {key: value for key, value in args.items() if value}}
    return json.dumps(fields, separators=(",", ":"))[1:-1]


def _label_task(call: Call) -> str:
    return _label("run", "task", until=_BOUNDARIES.get(call.act, "") + call.title, at=call.place)


def _label_call(name: str, category: str, call: Call, **more: str) -> str:
    return _label(name, category, buffer=call.buffer, source=call.source, cpp=call.cpp, **more)


def _bar(place: str, label: str, start: int, end: int) -> str:
    return f'{{"ph":"X",{label},{place},"ts":{start / 1000},"dur":{(end - start) / 1000}}}'
