"""NaN, and values that are parked, against NumPy in float64."""

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import module_of
from ttl_compiler.arrays import round_to

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def run(source, *inputs, **options):
    with ttl.collect_diagnostics():
        return list(ttl.run(ttl.compile(module_of(source), "ascendc", **options), inputs).outputs.values())


def two_blocks(dtype, build, shape=(1, 1), count=2):
    """A kernel that stores `build(compute, buffer)`, where the buffer brings two blocks."""
    k = Kernel()
    x, out = k.buffer(shape, dtype, count), k.buffer(shape, dtype, count)
    k.feed(x, blocks=2)
    k.drain(out, blocks=1)
    k.compute.store(build(k.compute, x), k.compute.reserve(out))
    return k


def test_fast_math_says_that_angles_are_limited():
    kernel = two_blocks("f32", lambda c, x: c.unary("sin", c.binary("add", c.wait(x), c.wait(x))))
    with ttl.collect_diagnostics() as messages:
        ttl.compile(module_of(kernel), "ascendc", fast_math=True)
    assert ["beyond ±65504" in message.message for message in messages] == [True]


def test_nan_is_unequal_and_true():
    def build(c, x):
        a, b = c.wait(x), c.wait(x)
        constant = c.fill(np.float32(5), a.shape, "f32")
        unequal = c.binary("add", c.binary("ne", a, b), c.scale(c.binary("ne", a, constant), 2))
        return c.select(b, c.select(c.binary("ne", b, b), c.scale(constant, 4), unequal), constant)

    values = np.float32([np.nan, 0, 5, np.inf])
    a, b = np.resize(np.repeat(values, 4), (32, 32)), np.resize(values, (32, 32))
    want = np.where(b != 0, np.where(b != b, 20, (a != b) + 2 * (a != 5)), 5)
    np.testing.assert_array_equal(run(two_blocks("f32", build), np.hstack([a, b]))[0], want)


def through_a_loop(c, total):
    with c.loop(3, [total]) as loop:
        loop.yields = [c.unary("abs", loop.carried[0])]
    return loop.results[0]


def through_a_branch(c, total):
    with c.branch(c.compare("eq", c.core("x"), 0)) as branch:
        branch.yields = [total]
        c.otherwise(branch)
        branch.yields = [c.unary("neg", total)]
    return branch.results[0]


def through_transposes(c, total):
    return c.transpose(c.transpose(total))


def test_values_stay_wide_wherever_they_are_parked():
    def build(c, x):
        large, small = c.wait(x), c.wait(x)
        value = c.binary("add", large, small)
        for park in (through_a_loop, through_a_branch, through_transposes):
            value = park(c, value)
        return c.binary("sub", value, large)

    small = np.resize(np.arange(7, dtype=np.float32) / 8, (32, 32))
    [got] = run(two_blocks("bf16", build), np.hstack([np.full((32, 32), 4096, np.float32), small]))
    np.testing.assert_array_equal(got, small)


def test_a_half_chain_neither_rounds_nor_overflows_on_the_way():
    text = """func.func @f(%x: T, %y: T) -> (T, T, T) {
      %square = arith.mulf %x, %x : T
      %root = math.sqrt %square : T
      %sum = arith.addf %x, %y : T
      %rest = arith.subf %sum, %x : T
      %kept = arith.divf %square, %x : T
      return %root, %rest, %kept : T, T, T
    }""".replace("T", "tensor<64xf16>")
    x, y = np.full(64, 4096, np.float32), np.arange(64, dtype=np.float32) / 8
    np.testing.assert_array_equal(run(text, x, y), [x, y, x])


def test_a_splat_is_rounded_to_its_type():
    def build(c, x):
        number = c.op("arith.constant 1.001 : f32", "f32")
        splat = c.block_op(f"ttl.splat {number} : {{}}", (1, 1), "bf16")
        return c.binary("sub", splat, c.binary("mul", c.wait(x), c.wait(x)))

    np.testing.assert_array_equal(run(two_blocks("bf16", build), np.ones((32, 64), np.float32))[0], 0)


def crowded(kind, iterations):
    """Two blocks of 50 KiB and a carried value, for which there is room only in bf16."""
    k = Kernel()
    x, out, c = k.buffer((5, 5), count=1), k.buffer((5, 5), count=1), k.compute
    k.feed(x, blocks=iterations)
    k.drain(out, blocks=1)
    with c.loop(iterations, [c.fill(0, (5, 5))]) as loop:
        loop.yields = [c.binary(kind, loop.carried[0], c.wait(x))]
    c.store(loop.results[0], c.reserve(out))
    return k


def test_a_carried_maximum_needs_no_wide_home():
    x = round_to(np.random.default_rng(0).uniform(0, 1, (160, 160 * 9)), "bf16")
    np.testing.assert_array_equal(run(crowded("max", 9), x)[0], x.reshape(160, 9, 160).max(1))


def test_a_sum_with_no_room_is_rounded_only_if_it_is_short():
    with ttl.collect_diagnostics() as messages:
        ttl.compile(module_of(crowded("add", 2)), "ascendc")
    assert ["kept in bf16" in message.message for message in messages] == [True]
    with ttl.collect_diagnostics() as messages:
        ttl.compile(module_of(crowded("add", 600)), "ascendc")
    assert ["keeps in a workspace" in message.message for message in messages] == [True]


def test_infinity_and_nan_are_made_from_bits_and_the_pipe_is_no_member():
    text = """func.func @f(%x: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
      %half = arith.constant dense<0.5> : tensor<64xf32>
      %root = math.powf %x, %half : tensor<64xf32>
      %is = math.isinf %x : tensor<64xf32>
      %r = arith.select %is, %half, %x : tensor<64xi1>, tensor<64xf32>
      return %root, %r : tensor<64xf32>, tensor<64xf32>
    }"""
    source = ttl.compile(module_of(text), "ascendc").files["kernel_body.h"]
    for bits in ("7f800000", "ff800000", "7fc00000"):
        assert f"GetScalarBitcodeValue<uint32_t, float>(0x{bits}u)" in source
    assert "__builtin" not in source
    assert source.index("TPipe pipe;") > source.index("void KernelBody")
