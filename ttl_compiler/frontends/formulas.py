"""Each float op of `arith` and `math` in terms of TTL ops.

`EXACT` formulas round once at most, so they work in the op's own type. `COMPOSED` ones take and give f32.
"""

import math
from collections.abc import Callable
from functools import partial

from xdsl.dialects.builtin import f32, f64
from xdsl.dialects.math import Math

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler.diagnostics import remark
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.expressions import ERFC, Node, polynomial, where

_LN2 = math.log(2)

_MAX_MULTIPLIED_POWER = 64
_ACCURATE_POWERS = range(-4, 9)
"""The exponents for which the roundings of repeated multiplication add up to only a few units."""


def _may_be_rough(x: Node) -> bool:
    """Whether the last bits of an f32 do not matter: with fast math, or where the op gives 16 bits."""
    return x.graph.fast_math or element_type(x.graph.source.results[0].type) not in (f32, f64)


def _halves(x: Node) -> tuple[Node, Node]:
    """Two numbers of 12 bits that add up to x (Veltkamp), so that their products are exact."""
    if x.constant is not None and math.isfinite(x.constant):
        high = _leading_bits(x.constant)
        return x.like(high), x.like(x.constant - high)
    scaled = x * 4097
    high = scaled - (scaled - x)
    return high, x - high


def _leading_bits(number: float) -> float:
    fraction, exponent = math.frexp(number)
    return math.ldexp(round(fraction * 4096), exponent - 12)


def _product_error(product: Node, a: tuple[Node, Node], b: tuple[Node, Node]) -> Node:
    """What rounding took from `product`, given the halves of its factors (Dekker)."""
    return a[0] * b[0] - product + a[0] * b[1] + a[1] * b[0] + a[1] * b[1]


def compare(predicate: str, a: Node, b: Node) -> Node:
    """The mask of an `arith.cmpf`. An unordered predicate is the opposite of an ordered one."""
    opposites = {"ueq": "one", "ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt", "uno": "ord"}
    if predicate in opposites:
        return ~compare(opposites[predicate], a, b)
    match predicate:
        case "true" | "false":
            return a.like(float(predicate == "true"))
        case "ord":
            return a.equals(a) & b.equals(b)
        case "one":
            return (a < b) | (a > b)
        case _:
            return a.apply(predicate[1:], b)


def _maximum(a: Node, b: Node) -> Node:
    if a.constant == 0 or b.constant == 0:
        return (b if a.constant == 0 else a).apply("relu")
    return a.apply("max", b)


def _skipping_nan(better: str, a: Node, b: Node) -> Node:
    if a.constant is not None:
        a, b = b, a
    takes_a = a.apply(better, b)
    return where(
        takes_a if b.constant is not None and not math.isnan(b.constant) else takes_a | b.differs(b), a, b
    )


def _signed_like(sign: Node, magnitude: Node) -> Node:
    return where(sign.apply("signbit"), -magnitude, magnitude)


def _round(x: Node, *, ties_to_even: bool) -> Node:
    whole = x.apply("trunc")
    rest = abs(x - whole)
    away = rest >= 0.5
    if ties_to_even:
        away = (rest > 0.5) | (away & (whole * 0.5).apply("frac").differs(0))
    return where(away, whole + x.apply("sign"), whole)


def _log1p(x: Node) -> Node:
    # The quotient makes up for what rounding 1 + x lost.
    total = x + 1
    kept = total - 1
    return where(kept.equals(0), x, total.apply("log") * where(kept.equals(x), 1, x / kept))


def _sinh(x: Node) -> Node:
    # From the half angle, as e^x overflows before sinh x does. The two terms have opposite signs.
    up, down = (x * 0.5).apply("expm1"), (x * -0.5).apply("expm1")
    return (up - down) * 0.5 * (up + down + 2)


def _cosh(x: Node) -> Node:
    root = (abs(x) * 0.5).apply("exp")
    return root * 0.5 * root + 0.5 / (root * root)


def _log_of_twice_if_large(x: Node, otherwise: Node) -> Node:
    return where(x > 2.0**20, x.apply("log") + _LN2, otherwise)


def _asinh(x: Node) -> Node:
    size, square = abs(x), x * x
    small = _log1p(size + square / ((square + 1).apply("sqrt") + 1))
    return _signed_like(x, _log_of_twice_if_large(size, small))


def _acosh(x: Node) -> Node:
    return _log_of_twice_if_large(x, _log1p(x - 1 + (x - 1).apply("sqrt") * (x + 1).apply("sqrt")))


