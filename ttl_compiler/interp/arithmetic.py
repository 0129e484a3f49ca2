"""The meaning of TTL's arithmetic. A block is an array of its elements, as float32 or integers.

Values are rounded to their type where they are made from a number, cast or stored, and kept wide between.
"""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ttl_compiler.arrays import Array, round_to
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.functions import ELEMENTWISE
from ttl_compiler.dialects.ttl.types import element_shape
from ttl_compiler.formats import FORMATS, INTEGERS, DType
from ttl_compiler.tensors import TILE_SIDE


def rounded(values: Array | float, dtype: DType) -> Array:
    return round_to(values, dtype).astype(held_as(dtype), copy=False)


def held_as(dtype: DType) -> str:
    return FORMATS[dtype].array if dtype in INTEGERS else "float32"


def filled(block: SSAValue, value: float) -> Array:
    """A block of one value. It is a view, so its size costs nothing."""
    return np.broadcast_to(rounded(value, ttl.dtype_of(block)), element_shape(block))


def _product(lhs: Array, rhs: Array) -> Array:
    """A tile at a time: BLAS gives a larger product to threads, which spin on a busy machine."""
    rows = np.ascontiguousarray(lhs).reshape(*lhs.shape[:-2], -1, 1, TILE_SIDE, lhs.shape[-1])
    columns = rhs.reshape(*rhs.shape[:-2], 1, rhs.shape[-2], -1, TILE_SIDE).swapaxes(-3, -2)
    return (rows @ np.ascontiguousarray(columns)).swapaxes(-3, -2).reshape(*lhs.shape[:-1], -1)


def _rearranged(op: ttl.RearrangeOp, block: Array) -> Array:
    tiles = block.reshape(-1, TILE_SIDE, block.shape[-1] // TILE_SIDE, TILE_SIDE).swapaxes(1, 2)
    numbers = np.tensordot(op.strides.get_values(), np.indices(ttl.shape_of(op.result)), 1)
    picked = tiles.reshape(-1, TILE_SIDE, TILE_SIDE)[numbers + op.first.value.data]
    return picked.swapaxes(-3, -2).reshape(element_shape(op.result))


def compute(op: ttl.ArithmeticOp, operands: Sequence[Array]) -> Array:
    """The result of any arithmetic op but `ttl.splat`. The operands are never changed."""
    match op:
        case ttl.ScaleOp():
            return operands[0] * operands[0].dtype.type(op.value.value.data)
        case ttl.SelectOp():
            return np.where(operands[0] != 0, operands[1], operands[2])
        case ttl.SnapshotOp():
            return operands[0]
        case ttl.ElementwiseOp():
            meaning = ELEMENTWISE[op.kind].meaning
            result = getattr(np, meaning)(*operands) if isinstance(meaning, str) else meaning(np, *operands)
            return result.astype(operands[0].dtype, copy=False)
        case ttl.FillOp():
            return filled(op.result, op.value.value.data)
        case ttl.TypecastOp():
            return rounded(operands[0], ttl.dtype_of(op.result)) if op.unrounded is None else operands[0]
        case ttl.TransposeOp():
            return operands[0].T
        case ttl.MatmulOp():
            lhs, rhs = operands
            return _product(lhs, rhs if op.transpose_rhs is None else rhs.swapaxes(-1, -2))
        case ttl.RearrangeOp():
            return _rearranged(op, operands[0])
        case ttl.ReduceOp():
            values = operands[0].astype(np.float64)
            found = (np.sum if op.kind == "sum" else np.max)(values, axis=op.axes, keepdims=True)
            result = np.zeros(element_shape(op.result), np.float32)
            result[: found.shape[0], : found.shape[1]] = found
            return result
        case _:
            assert isinstance(op, ttl.BroadcastOp)
            first = tuple(slice(1 if axis in op.axes else None) for axis in range(operands[0].ndim))
            return np.broadcast_to(operands[0][first], element_shape(op.result))
