"""Proves that slices of a tensor do not overlap, from starts that are linear in loop counters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol.slices import tensor_copies
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.scalars import integer_constant, width

_DEEPEST_SUM = 8
_MOST_COPIES = 64
"""They are compared in pairs."""


class Span(NamedTuple):
    """On one axis: from `start` to before `stop`, both counted from a sum of multiples of values."""

    terms: dict[SSAValue, int]
    start: int
    stop: int


def spans(copy: ttl.CopyOp) -> list[Span]:
    """What `copy` may touch of its tensor."""
    view = copy.slice
    if isinstance(view, ttl.TensorSliceOp):
        starts, extent = view.indices, view.extent
    else:
        assert view is not None
        block = copy.source if copy.is_write else copy.target
        extent = block.type.shape if isinstance(block.type, ttl.BufferType) else ttl.shape_of(block)
        starts = [view.offset]
    forms = map(linear, starts)
    return [Span(terms, start, start + size) for (terms, start), size in zip(forms, extent, strict=True)]


def linear(index: SSAValue, depth: int = _DEEPEST_SUM) -> tuple[dict[SSAValue, int], int]:
    """`index` as multiples of values, and a constant."""
    op = index.owner
    if (number := integer_constant(index)) is not None:
        return {}, number
    if isinstance(op, arith.IndexCastOp) and width(op.input.type) == width(index.type):
        return linear(op.input, depth)
    if isinstance(op, arith.AddiOp | arith.SubiOp | arith.MuliOp) and depth:
        (left, a), (right, b) = linear(op.lhs, depth - 1), linear(op.rhs, depth - 1)
        if not isinstance(op, arith.MuliOp):
            sign = 1 if isinstance(op, arith.AddiOp) else -1
            return {v: left.get(v, 0) + sign * right.get(v, 0) for v in left | right}, a + sign * b
        if not left or not right:
            return {value: n * (b if left else a) for value, n in (left or right).items()}, a * b
    return {index: 1}, 0


def are_apart(first: Sequence[Span], second: Sequence[Span]) -> bool:
    """Whether two copies of one iteration share no tile."""
    pairs = zip(first, second, strict=True)
    return any(a.terms == b.terms and (a.stop <= b.start or b.stop <= a.start) for a, b in pairs)


def loops_around(op: Operation) -> list[scf.ForOp]:
    """From the inside out."""
    parent = op.parent_op()
    outer = loops_around(parent) if parent else []
    return [parent, *outer] if isinstance(parent, scf.ForOp) else outer


def lone_writes(program: Program) -> list[list[ttl.CopyOp]]:
    """The copies to each tensor that one thread writes and none reads."""
    writes: dict[int, dict[ttl.CopyOp, str]] = defaultdict(dict)
    for thread in program.threads:
        for copy in tensor_copies(thread):
            if (
                copy.slice
                and program.tensors[tensor := thread.tensor_of(copy.slice.tensor)].access == "write"
            ):
                writes[tensor][copy] = thread.name
    return [list(copies) for copies in writes.values() if len(set(copies.values())) == 1]


def waits_for(copies: Sequence[ttl.CopyOp]) -> list[ttl.TransferWaitOp]:
    users = (use.operation for copy in copies for use in copy.transfer.uses)
    return [op for op in users if isinstance(op, ttl.TransferWaitOp)]


def touch_once(copies: Sequence[ttl.CopyOp]) -> bool:
    """Whether `copies`, in all their iterations, never touch a tile of their tensor twice."""
    loops, touched = loops_around(copies[0]), [spans(copy) for copy in copies]
    return (
        len(copies) <= _MOST_COPIES
        and all(loops_around(copy) == loops for copy in copies)
        and all(are_apart(*pair) for pair in combinations(touched, 2))
        and all(
            trips(loop) == 1 or any(_moves_on(loop, axis) for axis in zip(*touched, strict=True))
            for loop in loops
        )
    )


def trips(loop: scf.ForOp) -> int | None:
    """How often `loop` runs, if its bounds are constants."""
    start, stop, step = map(integer_constant, (loop.lb, loop.ub, loop.step))
    return None if start is None or stop is None or not step else max(-((start - stop) // step), 0)


def _moves_on(loop: scf.ForOp, axis: Sequence[Span]) -> bool:
    """Whether each iteration starts past all that the one before touched on this axis."""
    terms = axis[0].terms
    if any(span.terms != terms for span in axis):
        return False
    stride, reach = 0, max(span.stop for span in axis) - min(span.start for span in axis)
    for value, factor in terms.items():
        if not loop.is_ancestor(value.owner):
            continue
        counted = value.owner.parent_op()
        if not isinstance(counted, scf.ForOp) or value is not counted.body.block.args[0]:
            return False
        step, turns = abs(factor * (integer_constant(counted.step) or 0)), trips(counted)
        if counted is loop:
            stride = step
        elif turns is None:
            return False
        else:
            reach += step * max(turns - 1, 0)
    return stride >= reach
