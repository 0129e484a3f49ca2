"""The text of `ttl-run --profile`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ttl_compiler.diagnostics import plural, warn
from ttl_compiler.host.recording import Act, Kind, Recording
from ttl_compiler.profile.bottleneck import causes
from ttl_compiler.profile.calls import printable
from ttl_compiler.profile.run import Column, Run
from ttl_compiler.profile.spans import signposts

_MOST_STALLS = 8
_MOST_SIGNPOSTS = 16


def text(run: Run) -> str:
    sections = (_lanes, _stalls, _signposts, _dispatches, _schedulers, _records, _bottleneck)
    parts = [[headline(run)], *(list(section(run)) for section in sections if run.cores)]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in parts if lines) + "\n"


def headline(run: Run) -> str:
    where = f"the host model of {run.layout.chip}"
    cores = plural(min(len(run.cores), len(run.layout.cores)), "core")
    return f"{run.resume.max(initial=0):,} {run.unit} on {cores} of {where}"


def warn_of_losses(recording: Recording) -> None:
    if problems := list(losses(recording)):
        warn(None, f"the profile is incomplete: {'; '.join(problems)}")


def losses(recording: Recording) -> Iterator[str]:
    tallies, limit = recording.tallies, recording.profiling.record_limit
    for kind, tally in tallies.items():
        name = kind.name.lower()
        if tally.collected < tally.total:
            yield (
                f"{tally.total - tally.collected:,} of {tally.total:,} {name} records were lost "
                f"({tally.dropped:,} dropped, {tally.silent_loss:,} refused by a full buffer)"
            )
        if tally.silent_loss != recording.refusals * (kind == Kind.TASK) or tally.unflushed:
            yield f"the {name} records do not add up, which is a bug of the profiler"
    if recording.failed_rotations:
        full = sum(tally.collected for tally in tallies.values()) >= limit
        reason = f"it keeps about {limit:,} records" if full else "the collector fell behind"
        yield f"{plural(recording.failed_rotations, 'buffer rotation')} failed because {reason}"


def _lanes(run: Run) -> Iterator[str]:
    whole, stalled = sum(run.durations.values()), run.resume - run.end
    transfers = stalled * (run.act == Act.TRANSFER)
    columns = [_sums(run.lane, times) for times in (run.end - run.start, transfers, stalled - transfers)]
    rows: list[Sequence[str]] = []
    for lane in _distinct(run.lane):
        times = [column[lane] for column in columns]
        cells = (_time(time, whole, len(run.cores)) for time in (*times, whole - sum(times)))
        rows.append([run.layout.lanes[lane].name, *cells])
    return _table("<>>>>", ("Mean per core", "busy", "awaiting transfers", "stalled", "idle"), rows)


def _stalls(run: Run) -> Iterator[str]:
    stalled = np.flatnonzero(run.resume > run.end)
    keys = run.call[stalled] * len(run.layout.lanes) + run.lane[stalled]
    _, examples, group, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    totals, whole = _sums(group, (run.resume - run.end)[stalled]), sum(run.durations.values())
    rows: list[Sequence[str]] = []
    order = sorted(range(len(totals)), key=lambda i: (-totals[i], stalled.item(examples.item(i))))
    for worst in order[:_MOST_STALLS]:
        row = stalled.item(examples.item(worst))
        call, lane = run.call_of(row), run.layout.lanes[run.lane.item(row)]
        time = _time(totals[worst], whole, len(run.cores))
        rows.append([lane.name, call.title, time, f"{counts[worst]:,}", run.awaited(row), call.place])
    return _table("<<>><<", ("Worst stalls", "in", "mean per core", "times", "waiting for", "at"), rows)


def _signposts(run: Run) -> Iterator[str]:
    totals: Counter[tuple[str, int]] = Counter()
    counts: Counter[tuple[str, int]] = Counter()
    if any(call.act == Act.SIGNPOST_BEGIN for call in run.calls):
        for core in run.cores:
            for lane, rows in run.lanes(core).items():
                for start, end, call in signposts(run, rows):
                    totals[call.event.name, lane] += end - start
                    counts[call.event.name, lane] += 1
    longest: dict[str, Sequence[str]] = {}
    for (name, lane), total in totals.most_common():
        time = _time(total, sum(run.durations.values()), len(run.cores))
        longest.setdefault(name, [name, run.layout.lanes[lane].name, time, f"{counts[name, lane]:,}"])
    heads = ("Signposts", "longest on", "mean per core", "times")
    return _table("<<>>", heads, list(longest.values())[:_MOST_SIGNPOSTS])


def _dispatches(run: Run) -> Iterator[str]:
    rows: list[Sequence[str]] = []
    for lane in _distinct(run.lane[run.finish >= 0]):
        own = (run.lane == lane) & (run.finish >= 0)
        pairs = ((run.dispatch, run.start), (run.start, run.end), (run.dispatch, run.finish))
        means = (f"{(after[own] - before[own]).mean():,.1f}" for before, after in pairs)
        rows.append([run.layout.lanes[lane].name, f"{own.sum():,}", *means])
    heads = ("Mean per task", "tasks", "dispatch to start", "start to end", "dispatch to finish")
    return _table("<>>>>", heads, rows)


def _schedulers(run: Run) -> Iterator[str]:
    rows: list[Sequence[str]] = []
    for worker, phases in run.recording.records[Kind.PHASE].items():
        time = (phases["end"] - phases["start"]).sum()
        numbers = (len(phases), phases["hits"].sum(), phases["misses"].sum(), time)
        rows.append([f"scheduler {worker}", *(f"{number:,}" for number in numbers)])
    return _table("<>>>>", ("Host", "phases", "kernels resumed", "found blocked", "ns of host time"), rows)


def _records(run: Run) -> Iterator[str]:
    tallies = run.recording.tallies.items()
    counts = (f"{t.collected:,} of {t.total:,} {kind.name.lower()} records" for kind, t in tallies if t.total)
    yield f"Collected {', '.join(counts)}."
    if any(losses(run.recording)):
        yield "Some were lost, so the figures leave out part of the run, and count it as idle."


def _bottleneck(run: Run) -> Iterator[str]:
    if not (found := causes(run)):
        return
    first, *others = found
    unit = f" (mostly {first.lane.unit})" if first.name.endswith("compute") and first.lane.unit else ""
    if run.wall_clock:
        yield f"Most host time: {first.name}, {first.share:.0%}. This says nothing about a device."
        return
    slowest = run.core_name(next(iter(run.durations)))
    yield f"Likely bottleneck: {first.name}{unit}, {first.share:.0%} of the critical path of {slowest}."
    if rest := [f"{cause.name} {cause.share:.0%}" for cause in others if cause.share >= 0.005]:
        yield f"The rest: {', '.join(rest)}."


def _distinct(values: Column) -> list[int]:
    return np.unique(values).tolist()


def _sums(groups: Column, values: Column) -> list[float]:
    return np.bincount(groups, values).tolist()


def _time(total: float, whole: int, cores: int) -> str:
    return f"{total / cores:,.0f} {total / max(whole, 1):4.0%}"


def _table(alignments: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Nothing, if there are no rows."""
    lines = [heads, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    if len(lines) > 1:
        for line in lines:
            cells = zip(line, alignments, widths, strict=True)
            yield "  ".join(f"{cell:{alignment}{width}}" for cell, alignment, width in cells).rstrip()
