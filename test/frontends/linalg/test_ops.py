"""Every float op: the interpreter against Python's `math`, and each kernel against the interpreter."""

import math
import operator

import numpy as np
import pytest

import ttl_compiler as ttl
from ttl_compiler.frontends import formulas

SAME_NAME = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p erf erfc sin cos tan asin acos atan sinh cosh tanh"
UNARY = {
    **{
        f"math.{name}": getattr(math, name)
        for name in f"{SAME_NAME} asinh acosh atanh floor ceil trunc".split()
    },
    "math.absf": abs,
    "math.rsqrt": lambda x: 1 / math.sqrt(x),
    "math.round": lambda x: math.trunc(x + math.copysign(0.5, x)),
    "math.roundeven": round,
    "arith.negf": operator.neg,
}
BINARY = {
    **{f"arith.{name}f": getattr(operator, name) for name in ("add", "sub", "mul")},
    **dict.fromkeys(("arith.maximumf", "arith.maxnumf"), max),
    **dict.fromkeys(("arith.minimumf", "arith.minnumf"), min),
    "arith.divf": operator.truediv,
    "arith.remf": math.fmod,
    "math.atan2": math.atan2,
    "math.copysign": math.copysign,
    "math.powf": math.pow,
}
PREDICATES = {
    "false": lambda x, y: False,
    "true": lambda x, y: True,
    "ord": lambda x, y: True,
    "uno": lambda x, y: False,
    **{
        order + name: getattr(operator, name)
        for order in "ou"
        for name in ("eq", "ne", "gt", "ge", "lt", "le")
    },
}


def with_constant(text, value, meaning):
    return f"%c = arith.constant {value} : !e\n%r = {text} : !e", meaning


def as_number(mask):
    return f"%m = {mask} : !e\n%r = arith.uitofp %m : i1 to !e"


OPS = {
    **{name: (f"%r = {name} %x : !e", lambda x, y, f=f: f(x)) for name, f in UNARY.items()},
    **{name: (f"%r = {name} %x, %y : !e", f) for name, f in BINARY.items()},
    **{name: (as_number(f"arith.cmpf {name}, %x, %y"), f) for name, f in PREDICATES.items()},
    **{
        f"math.{name}": (as_number(f"math.{name} %x"), lambda x, y, name=name: getattr(math, name)(x))
        for name in ("isnan", "isinf", "isfinite")
    },
    "math.fma": ("%r = math.fma %x, %x, %x : !e", lambda x, y: x * x + x),
    "math.clampf": with_constant("math.clampf %x to [%c, %y]", -1.0, lambda x, y: min(max(x, -1), y)),
    "math.fpowi": ("%n = arith.constant -5 : i32\n%r = math.fpowi %x, %n : !e, i32", lambda x, y: x**-5),
    "relu": with_constant("arith.maximumf %c, %x", 0.0, lambda x, y: max(x, 0)),
    "maxnum of a constant": with_constant("arith.maxnumf %c, %x", 1.0, lambda x, y: max(x, 1)),
    "quarter": with_constant("arith.divf %x, %c", 4.0, lambda x, y: x / 4),
    "third": with_constant("arith.divf %x, %c", 3.0, lambda x, y: x / 3),
    **{
        f"x^{c}": with_constant("math.powf %x, %c", c, lambda x, y, c=c: math.pow(x, c))
        for c in (0.0, 3.0, 1.5, 65.0)
    },
    **{
        f"{c}^x": with_constant("math.powf %c, %x", c, lambda x, y, c=c: math.pow(c, x))
        for c in (1.0, 10.0, -2.0)
    },
    "masks": (
        """%a = arith.cmpf ogt, %x, %y : !e
        %zero = arith.constant 0.0 : !e
        %b = arith.cmpf ult, %y, %zero : !e
        %true = arith.constant true
        %not = arith.xori %a, %true : i1
        %both = arith.andi %not, %b : i1
        %one = arith.xori %a, %b : i1
        %any = arith.ori %both, %a : i1
        %minus = arith.sitofp %one : i1 to !e
        %r = arith.select %any, %minus, %x : !e""",
        lambda x, y: -float((x > y) != (y < 0)) if x > y or y < 0 else x,
    ),
}
SPECIAL = [0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2, -2, 2.5, -2.5, 3, -3, 0.49999997, 8388609, 1e-5, 89, -89]
SPECIAL += [math.inf, -math.inf, math.nan]
# What is left is the error of e^(y log x), which grows with the exponent, and one unit in the last place.
TOLERANCES = {"f32": 1e-5, "f16": 2**-10, "bf16": 2**-7}


