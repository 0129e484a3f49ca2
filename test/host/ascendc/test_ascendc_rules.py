"""Each rule of the Ascend C model, broken. `// !` marks the faulting line and `// ^` the note's."""

import re
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from host.ascendc.snippets import Snippets
from host.ascendc.test_ascendc_cube import BROKEN as BROKEN_ON_CUBES
from support.running import ROOT
from ttl_compiler.diagnostics import RunError

PAD = "DataCopyPadExtParams<float>{}"

# name: (rule, part of the message, body)
QUEUES = {
    "dequeue_from_empty": ("queue-empty", "is empty", "in.DeQue<float>();"),
    "enqueue_past_depth": ("queue-full", "depth is 1", """
        in.EnQue(in.AllocTensor<float>());
        in.EnQue(in.AllocTensor<float>());  // !"""),
    "third_of_two_buffers": ("no-free-buffer", "would hang", """
        in.AllocTensor<float>(), in.AllocTensor<float>();
        in.AllocTensor<float>();  // !"""),
    "ninth_buffer_of_a_position": ("position-budget", "9 buffers", """
        TQue<TPosition::VECOUT, 1> more;
        pipe.InitBuffer(more, 7, 32);  // ^
        out.AllocTensor<float>();
        more.AllocTensor<float>();  // !"""),
    "sixty_fifth_buffer": ("buffer-count", "64 buffers", """
        TBuf<> more[57];
        for (int i = 0; i < 56; ++i) pipe.InitBuffer(more[i], 1);
        pipe.InitBuffer(more[56], 1);  // !"""),
    "one_byte_past_the_ub": ("ub-overflow", "take 188192 bytes, but the usable UB has 188160", """
        TBuf<> rest, more;
        pipe.InitBuffer(rest, 188160 - 81920);
        pipe.InitBuffer(more, 1);  // !"""),
    "empty_buffer": ("buffer-size", "0 bytes", "TBuf<> t; pipe.InitBuffer(t, 0);"),
    "no_buffers": ("buffer-size", "0 buffers", "TQue<TPosition::VECIN, 1> q; pipe.InitBuffer(q, 0, 32);"),
    "second_init": ("init-twice", "already", "pipe.InitBuffer(in, 1, 32);"),
    "second_pipe": ("one-pipe", "another TPipe", "TPipe another;"),
    "bare_pipe_pointer": ("one-pipe", "no TPipe", "GetTPipePtr();"),
    "queue_without_init": ("unbound", "no InitBuffer", """
        TQue<TPosition::VECIN, 1> q; q.AllocTensor<float>();"""),
    "scratch_without_init": ("unbound", "no InitBuffer", "TBuf<> t; t.Get<float>();"),
    "tensor_without_buffer": ("unbound", "src has no buffer", "Abs(a, LocalTensor<float>(), 8);"),
    "global_without_buffer": ("unbound", "SetGlobalBuffer", "DataCopy(a, GlobalTensor<float>(), 8);"),
    "another_queues_tensor": ("wrong-queue", "this queue", "out.EnQue(in.AllocTensor<float>());"),
    "double_free": ("not-held", "has been freed", """
        auto t = in.AllocTensor<float>();
        in.FreeTensor(t);  // ^
        in.FreeTensor(t);  // !"""),
    "free_while_enqueued": ("not-held", "in the queue", """
        auto t = in.AllocTensor<float>();
        in.EnQue(t);  // ^
        in.FreeTensor(t);  // !"""),
    "free_events_too_soon": ("not-held", "still in", "in.EnQue(in.AllocTensor<float>()); in.FreeAllEvent();"),
    "read_after_free": ("use-after-free", "src has been freed", """
        auto t = in.AllocTensor<float>();
        in.FreeTensor(t);  // ^
        Abs(a, t, 8);  // !"""),
    "bare_tensor_outlives_pipe": ("use-after-free", "outlived", """
        LocalTensor<float> t;
        { TPipe pipe; TBuf<> buf; pipe.InitBuffer(buf, 32); t = buf.Get<float>(); }
        Abs(t, t, 8);  // !"""),
    "other_positions_at_dequeue": ("queue-positions", "differ", """
        TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> q;
        pipe.InitBuffer(q, 1, 32);
        q.EnQue<TPosition::GM, TPosition::VECIN>(q.AllocTensor<float>());  // ^
        q.DeQue<float>();  // !"""),
    "left_in_the_queue": ("flag-left-set", "DeQue", "in.EnQue(in.AllocTensor<float>());"),
}  # fmt: skip

