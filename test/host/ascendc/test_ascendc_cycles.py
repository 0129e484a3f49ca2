"""The cycle model and the statistics. Expected values are worked out from docs/reference/ascend-model.md."""

import pytest

from host.ascendc.snippets import Snippets

INIT = 6 * 20  # The six InitBuffer calls that every snippet starts with.

STREAM = """
    TQue<TPosition::VECIN, 1> reads;
    TQue<TPosition::VECOUT, 1> writes;
    pipe.InitBuffer(reads, {buffers}, 16384), pipe.InitBuffer(writes, {buffers}, 16384);
    for (int i = 0; i < 100; ++i) {{
        auto from = reads.AllocTensor<float>();
        DataCopy(from, x, 4096);
        reads.EnQue(from), from = reads.DeQue<float>();
        auto to = writes.AllocTensor<float>();
        for (int k = 0; k < {work}; ++k) Exp(to, from, 4096);
        reads.FreeTensor(from), writes.EnQue(to), to = writes.DeQue<float>();
        PipeBarrier<PIPE_MTE3>();
        DataCopy(y, to, 4096);
        writes.FreeTensor(to);
    }}"""

BODIES = {
    "add": "Add(c, a, b, 4096);",
    "add_half": "Add(hc, ha, hb, 4096);",
    "exp": "Exp(c, a, 4096);",
    "barriers": "Add(c, a, b, 4096); PipeBarrier<PIPE_V>(); Add(c, c, b, 4096);",
    "read": "DataCopy(a, x, 4096);",
    "two_reads": "DataCopy(a, x, 4096); DataCopy(b, x, 4096);",
    "two_reads_in_turn": "DataCopy(a, x, 4096); PipeBarrier<PIPE_MTE2>(); DataCopy(b, x, 4096);",
    "read_beside_add": "DataCopy(a, x, 4096); Add(c, b, b, 4096);",
    "read_then_add": "DataCopy(a, x, 4096); Sync<HardEvent::MTE2_V>(); Add(c, a, a, 4096);",
    "read_then_get": "DataCopy(a, x, 4096); a.GetValue(0);",
    "read_and_write": "DataCopy(a, x, 4096); DataCopy(y, b, 4096);",
    "read_passes_a_late_write": """
        for (int i = 0; i < 10; ++i) Exp(b, b, 4096);
        Sync<HardEvent::V_MTE3>();
        DataCopy(y, b, 4096);
        DataCopy(a, x, 4096);""",
    "roomy_tanh": "Tanh(c, a, tmp, 4096);",
    "cramped_tanh": "Tanh(c, a, bufs[3].Get<uint8_t>(256), 4096);",
    "single_buffers": STREAM.format(buffers=1, work=20),
    "double_buffers": STREAM.format(buffers=2, work=20),
}


@pytest.fixture(scope="module")
def stats(tmp_path_factory):
    snippets = Snippets(tmp_path_factory.mktemp("cycles"), BODIES)
    return lambda name, **launch: snippets.outcome(name, **launch).stats


@pytest.mark.parametrize(
    ("name", "cycles"),
    [
        ("add", 4 + 16 + 64),
        ("add_half", 4 + 16 + 32),
        ("exp", 4 + 16 + 128),
        ("barriers", 4 + 2 * (16 + 64)),
        ("read", 30 + 512 + 500),
        ("two_reads", 30 + 2 * 512 + 500),
        ("two_reads_in_turn", 30 + 2 * (512 + 500)),
        ("read_beside_add", 30 + 512 + 500),
        ("read_then_add", 30 + 512 + 500 + 16 + 64),
        ("read_then_get", 30 + 512 + 500 + 10),
        ("read_and_write", 30 + 2 * 512 + 500),
        ("read_passes_a_late_write", 4 + 10 * (16 + 128) + 512 + 500),
    ],
)
def test_prices(stats, name, cycles):
    assert stats(name)["model_cycles"] == INIT + cycles


def test_cores_share_the_chips_bandwidth(stats):
    # 1.6 TB/s is 18.02 bytes a cycle for each of 48 cores at 1850 MHz, and 26.67 for 40 at 1500 MHz.
    assert stats("read", blocks=48)["model_cycles"] == INIT + 30 + 910 + 500
    assert stats("read", blocks=40, chip="Ascend910B4")["model_cycles"] == INIT + 30 + 615 + 500


def test_more_blocks_than_cores_run_in_turn(stats):
    assert stats("add", blocks=97)["model_cycles"] == 3 * stats("add")["model_cycles"]


def test_little_scratch_slows_the_library(stats):
    assert stats("cramped_tanh")["model_cycles"] > 5 * stats("roomy_tanh")["model_cycles"]


def test_double_buffers_hide_the_copies(stats):
    compute = 100 * 20 * (16 + 128)
    assert compute < stats("double_buffers")["model_cycles"] < 1.01 * compute
    assert stats("single_buffers")["model_cycles"] > 1.3 * compute


def test_calls_are_summed_over_cores(stats):
    counted = stats("double_buffers", blocks=3)
    assert counted.pop("run_seconds") > 0
    assert counted.pop("model_cycles") > 0
    assert counted.pop("dram_bytes") == 3 * 200 * 16384
    calls = {"cb_calls": 800, "noc_barriers": 100, "inits": 8, "vector_calls": 2000, "copies": 200}
    assert counted == {key: 3 * count for key, count in calls.items()} | {"dst_sections": 0}
