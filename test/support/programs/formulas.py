"""Chains of arithmetic on ragged tensors of mixed types, with values at the edges of each op's domain.

NumPy follows each value in float64, with a bound on its error. An op that is exact adds nothing to the bound,
so `acos(x / max(x))` must be a number, and `floor` of an input must be right. Padding has an infinite bound.
"""

import math
from typing import NamedTuple

import numpy as np

from support.builder import Kernel
from support.cases import rounded
from support.programs.sample import Sample, key

_ROUNDING = {"f32": 2.0**-23, "bf16": 2.0**-7}
_FUNCTION = {"f32": 2.0**-20, "bf16": 2.0**-6}
_MATMUL = 2.0**-8
"""Tensix multiplies 10 bits of an f32."""
_TINY, _HUGE = 2.0**-120, 2.0**120
_erf, _erfc = np.vectorize(math.erf), np.vectorize(math.erfc)

_EXACT = {
    "abs": np.abs,
    "neg": np.negative,
    "relu": lambda x: np.maximum(x, 0),
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "sign": np.sign,
}
_FUNCTIONS = {
    "square": np.square,
    "recip": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: x**-0.5,
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "erf": _erf,
    "sin": np.sin,
    "cos": np.cos,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * _erfc(-x / math.sqrt(2)) / 2,
    "softsign": lambda x: x / (1 + np.abs(x)),
}
_BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
_CHOICES = {"max": np.maximum, "min": np.minimum}
_COMPARISONS = {"eq": np.equal, "ne": np.not_equal, "gt": np.greater, "lt": np.less}
_EDGES = [0, 1, 2, 3, 41, 0.5, 0.25, 1 - 2.0**-8, 1 + 2.0**-7, 1e-7, 1e-3, 20, 1000, 4096]


class _Number(NamedTuple):
    value: np.ndarray
    error: np.ndarray
    dtype: str


def _number(value, error, dtype):
    """What may have left the normal range of f32 is unknown."""
    is_known = np.isfinite(error) & (np.abs(value) + error < _HUGE)
    error = error + _TINY * ((np.abs(value) < _TINY) & ((value != 0) | (error != 0)))
    return _Number(np.where(is_known, value, 0.0), np.where(is_known, error, np.inf), dtype)


def _rounded(value, error, dtype, step, is_exact=False):
    return _number(value, error + np.where(is_exact, 0, step * (np.abs(value) + error)), dtype)


