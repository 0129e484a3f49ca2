"""The accuracy rules on Tensix, against NumPy in float64. Each kernel holds many expressions."""

import json
import math

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.cases import rounded
from support.running import module_of

both_levels = pytest.mark.parametrize("optimize", [True, False], ids=["O1", "O0"])
BF16 = 2.0**-8
"""One rounding."""
AXES = [(0,), (1,), (0, 1)]


def kernel(function, *arrays, dtype="bf16", count=1):
    """Each array is one block, and each value that `function(thread, *blocks)` gives goes to a tensor."""
    k = Kernel()
    inputs = [k.buffer((len(array) // 32, array.shape[1] // 32), dtype, count) for array in arrays]
    k.feed(*inputs, blocks=1)
    outputs = []
    for value in function(k.compute, *map(k.compute.wait, inputs)):
        outputs.append(k.buffer(value.shape, value.dtype, count))
        k.compute.store(value, k.compute.reserve(outputs[-1]))
    k.drain(*outputs, blocks=1)
    return k


def compiled(function, *arrays, dtype="bf16", count=1, **options):
    with ttl.collect_diagnostics() as messages:
        made = ttl.compile(
            module_of(kernel(function, *arrays, dtype=dtype, count=count)), "ttmetal", **options
        )
    return made, messages


def results(function, *arrays, **options):
    made, _ = compiled(function, *arrays, **options)
    with ttl.collect_diagnostics() as messages:
        outputs = ttl.run(made, [array.astype(np.float32) for array in arrays]).outputs
    assert not messages
    return [outputs[f"arg{len(arrays) + index}"] for index in range(len(outputs))]


def settings(function, *arrays, **options):
    return json.loads(compiled(function, *arrays, **options)[0].files["program.json"])["kernels"][1]


def uniform(low, high, shape, dtype="bf16", seed=0):
    return rounded(np.random.default_rng(seed).uniform(low, high, shape), dtype).astype(np.float64)


def padded(values):
    """A reduction's result in its tiles."""
    return np.pad(values, [(0, -size % 32) for size in values.shape])


def spread(c, kind, x, axes=(1,)):
    return c.broadcast(c.reduce(kind, x, axes), axes, x.shape)


@both_levels
@pytest.mark.parametrize("shape", [(32, 32), (64, 160)])
def test_f32_maxima_and_broadcasts_keep_every_bit_and_sums_nearly(shape, optimize):
    def function(c, x):
        for axes in AXES:
            yield from (c.reduce("max", x, axes), c.reduce("sum", x, axes), spread(c, "max", x, axes))
        yield c.transpose(x)

    x = uniform(-3000, -1000, shape, "f32")
    *got, turned = results(function, x, dtype="f32", optimize=optimize)
    np.testing.assert_array_equal(turned, x.T)
    for axes, top, total, everywhere in zip(AXES, got[::3], got[1::3], got[2::3], strict=True):
        np.testing.assert_array_equal(top, padded(x.max(axes, keepdims=True)))
        np.testing.assert_allclose(total, padded(x.sum(axes, keepdims=True)), rtol=4e-7)
        np.testing.assert_array_equal(everywhere, np.broadcast_to(x.max(axes, keepdims=True), shape))


@both_levels
def test_bf16_chains_are_wide_wherever_they_wait(optimize):
    def function(c, x, y):
        large = c.fill(1024.0, x.shape)
        yield c.binary("sub", c.binary("add", y, large), large)
        yield c.binary("sub", c.transpose(c.transpose(c.binary("add", x, y))), x)
        yield c.binary("sub", x, c.scale(spread(c, "sum", x), 1 / 64))
        mean, squares = (c.scale(spread(c, "sum", v), 1 / 64) for v in (x, c.binary("mul", x, x)))
        yield c.binary("sub", squares, c.binary("mul", mean, mean))
        yield c.reduce("sum", c.binary("sub", c.binary("add", x, y), x), [0, 1])
        yield c.unary("exp", c.binary("add", c.fill(64.0, x.shape), y))
        product = c.binary("mul", x, y)
        yield c.binary("eq", product, spread(c, "max", product))

    x, y = uniform(240, 256, (64, 64)), uniform(0.25, 0.5, (64, 64), seed=1)
    variance = np.broadcast_to(x.var(1, keepdims=True), x.shape)
    total, top = padded(y.sum(keepdims=True)), (x * y).max(1, keepdims=True)
    wanted = [y, y, x - x.mean(1, keepdims=True), variance, total, np.exp(64 + y), x * y == top]
    for got, want in zip(results(function, x, y, optimize=optimize), wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1.2 * BF16)


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"fast_math": True}], ids=str)
def test_what_a_loop_carries_or_a_branch_yields_is_wide(options):
    def function(c, x):
        product = c.matmul(x, x)
        with c.loop(600, carry=[c.fill(0.0, x.shape), c.unary("abs", x), c.unary("abs", x), product]) as loop:
            total, decayed, mean, products = loop.carried
            with c.branch(c.compare("slt", loop.index, 300)) as branch:
                branch.yields = [c.scale(decayed, 0.999)]
                c.otherwise(branch)
                branch.yields = [decayed]
            mean = c.binary("add", c.scale(mean, 0.999), c.scale(x, 0.002))
            products = c.binary("add", products, c.matmul(x, x))
            loop.yields = [c.binary("add", total, x), *branch.results, mean, products]
        return loop.results

    x = np.rint(uniform(0.5, 1.5, (32, 32)) * 16) / 16
    wanted = [600 * x, x * 0.999**300, x * (2 - 0.999**600), 601 * x @ x]
    for got, want in zip(results(function, x, **options), wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1.2 * BF16)


