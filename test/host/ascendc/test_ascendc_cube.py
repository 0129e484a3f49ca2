"""Cube cores and mixed kernels. `// !` marks a faulting line and `// ^` its note's."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from host.ascendc.snippets import Snippets
from ttl_compiler.arrays import encode, round_to
from ttl_compiler.diagnostics import RunError
from ttl_compiler.driver.folder import load_folder
from ttl_compiler.host.recording import Profiling
from ttl_compiler.profile import report, timeline
from ttl_compiler.profile.run import Run
from ttl_compiler.targets.ascendc import runner
from ttl_compiler.targets.ascendc.chips import ascend_chip

WORDS = 32768
STORE = "Fixpipe(y, c, {32, 32, 32, 32, false})"
FLAGGED_STORE = "Fixpipe(y, c, {32, 32, 32, 32, false, NoQuant, 0, 1, 0, 0, 3})"

# name: (rule, part of the message, body). `mixed` or `aiv` in a name chooses that type of kernel.
BROKEN = {
    "vector_call_on_a_cube": ("core-kind", "no UB and no vector unit", "Abs(u, u, 8);"),
    "ub_on_a_cube": ("core-kind", "no UB", "DataCopy(u, x, 8);"),
    "element_on_a_cube": ("core-kind", "no UB", "u.GetValue(0);"),
    "aiv_has_no_l1": ("core-kind", "no L1", "DataCopy(fl, x, 8);"),
    "aiv_has_no_mmad": ("core-kind", "cube unit", "Mmad(c, a, b, {16, 16, 16, 0, false, true});"),
    "aiv_call_on_l1": ("position", "src lies in the L1, but must lie in the UB", "Abs(u, fl, 8);"),
    "event_of_a_vector_core": ("core-kind", "a cube core has no pipe V", "SetFlag<E::MTE2_V>(0);"),
    "gm_to_l0": ("position", "cannot use the L0A", "DataCopy(fa, x, 8);"),
    "swapped_operands": ("position", "a lies in the L0B", "Mmad(c, b, a, {16, 16, 16, 0, false, true});"),
    "local_in_gm": ("position", "cannot lie in GM", "LocalTensor<half> t(P::GM, 0, 8);"),
    "past_l0a": ("ub-overflow", "the L0A has 65536", "LocalTensor<half> t(P::A2, 65024, 257);"),
    "past_l1": ("ub-bounds", "src covers", "LoadData(a, l[262000], {0, 1, 0, 0, 0, false, 0});"),
    "off_a_fractal": ("alignment", "multiple of 512", "LoadData(a[16], l, {0, 1, 0, 0, 0, false, 0});"),
    "ragged_k_in_a_full_window": ("layout", "rows of 3 fractals in a", """
        Ones(), LoadData(a, l, Window<half>(32, 64)), Sync<E::MTE1_M>();
        Mmad(c, a, b, {32, 16, 40, 0, false, true});  // !"""),
    "ragged_n_in_full_rows": ("layout", "rows of 3 fractals in b", """
        Ones();
        for (int i : {0, 1}) LoadData(b[i * 1024], l, {0, 4, 1, 0, 0, true, 0});
        Sync<E::MTE1_M>(), Mmad(c, a, b, {16, 40, 32, 0, false, true});  // !"""),
    "ragged_rows_far_apart": ("undefined", "a has elements", """
        Fill(b, {1, 128, 0, 1}), Fill(a, {2, 3, 1, 1}), Sync<E::MTE1_M>();
        Mmad(c, a, b, {32, 16, 40, 0, false, true});  // !"""),
    "ragged_m_stored_as_full": ("layout", "srcStride is 64", """
        Result(), Fixpipe(y, c, {32, 32, 64, 32, false});"""),
    "sum_changes_its_height": ("layout", "for 32 rows", """
        Result(), Mmad(c, a, b, {16, 32, 16, 0, false, false});"""),
    "turned_float_without_k_align": ("layout", "rows of 1 fractals", """
        Ones(), LoadData(fa, fl, Window<float>(8, 32, true)), Sync<E::MTE1_M>();
        Mmad(c, fa, b.ReinterpretCast<float>(), {32, 16, 8, 0, false, true});  // !"""),
    "one_row": ("layout", "pass 16", "Ones(), Mmad(c, a, b, {1, 16, 32, 0, false, true});"),
    "sum_onto_nothing": ("undefined", "c has", "Ones(), Mmad(c, a, b, {16, 16, 16, 0, false, false});"),
    "empty_bias": ("undefined", "bias has", "Ones(), Mmad(c, a, b, table, {16, 16, 16, 0, false, false});"),
    "ignored_bias": ("parameter", "must be false", "Mmad(c, a, b, table, {16, 16, 16, 0, false, true});"),
    "absent_bias": ("parameter", "no bias", "Mmad(c, a, b, {16, 16, 16, 0, true, false});"),
    "bias_in_bf16": ("type", "bfloat16_t", """
        DataCopy(table.ReinterpretCast<bfloat16_t>(), l.ReinterpretCast<bfloat16_t>(), {1, 1, 0, 0});"""),
    "load_before_the_copy": ("hazard", "MTE2_MTE1", """
        DataCopy(fl, x, Nd2NzParams{1, 16, 8, 0, 8, 16, 1, 0});  // ^
        LoadData(a, l, {0, 1, 0, 0, 0, false, 0});  // !"""),
    "copy_over_a_load": ("hazard", "MTE1_MTE2", """
        LoadData(a, l, Window<half>(16, 16));  // ^
        DataCopy(fl, x, 8);  // !"""),
    "mmad_before_the_load": ("hazard", "MTE1_M ", """
        Ones(), LoadData(b, l, Window<half>(16, 16));  // ^
        Mmad(c, a, b, {16, 16, 16, 0, false, true});  // !"""),
    "load_over_an_mmad": ("hazard", "M_MTE1", """
        Ones(), Mmad(c, a, b, {16, 16, 16, 0, false, true});  // ^
        LoadData(a, l, Window<half>(16, 16));  // !"""),
    "store_before_the_mmad": ("hazard", "M_FIX", f"""
        Ones(), Mmad(c, a, b, {{32, 32, 16, 0, false, true}});  // ^
        {STORE};  // !"""),
    "mmad_over_a_store": ("hazard", "FIX_M", f"""
        Result(), {STORE};  // ^
        Mmad(c, a, b, {{32, 32, 16, 2, false, true}});  // !"""),
    "small_sum_without_a_barrier": ("hazard", "PipeBarrier<PIPE_M>", """
        Ones(), Mmad(c, a, b, {48, 48, 16, 0, false, true});  // ^
        Mmad(c, a, b, {48, 48, 16, 0, false, false});  // !"""),
    "reload_of_a_result": ("hazard", "FIX_MTE2", f"""
        Result(), {STORE};  // ^
        DataCopy(fl, y, 8);  // !"""),
    "row_length_cut_to_16_bits": ("parameter", "65600 has become 64", """
        DataCopy(fl, x, Nd2NzParams(1, 2, 8, 0, static_cast<uint16_t>(65600), 16, 1, 0));"""),
    "groups_overlap": ("overlap", "dstNzC0Stride is 16", """
        DataCopy(fl, x, Nd2NzParams{1, 17, 9, 0, 9, 16, 1, 0});"""),
    "float_turned_by_fractal": ("type", "16-bit types", "LoadData(fa, fl, {0, 1, 0, 0, 0, true, 0});"),
    "address_mode": ("parameter", "addrMode", "LoadData(a, l, {0, 1, 0, 0, 0, false, 1});"),
    "convolution": ("parameter", "convolution", """
        auto w = Window<half>(16, 16); w.filterW = 3; LoadData(a, l, w);"""),
    "window_off_a_fractal": ("parameter", "kStartPt must", """
        auto w = Window<half>(16, 32); w.kStartPt = w.kExtension = 8; LoadData(a, l, w);"""),
    "window_too_narrow": ("parameter", "kExtension must", """
        auto w = Window<half>(16, 32); w.kExtension = 8; LoadData(a, l, w);"""),
    "window_too_low": ("parameter", "mExtension must", """
        auto w = Window<half>(32, 16); w.mExtension = 8; LoadData(a, l, w);"""),
    "no_conversion": ("round-mode", "F322F16", "Fixpipe(As<half>(py), c, {32, 32, 32, 32, false});"),
    "two_results": ("parameter", "ndNum", "Fixpipe(y, c, {32, 32, 32, 32, false, NoQuant, 0, 2, 0, 0, 0});"),
    "unit_flag_of_one": ("parameter", "0, 2 or 3", "Mmad(c, a, b, {32, 32, 16, 1, false, true});"),
    "units_never_filled": ("unit-flag", "would hang", f"Result(), {FLAGGED_STORE};"),
    "units_filled_twice": ("unit-flag", "waits for a Fixpipe", """
        Ones(), Mmad(c, a, b, {32, 32, 16, 3, false, true});  // ^
        Mmad(c, a, b, {32, 32, 16, 3, false, true});  // !"""),
    "units_left_full": ("unit-flag", "ends before", f"""
        Ones(), Mmad(c, a, b, {{32, 48, 16, 3, false, true}});  // !
        {FLAGGED_STORE};"""),
    "pipe_beside_addresses": ("one-pipe", "use the L1", "TPipe pipe; TBuf<P::A1> t; pipe.InitBuffer(t, 32);"),
    "bare_addresses_beside_a_pipe": ("one-pipe", "buffers in the L1", """
        TPipe pipe; TBuf<P::A1> t; pipe.InitBuffer(t, 32); LocalTensor<half> l(P::B1, 64, 8);"""),
    "bare_sixth_l0_buffer": ("position-budget", "ids for 5", """
        TPipe pipe; TQue<P::A2, 1> q; pipe.InitBuffer(q, 6, 512); q.AllocTensor<half>();"""),
    "bare_l1_reserve": ("ub-overflow", "usable L1 has 524032", """
        TPipe p; TBuf<P::A1> t; p.InitBuffer(t, 524033);"""),
    "bare_destroyed_pipe": ("one-pipe", "no TPipe", "TPipe p; TBuf<> t; p.Destroy(); p.InitBuffer(t, 32);"),
    "another_kernel_type": ("launch", "kernel_type", "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);"),
    "flag_in_a_cube_kernel": ("core-kind", "mixed kernel only", "CrossCoreSetFlag<2, PIPE_FIX>(0);"),
    "mixed_flag_on_a_missing_pipe": ("core-kind", "no pipe MTE3", "CrossCoreSetFlag<2, PIPE_MTE3>(0);"),
    "mixed_mode_1_on_a_cube": ("core-kind", "for vector cores", "CrossCoreSetFlag<1, PIPE_FIX>(0);"),
    "mixed_flag_11": ("event-id", "0 to 10", "CrossCoreWaitFlag(11);"),
    "mixed_sixteen_sets": ("flag-overflow", "may pass 15", """
        for (int i = 0; i < 16; ++i) {
            if ASCEND_IS_AIC { CrossCoreSetFlag<2, PIPE_FIX>(0); }  // !
            // The misses let the vector cores keep up here, which nothing makes them do on a device.
            if ASCEND_IS_AIC { DataCopy(fl[i * 8], x[i * 8], 8); } else { CrossCoreWaitFlag(0); }
        }"""),
    "mixed_idle_vector_core": ("deadlock", "by both vector cores; vector core 0 has ended", """
        if ASCEND_IS_AIC { CrossCoreWaitFlag(3); }  // !
        else if (GetSubBlockIdx() == 0) CrossCoreSetFlag<2, PIPE_MTE3>(3);"""),
    "mixed_waits_in_a_circle": ("deadlock", "flag 1 is never set", """
        if ASCEND_IS_AIC { CrossCoreWaitFlag(1); }  // !
        else if (GetSubBlockIdx() == 0) CrossCoreWaitFlag(2);  // ^"""),
    "mixed_set_without_wait": ("flag-left-set", "CrossCoreWaitFlag(4)", """
        if ASCEND_IS_AIC { CrossCoreSetFlag<2, PIPE_FIX>(4); }"""),
    "mixed_flag_after_the_wrong_pipe": ("race", "pipe FIX of cube core 0 writes", f"""
        if ASCEND_IS_AIC {{ Result(), {STORE}, CrossCoreSetFlag<2, PIPE_M>(0); }}  // ^
        else CrossCoreWaitFlag(0), DataCopy(u, y, 8);  // !"""),
    "mixed_slot_not_handed_back": ("race", "pipe MTE2 of cube core 0 reads", """
        if ASCEND_IS_AIC { DataCopy(fl, y, 8); }  // ^
        else DataCopy(y, u, 8);  // !"""),
    "mixed_both_write": ("race", "of vector core 0 writes", "if ASCEND_IS_AIV { DataCopy(y, u, 8); }"),
}  # fmt: skip

