"""Pipes from Python: what is refused and why, and what the back end makes of the rest."""

import json
import re
import time

import numpy as np
import pytest

import ttl_compiler as ttl
from support import snippets
from support.commands import python_module
from support.programs import sample
from support.running import CASES, check, refusal

NET = "net = ttl.PipeNet([ttl.Pipe((0, 0), (slice(1, 3), 0))]); (pipe,) = net.pipes"
FILL = "block = given.reserve(); ttl.copy(source[0, 0], block).wait()"
SEND, RECEIVE = "ttl.copy(block, pipe).wait()", "ttl.copy(pipe, block).wait()"
TENSORS = "128x128xf32", "128x128xf32"


def module(reader, body=NET, writer="ttl.copy(given.wait(), out[y, x]).wait()", tensors=TENSORS, **threads):
    return python_module(snippets.source(body=body, reader=reader, writer=writer, **threads), *tensors)


ERRORS = {
    r"core \(1, 0\): that core is not the source of the pipe of net": {"reader": f"{FILL}; {SEND}"},
    r"core \(0, 0\): that core is not a destination": {"reader": f"{FILL}; {RECEIVE}"},
    r"@reader waits for core \(2, 0\) to post a receive on .*; @reader of core \(2, 0\) has finished": {
        "reader": f"{FILL}\nif x == 0: {SEND}\nif x == 1: {RECEIVE}"
    },
    r"waits for a block on the pipe .*; nothing sends on it": {"reader": f"{FILL}\nif x: {RECEIVE}"},
    r"@reader and @writer of core \(0, 0\) both send on .*, and only one may": {
        "reader": f"{FILL}\nif x: {RECEIVE}; {RECEIVE}\nelse: {SEND}",
        "writer": f"block = given.wait()\nif x == 0: {SEND}",
    },
    r"a pipe cannot convert": {
        "reader": f"{FILL}\nif x: ttl.copy(pipe, made.reserve()).wait()\nelse: {SEND}",
        "out_shape": (1, 2),
    },
}


@pytest.mark.parametrize("pattern", ERRORS)
def test_a_misused_pipe_is_refused(pattern):
    assert re.search(pattern, refusal(module(**ERRORS[pattern])))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ttl.Pipe(0, 1)", "a pipe leads from (column, row)"),
        ("ttl.Pipe((0, 0, 0), (1, 0))", "a pipe leads from (column, row)"),
        ("ttl.Pipe((0, -1), (1, 0))", "a core has no negative place"),
        ("ttl.Pipe((0, 0), (slice(2, 1), 0))", "names no row of cores"),
        ("ttl.PipeNet([])", "at least one ttl.Pipe"),
        (NET.replace("3", "4"), "leaves the grid of 3x1 cores"),
    ],
)
def test_a_bad_pipe_is_refused_where_it_is_made(tmp_path, body, message):
    done = snippets.run(tmp_path, snippets.source(body=body, reader="net.if_src(print)"))
    assert done.status == 1
    assert message in done.err


def test_a_cycle_names_each_core_and_what_it_waits_for():
    text = refusal(CASES / "pipes/cyclic_wait.mlir")
    cores = re.findall(r"\(\d, \d\)", re.search(r"deadlock across cores ([^:]*):", text)[1])
    assert len(cores) > 1
    assert all(re.search(rf"of core {re.escape(core)} waits for", text) for core in cores)


def test_an_aicore_has_no_pipes():
    assert "cores cannot write each other's memory" in refusal(CASES / "pipes/unicast.mlir", "ascendc")


def test_destinations_whose_rings_differ_get_a_write_each():
    reader = f"""
        if x == 1: {FILL}
        block = given.reserve()
        if x: {RECEIVE}
        else: ttl.copy(source[1, 1], block).wait(); {SEND}
    """
    writer = "if x == 1: given.wait().pop()\nttl.copy(given.wait(), out[y, x]).wait()"
    (message,) = check(module(reader, writer=writer), "ttmetal", tolerance=0)
    assert "writes to each destination in turn" in message.message


def gather(senders, posts):
    """Core (0, 0) has `posts` receives open on each pipe in turn."""
    body = f"""
        net = ttl.PipeNet([ttl.Pipe((0, 0), (n % 8, n // 8)) for n in range(1, {senders} + 1)])
        deep = ttl.make_dataflow_buffer_like(source, shape=(1, 1), block_count={posts})
    """
    reader = f"""
        {FILL}
        def send(pipe):
            for _ in range({posts}): {SEND}
        def receive(pipe):
            for copy in [ttl.copy(pipe, deep.reserve()) for _ in {(0,) * posts}]: copy.wait()
        net.if_src(send)
        net.if_dst(receive)
    """
    writer = (
        f"given.wait().pop()\nfor _ in range({posts} * net.is_dst()): ttl.copy(deep.wait(), out[y, x]).wait()"
    )
    return module(reader, body, writer, ["256x256xf32"] * 2, grid=(8, 8))


