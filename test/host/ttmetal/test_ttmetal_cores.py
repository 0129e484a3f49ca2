"""The tt-metal model between cores: semaphores, writes to another core's L1, and one DRAM for all."""

import json
import re

import numpy as np
import pytest

from support.metal import Bench
from ttl_compiler.diagnostics import RunError, collect_diagnostics

NAMES = (
    "const uint32_t me = get_absolute_logical_x(), flag = get_semaphore(1), one = get_semaphore(0);"
    "auto* word = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(flag);"
    "auto v = worker_logical_col_to_virtual_col; const uint32_t y = worker_logical_row_to_virtual_row[0];"
    "auto at = [&](int core, uint32_t l1) { return get_noc_addr(v[core], y, l1); };"
    "auto span = [&](int a, int b, uint32_t l1) { return get_noc_multicast_addr(v[a], y, v[b], y, l1); };"
    "const uint32_t l1 = get_write_ptr(X);"
)
POST = "cb_reserve_back(X, 1); noc_semaphore_inc(at(0, flag), 1); noc_async_atomic_barrier();"
RECEIVE = POST + "noc_semaphore_wait(word, 1); cb_push_back(X, 1);"
READY = "load(X, x, 1); cb_wait_front(X, 1); noc_semaphore_wait(word, 2);"
TO_BOTH = "noc_async_write_multicast(l1, span(1, 2, l1), 2048, 2);"
LINKED = TO_BOTH.replace("2);", "2, true);")
FLAGS = "noc_semaphore_set_multicast(one, span(1, 2, flag), 2); noc_async_write_barrier();"

# The message, then core 0, and the other two if they do more than receive.
RULES = {
    "which has no open reserve of it": (READY + TO_BOTH + FLAGS, POST.replace("cb_reserve_back(X, 1);", "")),
    "which are not all in one buffer": (READY + TO_BOTH.replace("2, l1)", "2, l1 + 8192)") + FLAGS,),
    "counts 3 destinations, but 2 will answer": (READY + TO_BOTH.replace("2);", "3);"),),
    "counts 3 destinations, but 2 will": (READY + "noc_async_write_multicast(l1, span(0, 2, l1), 2048, 3);",),
    "swapped: on NoC 0 the smaller comes first": (READY + TO_BOTH.replace("1, 2,", "2, 1,"),),
    "swapped: on NoC 1 the larger comes first": (READY + TO_BOTH.replace("2);", "2, false, 1);"),),
    "this flag could pass the block": (READY + TO_BOTH + "noc_semaphore_set_remote(one, at(1, flag));",),
    "this flag could pass": (
        READY + "noc_async_write(l1, at(1, l1), 2048); noc_semaphore_inc(at(1, flag), 1);",
    ),
    "leaves out its sender": (READY + TO_BOTH.replace("multicast", "multicast_loopback_src"),),
    "is its sender: use a unicast": (READY + "noc_async_write_multicast(l1, span(0, 0, l1), 2048, 1);",),
    "needs an address from get_noc_multicast_addr": (
        READY + "noc_async_write_multicast(l1, at(1, l1), 2048, 1);",
    ),
    "followed by one to another destination": (READY + LINKED + "noc_async_write_page(0, out, l1);",),
    "no transfer follows this linked one": (READY + LINKED + "noc_async_write_barrier();",),
    "x = 1 is no core of the launch": ("get_noc_addr(1, 0, l1);",),
    "semaphore 2 is not declared": ("get_semaphore(2);",),
    "this is no pointer to a semaphore": ("uint32_t own = 0; noc_semaphore_wait(&own, 1);",),
    "a block must go to a buffer, and one word": (READY + "noc_async_write(l1, at(1, flag), 2048);",),
    "addresses that are aligned to 16": (READY + "noc_async_write(l1, at(1, l1 + 4), 16);",),
    "no reads from another core's L1": (READY + "noc_async_read(at(1, l1), l1, 32);",),
    "the model writes only whole words": ("noc_inline_dw_write(at(1, flag), 1, 3);",),
    "a tile that a transfer is still writing": (
        "cb_reserve_back(X, 1); noc_async_read_page(0, x, l1); reinterpret_cast<uint16_t*>(l1);",
    ),
    "deadlock: it waits on semaphore 1, and no kernel of any core": ("noc_semaphore_wait(word, 3);",),
    "before another core's write to tile 0 has arrived": (
        READY
        + "noc_semaphore_set_multicast(one, span(1, 2, flag), 2);"
        + TO_BOTH
        + "noc_async_write_barrier();",
    ),
}
WARNINGS = {
    "no noc_async_atomic_barrier after this increment": ("noc_semaphore_inc(at(1, flag), 1);", ""),
    "which tt-metal forbids": (
        "noc_semaphore_inc_multicast(span(0, 2, flag), 1, 2); noc_async_atomic_barrier();",
        "",
    ),
}
SAVE = "cb_wait_front(X, 1); noc_async_write_page(me, out, l1); noc_async_write_barrier();"
STREAM = "for (int i = 0; i < 50; ++i) { load(X, x, 4); cb_wait_front(X, 4); cb_pop_front(X, 4); }"
VALID = {"multicast": (READY + LINKED + FLAGS, RECEIVE + SAVE)}


def bench_of(folder, cases, grid):
    bodies = {
        name: (f"{NAMES} if (me == 0) {{ {a} }} else {{ {(*b, RECEIVE)[0]} }}",)
        for name, (a, *b) in cases.items()
    }
    bench = Bench(folder, bodies, grid)
    (folder / "program.json").write_text(json.dumps(bench.manifest | {"format": 2, "semaphores": [1, 0]}))
    return bench


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return bench_of(tmp_path_factory.mktemp("cores"), RULES | WARNINGS | VALID, (3, 1))


@pytest.mark.parametrize("message", RULES)
def test_a_broken_rule_is_named(bench, message):
    with pytest.raises(RunError) as raised:
        bench.run(message)
    assert re.match(
        rf"reader.cpp on core \(\d, 0\): .*{re.escape(message)}", raised.value.diagnostics[0].message
    )


@pytest.mark.parametrize("message", WARNINGS)
def test_what_tt_lang_does_against_the_headers_warns(bench, message):
    with collect_diagnostics() as seen:
        bench.run(message)
    assert [(each.severity, message in each.message) for each in seen] == [("warning", True)]


def test_a_multicast_reaches_each_destination_and_takes_no_dram(bench):
    outcome = bench.run("multicast", 3.0)
    assert np.array_equal(outcome.written[1][0, ::32], [0, 3, 3, 0])
    assert outcome.stats["dram_bytes"] == 3 * 2048


def test_dram_is_shared_by_the_cores_that_use_it(tmp_path):
    cases = {
        "one": (STREAM.replace("{", "{ if (get_absolute_logical_y()) break;"), ""),
        "all": (STREAM, STREAM),
    }
    bench = bench_of(tmp_path, cases, (8, 8))
    one, every = (bench.run(name).stats for name in cases)
    assert one["model_cycles"] == pytest.approx(50 * (4 * 2048 / 30 + 600), rel=0.1)
    assert every["dram_bytes"] == 64 * one["dram_bytes"]
    assert every["model_cycles"] == pytest.approx(every["dram_bytes"] / 288, rel=0.02)