class _NumPy:
    """The methods of the builder's threads that formulas use."""

    def fill(self, value, shape, dtype):
        values = np.full([32 * size for size in shape], float(rounded(value, dtype)))
        return _Number(values, np.zeros_like(values), dtype)

    def unary(self, kind, x):
        function = (_EXACT | _FUNCTIONS)[kind]
        value, error = function(x.value), np.where(np.isfinite(x.error), x.error, 0)
        spread = np.maximum(*(np.abs(function(x.value + side * error) - value) for side in (-1, 1)))
        if kind not in ("floor", "ceil", "trunc", "sign"):
            # The ends tell nothing of a wide range, or of one that has a pole or a corner in it.
            is_wide = error > (0.01 if kind in ("sin", "cos", "silu", "gelu") else np.abs(x.value) / 2)
            spread = np.where(is_wide, np.inf, spread)
        spread = np.where(np.isfinite(x.error), spread, np.inf)
        if kind in _EXACT:
            return _number(value, spread, x.dtype)
        if kind in ("sin", "cos", "gelu", "silu", "acos"):
            # Near a zero of these, the error is that of a neighbouring value of size 1.
            spread = spread + _FUNCTION[x.dtype] * (x.value != 0)
        is_whole = (kind == "exp2") & (x.value == np.round(x.value)) & (x.error == 0)
        underflow = _TINY * ((value == 0) & (x.value != 0))
        return _rounded(value, spread + underflow, x.dtype, _FUNCTION[x.dtype], is_whole)

    def binary(self, kind, a, b):
        both = a.error + b.error
        if kind in _COMPARISONS:
            is_sure = (both == 0) | (np.abs(a.value - b.value) > both)
            return _number(_COMPARISONS[kind](a.value, b.value) * 1.0, np.where(is_sure, 0, np.inf), a.dtype)
        if kind in _CHOICES:
            return _number(_CHOICES[kind](a.value, b.value), np.maximum(a.error, b.error), a.dtype)
        value, step = _BINARY[kind](a.value, b.value), _ROUNDING[a.dtype]
        if kind == "mul":
            error = np.abs(a.value) * b.error + np.abs(b.value) * a.error + a.error * b.error
            return _rounded(value, error, a.dtype, step)
        if kind == "div":
            error = (a.error + np.abs(value) * b.error) / np.maximum(np.abs(b.value) - b.error, 0)
            return _rounded(value, error, a.dtype, 4 * step, (both == 0) & (a.value == b.value))
        # The FPU aligns its operands to the larger one before it adds.
        aligned = 2.0**-10 * np.maximum(np.abs(a.value), np.abs(b.value)) * (a.dtype == "bf16")
        is_exact = (both == 0) & (value == 0)
        return _rounded(value, both + np.where(is_exact, 0, aligned), a.dtype, step, is_exact)

    def scale(self, x, factor):
        factor = float(np.float32(factor))
        return _rounded(x.value * factor, x.error * abs(factor), x.dtype, _ROUNDING[x.dtype])

    def typecast(self, x, dtype):
        is_exact = (dtype == "f32") | ((x.error == 0) & (rounded(x.value, dtype) == x.value))
        return _rounded(x.value, x.error, dtype, _ROUNDING[dtype], is_exact)

    def transpose(self, x):
        return _Number(x.value.T, x.error.T, x.dtype)

    def matmul(self, a, b):
        sizes = [np.abs(side.value) + np.where(np.isfinite(side.error), side.error, 0) for side in (a, b)]
        error = sizes[0] @ sizes[1] * (1 + _MATMUL) - np.abs(a.value) @ np.abs(b.value)
        unknown = np.isinf(a.error).any(1, keepdims=True) | np.isinf(b.error).any(0, keepdims=True)
        return _rounded(a.value @ b.value, np.where(unknown, np.inf, error), a.dtype, _ROUNDING[a.dtype])

    def reduce(self, kind, x, axes):
        """Gives only the row or column that a broadcast reads."""
        if kind == "max":
            return _Number(x.value.max(axes, keepdims=True), x.error.max(axes, keepdims=True), x.dtype)
        error = (x.error + _FUNCTION[x.dtype] * np.abs(x.value)).sum(axes, keepdims=True)
        return _number(x.value.sum(axes, keepdims=True), error, x.dtype)

    def broadcast(self, x, axes, shape):
        sizes = [32 * size for size in shape]
        return _Number(np.broadcast_to(x.value, sizes), np.broadcast_to(x.error, sizes), x.dtype)


def _step(rng, count, shape, whole_axes, dtypes):
    """A function from some ops and the `count` values so far to a new value."""
    first, second = (max(rng.randrange(count), rng.randrange(count)) for _ in range(2))
    family = rng.choice(
        ["unary"] * 4 + ["binary"] * 4 + ["constant"] * 2 + ["scale", "cast"] + ["across"] * 4
    )
    unary = rng.choice([*_EXACT, *_FUNCTIONS])
    binary = rng.choice([*_BINARY, *_BINARY, *_CHOICES, *_COMPARISONS])
    constant, dtype = rng.choice([41.0, 3.0, 1.0, 0.5, -2.0, 0.97]), rng.choice(dtypes)
    pool, axes = rng.choice(["max", "sum"]), rng.choice(whole_axes) if whole_axes else None
    is_square = shape[0] == shape[1] and (0, 1) in whole_axes
    matrix = rng.choice(["transpose", "matmul", None, None]) if is_square else None
    finish = rng.choice([None, None, "acos", "asin", "sign", "floor", "sqrt"])

    def apply(ops, values):
        x, y = values[first], values[second]
        y = y if y.dtype == x.dtype else ops.typecast(y, x.dtype)
        if family == "unary":
            return ops.unary(unary, x)
        if family == "scale":
            return ops.scale(x, constant)
        if family == "cast":
            return ops.typecast(x, dtype)
        if family == "across" and matrix:
            return ops.transpose(x) if matrix == "transpose" else ops.matmul(x, y)
        if family == "across" and axes:
            y = ops.broadcast(ops.reduce(pool, x, axes), axes, shape)
        elif family == "constant":
            y = ops.fill(constant, shape, x.dtype)
        result = ops.binary(binary, x, y)
        return ops.unary(finish, result) if finish else result

    return apply