FLAGS = {
    "wait_without_set": ("flag-not-set", "hang", """
        WaitFlag<HardEvent::V_S>(pipe.FetchEventID<HardEvent::V_S>());"""),
    "set_without_wait": ("flag-left-set", "WaitFlag", """
        SetFlag<HardEvent::V_S>(pipe.FetchEventID(HardEvent::V_S));"""),
    "fetch_does_not_reserve": ("flag-set-twice", "flag 0 of V_S", """
        SetFlag<HardEvent::V_S>(pipe.FetchEventID(HardEvent::V_S));  // ^
        SetFlag<HardEvent::V_S>(pipe.FetchEventID(HardEvent::V_S));  // !"""),
    "literal_id": ("event-id", "did not come from", "SetFlag<HardEvent::MTE2_V>(EVENT_ID0);"),
    "id_eight": ("event-id", "0 to 7", "SetFlag<HardEvent::MTE2_V>(8);"),
    "id_taken_by_a_queue": ("event-id", "in use by a queue", """
        const auto id = pipe.FetchEventID(HardEvent::MTE2_V);
        in.EnQue(in.AllocTensor<float>());
        WaitFlag<HardEvent::MTE2_V>(id);  // !"""),
    "release_without_alloc": ("event-id", "AllocEventID", "pipe.ReleaseEventID<HardEvent::V_S>(0);"),
    "ninth_id": ("event-budget", "all 8 ids", """
        for (int i = 0; i < 8; ++i) pipe.AllocEventID<HardEvent::MTE2_V>();
        in.EnQue(in.AllocTensor<float>());  // !"""),
    "bare_flag_before_init": ("event-id", "InitSocState", "SetFlag<HardEvent::V_S>(EVENT_ID0);"),
    "bare_id_six": ("event-id", "0 to 5", "InitSocState(); SetFlag<HardEvent::V_S>(EVENT_ID6);"),
    "trap": ("trap", "stopped itself", "Trap();"),
}  # fmt: skip

HAZARDS = {
    "compute_before_copy_in": ("hazard", "V reads src while pipe MTE2 may still be writing", """
        DataCopy(a, x, 64);  // ^
        Abs(b, a[56], 1);  // !"""),
    "copy_out_before_compute": ("hazard", "flag V_MTE3", """
        Duplicate(a, 1.0f, 64);  // ^
        DataCopy(y, a, 64);  // !"""),
    "copy_in_over_a_read": ("hazard", "flag V_MTE2", """
        Abs(b, a, 64);  // ^
        DataCopy(a, x, 64);  // !"""),
    "padding_copy_over_duplicate": ("hazard", "flag V_MTE2", """
        Duplicate(a, 0.0f, 64);  // ^
        DataCopyPad(a, x, {1, 4, 0, 0, 0}, DataCopyPadExtParams<float>{});  // !"""),
    "compute_over_copy_out": ("hazard", "flag MTE3_V", """
        DataCopy(y, a, 64);  // ^
        Duplicate(a, 1.0f, 64);  // !"""),
    "two_copies_to_one_place": ("hazard", "PipeBarrier<PIPE_MTE2>", """
        DataCopy(a, x, 64);  // ^
        DataCopy(a[32], x, 64);  // !"""),
    "flag_set_before_the_copy": ("hazard", "flag MTE2_V", """
        const auto id = pipe.FetchEventID(HardEvent::MTE2_V);
        SetFlag<HardEvent::MTE2_V>(id);
        DataCopy(a, x, 64);  // ^
        WaitFlag<HardEvent::MTE2_V>(id);
        Abs(b, a, 64);  // !"""),
    "barrier_on_one_pipe": ("hazard", "flag MTE2_V", """
        DataCopy(a, x, 64);  // ^
        PipeBarrier<PIPE_MTE2>(), PipeBarrier<PIPE_V>();
        Abs(b, a, 64);  // !"""),
    "vecin_copied_straight_out": ("hazard", "flag MTE2_MTE3", """
        auto t = in.AllocTensor<float>();
        DataCopy(t, x, 64);  // ^
        in.EnQue(t);
        DataCopy(y, in.DeQue<float>(), 64);  // !"""),
    "compute_in_a_bound_queue": ("hazard", "flag MTE2_V", """
        TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> q;
        pipe.InitBuffer(q, 1, 256);
        auto t = q.AllocTensor<float>();
        DataCopy(t, x, 64);  // ^
        q.EnQue(t);
        Abs(a, q.DeQue<float>(), 64);  // !"""),
    "library_scratch_in_flight": ("hazard", "V writes tmp", """
        DataCopy(y, tmp.ReinterpretCast<float>(), 8);  // ^
        Tanh(b, a, tmp, 64);  // !"""),
    "read_back_from_gm": ("hazard", "flag MTE3_MTE2", """
        DataCopy(y, a, 64);  // ^
        DataCopy(b, y[63], 8);  // !"""),
    "overwrite_gm_being_read": ("hazard", "flag MTE2_MTE3", """
        DataCopy(a, y, 64);  // ^
        DataCopy(y, b, 64);  // !"""),
    "strided_writes_meet": ("hazard", "PipeBarrier<PIPE_MTE3>", """
        DataCopyPad(y, a, {4, 32, 0, 96, 0});  // ^
        DataCopyPad(y[9], a, {2, 32, 0, 288, 0});  // !"""),
}  # fmt: skip

