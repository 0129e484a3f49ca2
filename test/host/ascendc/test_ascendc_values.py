"""What each call of the Ascend C model computes, against NumPy."""

import math
import operator

import numpy as np
import pytest

from host.ascendc.snippets import Snippets
from ttl_compiler.arrays import round_to

N = 1001  # Fills neither a block nor a chunk of the half conversions.
TYPES = {"": np.float32, "h": np.float16}
BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
BINARY |= {"Max": np.maximum, "Min": np.minimum}
UNARY = {"Exp": np.exp, "Ln": np.log, "Sqrt": np.sqrt, "Abs": np.abs, "Relu": lambda x: np.maximum(x, 0)}
UNARY["Silu"] = lambda x: x / (1 + np.exp(-x))
LIBRARY = {
    "Tanh": np.tanh,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Gelu": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "Erf": np.vectorize(math.erf),
    "Frac": lambda x: np.modf(x)[0],
    **{name: getattr(np, name.lower()) for name in ("Sin", "Cos", "Tan", "Floor", "Ceil", "Trunc", "Sign")},
    **{f"A{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")},
}
COMPARISONS = {name: getattr(operator, name.lower()) for name in ("LT", "GT", "LE", "GE", "EQ")}
COMPARISONS["NE"] = lambda x, y: (x < y) | (x > y)
WHOLE = {"RINT": np.rint, "FLOOR": np.floor, "CEIL": np.ceil, "TRUNC": np.trunc}
WHOLE["ROUND"] = lambda x: np.trunc(x + np.copysign(0.5, x))
OFFSETS = "auto at = b.ReinterpretCast<uint32_t>();"