@pytest.mark.parametrize("dtype", ["bf16", "f32"])
def test_a_mask_of_minus_infinity_passes_through_a_softmax(dtype):
    def function(c, x, mask):
        scores = c.binary("mul", c.binary("add", x, mask), c.fill(0.125, x.shape, dtype))
        top = spread(c, "max", scores)
        weights = c.unary("exp", c.binary("sub", scores, top))
        yield c.binary("div", weights, spread(c, "sum", weights))
        yield from (scores, spread(c, "max", mask, (0,)), c.binary("mul", mask, c.fill(0.5, x.shape, dtype)))

    x, mask = uniform(-40, 40, (64, 128), dtype), np.triu(np.full((64, 128), -np.inf), 1)
    weights = np.exp((x + mask) / 8)
    wanted = [weights / weights.sum(1, keepdims=True), (x + mask) / 8, mask.max(0) + 0 * x, mask]
    for got, want in zip(results(function, x, mask, dtype=dtype), wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1.6 * BF16 if dtype == "bf16" else 2e-6)


def test_a_quotient_is_exact_wherever_a_later_op_could_tell():
    k = Kernel()
    source, own, *outputs = (k.buffer((1, 1), "f32") for _ in range(6))
    k.feed(source, blocks=1)
    k.drain(*outputs, blocks=1)
    c = k.compute
    x, one = c.wait(source), c.fill(1.0, (1, 1), "f32")

    def share():
        return c.binary("div", x, c.broadcast(x, [1], x.shape))

    c.store(share(), c.reserve(own))
    with c.loop(3, carry=[one, one]) as loop:
        loop.yields = [share(), loop.carried[0]]
    values = (
        c.unary("floor", c.wait(own)),
        c.unary("sqrt", c.binary("sub", one, loop.results[1])),
        c.unary("log", share()),
        c.unary("frac", c.binary("div", x, c.fill(41.0, (1, 1), "f32"))),
    )
    for value, out in zip(values, outputs, strict=True):
        c.store(value, c.reserve(out))
    rows = np.repeat(41 * np.arange(1, 33, dtype=np.float32)[:, None], 32, 1)
    got = ttl.run(ttl.compile(module_of(k), "ttmetal"), [rows]).outputs
    assert [set(got[f"arg{index}"].ravel()) for index in range(1, 5)] == [{1}, {0}, {0}, {0}]


def test_comparisons_with_a_constant_see_nan_and_infinity():
    kinds = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "ge": np.greater_equal}

    def function(c, x):
        numbers = c.fill(1.0, x.shape, "f32"), c.block_op("ttl.fill 0x7F800000 : {}", x.shape, "f32")
        return [c.binary(kind, x, number) for kind in kinds for number in numbers]

    x = np.resize([np.nan, -np.nan, np.inf, -np.inf, 0, 1, 2], (32, 32))
    wanted = [compare(x, number) for compare in kinds.values() for number in (1, np.inf)]
    np.testing.assert_array_equal(results(function, x, dtype="f32"), wanted)


def test_f32_functions_take_their_accurate_forms():
    def function(c, x, whole):
        yield from (c.unary("recip", x), c.unary("erf", x), c.unary("exp2", whole), c.binary("div", x, x))

    x, whole = uniform(-4, 4, (32, 32), "f32"), np.resize(np.arange(-126.0, 128), (32, 32))
    recip, erf, powers, ones = results(function, x, whole, dtype="f32")
    np.testing.assert_allclose([recip, erf], [1 / x, np.vectorize(math.erf)(x)], rtol=1e-6)
    np.testing.assert_array_equal([powers, ones], [2**whole, x / x])


@pytest.mark.parametrize(
    ("function", "wide"),
    [
        (lambda c, x: [c.binary("add", x, x), c.unary("exp", c.unary("abs", x))], False),
        (lambda c, x: [c.select(c.binary("lt", x, spread(c, "max", x)), x, c.unary("neg", x))], False),
        (lambda c, x: [c.scale(x, 0.97)], True),
        (lambda c, x: [c.unary("exp", c.unary("exp", x))], True),
    ],
    ids=["one rounding", "none", "a truncation", "two roundings"],
)
def test_dst_has_16_bits_only_where_nothing_can_drift(function, wide):
    assert settings(function, np.ones((32, 32)))["fp32_dest_acc_en"] == wide