def _normalized(x: Node, logarithm: Node) -> tuple[Node, Node]:
    """A whole n, and x / 2^n, which is exact and near 1. It takes two factors to reach every exponent."""
    exponent = _clamp((logarithm * (1 / _LN2) + 0.5).apply("floor"), x.like(-149), x.like(128))
    is_small = x < 1
    scaled = x * where(is_small, 2.0**32, x.like(2.0**-32))
    return exponent, scaled * (where(is_small, -32, x.like(32)) - exponent).apply("exp2")


def _log2(x: Node) -> Node:
    if _may_be_rough(x):
        return x.apply("log") * (1 / _LN2)
    exponent, fraction = _normalized(x, x.apply("log"))
    return fraction.apply("log") * (1 / _LN2) + exponent


def _log2_in_two_parts(x: Node, logarithm: Node) -> tuple[Node, Node]:
    """12 bits and a remainder, together good to about 2^-28, by the series of 2 atanh((m - 1) / (m + 1))."""
    if x.constant is not None and 0 < x.constant < math.inf:
        exact = math.log2(x.constant)
        return x.like(_leading_bits(exact)), x.like(exact - _leading_bits(exact))
    exponent, m = _normalized(x, logarithm)
    above, below = m - 1, m + 1
    high, below_high = _halves(above / below)[0], _halves(below)[0]
    low = (above - high * below_high - high * (m - (below_high - 1))) / below
    s = high + low
    low = low + polynomial(s * s, [1 / 11, 1 / 9, 1 / 7, 1 / 5, 1 / 3]) * (s * s) * s
    scale, scale_high = 2 / _LN2, _leading_bits(2 / _LN2)
    large, small = high * scale_high, high * (scale - scale_high) + low * scale
    leading = _halves(large + small + exponent)[0]
    return leading, large - (leading - exponent) + small


def _cbrt(x: Node) -> Node:
    size = abs(x)
    root = (size.apply("log") / 3).apply("exp")
    if not _may_be_rough(x):
        # One step of Newton's method, except at 0 and infinity.
        root = where(root.equals(size), root, root + (size / (root * root) - root) * (1 / 3))
    return _signed_like(x, root)


def _erfc(x: Node) -> Node:
    t = 2 / (abs(x) + 2)
    tail = polynomial(t - 0.5, ERFC) * t
    if _may_be_rough(x):
        tail = tail * (-(x * x)).apply("exp")
    else:
        # The exponential would magnify the rounding of x^2, so that is an exact part and a small one.
        size = abs(x).apply("min", 11)
        high = (size * 256).apply("floor") / 256
        tail = tail * ((high - size) * (high + size)).apply("exp") * (-(high * high)).apply("exp")
    return where(x < 0, 2 - tail, tail)


def _atan2(y: Node, x: Node) -> Node:
    rise, run = abs(y), abs(x)
    # 0 / 0 counts as 0, and infinity / infinity as 1.
    angle = where(rise.equals(run), rise.differs(0), rise / run).apply("atan")
    return _signed_like(y, where(x.apply("signbit"), math.pi - angle, angle))


def _multiplied_power(x: Node, exponent: int) -> Node:
    if exponent < 0:
        return _multiplied_power(1 / x, -exponent)
    if exponent <= 1:
        return x if exponent else x.like(1)
    half = _multiplied_power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _power_of_size(size: Node, y: Node) -> Node:
    """The exponential magnifies the error of its argument up to 100 times, so that is held in two parts."""
    logarithm = size.like(math.log(size.constant)) if size.constant else size.apply("log")
    rough = y * logarithm
    if _may_be_rough(y):
        return rough.apply("exp")
    (log_high, log_low), (y_high, y_low) = _log2_in_two_parts(size, logarithm), _halves(y)
    large, small = y_high * log_high, y_low * log_high + y * log_low
    exponent = large + small
    result = exponent.apply("exp2") * ((large - exponent + small) * _LN2 + 1)
    return where(abs(rough) < 110, result, rough.apply("exp"))


def _power(x: Node, y: Node) -> Node:
    if y.constant is not None and y.constant.is_integer():
        exponent = int(y.constant)
        if abs(exponent) <= _MAX_MULTIPLIED_POWER if _may_be_rough(x) else exponent in _ACCURATE_POWERS:
            return _multiplied_power(x, exponent)
    if x.constant in (1, 2):
        return x if x.constant == 1 else y.apply("exp2")
    size = _power_of_size(abs(x), y)
    if x.constant is not None and 0 < x.constant < math.inf:
        return size
    has_no_root = (x < 0) & (x > -math.inf)
    if y.constant is not None and math.isfinite(y.constant) and not y.constant.is_integer():
        return where(has_no_root, math.nan, size)
    size = where(y.equals(0) | x.equals(1) | (x.equals(-1) & y.equals(y)), 1, size)
    is_odd = abs((y * 0.5).apply("frac")).equals(0.5)
    signed = where(is_odd & x.apply("signbit"), -size, size)
    return where(has_no_root & y.apply("trunc").differs(y), math.nan, signed)


