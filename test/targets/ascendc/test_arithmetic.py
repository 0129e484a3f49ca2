"""Kernels that strain the placement of values and the size of strips, run on the host model."""

import re

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import check, module_of
from ttl_compiler.dialects import ttl as dialect
from ttl_compiler.targets.ascendc.planning.formulas import SUPPORT


def mapped(build, shape=(1, 1), dtype="f32", out_shape=None, count=2):
    """A kernel that stores `build(compute, block)` for each of two blocks."""
    k = Kernel()
    x, out = k.buffer(shape, dtype, count), k.buffer(out_shape or shape, dtype, count)
    k.feed(x, blocks=2)
    k.drain(out, blocks=2)
    with k.compute.loop(2):
        block, result = k.compute.wait(x), k.compute.reserve(out)
        k.compute.store(build(k.compute, block), result)
    return k


def run(kernel, *inputs):
    with ttl.collect_diagnostics():
        [values] = ttl.run(ttl.compile(module_of(kernel), "ascendc"), inputs).outputs.values()
    return values


def test_every_arithmetic_op_is_supported():
    names = {op.name for op in dialect.DIALECT.operations if issubclass(op, dialect.ArithmeticOp)}
    assert names <= SUPPORT.keys()


def test_expm1_is_accurate_near_zero():
    x = (np.geomspace(1e-20, 3, 2048) * np.resize([1, -1], 2048)).reshape(32, 64).astype(np.float32)
    got = run(mapped(lambda c, a: c.unary("expm1", a)), x)
    np.testing.assert_allclose(got, np.expm1(x.astype(np.float64)), rtol=2e-6)


def test_signbit_tells_the_zeros_and_infinities_apart():
    x = np.resize(np.float32([0.0, -0.0, np.inf, -np.inf, 1e-45, -1e-45, 3e38, -3e38]), (32, 64))
    np.testing.assert_array_equal(run(mapped(lambda c, a: c.unary("signbit", a)), x), np.signbit(x))


def test_select_ignores_nan_on_the_other_side():
    def build(c, a):
        return c.select(c.binary("ge", a, c.fill(0, a.shape, "f32")), c.unary("sqrt", a), a)

    check(mapped(build), "ascendc", tolerance=1e-6)


@pytest.mark.parametrize("axes", [[0], [1], [0, 1]])
@pytest.mark.parametrize("kind", ["sum", "max"])
def test_reductions_of_a_block_that_needs_strips(kind, axes):
    def build(c, a):
        reduced = c.reduce(kind, c.unary("tanh", a), axes)
        return c.binary("sub", a, c.broadcast(c.scale(reduced, 0.1), axes, a.shape))

    check(mapped(build, (3, 7), count=1), "ascendc", tolerance=1e-4)


@pytest.mark.parametrize("axes", [[0], [1], [0, 2], [0, 3], [1, 2, 3], [3]])
def test_broadcasts_of_rank_four(axes):
    shape = (2, 3, 2, 2)
    source = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    kernel = mapped(lambda c, a: c.broadcast(c.unary("exp", a), axes, shape), source, "bf16", shape)
    check(kernel, "ascendc")


def test_many_live_values_shrink_the_strips():
    def build(c, a):
        values = [c.unary("sin", c.scale(a, n / 8)) for n in range(40)]
        top = values[0]
        for value in values[1:]:
            top = c.binary("max", top, value)
        for value in values:
            top = c.binary("add", top, value)
        return top

    check(mapped(build, (2, 4)), "ascendc", tolerance=1e-4)


def test_a_long_chain_reuses_its_scratch():
    def build(c, a):
        for n in range(200):
            a = c.unary("abs", a) if n % 2 else c.scale(a, -1.001)
        return a

    # The two blocks become one of 8 KiB: two slots each way, and one temporary.
    assert "UB: 40960 of" in ttl.compile(module_of(mapped(build)), "ascendc").summary
    check(mapped(build), "ascendc", tolerance=1e-4)


def test_carried_values_change_places_at_once():
    k = Kernel()
    x, out, c = k.buffer(dtype="f32"), k.buffer(dtype="f32"), k.compute
    k.feed(x, blocks=5)
    k.drain(out, blocks=3)
    with c.loop(5, [c.fill(n, (1, 1), "f32") for n in (1, 2, 3)]) as loop:
        a, b, d = loop.carried
        loop.yields = [b, a, c.binary("add", c.transpose(d), c.binary("mul", a, c.wait(x)))]
    for value in loop.results:
        c.store(value, c.reserve(out))
    check(k, "ascendc", tolerance=1e-5)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(("rows", "width"), [(1, 2), (2, 4)])
def test_flash_attention(rows, width, optimize):
    k = Kernel()
    c, wide, scores = k.compute, (rows, width), (rows, 2)
    queries, keys, values, out = k.buffer(wide), k.buffer((2, width)), k.buffer((2, width)), k.buffer(wide)
    k.feed(queries, blocks=1)
    k.feed(keys, values, blocks=3)
    k.drain(out, blocks=1)
    q = c.wait(queries)
    with c.loop(3, [c.fill(-1e30, (rows, 1)), c.fill(0, (rows, 1)), c.fill(0, wide)]) as loop:
        top, total, sum_so_far = loop.carried
        s = c.scale(c.matmul(q, c.wait(keys), transpose_rhs=True), 0.1)
        new_top = c.binary("max", top, c.reduce("max", s, [1]))
        weights = c.unary("exp", c.binary("sub", s, c.broadcast(new_top, [1], scores)))
        fade = c.unary("exp", c.binary("sub", top, new_top))
        new_total = c.binary("add", c.binary("mul", total, fade), c.reduce("sum", weights, [1]))
        faded = c.binary("mul", sum_so_far, c.broadcast(fade, [1], wide))
        loop.yields = [new_top, new_total, c.binary("add", faded, c.matmul(weights, c.wait(values)))]
    _, total, weighted = loop.results
    c.store(c.binary("div", weighted, c.broadcast(total, [1], wide)), c.reserve(out))
    messages = check(k, "ascendc", optimize=optimize)
    assert not any("vector unit" in message.message for message in messages)


