"""Replaces a thread's memrefs of scalars by SSA values."""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.dialects import arith, func, memref, scf
from xdsl.dialects.builtin import (
    AnyFloat,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.utils.hints import isa

from ttl_compiler.diagnostics import error
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scalars import integer_constant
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
    carried = [result.index for result in op.results if isinstance(result.type, MemRefType)]
    if not carried:
        return
    ends = [end for region in op.regions if (end := region.block.last_op)]
    for index in reversed(carried):
        variable = op.iter_args[index] if isinstance(op, scf.ForOp) else ends[0].operands[index]
        if isinstance(op, scf.ForOp):
            argument = op.body.block.args[index + 1]
            argument.replace_all_uses_with(variable)
            op.body.block.erase_arg(argument)
        if any(end.operands[index] is not variable for end in ends):
            raise error(op, f"this {op.name} must yield the same variable on every path")
        op.results[index].replace_all_uses_with(variable)

    def others(values: Sequence[SSAValue]) -> list[SSAValue]:
        return [value for value in values if not isinstance(value.type, MemRefType)]

    for end in ends:
        end.operands = others(end.operands)
    kept = others(op.results)
    new = Builder.before(op).add(
        type(op).create(
            operands=others(op.operands),
            result_types=[result.type for result in kept],
            attributes=op.attributes,
            regions=[op.detach_region(region) for region in op.regions],
        )
    )
    for old, result in zip(kept, new.results, strict=True):
        old.replace_all_uses_with(result)
    Rewriter.erase_op(op)


def _promote(alloca: memref.AllocaOp, accesses: list[_Access]) -> None:
    """Replaces the loads and stores of one element."""
    type, at = alloca.memref.type.element_type, Builder.before(alloca)
    # What a path with no store would read is undefined, and that path may never be taken.
    unset = at.add(arith.ConstantOp(FloatAttr(0.0, type) if isinstance(type, AnyFloat) else _zero(type)))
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


def _zero(type: Attribute) -> IntegerAttr:
    assert isa(type, IntegerType | IndexType)
    return IntegerAttr(0, type)