LEGAL = {
    "f32": "Product<float>(px, py, NoQuant);",
    "f16": "Product<half>(px, py, F322F16);",
    "bf16": "Product<bfloat16_t>(px, py, F322BF16);",
    "measured": "Measured(px, py);",
    "squares": """
        DataCopy(fl, x, Nd2NzParams{1, 16, 16, 0, 16, 16, 1, 0}), Sync<E::MTE2_MTE1>();
        const auto fb = b.ReinterpretCast<float>();
        for (auto to : {fa, fb}) LoadDataWithTranspose(to, fl, {0, 1, 0, 0, 0});
        Sync<E::MTE1_M>(), Mmad(c, fa, fb, {16, 16, 16, 0, false, true}), Sync<E::M_FIX>();
        Fixpipe(y, c, {16, 16, 16, 16, false});""",
    "bare_aiv_allocator": """
        InitSocState();
        LocalMemAllocator<Hardware::UB> allocator;
        const auto first = allocator.Alloc<float, 512>(), second = allocator.Alloc<float>(512);
        Duplicate(first, 32.0f, 512), Duplicate(second, allocator.GetCurAddr() == 4096 ? 32.0f : 0.0f, 512);
        PipeBarrier<PIPE_ALL>(), DataCopy(y[block_idx], LocalTensor<float>(P::VECOUT, 0, 1024), 1024);""",
    "read": "DataCopy(fl, x, 4096);",
    "read_off_a_line": "DataCopy(fl, x[8], 4096);",
    "read_twice": "DataCopy(fl, x, 4096), DataCopy(fl[4096], x, 4096);",
    "read_twice_past_l2": """
        x.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
        DataCopy(fl, x, 4096), DataCopy(fl[4096], x, 4096);""",
    "read_again_later": "for (int i : {0, 1, 0}) DataCopy(fl, x[i * 4096], 4096), PipeBarrier<PIPE_MTE2>();",
    "loads": "LoadData(a, l, Window<half>(128, 128)), LoadData(b, l, Window<half>(128, 128));",
    "half_mmad": "Ones(), Mmad(c, a, b, {120, 128, 64, 0, false, true});",
    "float_mmad": "Ones(), Mmad(c, fa, b.ReinterpretCast<float>(), {120, 128, 64, 0, false, true});",
    "mixed_flag": "if ASCEND_IS_AIC { CrossCoreSetFlag<2, PIPE_FIX>(0); } else { CrossCoreWaitFlag(0); }",
    "large_sum": f"""
        Ones();
        for (bool first : {{true, false}}) Mmad(c, a, b, {{32, 80, 16, 0, false, first}});
        Sync<E::M_FIX>(), {STORE};""",
    "half_bias": f"""
        Ones(), DataCopy(table, l, {{1, 1, 0, 0}}), Sync<E::MTE1_M>();
        Mmad(c, a, b, table, {{32, 32, 31, 0, false, false}}), Sync<E::M_FIX>(), {STORE};""",
    "unit_flags_in_turn": f"""
        Ones();
        for (int i = 0; i < 2; ++i) {{
            Mmad(c, a, b, {{32, 32, 32, 3, false, true}}), PipeBarrier<PIPE_FIX>(), {FLAGGED_STORE};
        }}""",
    "bare_queues": f"""
        TPipe pipe;
        TQue<P::A1, 1> l1; TQue<P::A2, 1> qa; TQue<P::B2, 1> qb; TQue<P::CO1, 1> qc;
        pipe.InitBuffer(l1, 2, 2048), pipe.InitBuffer(qa, 2, 2048), pipe.InitBuffer(qb, 2, 2048);
        pipe.InitBuffer(qc, 1, 4096);
        for (int i = 0; i < 3; ++i) {{
            auto l = l1.AllocTensor<half>(), a = qa.AllocTensor<half>(), b = qb.AllocTensor<half>();
            Fill(l, {{1, 64, 0, 1}}), l1.EnQue(l), l = l1.DeQue<half>();
            for (auto to : {{a, b}}) LoadData(to, l, {{0, 4, 1, 0, 0, false, 0}});
            l1.FreeTensor(l), qa.EnQue(a), qb.EnQue(b);
            auto c = qc.AllocTensor<float>();
            Mmad(c, a = qa.DeQue<half>(), b = qb.DeQue<half>(), {{32, 32, 32, 0, false, true}});
            qa.FreeTensor(a), qb.FreeTensor(b), qc.EnQue(c), c = qc.DeQue<float>();
            PipeBarrier<PIPE_FIX>(), {STORE}, qc.FreeTensor(c);
        }}""",
    # Forty times, the cube core fills a slot, and each vector core adds its part of it to its own sum.
    "bare_mixed_ring": """
        const int part = 1024 / GetSubBlockNum();
        const auto slot = y[4096 + 1024 * (GetBlockIdx() / GetTaskRatio())];
        if ASCEND_IS_AIC {
            Cube cube;
            cube.Result();
            for (int i = 0; i < 40; ++i) {
                Fixpipe(slot, cube.c, {32, 32, 32, 32, false});
                CrossCoreSetFlag<2, PIPE_FIX>(0), CrossCoreWaitFlag(1);
            }
            return;
        }
        const auto sum = y[part * GetBlockIdx()];
        for (int i = 0; i < 40; ++i) {
            TPipe pipe;
            TBuf<P::VECIN> space;
            pipe.InitBuffer(space, 8192);
            const auto u = space.Get<float>();
            CrossCoreWaitFlag(0);
            DataCopy(u, slot[part * GetSubBlockIdx()], part), DataCopy(u[part], sum, part);
            CrossCoreSetFlag<2, PIPE_MTE2>(1), PipeBarrier<PIPE_ALL>();
            Add(u, u, u[part], part), PipeBarrier<PIPE_ALL>(), DataCopy(sum, u, part);
        }""",
    "mixed_vector_cores_meet": """
        if ASCEND_IS_AIC { return; }
        if (GetSubBlockIdx() == 1) Duplicate(u, 32.0f, 1024), Sync<E::V_MTE3>(), DataCopy(y, u, 1024);
        CrossCoreSetFlag<1, PIPE_MTE3>(0), CrossCoreWaitFlag(0), DataCopy(u, y, 8);""",
}


