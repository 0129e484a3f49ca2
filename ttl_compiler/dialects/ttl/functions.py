"""The elementwise functions, one row each: what it means, and what analyses may assume of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any


class Fact(Flag):
    NONE = 0
    NEVER_NEGATIVE = auto()
    KEEPS_SIGN = auto()
    """It is negative only if an operand is."""
    EXACT = auto()
    """Its result fits any float type that its operands fit."""
    SMALL_INTEGER = auto()
    """It gives -1, 0 or 1."""
    SINGULAR = auto()
    """Its slope is infinite at 0, so an operand that should be 0 must be 0."""
    MASK = NEVER_NEGATIVE | SMALL_INTEGER


EXPONENTIAL, CANCELLATION = 7.0, 12.0
"""Gains. A difference is taken to lose more than any 16-bit path has, and less than f32 has over bf16."""


@dataclass(frozen=True)
class Function:
    text: str
    meaning: str | Callable[[Any, Any], Any]
    """The name of a NumPy function, or a function of NumPy and x. Compiling does not import NumPy."""
    at_zero: float
    gain: float = math.inf
    """The bits by which it can magnify a relative error."""
    facts: Fact = Fact.NONE


def each(np: Any, function: Callable[[float], float], x: Any) -> Any:
    """Applies a function of Python's `math` that NumPy lacks."""
    return np.fromiter(map(function, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)


def _gelu(np: Any, x: Any) -> Any:
    return x * each(np, math.erfc, x * -math.sqrt(0.5)) / 2


def _hardsigmoid(np: Any, x: Any) -> Any:
    return np.clip(x / 6 + 0.5, 0, 1)


_UNSIGNED, _ROOT = Fact.NEVER_NEGATIVE, Fact.NEVER_NEGATIVE | Fact.SINGULAR
UNARY_FUNCTIONS = {
    "abs": Function("abs x", "abs", 0, 0, Fact.EXACT | _UNSIGNED),
    "neg": Function("-x", "negative", 0, 0, Fact.EXACT),
    "square": Function("x * x", "square", 0, 1, _UNSIGNED),
    "recip": Function("1 / x", "reciprocal", math.inf, 0, Fact.SINGULAR | Fact.KEEPS_SIGN),
    "sqrt": Function("the square root of x", "sqrt", 0, 0, _ROOT),
    "rsqrt": Function("1 / sqrt x", lambda np, x: 1 / np.sqrt(x), math.inf, 0, _ROOT),
    "exp": Function("e^x", "exp", 1, EXPONENTIAL, _UNSIGNED),
    "exp2": Function("2^x", "exp2", 1, EXPONENTIAL, _UNSIGNED),
    "expm1": Function("e^x - 1", "expm1", 0, EXPONENTIAL),
    "log": Function("the natural logarithm of x", "log", -math.inf),
    "erf": Function("the error function of x", lambda np, x: each(np, math.erf, x), 0, 0),
    "sin": Function("sin x, in radians", "sin", 0),
    "cos": Function("cos x", "cos", 1),
    "tan": Function("tan x", "tan", 0),
    "asin": Function("arcsin x", "arcsin", 0),
    "acos": Function("arccos x", "arccos", math.pi / 2),
    "atan": Function("arctan x", "arctan", 0, 0),
    "tanh": Function("tanh x", "tanh", 0, 0, Fact.KEEPS_SIGN),
    "relu": Function("max(x, 0)", lambda np, x: np.maximum(x, 0), 0, 0, Fact.EXACT | _UNSIGNED),
    "sigmoid": Function("1 / (1 + e^-x)", lambda np, x: 1 / (1 + np.exp(-x)), 0.5, EXPONENTIAL, _UNSIGNED),
    "silu": Function("x * sigmoid x", lambda np, x: x * (1 / (1 + np.exp(-x))), 0, EXPONENTIAL),
    "gelu": Function("x * (1 + erf(x / sqrt 2)) / 2", _gelu, 0, EXPONENTIAL),
    "hardsigmoid": Function("x / 6 + 1 / 2, clamped to [0, 1]", _hardsigmoid, 0.5, CANCELLATION, _UNSIGNED),
    "softsign": Function("x / (1 + abs x)", lambda np, x: x / (1 + np.abs(x)), 0, 0),
    "floor": Function("x rounded down", "floor", 0, facts=Fact.EXACT),
    "ceil": Function("x rounded up", "ceil", 0, facts=Fact.EXACT),
    "trunc": Function("x rounded towards zero", "trunc", 0, facts=Fact.EXACT),
    "frac": Function("x - trunc x", lambda np, x: x - np.trunc(x), 0, facts=Fact.EXACT),
    "sign": Function("-1, 0 or 1", "sign", 0, facts=Fact.SMALL_INTEGER),
    "signbit": Function("1 if the sign bit of x is set, else 0", "signbit", 0, facts=Fact.MASK),
}
BINARY_FUNCTIONS = {
    "add": Function("x + y", "add", 0, CANCELLATION, Fact.KEEPS_SIGN),
    "sub": Function("x - y", "subtract", 0, CANCELLATION),
    "mul": Function("x * y", "multiply", 0, 0, Fact.KEEPS_SIGN),
    "div": Function("x / y", "divide", math.nan, 0, Fact.KEEPS_SIGN),
    "max": Function("the greater of x and y", "maximum", 0, 0, Fact.EXACT | Fact.KEEPS_SIGN),
    "min": Function("the lesser of x and y", "minimum", 0, 0, Fact.EXACT | Fact.KEEPS_SIGN),
    "eq": Function("1 if x = y, else 0", "equal", 1, facts=Fact.MASK),
    "ne": Function("0 if x = y, else 1", "not_equal", 0, facts=Fact.MASK),
    "gt": Function("1 if x > y, else 0", "greater", 0, facts=Fact.MASK),
    "lt": Function("1 if x < y, else 0", "less", 0, facts=Fact.MASK),
    "ge": Function("1 if x >= y, else 0", "greater_equal", 1, facts=Fact.MASK),
    "le": Function("1 if x <= y, else 0", "less_equal", 1, facts=Fact.MASK),
}
ELEMENTWISE = UNARY_FUNCTIONS | BINARY_FUNCTIONS


def kinds_with(fact: Fact) -> frozenset[str]:
    return frozenset(kind for kind, row in ELEMENTWISE.items() if fact in row.facts)
