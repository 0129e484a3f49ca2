"""Erases what cannot reach an effect: pure ops, results of loops and branches, and those left empty."""

from collections.abc import Callable
from types import UnionType

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue
from xdsl.traits import Pure

from ttl_compiler.dialects import ttl
from ttl_compiler.ir.scalars import SCALAR_OPS, is_scalar
from ttl_compiler.ir.scf import drop_results, flows, reachable


def erase_dead_code(function: Operation, pure: type | UnionType = scf.YieldOp) -> None:
    """The `pure` kinds of op count as having no effect too."""
    ops = list(function.regions[0].walk())
    needs: list[tuple[Operation | SSAValue, Operation | SSAValue]] = []
    for op in ops:
        needs += ((to, value) for value, to in flows(op))
        needs += ((result, op) for result in op.results)
        if not isinstance(op, scf.YieldOp):
            read = op.operands[:3] if isinstance(op, scf.ForOp) else op.operands
            needs += ((op, other) for other in (*read, op.parent_op() or function))
        if isinstance(op, scf.ForOp):
            needs += zip(op.body.block.args[1:], op.results, strict=True)
    live = reachable([op for op in ops if _has_effect(op) and not isinstance(op, pure)], needs)
    drop_results([result for op in ops if op.regions for result in op.results if result not in live])
    for op in reversed(ops):
        if op not in live and not isinstance(op, scf.YieldOp) and op.parent:
            op.parent.erase_op(op, safe_erase=False)


def is_control(op: Operation) -> bool:
    """Control flow, or arithmetic on scalars."""
    return op.name in SCALAR_OPS or bool(op.regions) or isinstance(op, scf.YieldOp | func.ReturnOp)


def keep_only(function: Operation, stays: Callable[[Operation], bool]) -> None:
    """Erases all else but control. Loops and branches then carry only scalars."""
    ops = list(function.regions[0].walk())
    drop_results([result for op in ops if op.regions for result in op.results if not is_scalar(result.type)])
    for op in reversed(ops):
        if op.parent and not (is_control(op) or stays(op)):
            op.parent.erase_op(op, safe_erase=False)


def _has_effect(op: Operation) -> bool:
    is_plain = op.name in SCALAR_OPS or isinstance(op, scf.YieldOp | ttl.FillOp | ttl.TypecastOp)
    return not (is_plain or op.regions or op.has_trait(Pure))
