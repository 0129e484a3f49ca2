"""The meaning of the ops of `arith` and `math` on arrays, as MLIR gives it: each rounds to its own type."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr, f64
from xdsl.ir import Operation
from xdsl.utils.hints import isa

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler.arrays import Array, decode, round_to
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.functions import each
from ttl_compiler.formats import FLOATS, listed
from ttl_compiler.ir.scalars import predicate, width

_SAME_NAME = """
    sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh floor ceil trunc
    isnan isinf isfinite
"""

_UNARY: dict[str, Callable[[Array], Array]] = {
    **{f"math.{name}": getattr(np, name) for name in _SAME_NAME.split()},
    **{f"math.a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "math.absf": np.abs,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    "math.erf": partial(each, np, math.erf),
    "math.erfc": partial(each, np, math.erfc),
    "math.round": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "math.roundeven": np.rint,
    "arith.negf": np.negative,
    "arith.extf": np.asarray,
    "arith.truncf": np.asarray,
    "arith.convertf": np.asarray,
    "math.absi": np.abs,
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), np.trunc),
    **{f"arith.{name}": np.asarray for name in ("extsi", "extui", "trunci", "index_cast")},
    # The lowest bit that f64 keeps stands for those below it, so that a narrower type is rounded only once.
    **dict.fromkeys(
        ("arith.sitofp", "arith.uitofp"),
        lambda x: np.where(abs(x / 2**53) < 1, x, x >> 11 << 11 | (x % 2048 != 0).astype(x.dtype) << 11),
    ),
}

_BY_SIGN: dict[str, Callable[[Array, Array], Array]] = {
    "max": np.maximum,
    "min": np.minimum,
    "shr": np.right_shift,
    "rem": np.fmod,
    "div": lambda a, b: (a - np.fmod(a, b)) // b,
    "ceildiv": lambda a, b: a // b + (a % b != 0),
}

_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "math.atan2": np.arctan2,
    "math.copysign": np.copysign,
    "math.powf": np.float_power,
    "math.fpowi": np.float_power,
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.shli": np.left_shift,
    "arith.floordivsi": np.floor_divide,
    **{f"arith.{name}{sign}i": meaning for name, meaning in _BY_SIGN.items() for sign in "su"},
}

_TERNARY: dict[str, Callable[[Array, Array, Array], Array]] = {
    "math.fma": lambda a, b, c: a * b + c,
    "math.clampf": lambda x, low, high: np.minimum(np.maximum(x, low), high),
}

_MEANINGS: dict[str, Callable[..., Array]] = {**_UNARY, **_BINARY, **_TERNARY}

_ORDERINGS: dict[str, Callable[[Array, Array], Array]] = {
    "eq": np.equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "lt": np.less,
    "le": np.less_equal,
    "ne": lambda a, b: (a < b) | (a > b),
}


def constant_array(op: arith.ConstantOp) -> Array:
    """One that repeats a value is a view, whose strides are all 0."""
    if isa(op.value, FloatAttr | IntegerAttr):
        return fitted(op, op.value.value.data)
    if not isa(op.value, DenseIntOrFPElementsAttr):
        raise error(op, f"a constant of {op.result.type} is not supported")
    element, data = op.value.get_element_type(), op.value.data.data
    fitted(op, 0)
    if element.name == "bf16":
        values = decode(np.frombuffer(data, "<u2"), "bf16")
    else:
        values = np.frombuffer(data, f"<{'i' if width(element) else 'f'}{element.compile_time_size}")
    values, shape = fitted(op, values), op.value.get_shape()
    if values.size and (values.size == 1 or data == data[: len(data) // values.size] * values.size):
        return np.broadcast_to(values[0], shape)
    return values.reshape(shape)


def evaluate(op: Operation, operands: Sequence[Array]) -> Array:
    """Of an op that is no constant."""
    if isinstance(op, arith.SelectOp):
        return np.where(*operands)
    name = predicate(op) if isinstance(op, arith.CmpiOp | arith.CmpfOp) else ""
    is_unsigned = name.startswith("u") or (op.name.endswith("ui") or op.name == "arith.uitofp")
    operands = [
        _read(values, width(element_type(v.type)), is_unsigned)
        for values, v in zip(operands, op.operands, strict=True)
    ]
    if isinstance(op, arith.CmpiOp):
        return np.asarray(_ORDERINGS[name[-2:]](*operands))
    if isinstance(op, arith.CmpfOp):
        unordered = np.isnan(operands[0]) | np.isnan(operands[1])
        if name[1:] in _ORDERINGS:
            return np.asarray(_ORDERINGS[name[1:]](*operands) | (unordered & (name[0] == "u")))
        return np.asarray({"false": False, "true": True, "ord": ~unordered, "uno": unordered}[name])
    if op.name not in _MEANINGS:
        raise error(op, f"{op.name} is not supported in a tensor program")
    return fitted(op, _MEANINGS[op.name](*operands))


def _read(values: Array, bits: int, is_unsigned: bool) -> Array:
    if not bits:
        return values.astype(np.float64, copy=False)
    numbers = values.astype(np.int64, copy=False)
    return (
        numbers.astype(np.uint64) & np.uint64((1 << bits) - 1)
        if is_unsigned
        else -numbers
        if bits == 1
        else numbers
    )


def fitted(op: Operation, values: Any, result: int = 0) -> Array:
    """In the type of a result of `op`. An integer is held signed, and an `i1` as a bool."""
    element = element_type(op.results[result].type)
    if element in ttl.FLOAT_TYPES.values():
        return round_to(np.asarray(values, np.float64), ttl.dtype_of(element))
    if element == f64:
        return np.asarray(values, np.float64)
    if not (bits := width(element)) or bits > 64:
        raise error(op, f"{op.name} is not supported on {element}: only on {listed([*FLOATS, 'integers'])}")
    numbers = np.asarray(values).astype(np.int64, copy=False)
    return np.asarray(numbers & 1 != 0 if bits == 1 else numbers << 64 - bits >> 64 - bits)
