"""Functions over the whole range of f32, and values that are parked, against NumPy in float64."""

import math

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import module_of, refusal
from ttl_compiler.arrays import round_to

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COUNT = 32 * 1024
EDGES = [
    0,
    1e-45,
    1e-40,
    2.0**-126,
    0.5,
    0.625,
    1,
    1 - 2**-24,
    1 + 2**-23,
    2,
    3,
    3.4028235e38,
    np.inf,
    np.nan,
]
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)

UNARY = {
    **{
        name: getattr(np, name)
        for name in ["abs", "sqrt", "square", "exp", "exp2", "expm1", "log", "tanh", "sin", "cos", "tan"]
    },
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc", "sign")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")},
    "neg": np.negative,
    "recip": np.reciprocal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": erf,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * erfc(-x / math.sqrt(2)) / 2,
    "hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "frac": lambda x: x - np.trunc(x),
}
COMPOSED = {
    **{f"math.{name} %x": getattr(np, name) for name in ("log2", "log10", "log1p", "sinh", "cosh", "cbrt")},
    **{f"math.a{name}h %x": getattr(np, f"arc{name}h") for name in ("sin", "cos", "tan")},
    "math.erfc %x": erfc,
    "math.roundeven %x": np.rint,
    "math.round %x": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "math.powf %x, %eleven": lambda x: x**11,
    "math.powf %eleven, %x": lambda x: 11**x,
    "math.powf %x, %y": np.power,
    "math.atan2 %x, %y": np.arctan2,
    "math.copysign %x, %y": np.copysign,
    "math.fma %x, %y, %minus_rounded": lambda x, y: x * y - (x * y).astype(np.float32),
}


def sweep(seed, count=COUNT):
    """Edges, whole numbers, powers of two, angles beside multiples of pi/2, and all sizes, in both signs."""
    rng = np.random.default_rng(seed)
    turns = np.concatenate([np.arange(1, 300), rng.integers(300, 10**6, 300)])
    hardest_angle = 16367173 * 2.0**72
    fixed = [*EDGES, *range(160), *2.0 ** np.arange(-149, 128), *turns * (np.pi / 2), hardest_angle]
    rest = (count // 2 - len(fixed)) // 4 + 1
    spread = [2 ** rng.uniform(-149, 128, rest), *(rng.uniform(0, top, rest) for top in (1.5, 16, 110))]
    sizes = np.concatenate([fixed, *spread])[: count // 2]
    return np.concatenate([sizes, -sizes]).astype(np.float32)


def ulps(got, want):
    """The error of each element. Infinities and NaNs must be met."""
    rounded = want.astype(np.float32)
    error = np.abs(got - want) / np.spacing(np.minimum(np.abs(rounded), np.float32(3e38)))
    return np.where((got == rounded) | (np.isnan(got) & np.isnan(want)), 0, np.nan_to_num(error, nan=np.inf))


def assert_accurate(got, want, most, *inputs):
    errors = ulps(got, want)
    worst = errors.argmax()
    assert errors[worst] <= most, ([x[worst] for x in inputs], got[worst], want[worst])


def run(source, *inputs, **options):
    with ttl.collect_diagnostics():
        return list(ttl.run(ttl.compile(module_of(source), "ascendc", **options), inputs).outputs.values())


def unary_results(x, **options):
    """One kernel, which stores each function of each tile in turn."""
    k, tiles = Kernel(), x.size // 1024
    source, out = k.buffer(dtype="f32"), k.buffer(dtype="f32")
    k.feed(source, blocks=tiles)
    k.drain(out, blocks=tiles * len(UNARY))
    with k.compute.loop(tiles):
        block = k.compute.wait(source)
        for kind in UNARY:
            k.compute.store(k.compute.unary(kind, block), k.compute.reserve(out))
    [got] = run(k, x.reshape(32, -1), **options)
    by_kind = got.reshape(32, tiles, len(UNARY), 32).transpose(2, 0, 1, 3).reshape(len(UNARY), -1)
    return dict(zip(UNARY, by_kind, strict=True))


def composed_results(x, y):
    type = f"tensor<{x.size}xf32>"
    lines = [f"%r{n} = {op} : {type}" for n, op in enumerate(COMPOSED)]
    types = ", ".join([type] * len(lines))
    text = f"""func.func @f(%x: {type}, %y: {type}) -> ({types}) {{
      %eleven = arith.constant dense<11.0> : {type}
      %rounded = arith.mulf %x, %y : {type}
      %minus_rounded = arith.negf %rounded : {type}
      {" ".join(lines)}
      return {", ".join(f"%r{n}" for n in range(len(lines)))} : {types}
    }}"""
    return dict(zip(COMPOSED, run(text, x, y), strict=True))


def exponents(x):
    """Half take x to anywhere in f32's range, and the rest are whole or of any size."""
    rng = np.random.default_rng(2)
    within = rng.uniform(-150, 129, x.size) / np.log2(np.abs(x))
    choices = [within, within, np.round(within), rng.permutation(sweep(3, x.size))]
    return np.choose(rng.integers(0, 4, x.size), choices).astype(np.float32)


@pytest.fixture(scope="module")
def unary():
    return sweep(0), unary_results(sweep(0))


@pytest.fixture(scope="module")
def composed():
    x = sweep(1)
    return x, exponents(x), composed_results(x, exponents(x))


@pytest.mark.parametrize("kind", UNARY)
def test_a_function_is_good_to_a_few_units_everywhere(unary, kind):
    x, results = unary
    got, want = results[kind], UNARY[kind](x.astype(np.float64))
    assert_accurate(got, want, 7, x)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("op", COMPOSED)
def test_a_composed_function_is_good_to_a_few_units_everywhere(composed, op):
    x, y, results = composed
    inputs = [x, y] if "%y" in op else [x]
    want = COMPOSED[op](*(each.astype(np.float64) for each in inputs))
    known = (
        ~np.isnan(y) if "copysign" in op else np.abs(x * y) < 1e38 if "fma" in op else np.ones(x.size, bool)
    )
    assert_accurate(results[op][known], want[known], 6, *(each[known] for each in inputs))


@pytest.mark.parametrize("kind", ["erf", "tanh", "sin", "cos", "sigmoid", "hardsigmoid"])
def test_a_bounded_function_reaches_its_bound_and_stays_within_it(unary, kind):
    assert np.nanmax(np.abs(unary[1][kind])) == 1


def test_powers_of_two_are_exact(unary, composed):
    x, results = unary
    whole = (x == np.round(x)) & (np.abs(x) < 200)
    np.testing.assert_array_equal(results["exp2"][whole], np.exp2(x[whole].astype(np.float64)).astype("f"))
    x, _, results = composed
    power = np.frexp(x)[0] == 0.5
    assert power.sum() >= 277
    np.testing.assert_array_equal(results["math.log2 %x"][power], np.frexp(x[power])[1] - 1)


def test_fast_math_takes_the_library():
    x = np.linspace(-0.9, 0.9, 1024, dtype=np.float32)
    x[0] = 1e-7
    results = unary_results(x, fast_math=True)
    for kind, got in results.items():
        np.testing.assert_allclose(got, UNARY[kind](x.astype(np.float64)), rtol=2e-4, atol=2e-7, err_msg=kind)
    assert results["tanh"][0] > 1.1e-7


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
    assert "bytes of UB" in refusal(crowded("add", 600), "ascendc")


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
