"""Functions that are good to a few units in the last place of a `float`, where the vendor's library is not.

They rely on `Exp`, `Ln`, `Sqrt` and `Div` being that good. Each polynomial is a least-squares fit, with its
highest power first and an error below 5e-8.
"""

import math
from collections.abc import Sequence

from ttl_compiler.ir.expressions import ERFC
from ttl_compiler.targets.ascendc.planning.calls import View
from ttl_compiler.targets.ascendc.planning.lanes import Lanes, Operand, temporary

# f(x) / x in x^2, for |x| up to 0.625, 0.5, 1 and 0.79.
_TANH = (-0.0057533137, 0.020687573, -0.053756796, 0.13331687, -0.33333293, 1.0)
_ASIN = (0.04164394, 0.02451373, 0.045395356, 0.074959815, 0.16666733, 1.0)
_ATAN = (
    0.0030752874,
    -0.017007358,
    0.044292074,
    -0.07647855,
    0.10713271,
    -0.14223836,
    0.1999547,
    -0.33333233,
    1.0,
)
_SIN = (-0.0001951425, 0.008332164, -0.16666655, 1.0)
# cos(x) in x^2, up to 0.79, and expm1(x) / x in x, up to 0.7.
_COS = (2.4386445e-05, -0.0013886733, 0.041666623, -0.5, 1.0)
_EXPM1 = (2.5105897e-05, 0.00020102711, 0.0013887775, 0.008332587, 0.041666683, 0.16666673, 0.5, 1.0)


def _polynomial(lanes: Lanes, x: Operand, coefficients: Sequence[float]) -> View:
    total = lanes.add(lanes.mul(x, coefficients[0]), coefficients[1])
    for coefficient in coefficients[2:]:
        total = lanes.add(lanes.mul(total, x), coefficient)
    return total


def _odd_polynomial(lanes: Lanes, x: Operand, coefficients: Sequence[float]) -> View:
    return lanes.mul(_polynomial(lanes, lanes.mul(x, x), coefficients), x)


def _is_below(lanes: Lanes, x: Operand, size: float) -> View:
    return lanes.compare("LT", lanes.unary("Abs", x), size)


def _subtracted_from(lanes: Lanes, number: float, x: Operand) -> View:
    return lanes.add(lanes.mul(x, -1.0), number)


def _nearest(lanes: Lanes, x: Operand, unit: float) -> View:
    """The nearest multiple of a power of two, for up to 2^22 of them. It is never -0."""
    return lanes.add(lanes.add(x, 1.5 * 2**23 * unit), -1.5 * 2**23 * unit)


def clamp(lanes: Lanes, x: Operand, low: float, high: float) -> View:
    return lanes.binary("Min", lanes.binary("Max", x, low), high)


def whole(lanes: Lanes, x: Operand, mode: str) -> View:
    """`Cast` loses the sign of a zero."""
    rounded = lanes.unary("Cast", x, f"RoundMode::CAST_{mode}")
    return lanes.select(lanes.compare("EQ", rounded, 0.0), lanes.mul(x, 0.0), rounded)


def sign(lanes: Lanes, x: Operand) -> View:
    """Unlike the library's, this passes a NaN on."""
    return lanes.add(clamp(lanes, lanes.mul(lanes.mul(x, 2.0**100), 2.0**100), -1.0, 1.0), 0.0)


def _power_of_two(lanes: Lanes, exponent: View) -> View:
    """`Exp` comes so near that rounding to bf16 leaves exactly the power."""
    return lanes.tensor(lanes.converted(lanes.unary("Exp", lanes.mul(exponent, math.log(2))), "bf16"))


def exp2(lanes: Lanes, x: Operand) -> View:
    """The whole part takes two factors, since the result may be subnormal or infinite."""
    x = clamp(lanes, x, -160.0, 160.0)
    exponent = lanes.unary("Cast", x, "RoundMode::CAST_RINT")
    result = lanes.unary("Exp", lanes.mul(lanes.sub(x, exponent), math.log(2)))
    most = clamp(lanes, exponent, -100.0, 100.0)
    result = lanes.mul(result, _power_of_two(lanes, lanes.sub(exponent, most)))
    return lanes.mul(result, _power_of_two(lanes, most))


def expm1(lanes: Lanes, x: Operand) -> View:
    small = lanes.mul(_polynomial(lanes, x, _EXPM1), x)
    return lanes.select(_is_below(lanes, x, 0.7), small, lanes.add(lanes.unary("Exp", x), -1.0))


def tanh(lanes: Lanes, x: Operand) -> View:
    power = lanes.unary("Exp", lanes.mul(lanes.binary("Min", x, 20.0), 2.0))
    large = lanes.div(lanes.add(power, -1.0), lanes.add(power, 1.0))
    return lanes.select(_is_below(lanes, x, 0.625), _odd_polynomial(lanes, x, _TANH), large)


def _logistic_divisor(lanes: Lanes, x: Operand) -> View:
    return lanes.add(lanes.unary("Exp", lanes.mul(lanes.unary("Abs", x), -1.0)), 1.0)