MEMORY = {
    "past_the_buffer": ("ub-bounds", "bytes 32 to 16388", "Abs(a, b[8], 4089);"),
    "negative_offset": ("ub-bounds", "dst covers", "Abs(b[-8], a, 8);"),
    "past_a_short_view": ("ub-bounds", "ends at 64", "Abs(bufs[0].GetWithOffset<float>(8, 32), b, 9);"),
    "view_past_the_buffer": ("ub-bounds", "the result", "bufs[0].Get<float>(4097);"),
    "element_past_the_buffer": ("ub-bounds", "the element", "a.SetValue(4096, 1.0f);"),
    "gather_past_the_buffer": ("ub-bounds", "src covers", """
        b.ReinterpretCast<uint32_t>().SetValue(0, 16380);
        Gather(c, a, b.ReinterpretCast<uint32_t>(), 4, 1);  // !"""),
    "last_row_past_the_buffer": ("ub-bounds", "dst", "DataCopy(a, x, DataCopyParams{2, 1, 0, 511});"),
    "past_the_tensor": ("gm-bounds", "to 16388 of arg0, which has 16384", "DataCopy(a, x[4089], 8);"),
    "before_the_tensor": ("gm-bounds", "bytes -4 to 28", "DataCopy(y[-1], a, 8);"),
    "pointer_far_past_the_tensor": ("gm-bounds", "of arg0", """
        x.SetGlobalBuffer(reinterpret_cast<float*>(px) + 5120);
        DataCopy(a, x, 8);  // !"""),
    "past_the_bound_count": ("gm-bounds", "SetGlobalBuffer", """
        x.SetGlobalBuffer(reinterpret_cast<float*>(px), 7);
        DataCopy(a, x, 8);  // !"""),
    "write_to_an_input": ("read-only", "arg0", "DataCopy(x, a, 8);"),
    "scalar_read_of_an_output": ("data-cache", "read-only", "y.GetValue(0);"),
    "unaligned_operand": ("alignment", "src1 starts at byte 16", "Add(c, a, b[4], 8);"),
    "unaligned_copy": ("alignment", "src starts at byte 4", "DataCopyPad(y, a[1], {1, 4, 0, 0, 0});"),
    "unaligned_gm": ("alignment", "multiple of 4", "x.SetGlobalBuffer((float*)(px + 2)); DataCopy(a, x, 8);"),
    "gather_by_elements": ("alignment", "count bytes", """
        b.ReinterpretCast<uint32_t>().SetValue(0, 1);
        Gather(c, a, b.ReinterpretCast<uint32_t>(), 0, 1);  // !"""),
    "ragged_row_broadcast": ("alignment", "not 28", """
        const uint32_t to[] = {2, 7}, from[] = {1, 7};
        Broadcast<float, 2, 0>(c, a, to, from, tmp);  // !"""),
    "gm_to_veccalc": ("position", "not VECCALC", f"""
        TBuf<TPosition::VECCALC> t;
        pipe.InitBuffer(t, 32);
        DataCopyPad(t.Get<float>(), x, {{1, 4, 0, 0, 0}}, {PAD});  // !"""),
    "shifted_operand": ("overlap", "in part", "Add(a[8], a, b, 16);"),
    "shifted_copy": ("overlap", "in part", "DataCopy(a[8], a, 16);"),
    "widening_in_place": ("overlap", "dst and src", "Cast(a, ha, RoundMode::CAST_NONE, 8);"),
    "tanh_in_place": ("overlap", "dst and src", "Tanh(a, a, tmp, 8);"),
    "scratch_over_source": ("overlap", "tmp and src", "Erf(b, a, a.ReinterpretCast<uint8_t>(), 8);"),
    "brcb_in_place": ("overlap", "dst and src", "Brcb(a, a, 1, {1, 8});"),
    "select_over_its_mask": ("overlap", "the mask", """
        Select(c, c.ReinterpretCast<uint8_t>(), a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 64);"""),
    "reduce_into_a_later_row": ("overlap", "earlier one", "WholeReduceSum(a[8], a, 8, 2, 1, 1, 1);"),
    "short_library_scratch": ("scratch", "768 bytes", "Sin(b, a, bufs[3].Get<uint8_t>(736), 8);"),
    "no_ub_to_borrow": ("scratch", "no buffer takes has 224", """
        TBuf<> rest;
        pipe.InitBuffer(rest, 188160 - 81920 - 224);
        Sigmoid(b, a, 8);  // !"""),
    "short_reduce_scratch": ("scratch", "64 bytes", "ReduceMax(c, a, bufs[3].Get<float>(8), 320);"),
    "short_axis_scratch": ("scratch", "2048 bytes", """
        const uint32_t shape[] = {32, 32};
        ReduceSum<float, Pattern::Reduce::RA>(c, a, bufs[3].Get<uint8_t>(2016), shape, true);  // !"""),
    "short_broadcast_scratch": ("scratch", "256 bytes", """
        const uint32_t to[] = {8, 32}, from[] = {8, 1};
        auto little = bufs[3].Get<uint8_t>(224);
        Broadcast<float, 2, 1>(c, a, to, from, little);  // !"""),
}  # fmt: skip

