"""Profiles of real runs: the trace, the report and the picture."""

import json
import re
from collections import Counter
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import CASES, ROOT, command, module_of
from support.traces import checked_trace
from ttl_compiler.driver.run import Inputs, run_compiled
from ttl_compiler.host.recording import Profiling
from ttl_compiler.profile.bottleneck import _critical_path

UNEVEN = CASES / "sync/uneven_grid.mlir"
SIGNPOSTS = CASES / "math/signposts.mlir"
STREAM = CASES / "bench/stream.mlir"
ADD = (CASES / "elementwise/add.mlir").read_text().replace("f16", "f32")
LANES = {
    "ttmetal": {"reader", "compute UNPACK", "compute MATH", "compute PACK", "writer"},
    "ascendc": {"scalar S", "compute V", "reader MTE2", "writer MTE3"},
}
on_both = pytest.mark.parametrize("target", LANES)


@cache
def compiled(source, target, **options):
    with ttl.collect_diagnostics():
        return ttl.compile(module_of(source), target, **options)


def profiled(source, target, **settings):
    return run_compiled(compiled(source, target), Inputs(), Profiling(**settings))


def of(trace, category):
    return [bar for bar in trace.bars if bar.category == category]


def words(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter() if element.tag.endswith("text")]


def pipeline(blocks, work=lambda compute, value: value):
    """Reads blocks, computes on each and writes it."""
    kernel = Kernel()
    source, result = kernel.buffer(), kernel.buffer()
    kernel.feed(source, blocks=blocks)
    with kernel.compute.loop(blocks):
        value = work(kernel.compute, kernel.compute.wait(source))
        kernel.compute.store(value, kernel.compute.reserve(result))
    kernel.drain(result, blocks=blocks)
    return kernel.text()


@on_both
def test_an_uneven_grid_gives_a_valid_trace(tmp_path, target):
    files = {flag: tmp_path / flag[2:] for flag in ("--trace", "--timeline", "--stats")}
    done = command("ttl-run", UNEVEN, "--target", target, "--check", "--profile", *sum(files.items(), ()))
    assert (done.returncode, done.stderr) == (0, "")
    trace = checked_trace(files["--trace"].read_text())
    kernels = of(trace, "kernel")
    assert Counter(bar.lane for bar in kernels) == dict.fromkeys(LANES[target], 6)
    assert len({bar.process for bar in kernels}) == 6
    assert len({max(bar.end for bar in kernels if bar.process == k.process) for k in kernels}) > 1
    cycles = json.loads(files["--stats"].read_text())["model_cycles"]
    assert max(bar.end for bar in trace.bars) == cycles
    assert {bar.category for bar in trace.bars} == {"kernel", "task", "stall", "block"}
    routes = {(arrow.source.lane.split()[0], arrow.target.lane.split()[0]) for arrow in trace.arrows}
    assert routes == {("reader", "compute"), ("compute", "writer")}
    for text in (done.stdout, files["--trace"].read_text(), files["--timeline"].read_text()):
        assert f"{cycles:,} modelled cycles" in text
        assert "measure" not in text


def test_a_stream_is_blamed_on_the_reader_s_transfers():
    done = command("ttl-run", STREAM, "--target", "ttmetal", "--profile")
    assert "Likely bottleneck: the reader's transfers" in done.stdout
    assert re.search(
        r"reader +noc_async_read_barrier on in\d_buf .* stream\.mlir:\d+, reader\.cpp", done.stdout
    )
    plain = ttl.run(compiled(STREAM, "ttmetal", optimize=False), profile=True)
    assert plain.profile.bottleneck == "the reader's transfers"


def test_chained_sfpu_ops_are_blamed_on_compute():
    def chain(compute, value):
        for kind in ("tanh", "exp", "sigmoid", "sqrt"):
            value = compute.unary(kind, value)
        return value

    profile = ttl.run(compiled(pipeline(32, chain), "ttmetal"), profile=True).profile
    assert profile.bottleneck == "compute"
    assert "Likely bottleneck: compute (mostly MATH)" in profile.report()


@on_both
def test_a_kernel_that_only_fills_is_blamed_on_the_writer_s_transfers(target):
    kernel = Kernel()
    result = kernel.buffer((2, 2), "f32")
    with kernel.compute.loop(32):
        kernel.compute.store(kernel.compute.fill(1.0, (2, 2), "f32"), kernel.compute.reserve(result))
    kernel.drain(result, blocks=32)
    profile = ttl.run(compiled(kernel.text(), target, optimize=False), profile=True).profile
    assert profile.bottleneck == "the writer's transfers"


