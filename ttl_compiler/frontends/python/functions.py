"""The functions on blocks, with the parameters of tt-lang's compiler, simulator and older releases."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeAlias

from xdsl.ir import SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.functions import ELEMENTWISE, Fact
from ttl_compiler.formats import INTEGERS
from ttl_compiler.frontends.python.blocks import (
    Block,
    Number,
    binary,
    block_from,
    computed,
    elementwise,
    filled,
    formula,
    matmul,
    repeated,
    shape_from,
    tiles_of,
    unary,
)
from ttl_compiler.frontends.python.tensors import format_of, tile_type
from ttl_compiler.integers import row_major

Operand: TypeAlias = Block | Number


def fill(value: Any, shape: Any, dtype: Any = None) -> Block:
    """`fill(value, shape)`, or the older `fill(like, value)`."""
    if isinstance(value, Block):
        return filled(shape, value.shape, None if value.is_loose else value.format)
    return filled(value, shape_from(shape), None if dtype is None else format_of(dtype))


def typecast(x: Block, dtype: Any) -> Block:
    old, new = block_from(x).format, format_of(dtype)
    if old == new or not {old, new} & {*INTEGERS}:
        return Block(x.to(new), x.shape)
    value = x.value
    for step in ("f32", new):
        if ttl.dtype_of(value) != step:
            value = computed(ttl.TypecastOp(value, tile_type(step, "the type")))
    return Block(value, x.shape)


def transpose(x: Block) -> Block:
    if len(tiles_of(block_from(x).shape)) != 2 or len(x.shape) < 2:
        raise ValueError(f"a transpose needs one matrix, and this block has the shape {x.shape}")
    return x.like(computed(ttl.TransposeOp(x.value)), (*x.shape[:-2], *x.shape[:-3:-1]))


def _axes(dims: Any, rank: int) -> list[int]:
    axes = [operator.index(axis) for axis in ([dims] if isinstance(dims, int) else dims)]
    if not axes or not all(-rank <= axis < rank for axis in axes):
        raise ValueError(f"dims is {axes}, but must list axes of a block that has {rank}")
    return sorted({axis % rank for axis in axes})


def broadcast(x: Block, *given: Any, dims: Any = None, shape: Any = None) -> Block:
    """`broadcast(x, dims, shape)`, or the older `broadcast(x, like, dims)` or `broadcast(x, dims)`."""
    if given and isinstance(given[0], Block):
        return _broadcast_like(block_from(x), *given, *[dims] * (dims is not None))
    dims, shape = (*given, *(dims, shape)[len(given) :])
    rank = len(block_from(x).shape)
    if shape is None:
        stretches = x.stretches | {axis - rank for axis in _axes(dims, rank)}
        return replace(broadcast(x, dims, x.shape), stretches=stretches)
    axes, shape = _axes(dims, rank), shape_from(shape)
    if tuple(1 if axis in axes else size for axis, size in enumerate(shape)) != x.shape:
        raise ValueError(f"a block of shape {x.shape} does not become {shape} along the axes {axes}")
    tiles = tiles_of(shape)
    if len(tiles) > len(tiles_of(x.shape)):
        x = repeated(x, (*shape[:-2], *x.shape[-2:]))
        axes = [axis for axis in axes if axis >= rank - 2]
    axes = [axis - rank + len(tiles) for axis in axes if axis - rank >= -len(tiles)]
    return x.like(computed(ttl.BroadcastOp(x.value, axes, tiles)) if axes else x.value, shape)


def _broadcast_like(x: Block, like: Block, dims: Any = None) -> Block:
    """Where `x` has several tiles along an axis already, each tile spreads its own first row or column."""
    rank = len(x.shape)
    axes = [axis - rank for axis in _axes(dims, rank)]
    if min(axes, default=0) < -2 or all(x.shape[axis] == 1 for axis in axes):
        return broadcast(x, dims, like.shape)
    tiles = x.rearranged((len(x), 1, 1))
    made = replace(broadcast(tiles, axes, tiles.shape).rearranged(x.shape), stretches=frozenset(axes))
    return made.stretched(like.shape)


def _reduce(kind: str, x: Block, *given: Any, dims: Any = None, shape: Any = None) -> Block:
    """`reduce_sum(x, dims, shape)`, or the older `reduce_sum(x, scaler, dims)`."""
    scaler = None
    if given and isinstance(given[0], Block):
        scaler, given = given[0], tuple(part for part in given[1:] if not isinstance(part, Block))
    dims, shape = (*given, *(dims, shape)[len(given) :])
    rank = len(block_from(x).shape)
    axes = _axes(dims, rank)
    reduced = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    if shape is not None and shape_from(shape) != reduced:
        raise ValueError(f"shape is {tuple(shape)}, but a reduce of {x.shape} along {axes} gives {reduced}")
    for axis in (axis for axis in axes if axis < rank - 2):
        part, strides = (*x.shape[:axis], 1, *x.shape[axis + 1 :]), row_major(x.shape)
        parts = (x.rearranged(part, strides, n * strides[axis]) for n in range(x.shape[axis]))
        x = reduce(partial(binary, "add" if kind == "sum" else "max"), parts) if x.shape[axis] > 1 else x
    if within := [axis - rank + 2 for axis in axes if axis >= rank - 2]:
        x = _reduce_matrices(kind, x, within).rearranged(reduced)
    if scaler is None:
        return x
    first = scaler.rearranged((1, 1), (0, 0) if len(scaler) > 1 else None).rearranged(
        (1,) * len(tiles := tiles_of(reduced))
    )
    return x * broadcast(first, range(len(tiles)), tiles)


def _reduce_matrices(kind: str, x: Block, axes: Sequence[int]) -> Block:
    """TTL reduces one matrix, so several are set above or beside each other."""
    *batch, rows, columns = tiles_of(x.shape)
    count = math.prod(batch)
    if count > 1 and len(axes) == 2:
        return _reduce_matrices(kind, _reduce_matrices(kind, x, [1]).rearranged((count, rows, 1)), [0])
    if count > 1 and 0 in axes:
        x = x.rearranged((rows, count, columns), (columns, rows * columns, 1))
    x = x.rearranged((rows, count * columns) if 0 in axes else (count * rows, columns))
    result = computed(ttl.ReduceOp(x.value, filled(1.0, (1, 1), x.format).value, kind, axes))
    return x.like(result, ttl.shape_of(result))


def squeeze(x: Block, dims: Any) -> Block:
    axes = _axes(dims, len(block_from(x).shape))
    if any(x.shape[axis] != 1 for axis in axes):
        raise ValueError(f"the axes {axes} of {x.shape} cannot be squeezed: each must have the size 1")
    return x.rearranged([size for axis, size in enumerate(x.shape) if axis not in axes])


def unsqueeze(x: Block, dims: Sequence[int]) -> Block:
    shape = list(block_from(x).shape)
    for axis in _axes(dims, len(shape) + len(dims)):
        shape.insert(axis, 1)
    return x.rearranged(shape)


def where(condition: Block, true_value: Operand, false_value: Operand) -> Block:
    """`true_value` where the condition is 1."""

    def make(*values: SSAValue) -> SSAValue:
        return computed(ttl.SelectOp(*values))

    source = block_from(condition).value.owner
    is_mask = isinstance(source, ttl.BinaryOp) and Fact.MASK in ELEMENTWISE[source.kind].facts
    mask = condition if is_mask else binary("eq", condition, 1)
    has_type = any(isinstance(side, Block) and not side.is_loose for side in (true_value, false_value))
    return elementwise(
        make, Block(mask.value, mask.shape, is_loose=has_type or mask.is_loose), true_value, false_value
    )


def mask(expr: Block, mask_blk: Block) -> Block:
    return where(mask_blk, 0.0, expr)


def mask_posinf(expr: Block, mask_blk: Block) -> Block:
    return where(mask_blk, math.inf, expr)


def rsub(a: Block, b: Number) -> Block:
    return binary("sub", b, a)


def clamp(expr: Block, min: Number | None = None, max: Number | None = None) -> Block:
    expr = expr if min is None else binary("max", expr, min)
    return expr if max is None else binary("min", expr, max)


def hardtanh(expr: Block, min_val: Number = -1.0, max_val: Number = 1.0) -> Block:
    return clamp(expr, min_val, max_val)


def relu_max(expr: Block, upper_limit: Number) -> Block:
    return binary("min", unary("relu", expr), upper_limit)


def relu_min(expr: Block, lower_limit: Number) -> Block:
    return unary("relu", binary("max", expr, lower_limit))


def leaky_relu(expr: Block, slope: Number) -> Block:
    return where(binary("lt", expr, 0), expr * slope, expr)


def prelu(expr: Block, alpha: Number) -> Block:
    return leaky_relu(expr, alpha)


def elu(expr: Block, alpha: Number) -> Block:
    return formula("elu", expr, alpha, 1)


def celu(expr: Block, alpha: Number, alpha_recip: Number | None = None) -> Block:
    return formula("elu", expr, alpha, alpha)


def softplus(
    expr: Block, beta: Number = 1, beta_reciprocal: Number | None = None, threshold: Number = 20
) -> Block:
    return formula("softplus", expr, beta, threshold)


def threshold(expr: Block, threshold: Number, value: Number) -> Block:
    """`value` where the block is above the threshold, as in tt-lang. PyTorch's does the opposite."""
    return where(binary("gt", expr, threshold), value, expr)


