"""Where a value of a 16-bit type may be kept in that type, and not in f32."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.functions import ELEMENTWISE, Fact, kinds_with
from ttl_compiler.ir.scf import constant_trips, flows, loops_around, reachable

EXACT_KINDS = kinds_with(Fact.EXACT) | {"snapshot"}
"""The elementwise ops whose result has no more bits than their operands."""
_TOLERANT_KINDS = {"snapshot", "mul_unary_const", "add", "sigmoid", "silu", "gelu"} | {
    kind for kind, row in ELEMENTWISE.items() if row.gain <= 1
}
_MOVES = (ttl.TransposeOp, ttl.BroadcastOp, ttl.RearrangeOp)
_ROUNDED = (ttl.FillOp, ttl.SplatOp, ttl.TypecastOp)
_MOST_ROUNDINGS = 4


def inexact_values(ops: Sequence[Operation]) -> set[SSAValue]:
    """The values that may have more bits than their type."""
    edges = [edge for op in ops for edge in flows(op)]
    made: list[SSAValue] = []
    for op in ops:
        is_view = isinstance(op, ttl.TypecastOp) and op.unrounded is not None
        if is_view and ttl.dtype_of(op.operands[0]) == "f32":
            made += op.results
        elif isinstance(op, _MOVES) or (isinstance(op, ttl.ElementwiseOp) and op.kind in EXACT_KINDS):
            edges += ((operand, op.result) for operand in op.operands)
        elif isinstance(op, ttl.ArithmeticOp) and not isinstance(op, _ROUNDED):
            made.append(op.result)
    return reachable(made, edges)


def sensitive_values(ops: Sequence[Operation]) -> set[SSAValue]:
    """The values of which one more rounding may be magnified, or that a loop would round over and over."""
    edges = [(receiver, source) for op in ops for source, receiver in flows(op)]
    magnified: list[SSAValue] = []
    carried: set[SSAValue] = set()
    for op in ops:
        if isinstance(op, ttl.ElementwiseOp) and op.kind not in _TOLERANT_KINDS:
            magnified += op.operands
        elif isinstance(op, ttl.ArithmeticOp):
            edges += ((op.result, operand) for operand in op.operands)
        elif isinstance(op, scf.ForOp) and not _is_short(op):
            carried.update(op.results, op.body.block.args)
    return reachable(magnified, edges) | carried


def _is_short(loop: scf.ForOp) -> bool:
    """Whether it has few iterations, and no outer loop can bring its results back to it."""
    is_fed_back = any(isinstance(t, TensorType) for outer in loops_around(loop) for t in outer.result_types)
    return not is_fed_back and (trips := constant_trips(loop)) is not None and trips <= _MOST_ROUNDINGS


def is_only_stored(value: SSAValue) -> bool:
    """Whether every use of `value` rounds it to its type anyway."""
    return all(
        isinstance(use.operation, ttl.StoreOp) and use.operation.accumulate is None for use in value.uses
    )
