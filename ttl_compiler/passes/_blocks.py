"""Rewrites that give every block one name at each point, which the analysis of lifetimes relies on."""

from typing import cast

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import BlockUses, End, handover_index
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.passes._builder import Builder
from ttl_compiler.passes._variables import UnsetError, Variable


def resolved(module: ModuleOp) -> tuple[Program, list[Lifetimes]]:
    """The program and its threads' lifetimes: of `module` if it can be read as it is, or else of a copy."""
    program = Program.of(module)
    if not any(_wide_ops(thread.func) for thread in program.threads):
        found = [BlockUses.of(thread.func) for thread in program.threads]
        if not any(uses.by_value or uses.varying_copies for uses in found):
            return program, [Lifetimes.of(uses.func, uses) for uses in found]
    program = Program.of(module.clone())
    return program, [Lifetimes.of(thread.func, resolve(thread.func)) for thread in program.threads]


def resolve(thread: func.FuncOp) -> BlockUses:
    """Splits wide acquires, names the blocks that depend on the path, and copies those carried by value."""
    for op in _wide_ops(thread):
        if isinstance(op, ttl.AcquireOp):
            _split_wide(op)
        elif op.parent is not None:
            raise error(op, "tensor.extract_slice is supported only on the result of a coalesced acquire")
    uses = BlockUses.of(thread)
    if uses.varying_copies:
        _name_latest_blocks(thread, uses.varying_copies)
        uses = BlockUses.of(thread)
    while uses.by_value:
        for op, value, to in uses.by_value:
            _snapshot(thread, op, value, to)
        uses = BlockUses.of(thread)
    return uses


def is_compute(thread: func.FuncOp) -> bool:
    return thread.attributes["ttl.kernel_thread"] == ttl.ThreadAttr("compute")


def _wide_ops(thread: func.FuncOp) -> list[Operation]:
    return [
        op
        for op in thread.body.block.walk()
        if op.name == "tensor.extract_slice" or (isinstance(op, ttl.AcquireOp) and op.is_wide)
    ]


def _split_wide(op: ttl.AcquireOp) -> None:
    """tt-lang's one wide result, cut by slices, becomes our window of acquires."""
    from xdsl.dialects.tensor import ExtractSliceOp

    buffer = op.buffer_type
    size, width = buffer.block_size, buffer.shape[-1]
    if width != size:
        raise error(op, "a wide acquire is supported only for blocks of one row, as tt-lang makes it")
    builder = Builder.before(op)
    counts = [(op.tiles, None), *((0, offset) for offset in range(size, op.tiles, size))]
    blocks = [builder.add(type(op)(op.cb, *count)).block for count in counts]
    for user in [use.operation for use in op.block.uses]:
        if not isinstance(user, ExtractSliceOp) or len(user.operands) > 1:
            raise error(user, "a coalesced acquire can only be cut into its blocks, at constant offsets")
        *rows, column = user.static_offsets.get_values()
        whole = user.result.type == buffer.block_type() and set(user.static_strides.get_values()) == {1}
        if any(rows) or column % width or not 0 <= column < op.tiles or not whole:
            raise error(user, "this slice is not one whole block of the coalesced acquire")
        Rewriter.replace_op(user, [], [blocks[column // width]])
    Rewriter.erase_op(op)


def _name_latest_blocks(thread: func.FuncOp, copies: list[ttl.CopyOp]) -> None:
    latest: dict[End, Variable] = {}
    for copy in copies:
        for index, (value, side) in enumerate(((copy.source, "consumer"), (copy.target, "producer"))):
            if not isinstance(value.owner, ttl.BindOp):
                continue
            end = cast(End, (value.owner.index, side))
            if end not in latest:
                acquires = [op for op in thread.walk() if isinstance(op, ttl.AcquireOp) and op.end == end]
                latest[end] = Variable(value.owner.cb.type.block_type(), acquires, lambda op: op.results[0])
            try:
                block = latest[end].before(copy)
            except UnsetError:
                raise error(
                    copy, f"on some path the thread has no block of buffer {end[0]} for this copy"
                ) from None
            copy.operands[index] = block


def _snapshot(thread: func.FuncOp, op: Operation, value: SSAValue, to: SSAValue) -> None:
    if not is_compute(thread):
        raise error(
            op,
            "not supported in a data-movement thread: a carried block must be of one buffer on every path, "
            "and have no other name",
        )
    op.operands[handover_index(op, to)] = Builder.before(op).value(ttl.SnapshotOp(value))