def round(expr: Block, decimals: int = 0) -> Block:
    return formula("round" if decimals >= 0 else "round_to_tens", expr, 10 ** abs(decimals))


def _as_value(function: Callable[..., Block], *arguments: Any, **keywords: Any) -> Block:
    """Where a function has nothing to do, its result must still outlive the release of its operand."""
    result = function(*arguments, **keywords)
    held = (x for x in (*arguments, *keywords.values()) if isinstance(x, Block) and x.value is result.value)
    return (
        replace(result, value=(+source).value, buffer=None, is_reserved=False)
        if (source := next(held, None))
        else result
    )


_OWN = (
    *(
        fill,
        typecast,
        transpose,
        broadcast,
        squeeze,
        unsqueeze,
        where,
        mask,
        mask_posinf,
        matmul,
        rsub,
        clamp,
    ),
    *(hardtanh, relu_max, relu_min, leaky_relu, prelu, elu, celu, softplus, threshold, round),
)
FUNCTIONS: dict[str, Callable[..., Block]] = {
    **{kind: partial(unary, kind) for kind in ttl.UNARY},
    **{kind: partial(binary, kind) for kind in ttl.BINARY},
    **{f"reduce_{kind}": partial(_as_value, partial(_reduce, kind)) for kind in ("sum", "max")},
    **{name: partial(formula, f"math.{name}") for name in ("atanh", "asinh", "acosh", "log1p")},
    "logp1": partial(formula, "math.log1p"),
    "selu": partial(formula, "selu"),
    **{function.__name__: partial(_as_value, function) for function in _OWN},
}
"""`ttl.f`, `ttl.math.f` and `ttl.block.f` are one function."""