def sigmoid(lanes: Lanes, x: Operand) -> View:
    """No exponent is positive, since e^-x overflows while the result is still above zero."""
    return lanes.div(lanes.unary("Exp", lanes.binary("Min", x, 0.0)), _logistic_divisor(lanes, x))


def silu(lanes: Lanes, x: Operand) -> View:
    """By two roots of e^x, which is subnormal before the result is."""
    root = lanes.unary("Exp", lanes.mul(lanes.binary("Min", x, 0.0), 0.5))
    return lanes.div(lanes.mul(lanes.mul(x, root), root), _logistic_divisor(lanes, x))


def erf(lanes: Lanes, x: Operand) -> View:
    """The library's is good enough, but strays past 1."""
    return clamp(lanes, lanes.unary("Erf", x), -1.0, 1.0)


def gelu(lanes: Lanes, x: Operand) -> View:
    """By erfc, since 1 + erf cancels. The exponent -x^2 / 2 is split into an exact part and a small one."""
    size = lanes.binary("Min", lanes.unary("Abs", x), 15.0)
    t = lanes.div(math.sqrt(8), lanes.add(size, math.sqrt(8)))
    factor = lanes.mul(_polynomial(lanes, lanes.add(t, -0.5), [c / 2 for c in ERFC]), t)
    high = _nearest(lanes, size, 2**-8)
    small = lanes.mul(lanes.mul(lanes.sub(high, size), lanes.add(high, size)), 0.5)
    factor = lanes.mul(lanes.mul(factor, lanes.unary("Exp", small)), lanes.binary("Min", x, 15.0))
    tail = lanes.mul(factor, lanes.unary("Exp", lanes.mul(lanes.mul(high, high), -0.5)))
    return lanes.select(lanes.compare("LE", x, 0.0), tail, lanes.sub(x, tail))


def _arcsines(lanes: Lanes, x: Operand) -> tuple[View, View]:
    """Whether |x| < 1/2, and then asin(x). Otherwise half of acos(|x|), which is also an arcsine."""
    size = lanes.unary("Abs", x)
    is_small = lanes.compare("LT", size, 0.5)
    sine = lanes.select(is_small, x, lanes.unary("Sqrt", lanes.add(lanes.mul(size, -0.5), 0.5)))
    return is_small, _odd_polynomial(lanes, sine, _ASIN)


def asin(lanes: Lanes, x: Operand) -> View:
    is_small, angle = _arcsines(lanes, x)
    size = lanes.add(lanes.mul(angle, -2.0), math.pi / 2)
    return lanes.select(is_small, angle, lanes.mul(size, clamp(lanes, lanes.mul(x, 2.0), -1.0, 1.0)))


def acos(lanes: Lanes, x: Operand) -> View:
    is_small, angle = _arcsines(lanes, x)
    twice = lanes.mul(angle, 2.0)
    large = lanes.select(lanes.compare("LT", x, 0.0), _subtracted_from(lanes, math.pi, twice), twice)
    return lanes.select(is_small, _subtracted_from(lanes, math.pi / 2, angle), large)


def atan(lanes: Lanes, x: Operand) -> View:
    is_small = _is_below(lanes, x, 1.0)
    angle = _odd_polynomial(lanes, lanes.select(is_small, x, lanes.div(1.0, x)), _ATAN)
    return lanes.select(is_small, angle, lanes.sub(lanes.mul(clamp(lanes, x, -1.0, 1.0), math.pi / 2), angle))


def _reduced(lanes: Lanes, x: Operand) -> tuple[View, View, View, View]:
    """With x = q + r and q a multiple of pi/2: sin r, cos r, and sin -q and cos q, which are 0, 1 or -1."""
    rest, quarters = (temporary(name, "f32", lanes.length) for name in ("angle", "quarters"))
    lanes.call_into("ReduceAngle", rest, quarters, lanes.tensor(x))
    back = lanes.sub(_nearest(lanes, quarters, 4), quarters)
    cosine = _subtracted_from(lanes, 1.0, lanes.unary("Abs", back))
    sine = lanes.mul(lanes.add(cosine, 1.0), back)
    square = lanes.mul(rest, rest)
    return lanes.mul(_polynomial(lanes, square, _SIN), rest), _polynomial(lanes, square, _COS), sine, cosine


def _sine(lanes: Lanes, sin_r: View, cos_r: View, sin_back: View, cos_q: View) -> View:
    return lanes.sub(lanes.mul(sin_r, cos_q), lanes.mul(cos_r, sin_back))


def _cosine(lanes: Lanes, sin_r: View, cos_r: View, sin_back: View, cos_q: View) -> View:
    return lanes.add(lanes.mul(cos_r, cos_q), lanes.mul(sin_r, sin_back))


def sin(lanes: Lanes, x: Operand) -> View:
    return _sine(lanes, *_reduced(lanes, x))


def cos(lanes: Lanes, x: Operand) -> View:
    return _cosine(lanes, *_reduced(lanes, x))


def tan(lanes: Lanes, x: Operand) -> View:
    parts = _reduced(lanes, x)
    return lanes.div(_sine(lanes, *parts), _cosine(lanes, *parts))
