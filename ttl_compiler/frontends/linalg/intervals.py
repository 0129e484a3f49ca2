"""Bounds of float elements, for the integers that are made from them. They hold for every value but NaN."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.builtin import f16
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.interp.elements import constant_array
from ttl_compiler.ir.loops import Loops
from ttl_compiler.ir.polynomials import value_at
from ttl_compiler.ir.scalars import width

_Interval: TypeAlias = tuple[float, float]
_ANY = -math.inf, math.inf
_ROUNDING, _FLUSHED = 2.0**-5, 2.0**-14
"""More than any unit loses in one op: as a share of the result, and near 0."""
_KEEP = ("splat", "cast", "collapse_shape", "expand_shape", "extract_slice", "index_cast", "extsi", "extf")
_AT_CORNERS: dict[str, Callable[..., float]] = {
    **dict.fromkeys(("sitofp", "truncf"), float),
    **dict.fromkeys(("addi", "addf"), operator.add),
    **dict.fromkeys(("subi", "subf"), operator.sub),
    **dict.fromkeys(("muli", "mulf"), operator.mul),
    "divf": operator.truediv,  # pyright: ignore[reportUnknownMemberType]
    "maximumf": max,
    "minimumf": min,
}


def interval(value: SSAValue, sizes: Sizes) -> _Interval:
    @cache
    def of(value: SSAValue) -> _Interval:
        (low, high), element = made(value), element_type(value.type)
        most = 2 ** (width(element) - 1) if width(element) else 65504 if element == f16 else 3e38
        if width(element) and max(-low, high) >= most:
            return _ANY
        return (low if abs(low) < most else -math.inf), (high if abs(high) < most else math.inf)

    def made(value: SSAValue) -> _Interval:
        if isinstance(value, BlockArgument):
            loops = Loops.of(value.block.parent_op() or value.block)
            return of(loops.op.operands[value.index]) if loops and value.index < loops.first_out else _ANY
        assert isinstance(value, OpResult)
        if loops := Loops.of(op := value.op):
            return _ANY if loops.reduced else of(loops.yielded[value.index])
        if isinstance(op, IndexOp) and (parent := op.parent_op()):
            return 0, max(value_at(sizes.extents(parent)[op.dim.value.data], n) for n in (0, sizes.most))
        if isinstance(op, arith.ConstantOp) and (numbers := constant_array(op)).size:
            return float(numbers.min()), float(numbers.max())
        return _computed(op, of)

    return of(value)


def _computed(op: Operation, of: Callable[[SSAValue], _Interval]) -> _Interval:
    name = op.name.partition(".")[2]
    if name in _KEEP:
        return of(op.operands[0])
    if name in ("floor", "ceil", "trunc", "round", "roundeven"):
        low, high = of(op.operands[0])
        return low - 1, high + 1
    if name == "select":
        ends = [*of(op.operands[1]), *of(op.operands[2])]
        return min(ends), max(ends)
    if name not in _AT_CORNERS:
        return _ANY
    operands = [*map(of, op.operands)]
    if name == "divf" and operands[1][0] <= 0 <= operands[1][1]:
        return _ANY
    ends = [_AT_CORNERS[name](*corner) for corner in product(*operands)]
    if any(map(math.isnan, ends)):
        return _ANY
    slack = 0 if name in ("maximumf", "minimumf") else _ROUNDING * max(map(abs, ends)) + _FLUSHED
    return min(ends) - slack, max(ends) + slack