@pytest.fixture(scope="module")
def snippets(tmp_path_factory):
    bodies = {name: body for name, (_, _, body) in BROKEN.items()} | LEGAL
    base = ("Cube", Path(__file__).with_name("cube_snippets.h").read_text())
    return Snippets(tmp_path_factory.mktemp("cube"), bodies, base, WORDS)


def stored(values, dtype):
    return encode(round_to(values + 0, dtype), dtype)


def kernel_type(name):
    return "mix_1_2" if "mixed" in name else "vector" if "aiv" in name else "cube"


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_rule_is_a_located_fault(snippets, name):
    shape = [2, 65600] if name.startswith("row_length") else None
    snippets.expect_fault(name, *BROKEN[name], x_shape=shape, kernel_type=kernel_type(name))


@pytest.mark.parametrize(
    "name",
    [
        "large_sum",
        "half_bias",
        "unit_flags_in_turn",
        "bare_queues",
        "bare_aiv_allocator",
        "mixed_vector_cores_meet",
    ],
)
def test_a_legal_neighbour_gives_its_result(snippets, name):
    y = snippets.outcome(name, kernel_type=kernel_type(name)).written[1]
    np.testing.assert_array_equal(y[:1025], [32] * 1024 + [0])


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16"])
def test_products_of_ragged_sizes_in_every_layout(snippets, dtype):
    random = np.random.default_rng(0)
    sizes = itertools.cycle([(30, 70, 40), (1, 33, 17), (64, 32, 48), (17, 5, 1), (40, 36, 50)])
    for turned_a, turned_b, whole in itertools.product((0, 1), repeat=3):
        if dtype == "f32" and not whole and (turned_a or not turned_b):
            continue
        for (m, k, n), extras in zip(sizes, ((0, 0, 0), (1, 0, 1), (1, 1, 0)), strict=False):
            a, b, bias = (random.integers(-8, 9, s).astype(np.float32) for s in ((m, k), (k, n), n))
            head = np.float32([m, k, n, turned_a, turned_b, whole, *extras, *[0] * 7, *bias])
            parts = (head, stored(a.T if turned_a else a, dtype), stored(b.T if turned_b else b, dtype))
            x = np.frombuffer(b"".join(part.tobytes().ljust(32768, b"\0") for part in parts), np.uint8)
            y = snippets.outcome(dtype, x, kernel_type="cube").written[1]
            want = 2 * a @ b + extras[0] * bias
            want = stored(np.pad(np.maximum(want, 0) if extras[1] else want, ((0, 1), (0, 3))), dtype)
            got = y.view(want.dtype)[: want.size].reshape(want.shape)
            np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("kind", ["mix_1_1", "mix_1_2"])
