"""Each elementwise op of TTL in the calls that arch 2201 has, at the accuracy of `float`.

`Rsqrt` and `Reciprocal` are approximations and `Gelu` is the tanh form, so none of them is used.
`FAST_FORMULAS` has the cheaper and less exact forms that `--fast-math` takes.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from ttl_compiler.dialects.ttl.functions import BINARY_FUNCTIONS, ELEMENTWISE
from ttl_compiler.targets.ascendc.dialect import FUNCTIONS
from ttl_compiler.targets.ascendc.planning import functions
from ttl_compiler.targets.ascendc.planning.calls import Call, View
from ttl_compiler.targets.ascendc.planning.lanes import FLOATS_PER_REPEAT, Lanes, Operand, temporary


class Formula(NamedTuple):
    build: Callable[..., View]
    """Takes `Lanes` and the operands."""
    calls: str
    """What it is made of, for the documentation."""
    in_half: bool = False
    """Whether it rounds at most once, so that a result that is stored as `half` can be computed so."""


def _unary(function: str, *, in_half: bool = False) -> Formula:
    def build(lanes: Lanes, x: Operand) -> View:
        return lanes.unary(function, x)

    return Formula(build, function, in_half)


def _binary(function: str) -> Formula:
    def build(lanes: Lanes, x: Operand, y: Operand) -> View:
        return lanes.binary(function, x, y)

    return Formula(build, function, True)


def _cast(mode: str) -> Formula:
    def build(lanes: Lanes, x: Operand) -> View:
        return lanes.unary("Cast", x, f"RoundMode::CAST_{mode}")

    return Formula(build, "Cast")


def _comparison(relation: str) -> Formula:
    def build(lanes: Lanes, x: Operand, y: Operand) -> View:
        return lanes.compare(relation, x, y)

    return Formula(build, "Compare, Select")


def _neg(lanes: Lanes, x: Operand) -> View:
    return lanes.mul(x, -1.0)


def _square(lanes: Lanes, x: Operand) -> View:
    return lanes.mul(x, x)


def _recip(lanes: Lanes, x: Operand) -> View:
    return lanes.div(1.0, x)


def _rsqrt(lanes: Lanes, x: Operand) -> View:
    return lanes.div(1.0, lanes.unary("Sqrt", x))


def _exp2(lanes: Lanes, x: Operand) -> View:
    return lanes.unary("Exp", lanes.mul(x, math.log(2)))


def _gelu(lanes: Lanes, x: Operand) -> View:
    erf = lanes.unary("Erf", lanes.mul(x, math.sqrt(0.5)))
    return lanes.mul(lanes.mul(lanes.add(erf, 1.0), 0.5), x)


def _hardsigmoid(lanes: Lanes, x: Operand) -> View:
    return lanes.mul(functions.clamp(lanes, lanes.add(x, 3.0), 0.0, 6.0), 1 / 6)


def _softsign(lanes: Lanes, x: Operand) -> View:
    return lanes.div(x, lanes.add(lanes.unary("Abs", x), 1.0))


def _frac(lanes: Lanes, x: Operand) -> View:
    """Adding 0 makes up for `Cast`, which gives +0 for -0."""
    return lanes.add(lanes.sub(x, lanes.unary("Cast", x, "RoundMode::CAST_TRUNC")), 0.0)


def _signbit(lanes: Lanes, x: Operand) -> View:
    """x + 1/x has the sign of x and is never zero, which tells -0 from 0."""
    return lanes.compare("LT", lanes.add(lanes.div(1.0, x), x), 0.0)


_LIBRARY = ("Tanh", "Sigmoid", "Silu", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan")
_ROUNDINGS = ("FLOOR", "CEIL", "TRUNC")

FORMULAS: dict[str, Formula] = {
    **{name.lower(): _binary(name) for name in ("Add", "Sub", "Mul", "Div", "Max", "Min")},
    **{name.lower(): _unary(name, in_half=True) for name in ("Abs", "Relu", "Sqrt")},
    **{name.lower(): Formula(partial(functions.whole, mode=name), "Cast, Select") for name in _ROUNDINGS},
    **{name.lower(): _comparison(name) for name in ("EQ", "NE", "GT", "LT", "GE", "LE")},
    "exp": _unary("Exp"),
    "log": _unary("Ln"),
    "neg": Formula(_neg, "Muls", True),
    "square": Formula(_square, "Mul", True),
    "mul_unary_const": Formula(Lanes.mul, "Muls"),
    "recip": Formula(_recip, "Div", True),
    "rsqrt": Formula(_rsqrt, "Sqrt, Div"),
    "exp2": Formula(functions.exp2, "Exp, Cast"),
    "expm1": Formula(functions.expm1, "Exp, and a polynomial near 0"),
    "tanh": Formula(functions.tanh, "Exp, Div, and a polynomial near 0"),
    "sigmoid": Formula(functions.sigmoid, "Exp, Div"),
    "silu": Formula(functions.silu, "Exp, Div"),
    "erf": Formula(functions.erf, "Erf, Maxs, Mins"),
    "gelu": Formula(functions.gelu, "Exp, Div, a polynomial"),
    "sin": Formula(functions.sin, "a range reduction, polynomials"),
    "cos": Formula(functions.cos, "a range reduction, polynomials"),
    "tan": Formula(functions.tan, "a range reduction, polynomials, Div"),
    "asin": Formula(functions.asin, "Sqrt, a polynomial"),
    "acos": Formula(functions.acos, "Sqrt, a polynomial"),
    "atan": Formula(functions.atan, "Div, a polynomial"),
    "sign": Formula(functions.sign, "Muls, Maxs, Mins"),
    "hardsigmoid": Formula(_hardsigmoid, "Maxs, Mins"),
    "softsign": Formula(_softsign, "Abs, Div"),
    "frac": Formula(_frac, "Cast, Sub"),
    "signbit": Formula(_signbit, "Div, Compare, Select"),
    "select": Formula(Lanes.select, "Select"),
}

FAST_FORMULAS: dict[str, Formula] = {
    **FORMULAS,
    **{name.lower(): _unary(name) for name in _LIBRARY},
    **{name.lower(): _cast(name) for name in _ROUNDINGS},
    "exp2": Formula(_exp2, "Muls, Exp"),
    "gelu": Formula(_gelu, "Erf"),
}

_PASSES = {"Exp": 2, "Ln": 2, "Sqrt": 2, "Div": 2, "Silu": 6}
_LIBRARY_PASSES = 25


@cache
def passes(*, fast_math: bool) -> dict[str, float]:
    """How many of the simplest calls each op is as dear as, roughly."""
    found: dict[str, float] = {}
    for kind in ELEMENTWISE:
        lanes = Lanes([], FLOATS_PER_REPEAT, FLOATS_PER_REPEAT)
        operands = (temporary("x", "f32", FLOATS_PER_REPEAT) for _ in range(1 + (kind in BINARY_FUNCTIONS)))
        (FAST_FORMULAS if fast_math else FORMULAS)[kind].build(lanes, *operands)
        names = [step.function for step in lanes.steps if isinstance(step, Call)]
        found[kind] = sum(_LIBRARY_PASSES if FUNCTIONS[n].temporaries else _PASSES.get(n, 1) for n in names)
    return found


SUPPORT: dict[str, str] = {
    **{f"ttl.{kind}": formula.calls for kind, formula in FORMULAS.items()},
    **dict.fromkeys(("ttl.fill", "ttl.splat"), "a scalar operand, or Duplicate"),
    "ttl.typecast": "Cast",
    "ttl.snapshot": "DataCopy",
    "ttl.rearrange": "DataCopy",
    "ttl.transpose": "Gather",
    "ttl.block.broadcast": "Broadcast",
    "ttl.reduce": "WholeReduceSum, WholeReduceMax, Add, Max",
    "ttl.matmul": "Mmad on the cube; if very small, Broadcast, Mul and Add",
    "ttl.store": "the last call of the expression",
    "ttl.copy": "DataCopy, DataCopyPad",
    "ttl.raw_element_read": "GetValue",
    "ttl.raw_element_write": "SetValue",
    "ttl.cb_reserve": "AllocTensor",
    "ttl.cb_push": "EnQue",
    "ttl.cb_wait": "DeQue",
    "ttl.cb_pop": "FreeTensor",
    "ttl.signpost": "a region in the host profile",
}
"""What each TTL op that leaves a trace in the kernel becomes."""