def test_semaphores_beyond_sixteen_are_global_ones():
    compiled = ttl.compile(kernel := gather(9, 2), "ttmetal")
    assert len(json.loads(compiled.files["program.json"])["semaphores"]) > 16
    assert not check(kernel, "ttmetal", tolerance=0)


def test_too_many_semaphores_are_refused():
    assert re.search(r"a core needs \d+ semaphores; the limit is 256", refusal(gather(32, 8)))


def test_a_send_that_the_data_steers_needs_checks():
    steered = f"{FILL}\nif ttl.raw_element_read(block, 0, 0) < 9:\n    if x: {{}}\n    else: {SEND}"
    assert "--checks" in refusal(module(steered.format(RECEIVE)))
    kernel, inputs = module(steered.format(RECEIVE)), {"arg0": np.full((128, 128), 2.0)}
    with ttl.collect_diagnostics():
        assert (
            ttl.run(ttl.compile(kernel, "ttmetal", checks=True), inputs).outputs["arg1"][:32, :96] == 2
        ).all()
    twice = steered.format(f"other = ttl.copy(pipe, made.reserve()); {RECEIVE}; other.wait()")
    assert "must be waited for before the next on its pipe" in refusal(module(twice), checks=True)


def test_a_grid_of_multicasts_verifies_as_quickly_however_long_its_loops():
    text = (CASES / "pipes/bench_matmul_multicast.py").with_suffix(".mlir").read_text()
    body = """
        rows = ttl.PipeNet([ttl.Pipe((0, y), (slice(1, 8), y)) for y in range(8)])
        columns = ttl.PipeNet([ttl.Pipe((x, 0), (x, slice(1, 8))) for x in range(8)])
    """
    mover = """
        for i in range(10**4):
            for k in range(10**5):
                with {}.reserve() as block:
                    if {net}.is_src(): ttl.copy(source[i % 4, k % 4], block).wait()
                    {net}.if_src(lambda pipe: ttl.copy(block, pipe).wait())
                    {net}.if_dst(lambda pipe: ttl.copy(pipe, block).wait())
    """
    compute = "for _ in range(10**9): given.wait().pop(); made.wait().pop()"
    threads = mover.format("given", net="rows"), body, mover.format("made", net="columns")
    for kernel in (ttl.parse(text), module(*threads, compute=compute, grid=(8, 8))):
        start = time.process_time()
        with ttl.collect_diagnostics() as messages:
            ttl.run_passes(kernel, "ttl-verify-protocol")
        assert not messages
        assert time.process_time() - start < 2


def test_the_trace_has_an_arrow_for_each_block_at_each_destination(tmp_path):
    text = snippets.source(
        body=NET, reader=f"{FILL}\nif x: {RECEIVE}\nelse: {SEND}", writer="given.wait().pop()"
    )
    done = snippets.run(tmp_path, text, "--target=ttmetal", "--trace", tmp_path / "trace.json")
    assert done.status == 0, done.err
    arrows = [
        e for e in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if e.get("cat") == "pipe"
    ]
    pairs = list(zip(arrows[::2], arrows[1::2], strict=True))
    assert len({end["pid"] for _, end in pairs}) == len(pairs) == 2
    assert all(start["pid"] != end["pid"] and start["ts"] < end["ts"] for start, end in pairs)


@pytest.mark.long
@pytest.mark.parametrize(("name", "most"), [("matmul", 55_000), ("thin_linear", 45_000)])
def test_shared_reads_are_found_but_not_at_level_0(name, most):
    kernel = ttl.load(CASES / f"bench/{name}.mlir")
    with ttl.collect_diagnostics() as messages:
        plain, shared = (ttl.run(ttl.compile(kernel, "ttmetal", optimize=on)).stats for on in (False, True))
    assert any("multicast to 56 more" in message.message for message in messages)
    assert shared["model_cycles"] <= most
    assert shared["dram_bytes"] < plain["dram_bytes"] / 4


def test_some_random_programs_hang_and_some_share_reads():
    assert 5 < sum(sample("pipes", seed).hangs for seed in range(40)) < 30
    with ttl.collect_diagnostics() as messages:
        ttl.compile(sample("neighbours", 7).module(), "ttmetal")
    assert any("multicast" in message.message for message in messages)