def test_a_ring_through_gm(snippets, kind):
    first, second = (snippets.outcome("bare_mixed_ring", blocks=3, kernel_type=kind) for _ in range(2))
    np.testing.assert_array_equal(first.written[1][:3073], [40 * 16] * 3072 + [0])
    assert first.stats["model_cycles"] == second.stats["model_cycles"]


def test_squares_of_floats_are_transposed(snippets):
    x = np.random.default_rng(0).integers(-8, 9, (16, 16)).astype(np.float32)
    y = snippets.outcome("squares", x, kernel_type="cube").written[1]
    np.testing.assert_array_equal(y[:256].reshape(16, 16), x.T @ x)


def test_a_mixed_launch_must_fit_the_chip(snippets):
    with pytest.raises(RunError, match=r"at most 20 blocks, not 21 \[launch\]"):
        snippets.outcome("mixed_flag", blocks=21, kernel_type="mix_1_1", chip="Ascend910B4")


ONES = 4 + 30 + 2048  # Filling L1 takes longest.


@pytest.mark.parametrize(
    ("name", "cycles"),
    [
        ("read", 30 + 400 + 500),
        ("read_off_a_line", 30 + 571 + 500),
        ("read_twice", 30 + 400 + 145 + 500),
        ("read_twice_past_l2", 30 + 2 * 400 + 500),
        ("loads", 4 + 30 + 128 + 30 + 256),
        ("half_mmad", ONES + 4 + 16 + 256),
        ("float_mmad", ONES + 4 + 16 + 1024),
        ("mixed_flag", 4 + 500),
    ],
)
def test_prices(snippets, name, cycles):
    assert snippets.outcome(name, kernel_type=kernel_type(name)).stats["model_cycles"] == cycles


