"""Where a value of a 16-bit type may be kept in that type, and not in f32."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects import scf
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.blocks import handovers
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.functions import ELEMENTWISE, Fact, kinds_with
from ttl_compiler.ir.scalars import constant

EXACT_KINDS = kinds_with(Fact.EXACT) | {"snapshot"}
"""The elementwise ops whose result has no more bits than their operands."""
_TOLERANT_KINDS = {"snapshot", "mul_unary_const", "add", "sigmoid", "silu", "gelu"} | {
    kind for kind, row in ELEMENTWISE.items() if row.gain <= 1
}
_MOVES = (ttl.TransposeOp, ttl.BroadcastOp)
_MOST_ROUNDINGS = 4


def inexact_values(ops: Sequence[Operation]) -> set[SSAValue]:
    """The values that may have more bits than their type."""
    flows: dict[SSAValue, list[SSAValue]] = defaultdict(list)
    made: list[SSAValue] = []
    for op in ops:
        if isinstance(op, _MOVES) or _kind(op) in EXACT_KINDS:
            for operand in op.operands:
                flows[operand] += op.results
        elif isinstance(op, ttl.ArithmeticOp) and not isinstance(
            op, ttl.FillOp | ttl.SplatOp | ttl.TypecastOp
        ):
            made.append(op.result)
        for source, receiver in _carries(op):
            flows[source].append(receiver)
    return _reachable(made, flows)


def sensitive_values(ops: Sequence[Operation]) -> set[SSAValue]:
    """The values of which one more rounding may be magnified, or that a loop would round over and over."""
    sources: dict[SSAValue, list[SSAValue]] = defaultdict(list)
    magnified: list[SSAValue] = []
    carried: set[SSAValue] = set()
    for op in ops:
        if isinstance(op, ttl.ElementwiseOp) and op.kind not in _TOLERANT_KINDS:
            magnified += op.operands
        elif isinstance(op, ttl.ArithmeticOp):
            sources[op.result] += op.operands
        elif isinstance(op, scf.ForOp) and not _is_short(op):
            carried.update(op.results, op.body.block.args)
        for source, receiver in _carries(op):
            sources[receiver].append(source)
    return _reachable(magnified, sources) | carried


def is_only_stored(value: SSAValue) -> bool:
    """Whether every use of `value` rounds it to its type anyway."""
    return all(
        isinstance(use.operation, ttl.StoreOp) and use.operation.accumulate is None for use in value.uses
    )


def _kind(op: Operation) -> str | None:
    return op.kind if isinstance(op, ttl.ElementwiseOp) else None


def _carries(op: Operation) -> Iterable[tuple[SSAValue, SSAValue]]:
    yield from handovers(op)
    if isinstance(op, scf.ForOp):
        yield from zip(op.body.block.args[1:], op.results, strict=True)


def _is_short(loop: scf.ForOp) -> bool:
    """Whether it has few iterations, and no outer loop can bring its results back to it."""
    start, stop, step = (constant(bound) for bound in (loop.lb, loop.ub, loop.step))
    outer = loop.parent_op()
    while outer and not (
        isinstance(outer, scf.ForOp) and any(isinstance(t, TensorType) for t in outer.result_types)
    ):
        outer = outer.parent_op()
    if outer or start is None or stop is None or step is None:
        return False
    return stop - start <= _MOST_ROUNDINGS * step


def _reachable(starts: list[SSAValue], edges: Mapping[SSAValue, list[SSAValue]]) -> set[SSAValue]:
    found: set[SSAValue] = set()
    while starts:
        if (value := starts.pop()) not in found:
            found.add(value)
            starts += edges.get(value, ())
    return found
