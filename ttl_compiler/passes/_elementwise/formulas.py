"""Each float op of `arith` and `math` in terms of TTL ops.

`EXACT` formulas round once at most, so they work in the op's own type. `COMPOSED` ones take and give f32.
"""

import math
from collections.abc import Callable
from functools import partial, reduce

from ttl_compiler.diagnostics import remark
from ttl_compiler.passes._elementwise.graph import Node, where

_LN2 = math.log(2)

# A least-squares fit of log(erfc(x) / t) + x^2, where t = 2 / (2 + x), on [0, 10.2]; highest power first.
# Its error is below 5e-8, and past that range erfc is below the smallest f32.
_ERFC = (
    *(0.146535515, -0.689583467, 1.17737046, -0.723756166, -0.0575053228),
    *(-0.0108431558, 0.0387238839, 0.38577811, 0.998733127, -1.26545293),
)
_MAX_MULTIPLIED_POWER = 64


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


def _erfc(x: Node) -> Node:
    t = 2 / (abs(x) + 2)
    exponent = reduce(lambda total, coefficient: total * t + coefficient, _ERFC[1:], t.like(_ERFC[0]))
    tail = t * (exponent - x * x).apply("exp")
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


def _power(x: Node, y: Node) -> Node:
    if y.constant is not None and y.constant.is_integer() and abs(y.constant) <= _MAX_MULTIPLIED_POWER:
        return _multiplied_power(x, int(y.constant))
    if x.constant is not None and 0 < x.constant < math.inf:
        return x if x.constant == 1 else (y * math.log(x.constant)).apply("exp")
    size = (abs(x).apply("log") * y).apply("exp")
    has_no_root = (x < 0) & (x > -math.inf)
    if y.constant is not None and math.isfinite(y.constant) and not y.constant.is_integer():
        return where(has_no_root, math.nan, size)
    size = where(y.equals(0) | x.equals(1) | (x.equals(-1) & y.equals(y)), 1, size)
    is_odd = abs((y * 0.5).apply("frac")).equals(0.5)
    signed = where(is_odd & x.apply("signbit"), -size, size)
    return where(has_no_root & y.apply("trunc").differs(y), math.nan, signed)


def _halves(x: Node) -> tuple[Node, Node]:
    """Two numbers of 12 bits that add up to x (Veltkamp), so that their products are exact."""
    scaled = x * 4097
    high = scaled - (scaled - x)
    return high, x - high


def _remainder(x: Node, y: Node) -> Node:
    """Two steps of long division, each with an exact product. Where they are not enough, NaN."""
    if not all(node.kind == "cast" and node.operands[0].dtype == "f16" for node in (x, y)):
        remark(
            x.graph.source,
            "arith.remf is exact below a quotient of 2^44 and operands of 2^115, and NaN beyond",
        )
    rest, divisor = abs(x), abs(y)
    high, low = _halves(divisor)
    for _ in range(2):
        count = (rest / divisor).apply("trunc")
        many, few = _halves(count)
        product = count * divisor
        lost = many * high - product + many * low + few * high + few * low
        rest = rest - product - lost
    rest = where(rest < 0, rest + divisor, where(rest >= divisor, rest - divisor, rest))
    rest = where(abs(x) / divisor > 2.0**44, math.nan, rest)
    return where(abs(x) < divisor, x, _signed_like(x, abs(rest)))


def _native(kind: str) -> Callable[[Node], Node]:
    return lambda x: x.apply(kind)


def _clamp(x: Node, low: Node, high: Node) -> Node:
    return _maximum(x, low).apply("min", high)


def _fma(a: Node, b: Node, c: Node) -> Node:
    return a * b + c


_NATIVE = "sqrt rsqrt exp exp2 expm1 log erf sin cos tan asin acos atan tanh floor ceil trunc"

_EXACT_UNARY: dict[str, Callable[[Node], Node]] = {
    **{f"math.{kind}": _native(kind) for kind in _NATIVE.split()},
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
    "math.log2": lambda x: x.apply("log") * (1 / _LN2),
    "math.log10": lambda x: x.apply("log") * (1 / math.log(10)),
    "math.log1p": _log1p,
    "math.sinh": _sinh,
    "math.cosh": _cosh,
    "math.asinh": _asinh,
    "math.acosh": _acosh,
    "math.atanh": lambda x: (_log1p(x) - _log1p(-x)) * 0.5,
    "math.cbrt": lambda x: _signed_like(x, (abs(x).apply("log") / 3).apply("exp")),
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
