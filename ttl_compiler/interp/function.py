"""The meaning of a plain elementwise function, as MLIR gives it: each op rounds to its own type."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    ModuleOp,
    f64,
    i1,
)
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler._xdsl.linalg import LOOP_OPS
from ttl_compiler.analysis.elementwise import check_asserts, plain_function, signature
from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.arrays import Array, round_to
from ttl_compiler.diagnostics import RunError, note
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.functions import each
from ttl_compiler.ir.scalars import predicate, width

_INTERMEDIATE_ELEMENTS = 1 << 22
"""Elements are independent, so a long tensor is taken in chunks, whose intermediates stay within this."""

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
    "arith.sitofp": lambda n: 0 - n.astype(np.int64) if n.dtype == np.bool_ else n,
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
}

_TERNARY: dict[str, Callable[[Array, Array, Array], Array]] = {
    "math.fma": lambda a, b, c: a * b + c,
    "math.clampf": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "arith.select": np.where,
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

_Value = Array | Operation
"""Elements, or the op that gave something without any."""


def run_function(module: ModuleOp, arrays: Sequence[Array]) -> dict[int, Array]:
    """The results, by their numbers, which follow those of the arguments."""
    specs, function = signature(module), plain_function(module)
    assert isinstance(function, func.FuncOp)
    count = len(function.args)
    results = {index: np.empty_like(arrays[index], order="C") for index in range(count, len(specs))}
    flat = [array.reshape(-1) if spec.shape else array for array, spec in zip(arrays, specs, strict=True)]
    sizes = Sizes(function, results[count].shape)
    check_asserts(function, sizes, is_final=True)
    integers = (value for op in function.walk() for value in op.results if value in sizes)
    known: dict[SSAValue, _Value] = {value: _fit(value.op, sizes.number(value)) for value in integers}
    step = max(1024, _INTERMEDIATE_ELEMENTS // sum(1 for _ in function.walk()))
    for start in range(0, max(1, results[count].size), step):
        chunk = slice(start, start + step)
        arguments = [(array[chunk] if array.ndim else array).astype(np.float64) for array in flat[:count]]
        computed = _run(function.body.block, arguments, dict(known))
        for result, values in zip(results.values(), computed, strict=True):
            result.reshape(-1)[chunk] = values
    return results


def _run(scope: Block, arguments: Sequence[_Value], values: dict[SSAValue, _Value]) -> list[Array]:
    values.update(zip(scope.args, arguments, strict=False))
    *body, end = scope.ops
    for op in body:
        if all(result in values for result in op.results):
            continue
        if isinstance(op, LOOP_OPS):
            results = _run(op.body.block, [values[operand] for operand in op.operands], values)
            values.update(zip(op.results, results, strict=True))
        elif isinstance(op, tensor.EmptyOp):
            values[op.results[0]] = op
        elif isinstance(op, tensor.SplatOp | tensor.CastOp):
            values[op.results[0]] = values[op.operands[0]]
        else:
            values[op.results[0]] = _fit(op, _evaluate(op, _elements(op, values)))
    return _elements(end, values)


def _elements(op: Operation, values: dict[SSAValue, _Value]) -> list[Array]:
    found: list[Array] = []
    for value in map(values.__getitem__, op.operands):
        if isinstance(value, Operation):
            raise RunError.at(
                op, f"{op.name} cannot compute on elements that nothing has written", note(value, "from here")
            )
        found.append(value)
    return found


def _evaluate(op: Operation, operands: list[Array]) -> Any:
    if isinstance(op, arith.ConstantOp) and isa(op.value, DenseIntOrFPElementsAttr):
        return next(op.value.iter_values(), 0)
    if isinstance(op, arith.ConstantOp) and isa(op.value, FloatAttr | IntegerAttr):
        return op.value.value.data
    if isinstance(op, arith.CmpfOp):
        name, (a, b) = predicate(op), operands
        unordered = np.isnan(a) | np.isnan(b)
        if name[1:] in _ORDERINGS:
            return _ORDERINGS[name[1:]](a, b) | (unordered & (name[0] == "u"))
        return {"false": False, "true": True, "ord": ~unordered, "uno": unordered}[name]
    if isinstance(op, arith.UIToFPOp):
        return operands[0].astype(object) % (1 << width(element_type(op.input.type)))
    if op.name not in _MEANINGS:
        raise RunError.at(op, f"{op.name} is not supported in an elementwise function")
    return _MEANINGS[op.name](*operands)


def _fit(op: Operation, values: Any) -> Array:
    element = element_type(op.results[0].type)
    if element in ttl.FLOAT_TYPES.values():
        return round_to(values, ttl.dtype_of(element)).astype(np.float64)
    if element in (i1, f64):
        return np.asarray(values, np.bool_ if element == i1 else np.float64)
    if not isa(element, IntegerType | IndexType):
        raise RunError.at(op, f"{op.name} is not supported on {element}")
    return np.asarray(values, np.int64)