OPERANDS = {
    "mask_of_65_floats": ("parameter", "mask is 65", "Abs(c, a, 65, 1, {});"),
    "mask_of_two_words": ("parameter", "second word", "uint64_t m[] = {1, 1}; Abs(c, a, m, 1, {});"),
    "repeat_reads_a_result": ("overlap", "earlier one wrote", "Abs(a[64], a, 64, 2, {});"),
    "repeats_past_the_end": ("ub-bounds", "src covers", "Abs(c, a, 1, 65, {});"),
    "bf16_add": ("type", "bfloat16_t", "Add(bc, ba, bb, 16);"),
    "bf16_exp": ("type", "bfloat16_t", "Exp(bc, ba, 16);"),
    "bf16_tanh": ("type", "bfloat16_t", "Tanh(bc, ba, tmp, 16);"),
    "bf16_compare": ("type", "bfloat16_t", "Compare(tmp, ba, bb, CMPMODE::LT, 128);"),
    "bf16_sum": ("type", "bfloat16_t", "WholeReduceSum(bc, ba, 16, 1, 1, 1, 1);"),
    "bf16_broadcast": ("type", "bfloat16_t", """
        const uint32_t s[] = {1, 1}; Broadcast<bfloat16_t, 2, 0>(bc, ba, s, s);"""),
    "half_axis_sum": ("type", "half", """
        const uint32_t s[] = {1, 1}; ReduceSum<half, Pattern::Reduce::AR>(hc, ha, tmp, s, true);"""),
    "byte_duplicate": ("type", "8-bit", "Duplicate(tmp, uint8_t{0}, 32);"),
    "float_transpose": ("type", "float", "Transpose(c, a);"),
    "bf16_to_half": ("type", "go through float", "Cast(hc, ba, RoundMode::CAST_RINT, 16);"),
    "float_to_short": ("type", "modelled", """
        Cast(c.ReinterpretCast<int16_t>(), a, RoundMode::CAST_RINT, 8);"""),
    "float_to_byte": ("type", "go through half", """
        Cast(c.ReinterpretCast<uint8_t>(), a, RoundMode::CAST_TRUNC, 8);"""),
    "integer_cast_none": ("round-mode", "CAST_NONE", """
        Cast(c.ReinterpretCast<int32_t>(), a, RoundMode::CAST_NONE, 8);"""),
    "integer_cast_floor": ("round-mode", "nearest even", """
        Cast(c, a.ReinterpretCast<int32_t>(), RoundMode::CAST_FLOOR, 8);"""),
    "bf16_cast_none": ("round-mode", "CAST_NONE", "Cast(bc, a, RoundMode::CAST_NONE, 16);"),
    "bf16_cast_odd": ("round-mode", "CAST_ODD", "Cast(bc, a, RoundMode::CAST_ODD, 16);"),
    "float_cast_none": ("round-mode", "CAST_NONE", "Cast(c, a, RoundMode::CAST_NONE, 16);"),
    "widening_rint": ("round-mode", "CAST_RINT", "Cast(c, ha, RoundMode::CAST_RINT, 16);"),
    "negative_count": ("parameter", "-1", "Add(c, a, b, -1);"),
    "ragged_compare": ("parameter", "multiple of 256", "Compare(tmp, a, b, CMPMODE::LT, 96);"),
    "select_mode": ("parameter", "scalar", "Select(c, tmp, a, 1.0f, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8);"),
    "too_many_rows": ("parameter", "blockCount is 4096", "DataCopyPad(y, a, {4096, 4, 0, 0, 0});"),
    "row_too_long": ("parameter", "blockLen is 2097152", "DataCopyPad(y, a, {1, 2097152, 0, 0, 0});"),
    "half_an_element": ("parameter", "whole number", "DataCopyPad(y, a, {1, 6, 0, 0, 0});"),
    "ub_gap_too_long": ("parameter", "UB side", "DataCopyPad(y, a, {1, 4, 65536, 0, 0});"),
    "reserved_field": ("parameter", "rsv", "DataCopyPad(y, a, {1, 4, 0, 0, 1});"),
    "long_padding": ("parameter", "rightPadding", "DataCopyPad(a, x, {1, 4, 0, 0, 0}, {true, 0, 9, 0});"),
    "wide_mask": ("parameter", "mask is 65", "WholeReduceSum(c, a, 65, 1, 1, 1, 8);"),
    "too_many_repeats": ("parameter", "repeat is 256", "WholeReduceMax(c, a, 8, 256, 1, 1, 1);"),
    "too_many_fills": ("parameter", "repeat is 256", "Brcb(c, a, 256, {1, 8});"),
    "unpadded_rows": ("parameter", "srcInnerPad", """
        const uint32_t s[] = {1, 1}; ReduceMax<float, Pattern::Reduce::AR>(c, a, tmp, s, false);"""),
    "wrong_axis": ("parameter", "8x1 does not broadcast to 8x8 along axis 0", """
        const uint32_t to[] = {8, 8}, from[] = {8, 1};
        Broadcast<float, 2, 0>(c, a, to, from);  // !"""),
}  # fmt: skip