def test_cores_share_a_miss_and_later_blocks_hit(snippets):
    # Each of 20 cores pays for 819 bytes at 41 a cycle and for the rest at 113. The 21st block only hits.
    stats = snippets.outcome("read", blocks=21, kernel_type="cube", chip="Ascend910B4").stats
    assert stats["model_cycles"] == (30 + 158 + 500) + (30 + 145 + 500)
    assert stats["l2_miss_bytes"] == 20 * 819


@pytest.mark.parametrize(("l2_bytes", "misses"), [(32768, 2), (16384, 3)])
def test_l2_keeps_what_fits(snippets, monkeypatch, l2_bytes, misses):
    monkeypatch.setattr(runner, "ascend_chip", lambda name: replace(ascend_chip(name), l2_bytes=l2_bytes))
    assert snippets.outcome("read_again_later", kernel_type="cube").stats["l2_miss_bytes"] == misses * 16384


def profile(snippets, name, x=(), wall_clock=False, **launch):
    outcome = snippets.outcome(name, x, profiling=Profiling(wall_clock=wall_clock), **launch)
    run = Run.of(load_folder(snippets.folder), outcome.recording)
    busy = np.bincount(run.lane, run.end - run.start)
    return outcome, run, {lane.name: time for lane, time in zip(run.layout.lanes, busy, strict=False)}