def test_the_fidelity_avoids_wormholes_fault_and_products_stay_exact():
    def function(c, x, y):
        yield from (c.matmul(x, x), c.binary("sub", c.binary("mul", x, x), y))

    x = uniform(1, 2, (32, 32))
    y = rounded(x * x, "bf16").astype(np.float64)
    chosen = [
        settings(function, x, y, **options) for options in ({}, {"chip": "blackhole"}, {"fast_math": True})
    ]
    assert [entry["math_fidelity"] for entry in chosen] == ["HiFi3", "HiFi4", "HiFi2"]
    assert settings(lambda c, x: [c.binary("mul", x, x)], x)["math_fidelity"] == "HiFi4"
    np.testing.assert_allclose(results(function, x, y)[1], x * x - y, rtol=BF16)


def test_the_limits_of_the_hardware_get_remarks():
    def function(c, x):
        wide = c.typecast(x, "f32")
        yield from (c.matmul(x, x), c.binary("add", x, x), c.binary("ne", wide, c.unary("exp", wide)))
        yield from (c.matmul(c.unary("exp", wide), wide), c.binary("ne", x, x), c.unary("signbit", x))
        yield c.unary("sin", x)

    _, messages = compiled(function, np.ones((32, 32)))
    assert [(message.severity, bool(message.position)) for message in messages] == [("remark", True)] * 4
    for message, words in zip(
        messages, ("10 bits of mantissa", "a bf16 NaN", "a bf16 -0", "300,000 radians"), strict=True
    ):
        assert words in message.message


def test_an_intermediate_stays_bf16_if_room_is_short_and_no_user_can_tell():
    def function(c, x):
        return [c.transpose(c.unary("exp", x))]

    x = uniform(-2, 2, (448, 448))
    np.testing.assert_allclose(results(function, x)[0], np.exp(x).T, rtol=2 * BF16)


@pytest.mark.parametrize("dtype", ["bf16", "f32"])
def test_fast_math_is_faster_and_still_close(dtype):
    def function(c, x):
        weights = c.unary("exp", c.binary("sub", x, spread(c, "max", x)))
        yield c.unary("asin", c.binary("div", weights, spread(c, "sum", weights)))

    x = uniform(-2, 2, (64, 128), dtype)
    runs = [ttl.run(compiled(function, x, dtype=dtype, fast_math=fast)[0], [x]) for fast in (False, True)]
    assert runs[1].stats["model_cycles"] < 0.8 * runs[0].stats["model_cycles"]
    want = np.arcsin(np.exp(x) / np.exp(x).sum(1, keepdims=True))
    np.testing.assert_allclose(runs[1].outputs["arg1"], want, rtol=3 * BF16)


@pytest.mark.parametrize("dtype", ["bf16", "f32"])
def test_infinite_divisors_minus_zero_and_sines_of_one_give_no_nan(dtype):
    def function(c, x, angle):
        one = c.fill(1.0, x.shape, dtype)
        yield c.binary("div", one, c.binary("add", one, c.unary("exp", x)))
        zero = c.unary("neg", c.unary("relu", c.unary("neg", x)))
        yield from (c.unary("sqrt", zero), c.unary("sign", zero), c.unary("acos", c.unary("sin", angle)))

    x, angle = uniform(90, 200, (32, 32), dtype), uniform(1.5705, 1.5711, (32, 32), dtype)
    *zeros, rest = results(function, x, angle, dtype=dtype)
    np.testing.assert_array_equal(zeros, 0)
    np.testing.assert_allclose(rest, abs(np.pi / 2 - angle), atol=7e-4)


def test_f32_maxima_and_quotients_keep_a_nan():
    kinds = {"max": np.maximum, "min": np.minimum, "div": np.divide}
    values = [np.nan, -np.nan, 0, -0.0, 2, np.inf, -np.inf, -4]
    x, y = np.resize(np.repeat(values, 8), (32, 32)), np.resize(values, (32, 32))
    got = results(lambda c, a, b: [c.binary(kind, a, b) for kind in kinds], x, y, dtype="f32")
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(got, [function(x, y) for function in kinds.values()])


def test_an_f32_row_divided_by_its_maximum_reaches_one():
    x = uniform(1, 50, (64, 64), "f32")
    (got,) = results(lambda c, x: [c.binary("div", x, spread(c, "max", x))], x, dtype="f32")
    np.testing.assert_array_equal(got.max(1), 1)


def test_a_row_maximum_of_products_is_not_cut_to_bf16():
    def function(c, x):
        return [c.scale(spread(c, "max", c.binary("mul", x, x)), 0.97)]

    x = uniform(1, 2, (256, 64))
    (got,) = results(function, x)
    np.testing.assert_allclose(got, 0.97 * (x * x).max(1, keepdims=True) + 0 * x, rtol=1.4 * BF16)