@on_both
def test_tasks_and_stalls_fill_their_lane_and_the_report_sums_them(target):
    profile = profiled(SIGNPOSTS, target).profile
    trace = checked_trace(profile.trace())
    for kernel in of(trace, "kernel"):
        times = Counter()
        for bar in trace.bars:
            times[bar.category] += (bar.end - bar.start) * (bar.lane == kernel.lane)
        assert times["task"] + times["stall"] == times["kernel"]
        row = re.search(rf"^{kernel.lane} .*", profile.report(), re.MULTILINE)[0]
        busy, transfers, stalled, _ = (int(n.replace(",", "")) for n in re.findall(r"([\d,]+) +\d+%", row))
        assert (busy, transfers + stalled) == (times["task"], times["stall"])


@on_both
@pytest.mark.parametrize("source", [UNEVEN, SIGNPOSTS], ids=lambda path: path.stem)
def test_the_critical_path_is_as_long_as_the_run(source, target):
    result = profiled(source, target)
    run = result.profile._run
    assert _critical_path(run, next(iter(run.durations))).total() == result.stats["model_cycles"]


def test_short_waits_between_units_are_merged_and_keep_their_length():
    kernel = Kernel()
    source, result = kernel.buffer((2, 4)), kernel.buffer((2, 4))
    kernel.feed(source, blocks=1)
    kernel.compute.store(kernel.compute.wait(source), kernel.compute.reserve(result))
    kernel.drain(result, blocks=1)
    run = profiled(kernel.text(), "ttmetal")
    math = [bar for bar in checked_trace(run.profile.trace()).bars if bar.lane == "compute MATH"]
    assert [bar.name.split(" (")[0] for bar in math if bar.category == "stall"] == ["wait for operands"] * 2
    inits, hand_overs, copies = 100 + 30 * (run.stats["inits"] - 1), 2 * 20, 8 * 8
    assert sum(bar.end - bar.start for bar in math if bar.category == "task") == inits + hand_overs + copies


def test_the_manual_shows_a_real_profile():
    """After a change to the emitted code or the cycle model, renew both with the page's command."""
    profile = ttl.run(compiled(STREAM, "ttmetal", optimize=False), profile=True).profile
    assert profile.report() in (ROOT / "docs/reference/profiler.md").read_text()
    assert profile.timeline() == (ROOT / "docs/guide/timeline.svg").read_text()


@on_both
def test_a_stall_leads_to_the_line_of_its_wait(tmp_path, target):
    compiled(SIGNPOSTS, target).save(tmp_path)

    def waits():
        stalls = of(checked_trace(ttl.run(tmp_path, profile=True).profile.trace()), "stall")
        return [bar for bar in stalls if re.match("(cb_wait_front|DeQue) on (in|out)", bar.name)]

    assert len({bar.args["buffer"] for bar in waits()}) == 2
    for bar in waits():
        source, line = bar.args["source"].split(":")
        assert source == SIGNPOSTS.name and bar.args["source"] in bar.name
        assert "ttl.cb_wait" in SIGNPOSTS.read_text().splitlines()[int(line) - 1]
        file, line = bar.args["cpp"].split(":")
        call = (tmp_path / file).read_text().splitlines()[int(line) - 1]
        assert bar.name.split()[0] in call and bar.args["buffer"] in call
    for file in tmp_path.glob("*.cpp"):
        file.write_text("// Edited.\n" + file.read_text())
    assert all("source" not in bar.args and bar.args["cpp"] in bar.name for bar in waits())


@pytest.mark.parametrize("table", ["", "[]", '{"files": {"compute.cpp": 1}}', None])
def test_a_folder_without_a_usable_line_table_or_names_is_profiled(tmp_path, table):
    compiled(SIGNPOSTS, "ttmetal").save(tmp_path)
    (tmp_path / "lines.json").unlink() if table is None else (tmp_path / "lines.json").write_text(table)
    program = json.loads((tmp_path / "program.json").read_text())
    for buffer in program["buffers"]:
        del buffer["name"]
    (tmp_path / "program.json").write_text(json.dumps(program))
    report = ttl.run(tmp_path, profile=True).profile.report()
    assert re.search(r"cb_wait_front on buffer 1 .*compute PACK +writer\.cpp:\d+\n", report)


def test_a_hand_written_ascend_kernel_is_profiled():
    trace = checked_trace(ttl.run(ROOT / "examples/ascendc_rms_norm", profile=True).profile.trace())
    queues = {bar.args["buffer"] for bar in of(trace, "block")}
    source = "".join(file.read_text() for file in (ROOT / "examples/ascendc_rms_norm").glob("*.cpp"))
    assert len(queues) >= 2 and all(f"InitBuffer({queue}," in source for queue in queues)