# Each runs with a = x and b = y, and c is the result.
BODIES = {
    "Rsqrt": f"Rsqrt(c, a, {N});",
    "Reciprocal": f"Reciprocal(c, a, {N});",
    "integers": "auto i = a.ReinterpretCast<int32_t>(), k = c.ReinterpretCast<int32_t>();"
    "Muls(k, i, -4, 9); Adds(k, k, 16777217, 9); Max(k, k, i, 9);",
    "masks": "uint64_t odd[] = {0xAAAAAAAAAAAAAAAA, 0}; Duplicate(c, 7.0f, 512);"
    "Sub(c, a, b, 20, 2, {1, 2, 1, 8, 16, 0}); Abs(c[128], a, odd, 2, {});"
    "LeakyRelu(c[256], a, 0.5f, 64, 1, {}); Duplicate(c[320], 1.0f, 9, 1, 2, 8);"
    "Add(c[448], a, c[448], 64, 3, {1, 1, 1, 0, 8, 0});",
    "widen_half": f"Cast(c, ha, RoundMode::CAST_NONE, {N});",
    "widen_bf16": f"Cast(c, ba, RoundMode::CAST_NONE, {N});",
    "scalars": "Duplicate(bc, ToBfloat16(1.01171875f), 3); c.SetValue(8, ToFloat(bc.GetValue(2)));"
    "hb.SetValue(0, 0.1f); c.SetValue(9, hb.GetValue(0)); c.SetValue(10, x.GetValue(1));",
    "bits": "Duplicate(c, GetScalarBitcodeValue<uint32_t, float>(0xff800000u), 8);",
    "first_mask": "Select(c, b.ReinterpretCast<uint8_t>(), a, a[512], SELMODE::VSEL_CMPMASK_SPR, 128);",
    "rounded_down": "DataCopy(c, x, 15); DataCopy(c[16], x, 7); DataCopy(c[32], a, 9);",
    "block_rows": "DataCopy(c, x, DataCopyParams{3, 1, 2, 1});"
    "DataCopy(c[64], a, DataCopyParams{2, 1, 1, 0});",
    "filler": "DataCopyPad(c, x[1], {2, 12, 4, 1, 0}, {true, 0, 0, 9.0f});",
    "padding": "DataCopyPad(c, x, {1, 12, 0, 0, 0}, {true, 2, 1, 9.0f});"
    "DataCopyPad(c[8], x, {1, 12, 0, 0, 0}, {false, 0, 1, 9.0f});",
    "stale": "auto t = in.AllocTensor<float>(); Duplicate(t, 1.0f, 8); in.FreeTensor(t);"
    "in.AllocTensor<float>();"
    "DataCopy(c, in.AllocTensor<float>(), 8); Duplicate(tmp.ReinterpretCast<float>(), 1.0f, 8);"
    "Tanh(b, a, tmp, 8); DataCopy(c[8], tmp.ReinterpretCast<float>(), 8);",
    "row_sums": "WholeReduceSum(c[1], a, 30, 32, 2, 1, 4);",
    "spaced_blocks": "WholeReduceSum(c, a, 16, 2, 1, 2, 1);",
    "row_maxima": "WholeReduceMax(c, a, 32, 32, 1, 1, 4, ReduceOrder::ORDER_ONLY_VALUE);",
    "row_maxima_and_places": "WholeReduceMax(c, a, 32, 32, 1, 1, 4);",
    "half_sum": "WholeReduceSum(hc, ha, 4, 1, 1, 1, 8);",
    "whole": f"ReduceSum(c, a, b, {N}); ReduceMax(c[2], a, b, {N}, true);",
    "axes": "const uint32_t shape[] = {20, 70};"
    + "".join(
        f"Reduce{kind}<float, Pattern::Reduce::{pattern}>(c[{at}], a, tmp, shape, true);"
        for kind, pattern, at in [("Sum", "AR", 0), ("Sum", "RA", 80), ("Max", "AR", 160), ("Max", "RA", 240)]
    ),
    "brcb": "Brcb(hc, ha, 2, {1, 8});",
    "broadcasts": "const uint32_t to[] = {5, 16}, row[] = {1, 16}, column[] = {5, 1}, one[] = {1, 1};"
    "Broadcast<float, 2, 0>(c, a, to, row); Broadcast<float, 2, 1>(c[80], a, to, column, tmp);"
    "Broadcast<float, 2, 1>(c[160], a, to, one, tmp);",
    "transpose": "DataCopy(hc, ha, 256); Transpose(hc, hc);",
    "gather": f"{OFFSETS} Gather(c, a, at, 8, 1024);",
    "gather_bf16": f"{OFFSETS} Gather(bc, ba, at, 0, 1024);",
}
for p, scalar in [("", "0.75f"), ("h", "half(0.75f)")]:
    BODIES |= {p + name: f"{name}({p}c, {p}a, {p}b, {N});" for name in BINARY}
    BODIES |= {f"{p}{name}s": f"{name}s({p}c, {p}a, {scalar}, {N});" for name in ("Add", "Mul", "Max", "Min")}
    BODIES |= {p + name: f"{name}({p}c, {p}a, {N});" for name in UNARY}
    BODIES |= {p + name: f"{name}({p}c, {p}a, tmp, {N});" for name in LIBRARY}
    for name in COMPARISONS:
        BODIES[p + name] = (
            f"Compare(tmp, {p}a, {p}b, CMPMODE::{name}, 1024);"
            f"Select({p}c, tmp, {p}a, {p}b, SELMODE::VSEL_TENSOR_TENSOR_MODE, {N});"
            f"CompareScalar(tmp, {p}a, {scalar}, CMPMODE::{name}, 1024);"
            f"Select({p}c[1024], tmp, {p}b, {scalar}, SELMODE::VSEL_TENSOR_SCALAR_MODE, {N});"
        )
for mode in WHOLE:
    BODIES |= {f"{p}cast{mode}": f"Cast({p}c, a, RoundMode::CAST_{mode}, {N});" for p in ("", "h", "b")}
BODIES |= {f"hcast{mode}": f"Cast(hc, a, RoundMode::CAST_{mode}, {N});" for mode in ("ODD", "NONE")}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
equal = np.testing.assert_array_equal


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    bodies = {name: f"Load(); {body} Store();" for name, body in BODIES.items()}
    bodies["exact_rows"] = (
        "Load(); DataCopyPad(y[1], a, {2, 12, 1, 4, 0}); DataCopyPad(y, a, {0, 4, 0, 0, 0});"
    )
    return Snippets(tmp_path_factory.mktemp("values"), bodies).run


def noise(seed, dtype=np.float32, count=N):
    return np.random.default_rng(seed).uniform(-3, 3, count).astype(dtype)


def counting(count):
    return np.arange(count, dtype=np.float32)


@pytest.mark.parametrize("p", TYPES)
@pytest.mark.parametrize("name", BINARY)
def test_arithmetic_is_exact_and_stops_at_the_count(run, p, name):
    x, y = noise(0, TYPES[p]), noise(1, TYPES[p])
    x[0] = y[1] = np.nan
    got = run(p + name, x, y, TYPES[p])
    equal(got[:N], BINARY[name](x, y))
    assert np.isnan(got[N:]).all()
    if f"{name}s" in BODIES:
        equal(run(f"{p}{name}s", x, y, TYPES[p])[:N], BINARY[name](x, TYPES[p](0.75)))


