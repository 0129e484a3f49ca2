"""Kernels that are hard to place, run on the host model and compared with the interpreter."""

import functools
import json

import numpy as np
import pytest
from hypothesis import given, settings

import ttl_compiler as ttl
from support.builder import Kernel
from support.expressions import expressions
from support.running import check, module_of, refusal

both_levels = pytest.mark.parametrize("optimize", [True, False], ids=["O1", "O0"])


def mapped(function, *shapes, dtype="bf16", blocks=2, count=2):
    """A kernel that stores `function(thread, *blocks)` for each set of input blocks."""
    k = Kernel()
    inputs = [k.buffer(shape, dtype, count) for shape in shapes]
    k.feed(*inputs, blocks=blocks)
    c = k.compute
    with c.loop(blocks):
        value = function(c, *map(c.wait, inputs))
        out = k.buffer(value.shape, value.dtype, count)
        c.store(value, c.reserve(out))
    k.drain(out, blocks=blocks)
    return k


def files(kernel, **options):
    return ttl.compile(module_of(kernel), "ttmetal", **options).files


def buffers(kernel):
    return json.loads(files(kernel)["program.json"])["buffers"]


def fold(c, kind, values):
    return functools.reduce(lambda a, b: c.binary(kind, a, b), values)


@settings(max_examples=max(settings.default.max_examples // 8, 1))
@given(expressions(max_steps=12, max_tiles=9))
def test_random_graphs_agree_with_the_interpreter(case):
    check(case.text, "ttmetal", case.inputs, case.tolerance)


@pytest.mark.long
@settings(max_examples=max(settings.default.max_examples // 25, 1))
@given(expressions(max_steps=12))
def test_random_graphs_agree_without_optimisation(case):
    check(case.text, "ttmetal", case.inputs, case.tolerance, optimize=False)


@pytest.mark.parametrize(("dtype", "optimize"), [("bf16", True), ("bf16", False), ("f32", True)])
def test_flash_attention_carries_its_max_sum_and_output(dtype, optimize):
    k = Kernel()
    queries, keys, values, out = (k.buffer(shape, dtype) for shape in ((2, 2), (3, 2), (3, 3), (2, 3)))
    k.feed(queries, blocks=1)
    k.feed(keys, values, blocks=4)
    k.drain(out, blocks=1)
    c = k.compute
    q = c.wait(queries)
    start = c.fill(-1e30, (2, 1), dtype), c.fill(0.0, (2, 1), dtype), c.fill(0.0, (2, 3), dtype)
    with c.loop(4, carry=start) as loop:
        top, total, mixed = loop.carried
        scores = c.scale(c.matmul(q, c.transpose(c.wait(keys))), 0.125)
        new_top = c.binary("max", top, c.reduce("max", scores, [1]))
        weights = c.unary("exp", c.binary("sub", scores, c.broadcast(new_top, [1], (2, 3))))
        decay = c.unary("exp", c.binary("sub", top, new_top))
        total = c.binary("add", c.binary("mul", total, decay), c.reduce("sum", weights, [1]))
        mixed = c.binary("mul", mixed, c.broadcast(decay, [1], (2, 3)))
        loop.yields = [new_top, total, c.binary("add", mixed, c.matmul(weights, c.wait(values)))]
    _, total, mixed = loop.results
    c.store(c.binary("div", mixed, c.broadcast(total, [1], (2, 3))), c.reserve(out))
    check(k, "ttmetal", tolerance=4e-2 if dtype == "bf16" else 5e-3, optimize=optimize)


def many_live(count):
    def function(c, x):
        values = [c.unary("sin", c.scale(x, 1 + n / 16)) for n in range(count)]
        top = fold(c, "max", values)
        return fold(c, "max", [c.binary("mul", value, top) for value in values])

    return function


@pytest.mark.parametrize(("dtype", "tolerance"), [("bf16", 4e-2), ("f32", 1e-5)])
def test_more_live_values_than_slots_or_buffers_spill_a_tile_at_a_time(dtype, tolerance):
    k = mapped(many_live(48), (6, 7), dtype=dtype, blocks=1)
    assert len(buffers(k)) <= 32
    check(k, "ttmetal", tolerance=tolerance)


def test_forty_reductions_that_are_live_together_share_buffers():
    def function(c, x):
        tops = [c.reduce("max", c.scale(x, (n - 20) / 16), [n % 2]) for n in range(40)]
        return fold(c, "max", [c.broadcast(top, [n % 2], x.shape) for n, top in enumerate(tops)][::-1])

    check(mapped(function, (2, 3)), "ttmetal")


def test_a_long_chain_reuses_its_buffers():
    def function(c, x):
        for _ in range(60):
            x = c.transpose(c.unary("neg", x))
        return x

    k = mapped(function, (2, 3))
    assert len(buffers(k)) == 4
    check(k, "ttmetal", tolerance=0)


def test_a_chain_of_thousands_of_ops_needs_no_recursion():
    def function(c, x):
        return functools.reduce(lambda value, _: c.unary("neg", value), range(3000), x)

    assert files(mapped(function, (1, 1)))["compute.cpp"].count("negative_tile(0)") == 3000


@both_levels
def test_one_f32_buffer_feeds_the_sfpu_exactly_and_the_fpu_too(optimize):
    def function(c, x):
        cut = c.binary("add", c.matmul(x, x), c.broadcast(c.reduce("sum", x, [0]), [0], x.shape))
        return c.binary("add", c.scale(cut, 1e-6), c.transpose(x))

    check(mapped(function, (3, 3), dtype="f32"), "ttmetal", tolerance=1e-6, optimize=optimize)


def test_a_narrowing_cast_inside_an_expression_rounds():
    def function(c, x):
        return c.binary("sub", x, c.typecast(c.typecast(x, "bf16"), "f32"))

    check(mapped(function, (1, 2), dtype="f32"), "ttmetal", tolerance=1e-6)


def test_a_value_equals_its_own_maximum_somewhere():
    def function(c, x):
        y = c.unary("tanh", c.matmul(x, x))
        return c.reduce("max", c.binary("eq", y, c.broadcast(c.reduce("max", y, [1]), [1], y.shape)), [1])

    check(mapped(function, (2, 2)), "ttmetal", tolerance=0)


def test_a_bf16_broadcast_keeps_infinities():
    k = mapped(lambda c, x: c.unary("recip", c.broadcast(x, [1], (1, 1))), (1, 1), blocks=1)
    x = np.tile(np.float32([0.0, -2.0, np.inf, -np.inf])[:, None], (8, 32))
    (got,) = ttl.run(ttl.compile(module_of(k), "ttmetal"), {"arg0": x}).outputs.values()
    np.testing.assert_array_equal(got[:4, 5], [np.inf, -0.5, 0, 0])


@both_levels
def test_broadcasts_of_higher_rank(optimize):
    def function(c, x, planes, rows):
        spread = c.broadcast(planes, [0], x.shape), c.broadcast(rows, [1, 2], x.shape)
        return c.binary("sub", spread[0], c.binary("mul", x, spread[1]))

    check(mapped(function, (2, 3, 2, 5), (1, 3, 2, 5), (2, 1, 1, 5)), "ttmetal", optimize=optimize)


def test_products_in_a_long_expression_start_from_a_clean_slot():
    def function(c, x, y):
        terms = [c.unary("tanh", c.binary("mul", *pair)) for pair in ((x, y), (x, x), (y, y))]
        return fold(c, "sub", [*terms, c.unary("tanh", c.matmul(x, y))])

    check(mapped(function, (5, 5), (5, 5)), "ttmetal", tolerance=3e-2)


def test_a_wide_sum_stays_accurate():
    k = mapped(lambda c, x: c.reduce("sum", c.unary("abs", x), [0, 1]), (12, 16), blocks=1, count=1)
    check(k, "ttmetal", tolerance=5e-3)


@both_levels
def test_whether_a_store_is_the_first_is_decided_at_run_time(optimize):
    k = Kernel(grid=(1, 1))
    x, out = k.buffer((1, 9), count=2), k.buffer((1, 9), count=2)
    k.feed(x, blocks=12)
    k.drain(out, blocks=6)
    c = k.compute
    with c.loop(3) as outer:
        first, second = c.reserve(out), c.reserve(out)
        with c.loop(4) as inner:
            block = c.wait(x)
            with c.branch(c.compare("sgt", inner.index, outer.index)) as branch:
                c.store(block, first, accumulate=True)
                c.otherwise(branch)
                c.store(c.unary("abs", block), second, accumulate=True)
    check(k, "ttmetal", optimize=optimize)


def test_carried_values_are_replaced_all_at_once():
    k = Kernel()
    x, out = k.buffer((1, 2)), k.buffer((1, 2))
    k.feed(x, blocks=3)
    k.drain(out, blocks=3)
    c = k.compute
    with c.loop(3) as outer:
        block = c.wait(x)
        with c.loop(outer.index, carry=[c.unary("abs", block), c.unary("neg", block)]) as loop:
            a, b = loop.carried
            with c.branch(c.compare("eq", loop.index, 0)) as branch:
                branch.yields = [c.binary("sub", a, b)]
                c.otherwise(branch)
                branch.yields = [a]
            loop.yields = [b, branch.results[0]]
        c.store(c.binary("sub", c.scale(loop.results[0], 3), loop.results[1]), c.reserve(out))
    check(k, "ttmetal")


def test_a_value_outlives_the_pop_that_the_writer_waits_for():
    k = Kernel()
    x, out = k.buffer(count=1), k.buffer(count=1)
    k.feed(x, blocks=2)
    k.drain(out, blocks=1)
    c = k.compute
    first = c.unary("exp", c.wait(x))
    c.pop(x)
    c.store(c.binary("sub", first, c.wait(x)), c.reserve(out))
    check(k, "ttmetal")


def test_a_scalar_made_in_a_profiling_region_is_used_after_it():
    k = Kernel()
    x = k.buffer()
    source, r = k.row_of(x, 4), k.reader
    name = 'say \\"*/\\" \\\\'
    r.line(f'ttl.signpost "{name}"')
    with r.loop(3, carry=[r.index(0)]) as loop:
        loop.yields = [r.arith("addi", loop.carried[0], loop.index)]
    r.line(f'ttl.signpost "{name}" {{is_end}}')
    r.read(source, [0, loop.results[0]], r.reserve(x))
    k.drain(x, blocks=1)
    check(k, "ttmetal", tolerance=0)


def test_scalar_arguments_and_selects_in_a_flat_kernel():
    text = """
    func.func @main(%class: tensor<?xbf16>, %alpha: bf16, %zone: f32) -> tensor<?xbf16> {
      %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
          iterator_types = ["parallel"]} ins(%class : tensor<?xbf16>) outs(%class : tensor<?xbf16>) {
      ^bb0(%x: bf16, %unused: bf16):
        %limit = arith.truncf %zone : f32 to bf16
        %low = arith.cmpf olt, %x, %limit : bf16
        %scaled = arith.mulf %x, %alpha : bf16
        %y = arith.select %low, %scaled, %x : bf16
        linalg.yield %y : bf16
      } -> tensor<?xbf16>
      return %0 : tensor<?xbf16>
    }"""
    x = np.linspace(-2, 2, 70_001, dtype=np.float32)
    check(text, "ttmetal", [x, np.float32(0.25), np.float32(0.3)], tolerance=0, cores=6)


def test_intermediates_that_do_not_fit_are_refused_with_their_bytes():
    k = mapped(lambda c, x: c.transpose(c.unary("exp", x)), (16, 16), count=1)
    message = refusal(k)
    assert "needs 1048576 bytes for its buffers and 524288 more for intermediates" in message
    assert "this intermediate takes 524288 bytes" in message


def test_too_many_buffers_are_refused():
    def function(c, *blocks):
        return c.transpose(fold(c, "max", blocks))

    k = mapped(function, *[(1, 1)] * 31)
    assert "needs 32 buffers and 1 more for intermediates (2048 bytes), but wormhole has 32" in refusal(k)
    assert files(k, chip="blackhole")


def test_a_constant_takes_no_buffer_where_none_is_left():
    k = Kernel()
    *inputs, out = (k.buffer((2, 2)) for _ in range(32))
    k.feed(*inputs, blocks=1)
    k.drain(out, blocks=1)
    c = k.compute
    block = c.reserve(out)
    c.store(c.binary("add", fold(c, "max", [*map(c.wait, inputs)]), c.fill(1.0, (2, 2))), block)
    assert len(buffers(k)) == 32


@pytest.mark.parametrize("holds_first", [False, True], ids=["wrapping window", "private copy"])
def test_a_writer_addresses_blocks_that_no_window_can_hold(holds_first):
    k = Kernel()
    x, w = k.buffer((1, 2), count=3), k.writer
    k.feed(x, blocks=8)
    out = k.row_of(x, 8)
    if holds_first:
        first = w.wait(x)
        with w.loop(8, start=1) as loop:
            w.write(w.wait(x), out, k.starts(w, x, loop.index))
        w.write(first, out, [0, 0])
    else:
        with w.loop(8, step=2) as loop:
            for offset, block in enumerate([w.wait(x), w.wait(x)][::-1]):
                w.write(block, out, k.starts(w, x, w.arith("addi", loop.index, offset)))
    check(k, "ttmetal", tolerance=0, grow_rings=False)