@on_both
def test_signposts_and_blocks_are_spans(target):
    trace = checked_trace(ttl.run(compiled(SIGNPOSTS, target, optimize=False), profile=True).profile.trace())
    spans = Counter((bar.lane.split()[0].rstrip(":"), bar.name) for bar in of(trace, "signpost"))
    units = 3 if target == "ttmetal" else 1
    assert spans["reader", "ttl_load"] == 3
    assert spans["compute", "ttl_mix-and-store"] == 3 * units
    assert spans["writer", "ttl_drain"] == 1
    blocks = Counter(bar.lane for bar in of(trace, "block"))
    assert len(blocks) >= 4 and set(blocks.values()) == {3}


def test_signposts_that_cross_or_never_end_still_give_a_valid_trace():
    kernel = Kernel()
    source, result = kernel.buffer(), kernel.buffer()
    kernel.feed(source, blocks=3)
    for before, after in (('"a"', '"open"'), ('"b"', '"a" {is_end}'), ('"stray" {is_end}', '"b" {is_end}')):
        kernel.compute.line(f"ttl.signpost {before}")
        kernel.compute.store(kernel.compute.wait(source), kernel.compute.reserve(result))
        kernel.compute.line(f"ttl.signpost {after}")
    kernel.drain(result, blocks=3)
    trace = checked_trace(profiled(kernel.text(), "ascendc").profile.trace())
    spans = {bar.name: bar for bar in of(trace, "signpost") if bar.lane.startswith("compute")}
    assert spans.keys() == {"a", "b", "open"}
    assert spans["a"].start < spans["b"].start < spans["a"].end < spans["b"].end <= spans["open"].end


@on_both
def test_names_from_the_input_stay_text(target):
    name = '</text><script>"\\&é*/\n\x1b[31m'
    quoted = '"' + "".join(f"\\{byte:02X}" for byte in name.encode()) + '"'
    profile = profiled(SIGNPOSTS.read_text().replace('"ttl_drain"', quoted), target).profile
    assert name in {bar.name for bar in of(checked_trace(profile.trace()), "signpost")}
    shown = name.replace("\n", "\ufffd").replace("\x1b", "\ufffd")
    assert shown in words(profile.timeline())
    assert shown in profile.report()


@on_both
@pytest.mark.parametrize("settings", [{}, {"level": 4, "wall_clock": True}, {"lossy": True}], ids=str)
def test_profiling_changes_no_result(target, settings):
    off, on = ttl.run(compiled(UNEVEN, target)), profiled(UNEVEN, target, **settings)
    assert off.profile is None
    assert {**on.stats, "run_seconds": 0} == {**off.stats, "run_seconds": 0}
    np.testing.assert_equal(dict(on.outputs), dict(off.outputs))


@on_both
def test_a_modelled_profile_is_the_same_every_time(target):
    first, second = (profiled(UNEVEN, target).profile for _ in range(2))
    assert (first.report(), first.trace(), first.timeline()) == (
        second.report(),
        second.trace(),
        second.timeline(),
    )


@on_both
@pytest.mark.parametrize("wall_clock", [False, True])
@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_each_level_adds_a_kind_of_record(target, level, wall_clock):
    profile = profiled(UNEVEN, target, level=level, wall_clock=wall_clock).profile
    trace = checked_trace(profile.trace())
    for rank, kind in enumerate(("task", "dispatch", "phase", "submit"), 1):
        count = len(of(trace, kind))
        assert (count > 0) == (rank <= level)
        assert trace.metadata["records"][kind] == {
            "total": count,
            "collected": count,
            "dropped": 0,
            "unflushed": 0,
        }
        assert (f"{count:,} {kind} record" in profile.report()) == (rank <= level)
    if level >= 3:
        assert sum(bar.name == "complete" for bar in of(trace, "phase")) == 6


@on_both
def test_the_wall_clock_gives_host_time(tmp_path, target):
    outputs = ("--trace", tmp_path / "trace", "--stats", tmp_path / "stats")
    done = command("ttl-run", UNEVEN, "--target", target, "--profile", "--clock", "wall", *outputs)
    assert "ns of host time" in done.stdout and "modelled" not in done.stdout
    trace = checked_trace((tmp_path / "trace").read_text())
    assert (
        0
        < max(bar.end for bar in trace.bars)
        <= json.loads((tmp_path / "stats").read_text())["run_seconds"] * 1e9
    )
    lanes = {"ttmetal": {"reader", "compute", "writer"}, "ascendc": {"kernel"}}
    assert {bar.lane for bar in of(trace, "kernel")} == lanes[target]
    assert bool(of(trace, "stall")) == (target == "ttmetal")