def _edge_values(rng, shape, dtype):
    draw = np.random.default_rng(rng.getrandbits(32))
    scale = rng.choice([1, 1, 4, 50, 1e-4])
    values = draw.uniform(-scale, scale, shape) + rng.choice([0, 0, 0, 1000])
    edges = draw.choice(_EDGES, shape) * draw.choice([1, 1, -1], shape)
    values = np.where(draw.random(shape) < rng.choice([0, 0.1, 0.5]), edges, values)
    return rounded(np.abs(values) if rng.random() < 0.4 else values, dtype)


def formulas(rng):
    """Each core takes a column of blocks from each input, and may carry a running sum or maximum down it."""
    dtypes = rng.choice([["f32"], ["f32"], ["bf16"], ["f32", "bf16"]])
    shape, cores, trips = (
        rng.choice([(1, 1), (1, 1), (1, 2), (2, 1), (2, 2)]),
        rng.randint(1, 2),
        rng.randint(1, 3),
    )
    padded = 32 * shape[0] * trips, 32 * shape[1] * cores
    logical = tuple(size - rng.choice([0, 0, 1, 13, 31]) for size in padded)
    whole = [axis for axis in (0, 1) if logical[axis] == padded[axis]]
    whole_axes = [(axis,) for axis in whole] + [(0, 1)] * (len(whole) == 2)
    types = [rng.choice(dtypes) for _ in range(rng.randint(1, 2))]
    steps = [_step(rng, len(types) + n, shape, whole_axes, dtypes) for n in range(rng.randint(1, 5))]
    running, out_type = rng.choice([None, None, "add", "max"]), rng.choice(dtypes)
    shown = rng.randrange(len(steps))

    def body(ops, values, carried):
        """The blocks to store, the first of which is carried."""
        values = list(values)
        for step in steps:
            values.append(step(ops, values))
        last = values[-1] if values[-1].dtype == out_type else ops.typecast(values[-1], out_type)
        return [ops.binary(running, carried[0], last) if running else last, values[len(types) + shown]]

    kernel = Kernel((cores, 1))
    reader, compute, writer = kernel.reader, kernel.compute, kernel.writer
    sources = [(kernel.tensor(logical, dtype), kernel.buffer(shape, dtype)) for dtype in types]
    with compute.loop(trips, [compute.fill(0.0, shape, out_type)] if running else []) as loop:
        stored = body(compute, [compute.wait(buffer) for _, buffer in sources], loop.carried)
        sinks = [(kernel.tensor(logical, v.dtype), kernel.buffer(shape, v.dtype)) for v in stored]
        for value, (_, buffer) in zip(stored, sinks, strict=True):
            compute.store(value, compute.reserve(buffer))
        loop.yields = stored[: len(loop.carried)]
    for thread, ends in ((reader, sources), (writer, sinks)):
        with thread.loop(trips) as loop:
            start = [
                thread.arith("muli", loop.index, shape[0]),
                thread.arith("muli", thread.core("x"), shape[1]),
            ]
            for tensor, buffer in ends:
                if thread is reader:
                    reader.read(tensor, start, reader.reserve(buffer))
                else:
                    writer.write(writer.wait(buffer), tensor, start)

    inputs = {key(tensor): _edge_values(rng, logical, tensor.dtype) for tensor, _ in sources}
    margins = [(0, whole - size) for whole, size in zip(padded, logical, strict=True)]
    unknown = np.pad(np.zeros(logical), margins, constant_values=np.inf)
    given = [np.pad(values.astype(np.float64), margins) for values in inputs.values()]
    expected, bounds = ({key(tensor): np.zeros(padded) for tensor, _ in sinks} for _ in range(2))
    ops, height, width = _NumPy(), 32 * shape[0], 32 * shape[1]
    with np.errstate(all="ignore"):
        for left in range(0, padded[1], width):
            carried = [ops.fill(0.0, shape, out_type)]
            for top in range(0, padded[0], height):
                part = np.s_[top : top + height, left : left + width]
                blocks = [
                    _Number(x[part], unknown[part], dtype) for x, dtype in zip(given, types, strict=True)
                ]
                carried = body(ops, blocks, carried)
                for name, number in zip(expected, carried, strict=True):
                    expected[name][part], bounds[name][part], _ = ops.typecast(number, number.dtype)
    inside = np.s_[: logical[0], : logical[1]]
    return Sample(kernel.text(), inputs, *({k: v[inside] for k, v in d.items()} for d in (expected, bounds)))