@pytest.mark.parametrize("p", TYPES)
@pytest.mark.parametrize("name", UNARY | LIBRARY)
def test_functions(run, p, name):
    x = noise(2, TYPES[p])
    x[:2] = 0, np.nan
    want = (UNARY | LIBRARY)[name](x.astype(np.float64))
    want[1] = 0 if name == "Sign" else np.nan
    rtol = 1e-3 if p else 1e-4 if name in ("Asin", "Acos", "Atan") else 2e-6
    np.testing.assert_allclose(run(p + name, x, dtype=TYPES[p])[:N], want, rtol=rtol, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "x", "least", "most"),
    [
        ("Tanh", 1e-11, 1, 1),
        ("Tanh", 1e-7, 0.18, 0.2),
        ("Asin", 0.708, 6e-5, 8e-5),
        ("Acos", 0.707, 6e-5, 9e-5),
        ("Atan", np.inf, 6.3e-5, 6.5e-5),
        ("Sigmoid", -89, 1, 1),
        ("Silu", -89, 1, 1),
    ],
)
def test_the_library_is_as_inexact_as_the_vendors(run, name, x, least, most):
    x = np.float32([x])
    assert least <= abs(run(name, x)[0] / (UNARY | LIBRARY)[name](x.astype(np.float64))[0] - 1) <= most


def test_signs_of_zero(run):
    x, y = np.float32([0, -0.0]), np.float32([-0.0, 0])
    assert not np.signbit([run(name, x, y)[:2] for name in ("castFLOOR", "castTRUNC", "Ceil", "Max")]).any()
    assert np.signbit(run("Min", x, y)[:2]).all()


def test_no_comparison_holds_for_nan(run):
    x, y = np.float32([np.nan, 1]), np.float32([2, np.nan])
    for name in COMPARISONS:
        got = run(name, x, y)
        equal([*got[:2], got[1024]], [*y, 0.75])


def test_trigonometry_gives_poison_outside_its_domain(run):
    x = np.float32([65504, 65505])
    assert np.isnan(run("Sin", x)[:2]).tolist() == [False, True]
    assert np.isnan(run("Tan", x)[:2]).all()


@pytest.mark.parametrize(("name", "power"), [("Rsqrt", -0.5), ("Reciprocal", -1)])
def test_approximations_are_coarse(run, name, power):
    x = np.abs(noise(3))
    assert 1e-3 < np.abs(run(name, x)[:N] / x**power - 1).max() < 2.1e-3


def test_integers_are_not_rounded(run):
    x = np.int32([0, 1, -3, 5, 2**23, 7, 8, 9, 10])
    equal(run("integers", x, dtype=np.int32)[:9], np.maximum(x * -4 + 16777217, x))


@pytest.mark.parametrize("p", TYPES)
@pytest.mark.parametrize("name", COMPARISONS)
def test_compare_and_select(run, p, name):
    x, y = (np.round(noise(seed, TYPES[p]) * 4) / 4 for seed in (4, 5))
    x[0] = np.nan
    got, holds = run(p + name, x, y, TYPES[p]), COMPARISONS[name]
    equal(got[:N], np.where(holds(x, y), x, y))
    equal(got[1024 : 1024 + N], np.where(holds(x, 0.75), y, 0.75))


def test_the_first_mask_serves_every_repeat(run):
    x = counting(1024)
    chosen = np.arange(128) % 64 == 1
    equal(run("first_mask", x, np.uint64([2, 1]))[:128], np.where(chosen, x[:128], x[512:640]))


@pytest.mark.parametrize("mode", WHOLE)
@pytest.mark.parametrize(("p", "bits"), [("", None), ("h", 10), ("b", 7)])
def test_round_modes(run, mode, p, bits):
    steps = np.round(noise(6) * 40) / 4
    if bits is None:
        return equal(run(f"cast{mode}", steps)[:N], WHOLE[mode](steps))
    # From 2^bits on, the narrow type holds exactly the whole numbers.
    x = steps + np.copysign(np.float32(2**bits), steps)
    got = run(f"{p}cast{mode}", x, dtype=np.uint16)[:N]
    equal(
        got.view(np.float16) if p == "h" else (got.astype(np.uint32) << 16).view(np.float32), WHOLE[mode](x)
    )


def test_casts_at_the_ends_of_half(run):
    x = np.float32([1024.25, 1025.5, 1026, 70000, -1e-9, np.inf, np.nan])
    equal(run("hcastODD", x, dtype=np.float16)[:7], [1025, 1025, 1026, 65504, -(2.0**-24), np.inf, np.nan])
    equal(run("hcastNONE", x, dtype=np.float16)[:7], x.astype(np.float16))