def test_a_carried_sum_of_large_blocks_is_updated_in_place():
    k = Kernel()
    a, b, out, c = k.buffer((4, 4)), k.buffer((4, 4)), k.buffer((4, 4)), k.compute
    k.feed(a, b, blocks=2)
    k.drain(out, blocks=1)
    with c.loop(2, [c.fill(0, (4, 4))]) as loop:
        loop.yields = [c.binary("add", loop.carried[0], c.matmul(c.wait(a), c.transpose(c.wait(b))))]
    c.store(loop.results[0], c.reserve(out))
    check(k, "ascendc")


def test_a_value_shared_by_two_stores_is_recomputed_when_it_cannot_be_kept():
    k = Kernel()
    x, first, second = (k.buffer((3, 5), "f32", 1) for _ in range(3))
    k.feed(x, blocks=1)
    k.drain(first, second, blocks=1)
    c = k.compute
    block, one, other = c.wait(x), c.reserve(first), c.reserve(second)
    shared = c.unary("exp", block)
    c.store(shared, one)
    c.store(c.binary("mul", shared, block), other)
    check(k, "ascendc", tolerance=1e-5)


def test_a_value_with_no_room_is_kept_in_the_workspace():
    messages = check(mapped(lambda c, a: c.transpose(c.unary("exp", a)), (4, 4)), "ascendc", tolerance=1e-5)
    assert sum("no room for this value" in message.message for message in messages) == 1


def test_a_loop_counter_becomes_a_float():
    k = Kernel()
    out, c = k.buffer(dtype="f32"), k.compute
    k.drain(out, blocks=3)
    with c.loop(3) as loop:
        number = c.op(f"arith.index_cast {loop.index} : index to i64", "i64")
        scalar = c.op(f"arith.sitofp {number} : i64 to f32", "f32")
        c.store(c.block_op(f"ttl.splat {scalar} : {{}}", (1, 1), "f32"), c.reserve(out))
    check(k, "ascendc", tolerance=0)


@pytest.mark.parametrize(("kind", "tiles"), [("sum", 3), ("max", 4), ("max", 66), ("sum", 257)])
def test_a_row_is_folded_before_it_is_reduced(kind, tiles):
    """By a call for each run of columns, for each row, and for each 255 runs of a row."""
    x = np.random.default_rng(0).integers(-9000, 0, (32, 64 * tiles)).astype(np.float32) // 64
    got = run(mapped(lambda c, a: c.reduce(kind, a, [1]), (1, tiles), out_shape=(1, 1), count=1), x)
    np.testing.assert_array_equal(got[:, ::32], getattr(x.reshape(32, 2, -1), kind)(2))


@pytest.mark.parametrize(("last", "homes"), [("second", 1), ("first", 2)])
def test_a_kept_value_overwrites_only_one_that_is_dead(last, homes):
    k = Kernel()
    x, outs = k.buffer((1, 1), "f32"), [k.buffer((1, 1), "f32") for _ in range(4)]
    k.feed(x, blocks=1)
    values = {"first": k.compute.unary("neg", k.compute.wait(x))}
    k.compute.store(values["first"], k.compute.reserve(outs[0]))
    values["second"] = k.compute.unary("square", values["first"])
    for out, name in zip(outs[1:], ("second", "second", last), strict=True):
        k.compute.store(values[name], k.compute.reserve(out))
    for out in outs:
        k.drain(out, blocks=1)
    compiled, given = ttl.compile(module_of(k), "ascendc"), np.arange(1024.0).reshape(32, 32)
    assert f"InitBuffer(scratch, {4096 * homes})" in compiled.files["kernel.cpp"]
    *_, got = ttl.run(compiled, [given]).outputs.values()
    np.testing.assert_array_equal(got, given**2 if last == "second" else -given)


@pytest.mark.parametrize(("tiles", "calls"), [((1, 4), 2), ((1, 64), 2), ((1, 3), 0)])
def test_a_binary_op_reads_a_broadcast_by_strides_of_zero(tiles, calls):
    """By a call for each run of columns or for each row, unless the runs are ragged."""

    def build(c, a):
        column, row = (c.broadcast(c.reduce("max", a, [axis]), [axis], tiles) for axis in (1, 0))
        return c.binary("sub", row, c.binary("sub", a, column))

    kernel = mapped(build, tiles, count=1)
    x = np.random.default_rng(0).integers(0, 9000, (32, 2, 32 * tiles[1])).astype(np.float32)
    with ttl.collect_diagnostics():
        compiled = ttl.compile(module_of(kernel), "ascendc")
    assert len(re.findall(r"Sub\([^;]*BinaryRepeatParams", compiled.files["kernel.cpp"])) == calls
    [got] = ttl.run(compiled, [x.reshape(32, -1)]).outputs.values()
    np.testing.assert_array_equal(got.reshape(x.shape), x.max(0) - (x - x.max(2, keepdims=True)))