BROKEN = QUEUES | FLAGS | HAZARDS | MEMORY | OPERANDS

# The nearest programs that are right.
LEGAL = {
    "other_bytes_of_the_buffer": "DataCopy(a, x, 64); DataCopy(a[64], x, 64); Abs(b, a[128], 64);",
    "gaps_of_a_strided_copy": "DataCopy(a, x, DataCopyParams{4, 1, 0, 1}); Abs(b, a[8], 8);",
    "interleaved_gm_rows": "DataCopyPad(y, a, {4, 32, 0, 96, 0}); DataCopyPad(y[8], a, {2, 96, 0, 160, 0});",
    "two_readers": "Abs(b, a, 64); DataCopy(y, a, 64);",
    "vector_after_vector": "Abs(b, a, 64); Abs(a, b, 64);",
    "scalar_after_vector": "Duplicate(a, 1.0f, 8); b.SetValue(0, a.GetValue(0)); DataCopy(y, b, 8);",
    "ordered_through_a_third_pipe": """
        DataCopy(a, y, 64);
        Sync<HardEvent::MTE2_V>(), Sync<HardEvent::V_MTE3>();
        DataCopy(y, a, 64);""",
    "ordered_through_the_scalar_pipe": "DataCopy(a, x, 64); Sync<HardEvent::MTE2_S>(); Abs(b, a, 64);",
    "barrier_between_copies": "DataCopy(y, a, 64); PipeBarrier<PIPE_MTE3>(); DataCopy(y, b, 64);",
    "read_back_after_a_flag": "DataCopy(y, a, 64); Sync<HardEvent::MTE3_MTE2>(); DataCopy(a, y, 64);",
    "in_place": "Add(a, a, a, 64); Gelu(a, a, tmp, 64); Cast(ha, a, RoundMode::CAST_RINT, 64);",
    "frees_in_any_order": """
        auto first = in.AllocTensor<float>(), second = in.AllocTensor<float>();
        in.FreeTensor(second);
        second = in.AllocTensor<float>();
        in.FreeTensor(first), in.FreeTensor(second);""",
    "events_of_a_finished_queue": """
        TQue<TPosition::VECIN, 1> more;
        pipe.InitBuffer(more, 8, 32);
        auto t = in.AllocTensor<float>();
        in.FreeTensor(t), in.FreeAllEvent();
        for (int i = 0; i < 20; ++i) t = more.AllocTensor<float>(), more.FreeTensor(t);""",
    "bound_queue_around_a_computation": """
        TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> q;
        pipe.InitBuffer(q, 1, 256);
        for (int i = 0; i < 3; ++i) {
            auto t = q.AllocTensor<float>();
            DataCopy(t, y, 64);
            q.EnQue<TPosition::GM, TPosition::VECIN>(t);
            t = q.DeQue<TPosition::GM, TPosition::VECIN, float>();
            Abs(t, t, 64);
            q.EnQue<TPosition::VECOUT, TPosition::GM>(t);
            t = q.DeQue<TPosition::VECOUT, TPosition::GM, float>();
            DataCopy(y, t, 64);
            q.FreeTensor(t);
        }""",
    "allocated_ids": """
        const auto one = pipe.AllocEventID<HardEvent::V_S>();
        const auto two = GetTPipePtr()->AllocEventID<HardEvent::V_S>();
        SetFlag<HardEvent::V_S>(one), SetFlag<HardEvent::V_S>(two);
        WaitFlag<HardEvent::V_S>(two), WaitFlag<HardEvent::V_S>(one);
        pipe.ReleaseEventID<HardEvent::V_S>(one);""",
    "pointer_outside_that_is_never_used": "x.SetGlobalBuffer((float*)px + 99999); DataCopy(a, x, 0);",
    "bare_pipes_in_turn": """
        TQue<TPosition::VECIN, 1> q;
        for (int i = 0; i < 10; ++i) {
            TPipe pipe;
            pipe.InitBuffer(q, 8, 20000);
            auto t = q.AllocTensor<float>();
            DataCopy(t, x, 8);
            q.FreeTensor(t);
        }""",
    "bare_flags": "InitSocState(); SetFlag<HardEvent::V_S>(EVENT_ID5); WaitFlag<HardEvent::V_S>(EVENT_ID5);",
}


