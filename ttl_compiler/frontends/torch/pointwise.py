"""The ops on single elements. 16-bit floats are computed in `f32`, and rounded after each op."""

from __future__ import annotations

import math
from functools import partial, reduce
from typing import Any

import sympy
import torch

from ttl_compiler.frontends.torch.scalars import Scalar, UnsupportedError, rounded, widened
from ttl_compiler.frontends.torch.tensors import LOWERINGS, Body, Function, Spec, Tensor, lowers

_MATH = "sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh erf erfc atan2 copysign"
_INVERSES = "asin acos atan asinh acosh atanh"


def _gelu(x: Scalar, approximate: str) -> Scalar:
    if approximate == "tanh":
        return x * 0.5 * (1 + ((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).math("tanh"))
    return x * 0.5 * (1 + (x * math.sqrt(0.5)).math("erf"))


def _whole(name: str, x: Scalar) -> Scalar:
    return x.math(name) if x.is_float else x


def _round(x: Scalar, decimals: int = 0) -> Scalar:
    if not decimals or not x.is_float:
        return _whole("roundeven", x)
    scale = 10.0 ** abs(decimals)
    return (x * scale).math("roundeven") / scale if decimals > 0 else (x / scale).math("roundeven") * scale


def _divide(a: Scalar, b: Scalar, rounding_mode: str | None = None) -> Scalar:
    return a // b if rounding_mode == "floor" else _whole("trunc", a / b) if rounding_mode else a / b


def _clamp(x: Scalar, low: Scalar | None, high: Scalar | None) -> Scalar:
    x = x if low is None else x.maximum(low)
    return x if high is None else x.minimum(high)


def _hypot(a: Scalar, b: Scalar) -> Scalar:
    large, small = abs(a).maximum(abs(b)), abs(a).minimum(abs(b))
    ratio, is_infinite = small / large, abs(a).equals(math.inf) | abs(b).equals(math.inf)
    return is_infinite.where(math.inf, large.equals(0).where(0, large * (1 + ratio * ratio).math("sqrt")))


_ROUNDED_ONCE: dict[str, Body] = {
    "add": lambda a, b, alpha=1: a + b * alpha,
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "mul": Scalar.__mul__,
    **dict.fromkeys(("div", "true_divide"), _divide),
    "neg": Scalar.__neg__,
    "abs": Scalar.__abs__,
    "maximum": Scalar.maximum,
    "minimum": Scalar.minimum,
    "fmax": lambda a, b: a.apply("arith.maxnumf", b) if a.is_float else a.maximum(b),
    "fmin": lambda a, b: a.apply("arith.minnumf", b) if a.is_float else a.minimum(b),
    "relu": lambda x: x.maximum(0),
    **dict.fromkeys(("clamp", "hardtanh"), _clamp),
    **{name: partial(_whole, name) for name in ("floor", "ceil", "trunc")},
}
"""These give the same in a 16-bit type as in `f32`, if that type holds their constants."""

_FORMULAS: dict[str, Body] = {
    **_ROUNDED_ONCE,
    **{name: lambda x, *rest, name=name: x.math(name, *rest) for name in f"{_MATH} {_INVERSES}".split()},
    "reciprocal": lambda x: 1 / x,
    "sigmoid": lambda x: 1 / (1 + (-x).math("exp")),
    "silu": lambda x: x / (1 + (-x).math("exp")),
    "gelu": _gelu,
    "leaky_relu": lambda x, slope: (x > 0).where(x, x * slope),
    "elu": lambda x, alpha, scale, inner: (x > 0).where(x, (x * inner).math("expm1") * alpha) * scale,
    "sign": lambda x: x if x.dtype == torch.bool else x.like(x > 0) - (x < 0),
    "round": _round,
    "hypot": _hypot,
    "fmod": Scalar.fmod,
    "remainder": Scalar.__mod__,
    "bitwise_and": Scalar.__and__,
    "bitwise_or": Scalar.__or__,
    "bitwise_xor": Scalar.__xor__,
    "bitwise_not": Scalar.__invert__,
    **dict.fromkeys(("bitwise_left_shift", "__lshift__"), lambda a, b: a.apply("arith.shli", b)),
    **dict.fromkeys(("bitwise_right_shift", "__rshift__"), Scalar.__rshift__),
}

_TESTS: dict[str, Body] = {
    **{name: lambda a, b, name=name: a.compare(name, b) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "isnan": lambda x: x.is_nan,
    "isinf": lambda x: x.is_float and abs(x).equals(math.inf),
    "signbit": lambda x: (x.like(1).math("copysign", x) if x.is_float else x) < 0,
}

_LOGIC = {"and": Scalar.__and__, "or": Scalar.__or__, "xor": Scalar.__xor__, "not": Scalar.__invert__}


def _apply(f: Function, out: Spec, body: Body, dtype: torch.dtype, *operands: Any) -> Tensor:
    """`body` gets its operands in `dtype`."""
    return f.map(
        out, lambda *given: body(*(x if x is None else f.scalar(x, dtype) for x in given)), *operands
    )


def _formula(name: str, f: Function, out: Spec, *operands: Any, **options: Any) -> Tensor:
    if name in ("add", "sub") and operands[2:]:
        *operands, options["alpha"] = operands  # pyright: ignore[reportAssignmentType]
    is_narrow = name in _ROUNDED_ONCE and all(option in (1, None) for option in options.values())
    is_narrow = is_narrow and all(_holds(out.dtype, x) for x in operands)
    dtype = out.dtype if is_narrow else widened(out.dtype)
    return _apply(f, out, partial(_FORMULAS[name], **options), dtype, *operands)


def _holds(dtype: torch.dtype, x: Any) -> bool:
    if isinstance(x, Tensor):
        return x.rank > 0 or x.dtype == dtype
    return x is None or (isinstance(x, int | float) and dtype.is_floating_point and rounded(x, dtype) == x)


def _test(body: Body, f: Function, out: Spec, *operands: Any) -> Tensor:
    return _apply(f, out, body, torch.result_type(_sample(operands[0]), _sample(operands[-1])), *operands)


def _sample(x: Any) -> Any:
    """Something that PyTorch promotes as it does `x`."""
    if isinstance(x, Tensor):
        return torch.empty([1] * x.rank, dtype=x.dtype)
    return (1 if x.is_integer else 1.0) if isinstance(x, sympy.Expr) else x  # pyright: ignore


def type_of(number: Any) -> torch.dtype:
    return torch.tensor(_sample(number)).dtype


def _logic(body: Body, f: Function, out: Spec, *operands: Any) -> Tensor:
    return _apply(f, out, body, torch.bool, *operands)


LOWERINGS.update({name: partial(_formula, name) for name in _FORMULAS})
LOWERINGS.update({name: partial(_test, body) for name, body in _TESTS.items()})
LOWERINGS.update({f"logical_{name}": partial(_logic, body) for name, body in _LOGIC.items()})


@lowers("where.self")
def where(f: Function, out: Spec, *operands: Tensor) -> Tensor:
    return f.map(out, lambda mask, a, b: mask.to(torch.bool).where(a.to(out.dtype), b), *operands)


def power(x: Scalar, exponent: Any) -> Scalar:
    if isinstance(exponent, int | float):
        if exponent in (1, 2, 3) or (not x.is_float and 0 <= exponent < 64):
            return reduce(Scalar.__mul__, [x] * int(exponent) or [x.like(1)])
        if abs(exponent) == 0.5:
            return x.math("sqrt" if exponent > 0 else "rsqrt")
    if not x.is_float:
        raise UnsupportedError("on integers, unless the exponent is a small constant")
    return x.math("powf", exponent)


@lowers("pow")
def raised(f: Function, out: Spec, base: Any, exponent: Any) -> Tensor:
    return f.map(out, lambda x, y: power(f.scalar(x, widened(out.dtype)), y), base, exponent)


@lowers("_to_copy prims.convert_element_type clone alias detach lift_fresh lift_fresh_copy")
def converted(f: Function, out: Spec, x: Tensor, *_: Any) -> Tensor:
    return f.cast(x, out.dtype)


@lowers("copy")
def copy(f: Function, out: Spec, _: Tensor, x: Tensor, *__: Any) -> Tensor:
    return f.view(out.shape, f.cast(x, out.dtype))


@lowers("full full_like scalar_tensor")
def full(f: Function, out: Spec, *arguments: Any) -> Tensor:
    return f.full(out, arguments[-1])


@lowers("empty empty_strided empty_permuted")
def empty(f: Function, out: Spec, *_: Any) -> Tensor:
    return f.full(out, 0)


@lowers("arange.start_step")
def arange(f: Function, out: Spec, start: Any, _: Any, step: Any) -> Tensor:
    is_whole = not any(isinstance(_sample(number), float) for number in (start, step))

    def element() -> Scalar:
        offset = f.counter(0).to(torch.int64 if is_whole else torch.float32) * step
        return offset if start == 0 else offset + start

    return f.map(out, element)


@lowers("prims.iota")
def iota(f: Function, out: Spec, _: Any, *, start: Any, step: Any) -> Tensor:
    return arange(f, out, start, None, step)
