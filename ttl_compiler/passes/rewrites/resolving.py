"""Rewrites that give every block one name at each point, which the analysis of lifetimes relies on."""

from typing import cast

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import BlockUses, End
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.ssa import UnsetError, Variable
from ttl_compiler.ir.threads import is_compute
from ttl_compiler.passes.rewrites.naming import copy_mixed, mixed_names


def resolved(module: ModuleOp) -> tuple[Program, list[Lifetimes]]:
    """The program and its threads' lifetimes: of `module` if it can be read as it is, or else of a copy.

    Aliases stay, so that the verifier sees the program as it is written.
    """
    program = Program.of(module)
    if any(_wide_ops(thread.func) for thread in program.threads) or any(
        uses.varying_copies or mixed_names(uses) for uses in (BlockUses.of(t.func) for t in program.threads)
    ):
        program = Program.of(module.clone())
        for thread in program.threads:
            _name_blocks(thread.func)
            copy_mixed(thread.func)
    return program, [Lifetimes.with_aliases(thread.func) for thread in program.threads]


def resolve(module: ModuleOp, credited: set[int] | None = None) -> tuple[Program, list[Lifetimes]]:
    """Splits wide acquires, names the blocks that depend on the path, and removes aliases."""
    program = Program.of(module)
    lives = [_name_blocks(thread.func) for thread in program.threads]
    if not any(life.aliased for life in lives):
        return program, lives
    from ttl_compiler.passes.rewrites.aliases import remove_aliases

    remove_aliases(program, set() if credited is None else credited)
    program = Program.of(module)
    return program, [Lifetimes.of(thread.func) for thread in program.threads]


def _name_blocks(thread: func.FuncOp) -> Lifetimes:
    for op in _wide_ops(thread):
        if isinstance(op, ttl.AcquireOp):
            _split_wide(op)
        elif op.parent is not None:
            raise error(op, "tensor.extract_slice is supported only on the result of a coalesced acquire")
    if not is_compute(thread) and (copies := BlockUses.of(thread).varying_copies):
        _name_latest_blocks(thread, copies)
    return Lifetimes.with_aliases(thread)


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