@pytest.fixture(scope="module")
def snippets(tmp_path_factory):
    bodies = {name: body for name, (_, _, body) in BROKEN.items()} | LEGAL
    bodies["late"] = "if (GetBlockIdx() >= 5) Trap();"
    bodies["two_writes"] = """
        auto at = [&](int i) { return static_cast<uint16_t>(x.GetValue(i)); };
        for (int i : {0, 4}) DataCopyPad(y[at(i)], a, {at(i + 1), at(i + 2) * 4u, 0, at(i + 3) * 4u, 0});"""
    return Snippets(tmp_path_factory.mktemp("rules"), bodies)


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_rule_is_a_located_fault(snippets, name):
    assert snippets.expect_fault(name, *BROKEN[name]).message.startswith("kernel.cpp on core 0: ")


@pytest.mark.parametrize("name", LEGAL)
def test_a_legal_neighbour_runs(snippets, name):
    assert snippets.outcome(name).stats["model_cycles"] > 0


def test_the_first_failing_core_is_named(snippets):
    with pytest.raises(RunError, match="on core 5: Trap"):
        snippets.outcome("late", blocks=48)


STRIDED = st.tuples(st.integers(0, 20), st.integers(1, 4), st.integers(1, 3), st.integers(0, 9))


@given(STRIDED, STRIDED)
def test_strided_writes_conflict_exactly_when_they_share_an_element(snippets, first, second):
    one, other = (
        {start + row * (length + gap) + i for row in range(rows) for i in range(length)}
        for start, rows, length, gap in (first, second)
    )
    with pytest.raises(RunError, match="hazard") if one & other else nullcontext():
        snippets.run("two_writes", np.float32(first + second))


def test_the_manual_lists_exactly_these_rules():
    manual = (ROOT / "docs/reference/ascend-model.md").read_text()
    table = manual[manual.index("| Rule |") :].split("\n\n")[0]
    listed = {rule for row in table.splitlines() for rule in re.findall(r"`(.+?)`", row.split("|")[1])}
    assert listed == {rule for rule, _, _ in (BROKEN | BROKEN_ON_CUBES).values()} | {"scalar"}