def long_run(target, **settings):
    """Many times more tasks than the buffers hold at once."""
    kernel = compiled(pipeline(6000), target, optimize=False)
    with ttl.collect_diagnostics() as messages:
        return run_compiled(kernel, Inputs(), Profiling(**settings)).profile, list(map(str, messages))


@on_both
def test_buffers_are_recycled_and_the_picture_stays_small(target):
    profile, messages = long_run(target, level=2)
    collected = re.search(
        r"Collected ([\d,]+) of \1 dispatch records, \1 of \1 task records", profile.report()
    )
    assert int(collected[1].replace(",", "")) > 50_000 and not messages
    assert len(profile.timeline()) < 60_000
    assert any(word.startswith("Detail of core") for word in words(profile.timeline()))


@on_both
def test_lost_records_are_reported(target):
    profile, (message,) = long_run(target, record_limit=1)
    trace = checked_trace(profile.trace())
    total, collected, *_ = trace.metadata["records"]["task"].values()
    assert (
        f"warning: the profile is incomplete: {total - collected:,} of {total:,} task records were lost"
        in message
    )
    assert "because it keeps about 1 records" in message and "bug" not in message
    assert "Some were lost" in profile.report()


def test_many_cores_make_no_larger_picture():
    svg = ttl.run(compiled(CASES / "bench/fma.mlir", "ttmetal"), profile=True).profile.timeline()
    assert any(word.endswith("the slowest of 64") for word in words(svg))
    assert len(svg) < 60_000


def test_blocks_beyond_the_chip_s_cores_run_in_turn(tmp_path):
    compiled(SIGNPOSTS, "ascendc").save(tmp_path)
    program = json.loads((tmp_path / "program.json").read_text())
    (tmp_path / "program.json").write_text(json.dumps(program | {"block_dim": 50}))
    result = ttl.run(tmp_path, profile=True)
    spans = {
        bar.process: bar
        for bar in of(checked_trace(result.profile.trace()), "kernel")
        if bar.lane == "scalar S"
    }
    first, second = spans["core 1, modelled"], spans["core 1, block 49, modelled"]
    assert (first.start, second.start, second.end) == (0, first.end, result.stats["model_cycles"])


@on_both
def test_a_run_with_nothing_to_do_has_a_profile(target):
    empty = np.zeros(0, np.float32)
    profile = ttl.run(compiled(ADD, target), [empty, empty], profile=True).profile
    assert not checked_trace(profile.trace()).arrows
    assert "modelled cycles" in profile.report() and words(profile.timeline())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--profile"], "the interpreter has no profiler"),
        (["--target", "interp", "--trace", "T.json"], "the interpreter has no profiler"),
        (["--target", "ttmetal", "--clock", "wall"], "need --profile, --trace or --timeline"),
        (["--target", "ttmetal", "--profile", "--profile-level", "5"], "invalid choice"),
    ],
)
def test_a_wrong_call_is_refused(arguments, message):
    done = command("ttl-run", UNEVEN, *arguments)
    assert done.returncode == 2 and message in done.stderr


def test_the_interpreter_has_no_profiler():
    with pytest.raises(ttl.InputError, match="compile"):
        ttl.run(module_of(UNEVEN), profile=True)


def bar(start, length, category="task"):
    return {
        "ph": "X",
        "name": "",
        "cat": category,
        "pid": 1,
        "tid": 1,
        "ts": start,
        "dur": length,
        "args": {},
    }


def arrow(phase, time):
    return {"ph": phase, "bp": "e", "name": "", "cat": "", "id": 1, "pid": 1, "tid": 1, "ts": time}


@pytest.mark.parametrize(
    "extra",
    [
        [bar(1, 2, "stall")],
        [bar(-1, 1, "stall")],
        [bar(5, 1)],
        [arrow("s", 0)],
        [arrow("s", 1), arrow("f", 0)],
        [arrow("s", 0), arrow("f", 3)],
    ],
    ids=["crossing", "negative", "uncounted", "unpaired", "backwards", "unanchored"],
)
def test_the_checker_refuses_a_broken_trace(extra):
    def trace(*events):
        labels = [
            {"ph": "M", "name": n, "pid": 1, "tid": 1, "args": {"name": ""}}
            for n in ("process_name", "thread_name")
        ]
        about = {"records": {"task": {"collected": 1}}}
        return json.dumps(
            {"displayTimeUnit": "ns", "metadata": about, "traceEvents": [*labels, bar(0, 2), *events]}
        )

    assert len(checked_trace(trace(arrow("s", 0), arrow("f", 1))).arrows) == 1
    with pytest.raises(AssertionError):
        checked_trace(trace(*extra))
