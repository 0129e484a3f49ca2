"""Functions over the whole range of f32, on both targets, against NumPy in float64."""

import math

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import module_of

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


def run(source, target, *inputs, **options):
    with ttl.collect_diagnostics():
        return list(ttl.run(ttl.compile(module_of(source), target, **options), inputs).outputs.values())


def unary_results(target, x, **options):
    """One kernel, which stores each function of each tile in turn."""
    k, tiles = Kernel(), x.size // 1024
    source, out = k.buffer(dtype="f32"), k.buffer(dtype="f32")
    k.feed(source, blocks=tiles)
    k.drain(out, blocks=tiles * len(UNARY))
    with k.compute.loop(tiles):
        block = k.compute.wait(source)
        for kind in UNARY:
            k.compute.store(k.compute.unary(kind, block), k.compute.reserve(out))
    [got] = run(k, target, x.reshape(32, -1), **options)
    by_kind = got.reshape(32, tiles, len(UNARY), 32).transpose(2, 0, 1, 3).reshape(len(UNARY), -1)
    return dict(zip(UNARY, by_kind, strict=True))


def composed_results(target, x, y):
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
    return dict(zip(COMPOSED, run(text, target, x, y), strict=True))


def exponents(x):
    """Half take x to anywhere in f32's range, and the rest are whole or of any size."""
    rng = np.random.default_rng(2)
    within = rng.uniform(-150, 129, x.size) / np.log2(np.abs(x))
    choices = [within, within, np.round(within), rng.permutation(sweep(3, x.size))]
    return np.choose(rng.integers(0, 4, x.size), choices).astype(np.float32)


@pytest.fixture(scope="module", params=["ascendc", "ttmetal"])
def target(request):
    return request.param


def within_limits(target, name, want, *inputs):
    """Where docs/reference/accuracy.md names no limit: Tensix lacks subnormals, -0 and huge operands."""
    sizes = np.abs([want, *inputs])
    beyond = ((sizes > 0) & (sizes < 2.0**-119)).any(0) | ((sizes > 2.0**126) & (sizes < np.inf)).any(0)
    beyond |= (sizes[1] > 300_000) & (sizes[1] < np.inf) & (name in ("sin", "cos", "tan"))
    beyond |= (inputs[0] == 0) & np.signbit(inputs[0]) & (name == "rsqrt")
    return ~beyond | (target == "ascendc")


@pytest.fixture(scope="module")
def unary(target):
    return sweep(0), unary_results(target, sweep(0))


@pytest.fixture(scope="module")
def composed(target):
    x = sweep(1)
    return x, exponents(x), composed_results(target, x, exponents(x))


@pytest.mark.parametrize("kind", UNARY)
def test_a_function_is_good_to_a_few_units_everywhere(target, unary, kind):
    x, results = unary
    got, want = results[kind], UNARY[kind](x.astype(np.float64))
    known = within_limits(target, kind, want, x)
    assert_accurate(got[known], want[known], 7, x[known])
    if target == "ascendc":
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("op", COMPOSED)
def test_a_composed_function_is_good_to_a_few_units_everywhere(target, composed, op):
    x, y, results = composed
    inputs = [x, y] if "%y" in op else [x]
    want = COMPOSED[op](*(each.astype(np.float64) for each in inputs))
    known = (
        ~np.isnan(y) if "copysign" in op else np.abs(x * y) < 1e38 if "fma" in op else np.ones(x.size, bool)
    )
    known &= within_limits(target, op, want, *inputs)
    if "fma" in op:
        known &= within_limits(target, op, (x * y).astype(np.float64) * 2.0**-48, x * 2.0**-24, y * 2.0**-24)
    assert_accurate(results[op][known], want[known], 6, *(each[known] for each in inputs))


@pytest.mark.parametrize("kind", ["erf", "tanh", "sin", "cos", "sigmoid", "hardsigmoid"])
def test_a_bounded_function_reaches_its_bound_and_stays_within_it(target, unary, kind):
    x, results = unary
    assert np.nanmax(np.abs(results[kind][within_limits(target, kind, x, x)])) == 1


def test_powers_of_two_are_exact(target, unary, composed):
    x, results = unary
    whole = (x == np.round(x)) & (np.abs(x) < 200) & ((x >= -126) | (target == "ascendc"))
    np.testing.assert_array_equal(results["exp2"][whole], np.exp2(x[whole].astype(np.float64)).astype("f"))
    x, _, results = composed
    power = np.frexp(x)[0] == 0.5
    assert power.sum() >= 277
    power &= (x >= 2.0**-126) | (target == "ascendc")
    np.testing.assert_array_equal(results["math.log2 %x"][power], np.frexp(x[power])[1] - 1)


def test_fast_math_takes_the_library_of_ascend_c():
    x = np.linspace(-0.9, 0.9, 1024, dtype=np.float32)
    x[0] = 1e-7
    results = unary_results("ascendc", x, fast_math=True)
    for kind, got in results.items():
        np.testing.assert_allclose(got, UNARY[kind](x.astype(np.float64)), rtol=2e-4, atol=2e-7, err_msg=kind)
    assert results["tanh"][0] > 1.1e-7