def module_of(names, dtype):
    """One function with a result for each op."""
    lines = [f"!e = {dtype}\n!t = tensor<?x{dtype}>"]
    types = ", ".join(["!t"] * len(names))
    lines.append(f"func.func @ops(%a0: !t, %a1: !t) -> ({types}) {{")
    for index, name in enumerate(names):
        lines.append(f"%out{index} = linalg.map ins(%a0, %a1 : !t, !t) outs(%a0 : !t) (%x: !e, %y: !e) {{")
        lines.append(f"{OPS[name][0]}\nlinalg.yield %r : !e }}")
    results = ", ".join(f"%out{index}" for index in range(len(names)))
    return ttl.parse("\n".join([*lines, f"return {results} : {types} }}"]))


def inputs():
    noise = np.random.default_rng(1)

    def spread():
        return [noise.uniform(-2, 2, 200), noise.choice([-1, 1], 300) * 10 ** noise.uniform(-4, 4, 300)]

    pairs = np.repeat(SPECIAL, len(SPECIAL)), np.tile(SPECIAL, len(SPECIAL))
    return [np.concatenate([special, *spread()]) for special in pairs]


def assert_same(names, got, want, dtype):
    smallest = 2**-24 if dtype == "f16" else 1e-37
    for name, mine, theirs in zip(names, got.outputs.values(), want.outputs.values(), strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=TOLERANCES[dtype], atol=smallest, err_msg=name)


def test_every_formula_is_tested():
    assert formulas.EXACT.keys() | formulas.COMPOSED.keys() <= OPS.keys()


def test_the_interpreter_agrees_with_python():
    result = ttl.run(module_of(OPS, "f32"), inputs())
    points = list(zip(result.inputs["arg0"].tolist(), result.inputs["arg1"].tolist(), strict=True))
    for (name, (_, meaning)), got in zip(OPS.items(), result.outputs.values(), strict=True):
        compared = 0
        for (x, y), value in zip(points, got.tolist(), strict=True):
            try:
                want = float(meaning(x, y))
            except (ArithmeticError, ValueError):
                continue
            if math.isfinite(x + y) and abs(want) < 3e38:
                compared += 1
                assert value == pytest.approx(want, rel=1e-7, abs=1e-37), (name, x, y)
        assert compared > 100, name


@pytest.mark.parametrize(
    ("name", "want"),
    [
        ("arith.maximumf", [math.nan, math.nan]),
        ("arith.minnumf", [2, 1]),
        ("one", [0, 0]),
        ("une", [1, 1]),
        ("ule", [1, 1]),
        ("uno", [1, 1]),
    ],
)
def test_the_interpreter_on_nan(name, want):
    result = ttl.run(module_of([name], "f32"), [[math.nan, 1.0], [2.0, math.nan]])
    np.testing.assert_array_equal(result.outputs["arg2"], want)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_tiling_keeps_the_meaning(dtype):
    module = module_of(OPS, dtype)
    with ttl.collect_diagnostics():
        tiled = ttl.run_passes(module, "ttl-tile-elementwise{cores=2}")
    assert_same(OPS, ttl.run(tiled, inputs()), ttl.run(module, inputs()), dtype)


@pytest.mark.parametrize("part", range(4))
@pytest.mark.parametrize("target", ["ascendc", "ttmetal"])
def test_the_kernels_keep_the_meaning(target, part):
    names = list(OPS)[part::4]
    module = module_of(names, "f32")
    with ttl.collect_diagnostics():
        got, want = ttl.run(ttl.compile(module, target), inputs()), ttl.run(module, inputs())
    x = want.inputs["arg0"]
    # What docs/reference/accuracy.md lists as limits of the chip.
    limits = dict.fromkeys(("math.sin", "math.cos", "math.tan"), x == 8388609)
    limits["math.rsqrt"] = (x == 0) & np.signbit(x)
    for name, mine, theirs in zip(names, got.outputs.values(), want.outputs.values(), strict=True):
        if target == "ttmetal" and name in limits:
            mine[limits[name]] = theirs[limits[name]]
    assert_same(names, got, want, "f32")


def test_a_remainder_past_its_range_is_announced_and_nan():
    with ttl.collect_diagnostics() as messages:
        tiled = ttl.run_passes(module_of(["arith.remf"], "f32"), "ttl-tile-elementwise")
    assert ["exact below a quotient of 2^44" in message.message for message in messages] == [True]
    got = ttl.run(tiled, [[2.0**43, 2.0**50], [3.0, 3.0]]).outputs["arg2"]
    np.testing.assert_array_equal(got, [2, math.nan])
