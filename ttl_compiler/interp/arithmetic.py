"""The meaning of TTL's arithmetic. A block is a float32 array of its elements, not of its tiles.

Values are rounded to their type where they are made from a number, cast or stored, and kept wide between.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import SSAValue

from ttl_compiler.arrays import Array, round_to
from ttl_compiler.dialects import ttl
from ttl_compiler.tensors import TILE_SIDE, DType


def each(function: Callable[[float], float]) -> Callable[[Array], Array]:
    """A function of Python's `math` that NumPy lacks, on arrays."""

    def apply(x: Array) -> Array:
        return np.fromiter(map(function, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)

    return apply


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


_UNARY: dict[str, Callable[[Array], Array]] = {
    "abs": np.abs,
    "neg": np.negative,
    "square": np.square,
    "recip": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "erf": each(math.erf),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "gelu": lambda x: x * each(math.erfc)(x * -math.sqrt(0.5)) / 2,
    "hardsigmoid": lambda x: np.clip(x / 6 + 0.5, 0, 1),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "frac": lambda x: x - np.trunc(x),
    "sign": np.sign,
    "signbit": np.signbit,
    "snapshot": np.asarray,
}

_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "eq": np.equal,
    "ne": np.not_equal,
    "gt": np.greater,
    "lt": np.less,
    "ge": np.greater_equal,
    "le": np.less_equal,
}


def in_elements(sizes: Sequence[int]) -> tuple[int, ...]:
    """Sizes or starts whose last two count tiles, counted in elements."""
    return (*sizes[:-2], *(size * TILE_SIDE for size in sizes[-2:]))


def block_shape(block: SSAValue) -> tuple[int, ...]:
    """The shape of the array that stands for a block."""
    shape = ttl.shape_of(block)
    return in_elements(shape) if isinstance(ttl.tensor_type(block).element_type, ttl.TileType) else shape


def rounded(values: Array | float, dtype: DType) -> Array:
    """The nearest values of `dtype`, as float32."""
    return round_to(values, dtype).astype(np.float32, copy=False)


def filled(block: SSAValue, value: float) -> Array:
    """A block of one value. It is a view, so its size costs nothing."""
    return np.broadcast_to(rounded(value, ttl.dtype_of(block)), block_shape(block))


def _product(lhs: Array, rhs: Array) -> Array:
    """A tile at a time: BLAS gives a larger product to threads, which spin on a busy machine."""
    rows = np.ascontiguousarray(lhs).reshape(-1, 1, TILE_SIDE, lhs.shape[1])
    columns = np.ascontiguousarray(rhs.reshape(len(rhs), -1, TILE_SIDE).swapaxes(0, 1))
    return (rows @ columns).swapaxes(1, 2).reshape(len(lhs), -1)


def compute(op: ttl.ArithmeticOp, operands: Sequence[Array]) -> Array:
    """The result of any arithmetic op but `ttl.splat`. The operands are never changed."""
    match op:
        case ttl.ScaleOp():
            return operands[0] * np.float32(op.value.value.data)
        case ttl.SelectOp():
            return np.where(operands[0] != 0, operands[1], operands[2])
        case ttl.ElementwiseOp():
            return (_BINARY if len(operands) == 2 else _UNARY)[op.kind](*operands).astype(
                np.float32, copy=False
            )
        case ttl.FillOp():
            return filled(op.result, op.value.value.data)
        case ttl.TypecastOp():
            return rounded(operands[0], ttl.dtype_of(op.result)) if op.unrounded is None else operands[0]
        case ttl.TransposeOp():
            return operands[0].T
        case ttl.MatmulOp():
            return _product(operands[0], operands[1] if op.transpose_rhs is None else operands[1].T)
        case ttl.ReduceOp():
            values = operands[0].astype(np.float64)
            found = (np.sum if op.kind == "sum" else np.max)(values, axis=op.axes, keepdims=True)
            result = np.zeros(block_shape(op.result), np.float32)
            result[: found.shape[0], : found.shape[1]] = found
            return result
        case _:
            assert isinstance(op, ttl.BroadcastOp)
            first = tuple(slice(1 if axis in op.axes else None) for axis in range(operands[0].ndim))
            return np.broadcast_to(operands[0][first], block_shape(op.result))
