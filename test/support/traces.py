"""Checks a trace against the rules of the Chrome JSON format that Perfetto relies on."""

import json
import math
from bisect import bisect_right
from collections import defaultdict, namedtuple

Bar = namedtuple("Bar", "process lane category name start end args")
Arrow = namedtuple("Arrow", "name source target")
Trace = namedtuple("Trace", "bars arrows metadata")


def nanoseconds(microseconds):
    assert type(microseconds) in (int, float) and math.isfinite(microseconds) and microseconds >= 0
    return round(microseconds * 1000)


def checked_trace(text):
    """The bars and arrows of a valid trace, with times in nanoseconds."""
    document = json.loads(text)
    assert document["displayTimeUnit"] == "ns"
    phases = defaultdict(list)
    for event in document["traceEvents"]:
        assert event["ph"] in ("M", "X", "s", "f")
        assert type(event["name"]) is str and type(event["pid"]) is int and type(event["tid"]) is int
        phases[event["ph"]].append(event)
    lanes = _lanes(phases["M"])
    bars = defaultdict(list)
    for event in phases["X"]:
        lane, start = (event["pid"], event["tid"]), nanoseconds(event["ts"])
        end = start + nanoseconds(event["dur"])
        bars[lane].append(Bar(*lanes[lane], event["cat"], event["name"], start, end, event["args"]))
    for own in bars.values():
        _check_nesting(own)
    tasks = {lane: [bar for bar in own if bar.category == "task"] for lane, own in bars.items()}
    assert sum(map(len, tasks.values())) == document["metadata"]["records"]["task"]["collected"]
    arrows = _arrows(phases["s"], phases["f"], tasks)
    return Trace([bar for own in bars.values() for bar in own], arrows, document["metadata"])


def _lanes(labels):
    assert {event["name"] for event in labels} <= {"process_name", "process_sort_index", "thread_name"}
    processes = {event["pid"]: event["args"]["name"] for event in labels if event["name"] == "process_name"}
    threads = [event for event in labels if event["name"] == "thread_name"]
    assert len({event["tid"] for event in threads}) == len(threads), "a tid is used twice"
    return {
        (event["pid"], event["tid"]): (processes[event["pid"]], event["args"]["name"]) for event in threads
    }


def _check_nesting(bars):
    bars.sort(key=lambda bar: (bar.start, -bar.end))
    around = []
    for bar in bars:
        while around and around[-1].end <= bar.start:
            around.pop()
        assert not around or bar.end <= around[-1].end, f"{bar} crosses {around[-1]}"
        around.append(bar)


def _arrows(starts, finishes, tasks):
    def anchor(event):
        own, time = tasks[event["pid"], event["tid"]], nanoseconds(event["ts"])
        bar = own[bisect_right(own, time, key=lambda bar: bar.start) - 1]
        assert bar.start <= time <= bar.end, f"{event} lies in no task"
        return bar

    by_id = {event["id"]: event for event in finishes}
    assert sorted(event["id"] for event in starts) == sorted(by_id) and len(by_id) == len(finishes)
    arrows = []
    for start in starts:
        finish = by_id[start["id"]]
        assert (finish["cat"], finish["name"], finish["bp"]) == (start["cat"], start["name"], "e")
        assert start["ts"] <= finish["ts"], f"{start} runs backwards"
        arrows.append(Arrow(start["name"], anchor(start), anchor(finish)))
    return arrows