def test_busy_times_are_near_the_vendors_measurement(snippets):
    x = np.random.default_rng(0).integers(-1, 2, (512, 1024)).astype(np.float16)
    outcome, _, busy = profile(snippets, "measured", x, x_shape=[512, 512], kernel_type="cube")
    want = np.float32(x[256:]) @ np.float32(x[:256]).T
    np.testing.assert_array_equal(outcome.written[1].view(np.float16), want.ravel())
    assert busy["compute M"] / outcome.stats["mmads"] == pytest.approx(522, rel=0.15)
    assert busy["loader MTE1"] / outcome.stats["mmads"] == pytest.approx(430, rel=0.15)


def test_a_profile_has_the_lanes_of_all_three_cores(snippets):
    launch = {"blocks": 3, "kernel_type": "mix_1_2"}
    outcome, run, busy = profile(snippets, "bare_mixed_ring", **launch)
    assert len(busy) == 13
    assert busy["AIV0 compute V"] == busy["AIV1 compute V"] == 3 * 40 * (16 + 8)
    assert run.resume.max() == outcome.stats["model_cycles"]
    waits = [row for row in range(len(run.call)) if run.call_of(row).title == "CrossCoreWaitFlag"]
    assert {"AIC writer FIX", "AIV0 reader MTE2"} <= {run.awaited(row) for row in waits}
    assert "AIV1 reader MTE2" in timeline.text(run)
    assert "AIV1 kernel" in report.text(profile(snippets, "bare_mixed_ring", wall_clock=True, **launch)[1])
