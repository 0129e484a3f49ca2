"""Marks in the input are proved or dropped, and buffers beyond the chip's count take turns."""

import re

import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import CASES, assert_same, check, module_of, refusal

both_levels = pytest.mark.parametrize("optimize", [True, False], ids=["O1", "O0"])
STAGES = "ttl-insert-copy-wait,ttl-resolve-blocks,ttl-auto-sync,ttl-fit-rings,ttl-flush-writes"


def marked(kernel, op, mark):
    """The kernel with `mark` on every op that matches."""
    text = ttl.to_text(ttl.run_passes(module_of(kernel), STAGES.rpartition(",")[0]))
    new = re.sub(rf"(ttl\.(?:{op}) (?:%\w+|{{.*?}})) :", rf"\1 {{{mark}}} :", text)
    assert new != text
    return new


def negating(iterations, count=2):
    k = Kernel()
    x, out = k.buffer(count=count), k.buffer(count=count)
    k.feed(x, blocks=iterations)
    with k.compute.loop(iterations):
        k.compute.store(k.compute.unary("neg", k.compute.wait(x)), k.compute.reserve(out))
    return k, out


@both_levels
@pytest.mark.parametrize("count", [2, 4])
def test_batches_that_overflow_a_ring_or_write_a_tile_twice(count, optimize):
    k, out = negating(4, count)
    with k.writer.loop(4):
        k.writer.write(k.writer.wait(out), k.row_of(out, 1), [0, 0])
    check(
        marked(k, "wait|cb_wait|cb_pop|cb_reserve|cb_push", "ttl.batched"),
        "ttmetal",
        None,
        0,
        optimize=optimize,
    )


@pytest.mark.parametrize("name", ["fma", "thin_linear"])
def test_our_own_marks_are_kept_when_stored_ir_is_compiled(name):
    source = ttl.load(CASES / "bench" / f"{name}.mlir")
    with ttl.collect_diagnostics() as messages:
        stored = ttl.to_text(ttl.run_passes(source, STAGES + ",ttl-batch-loops"))
        assert ttl.to_text(ttl.run_passes(ttl.parse(stored), "ttl-check-marks")) == stored
    assert not [message for message in messages if "ignored" in message.message]


@both_levels
def test_scratch_on_buffers_that_threads_share_or_that_stay_full_round_a_loop(optimize):
    k = Kernel()
    x, out, late, brief = (k.buffer(dtype="f32") for _ in range(4))
    k.feed(x, blocks=4)
    k.drain(out, blocks=4)
    c = k.compute
    with c.loop(4) as loop:
        with c.branch(c.compare("sgt", loop.index, 0)):
            c.store(c.wait(late), c.reserve(out))
        a = c.wait(x)
        with c.branch(c.compare("slt", loop.index, 3)):
            c.store(a, c.reserve(late))
        c.store(c.unary("neg", a), c.reserve(brief))
        b = c.wait(brief)
        with c.branch(c.compare("eq", loop.index, 3)):
            c.store(b, c.reserve(out))
    check(marked(k, "bind_cb", "ttl.scratch"), "ttmetal", tolerance=0, optimize=optimize)


def test_a_constant_tile_is_not_made_of_an_f32():
    k = Kernel()
    x, out, c = k.buffer(dtype="f32"), k.buffer(dtype="f32"), k.compute
    k.feed(x, blocks=1)
    k.drain(out, blocks=1)
    third = c.block_op("ttl.fill 0.333333 {ttl.constant_tile} : {}", (1, 1), "f32")
    c.store(c.binary("add", c.wait(x), third), c.reserve(out))
    check(k, "ttmetal", tolerance=1e-7)


def test_the_compute_thread_cannot_wrap_a_window():
    k = Kernel()
    x, out, c = k.buffer(count=3), k.buffer(), k.compute
    k.feed(x, blocks=6)
    k.drain(out, blocks=3)
    with c.loop(3):
        a, b = c.wait(x), c.wait(x)
        c.store(c.binary("max", b, a), c.reserve(out))
    text = ttl.to_text(ttl.run_passes(module_of(k), "ttl-auto-sync"))
    wrapping = re.sub(r"(ttl.cb_wait %cb0 \{.*?)\}", r"\1, wraps}", text)
    assert wrapping != text
    check(wrapping, "ttmetal", tolerance=0)


def test_an_unproven_mark_goes_once_there_is_a_proof():
    text = negating(2)[0].text().replace("attributes {", 'attributes {ttl.unproven = ["progress"], ', 1)
    with ttl.collect_diagnostics():
        assert "ttl.unproven" not in ttl.to_text(ttl.run_passes(ttl.parse(text), "ttl-verify-protocol"))


def summing(order):
    """The compute thread adds blocks from 40 buffers, which it takes in `order`."""
    k = Kernel()
    inputs, out, c = [k.buffer(dtype="f32") for _ in range(40)], k.buffer(dtype="f32"), k.compute
    k.feed(*inputs, blocks=3)
    k.drain(out, blocks=3)
    with c.loop(3):
        total = c.reserve(out)
        for number in order:
            c.store(c.scale(c.wait(inputs[number]), number), total, accumulate=True)
    return k


@both_levels
def test_buffers_between_threads_take_turns(optimize):
    check(summing([n ^ 1 for n in range(40)]), "ttmetal", tolerance=1e-5, optimize=optimize)


def test_buffers_that_are_all_live_are_refused():
    assert "needs 41 buffers at once, but wormhole has 32" in refusal(summing(reversed(range(40))))


def test_a_high_index_is_renumbered():
    k, out = negating(2)
    k.drain(out, blocks=2)
    module = ttl.parse(k.text().replace("cb_index = 1,", "cb_index = 70,"))
    result = ttl.run(ttl.compile(module, "ttmetal"))
    assert_same(result, ttl.run(module, result.inputs), 0)
