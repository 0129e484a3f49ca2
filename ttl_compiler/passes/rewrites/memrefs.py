"""Replaces a thread's memrefs of scalars by SSA values."""

from collections import defaultdict

from xdsl.dialects import func, memref, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.diagnostics import error
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scalars import constant_op, integer_constant
from ttl_compiler.ir.scf import bodies, drop_results, yielded
from ttl_compiler.ir.ssa import Variable

_Access = memref.LoadOp | memref.StoreOp


def promote(thread: func.FuncOp) -> None:
    """`thread` is one that `Program.of` accepts."""
    for op in list(thread.walk(region_first=True)):
        if isinstance(op, scf.ForOp | scf.IfOp):
            _stop_carrying(op)
    for alloca in [op for op in thread.walk() if isinstance(op, memref.AllocaOp)]:
        elements: dict[tuple[int | None, ...], list[_Access]] = defaultdict(list)
        for op in (use.operation for use in alloca.memref.uses):
            if isinstance(op, _Access):
                elements[tuple(map(integer_constant, op.indices))].append(op)
        for accesses in elements.values():
            _promote(alloca, accesses)
        if not alloca.memref.first_use:
            Rewriter.erase_op(alloca)


def _stop_carrying(op: scf.ForOp | scf.IfOp) -> None:
    """tt-lang passes a variable's memref through each loop and branch that assigns to it."""
    carried = [result for result in op.results if isinstance(result.type, MemRefType)]
    for result in carried:
        variable = (op.iter_args if isinstance(op, scf.ForOp) else yielded(op.true_region.block))[
            result.index
        ]
        if isinstance(op, scf.ForOp):
            op.body.block.args[result.index + 1].replace_all_uses_with(variable)
        if any(yielded(body)[result.index] is not variable for body in bodies(op)):
            raise error(op, f"this {op.name} must yield the same variable on every path")
        result.replace_all_uses_with(variable)
    drop_results(carried)


def _promote(alloca: memref.AllocaOp, accesses: list[_Access]) -> None:
    """Replaces the loads and stores of one element."""
    type, at = alloca.memref.type.element_type, Builder.before(alloca)
    # What a path with no store would read is undefined, and that path may never be taken.
    unset = at.add(constant_op(0, type))
    stores = [op for op in accesses if isinstance(op, memref.StoreOp)]
    variable = Variable(type, [alloca, *stores], lambda op: unset.result if op is alloca else op.operands[0])
    loaded: dict[SSAValue, SSAValue] = {}
    for op in accesses:
        if isinstance(op, memref.LoadOp):
            loaded[op.res] = variable.before(op)
            if loaded[op.res] is unset.result:
                raise error(op, "this reads a variable that has not been set")
    for result, value in loaded.items():
        while value in loaded:
            value = loaded[value]
        result.replace_all_uses_with(value)
    for op in accesses if unset.result.first_use else (*accesses, unset):
        Rewriter.erase_op(op)