def _remainder(x: Node, y: Node) -> Node:
    """Two steps of long division, each with an exact product. Where they are not enough, NaN."""
    if not all(node.kind == "cast" and node.operands[0].dtype == "f16" for node in (x, y)):
        remark(
            x.graph.source,
            "arith.remf is exact below a quotient of 2^44 and operands of 2^115, and NaN beyond",
        )
    rest, divisor = abs(x), abs(y)
    for _ in range(2):
        count = (rest / divisor).apply("trunc")
        product = count * divisor
        rest = rest - product - _product_error(product, _halves(count), _halves(divisor))
    rest = where(rest < 0, rest + divisor, where(rest >= divisor, rest - divisor, rest))
    rest = where(abs(x) / divisor > 2.0**44, math.nan, rest)
    return where(abs(x) < divisor, x, _signed_like(x, abs(rest)))


def _native(kind: str) -> Callable[[Node], Node]:
    return lambda x: x.apply(kind)


def _clamp(x: Node, low: Node, high: Node) -> Node:
    return _maximum(x, low).apply("min", high)


def _fma(a: Node, b: Node, c: Node) -> Node:
    product = a * b
    if _may_be_rough(a):
        return product + c
    # A huge factor passes some of its size to the other, since it would overflow in being halved.
    shift = where(abs(a) > 2.0**100, 2.0**-30, where(abs(b) > 2.0**100, 2.0**30, a.like(1)))
    lost = _product_error(product, _halves(a * shift), _halves(b / shift))
    return where(abs(lost) < math.inf, product + c - (0 - lost), product + c)


_NATIVE = ttl.UNARY.keys() & {op.name.removeprefix("math.") for op in Math.operations}

_EXACT_UNARY: dict[str, Callable[[Node], Node]] = {
    **{f"math.{kind}": _native(kind) for kind in sorted(_NATIVE)},
    "arith.negf": Node.__neg__,
    "math.absf": Node.__abs__,
    "math.round": partial(_round, ties_to_even=False),
    "math.roundeven": partial(_round, ties_to_even=True),
    "math.isnan": lambda x: x.differs(x),
    "math.isinf": lambda x: abs(x).equals(math.inf),
    "math.isfinite": lambda x: abs(x) < math.inf,
}

_EXACT_BINARY: dict[str, Callable[[Node, Node], Node]] = {
    "arith.addf": Node.__add__,
    "arith.subf": Node.__sub__,
    "arith.mulf": Node.__mul__,
    "arith.divf": Node.__truediv__,
    "arith.maximumf": _maximum,
    "arith.minimumf": lambda a, b: a.apply("min", b),
    "arith.maxnumf": partial(_skipping_nan, "gt"),
    "arith.minnumf": partial(_skipping_nan, "lt"),
    "math.copysign": lambda x, sign: _signed_like(sign, abs(x)),
}

_COMPOSED_UNARY: dict[str, Callable[[Node], Node]] = {
    "math.log2": _log2,
    "math.log10": lambda x: x.apply("log") * (1 / math.log(10)),
    "math.log1p": _log1p,
    "math.sinh": _sinh,
    "math.cosh": _cosh,
    "math.asinh": _asinh,
    "math.acosh": _acosh,
    "math.atanh": lambda x: (_log1p(x) - _log1p(-x)) * 0.5,
    "math.cbrt": _cbrt,
    "math.erfc": _erfc,
}

EXACT: dict[str, Callable[..., Node]] = {**_EXACT_UNARY, **_EXACT_BINARY, "math.clampf": _clamp}

COMPOSED: dict[str, Callable[..., Node]] = {
    **_COMPOSED_UNARY,
    "arith.remf": _remainder,
    "math.atan2": _atan2,
    "math.powf": _power,
    "math.fpowi": _power,
    "math.fma": _fma,
}

MASKS: dict[str, Callable[[Node, Node], Node]] = {
    "arith.andi": Node.__and__,
    "arith.ori": Node.__or__,
    "arith.xori": lambda a, b: ~a if b.constant == 1 else a.differs(b),
}
"""The integer ops that work on `i1`."""