def test_widening_is_exact(run):
    halves, wide = noise(7, np.float16), round_to(noise(7), "bf16")
    equal(run("widen_half", halves)[:N], halves)
    equal(run("widen_bf16", (wide.view(np.uint32) >> 16).astype(np.uint16))[:N], wide)


def test_scalar_access(run):
    assert run("bits")[0] == -np.inf
    equal(run("scalars", np.float32([3, 4]))[8:11], [1.015625, np.float16(0.1), 4])


def test_count_form_copies_round_down(run):
    want = np.full(48, np.nan)
    want[:8] = want[32:40] = counting(8)
    equal(run("rounded_down", counting(64))[:48], want)


def test_strides_are_gaps(run):
    blocks = run("block_rows", counting(64))[:80:8]
    equal(blocks, [0, np.nan, 24, np.nan, 48, np.nan, np.nan, np.nan, 0, 16])
    equal(run("exact_rows", counting(64) + 1)[:10], [0, 1, 2, 3, 0, 17, 18, 19, 0, 0])


def test_padding(run):
    equal(run("filler", counting(16))[:24], [1, 2, 3, *[1] * 5, *[np.nan] * 8, 5, 6, 7, *[5] * 5])
    equal(run("padding", counting(16))[:16], [9, 9, 0, 1, 2, 9, 9, 9, 0, 1, 2, *[np.nan] * 5])


def test_reused_buffers_and_used_scratch_hold_poison(run):
    assert np.isnan(run("stale")[:16]).all()


def test_reductions_of_repeats(run):
    x = np.round(noise(8, count=1024) * 100)
    tile = x.reshape(32, 32)
    equal(run("row_sums", x)[1:65:2], tile[:, :30].sum(1))
    equal(run("spaced_blocks", x)[:2], tile[0].reshape(2, 2, 8).sum((0, 2)))
    equal(run("row_maxima", x)[:32], tile.max(1))
    pairs = run("row_maxima_and_places", x)[:64]
    equal(pairs[::2], tile.max(1))
    equal(pairs.view(np.uint32)[1::2], tile.argmax(1))


def test_half_sums_overflow_part_way(run):
    x = np.float16([60000, 60000, -30000, 100])
    assert run("half_sum", x, dtype=np.float16)[0] == np.inf


def test_reductions_of_a_whole_tensor(run):
    x = np.round(noise(9) * 1000)
    got = run("whole", x)
    assert (got[0], got[2], got.view(np.uint32)[3]) == (x.sum(), x.max(), x.argmax())


def test_reductions_along_an_axis_skip_the_padding(run):
    x = np.round(noise(10, count=(20, 72)) * 100)
    x[:, 70:] = np.nan
    got, matrix = run("axes", x), x[:, :70]
    for at, want in [(0, matrix.sum(1)), (80, matrix.sum(0)), (160, matrix.max(1)), (240, matrix.max(0))]:
        equal(got[at : at + want.size], want)


def test_broadcasts(run):
    x = counting(16) + 1
    equal(run("brcb", x.astype(np.float16), dtype=np.float16)[:256], x.repeat(16))
    equal(run("broadcasts", x)[:240], [*np.tile(x, 5), *x[:5].repeat(16), *[1] * 80])


def test_transpose_and_gather(run):
    halves = counting(1024).astype(np.float16)
    equal(run("transpose", halves, dtype=np.float16)[:256], halves[:256].reshape(16, 16).T.ravel())
    order = np.arange(1024, dtype=np.uint32).reshape(32, 32).T.ravel()
    equal(run("gather", counting(1026), order * 4)[:1024], order + 2)
    equal(run("gather_bf16", halves, order * 2, np.float16)[:1024], order)


def test_masks_and_strides(run):
    a, b, want = noise(0), noise(1), np.full((8, 64), 7, np.float32)
    want[:2, :20] = a[:256].reshape(2, 8, 2, 8)[:, :, 0].reshape(2, 64)[:, :20] - b[:20]
    want[2:4, 1::2] = np.abs(a[1:128:2]).reshape(2, 32)
    want[4] = np.maximum(a, a / 2)[:64]
    want[5, [*range(8), 16]] = 1
    want[7] = want[7] + a[:64] + a[64:128] + a[128:192]
    np.testing.assert_array_equal(run("masks", a, b)[:512], want.ravel())
