from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import Block, BlockUses
from ttl_compiler.analysis.program import Program
from ttl_compiler.dialects import ttl
from ttl_compiler.passes._blocks import resolve
from ttl_compiler.passes._shadows import shadow
from ttl_compiler.passes._variables import Variable


@dataclass(frozen=True)
class ResolveBlocks(ModulePass):
    """Make every op name its block directly, so that later passes have one form to read.

    `ttl.attach_cb` goes, copies take the block form, and tt-lang's wide acquires become windows. A loop or
    branch that carries a block on some paths only gets a `ttl.snapshot` of it. Arithmetic that reads a
    reserved block reads the value stored there.

        %o = ttl.cb_reserve %cb          %o = ttl.cb_reserve %cb
        %v = ttl.attach_cb %o, %cb   =>
        ttl.store %x, %o                 ttl.store %x, %o
        %y = ttl.exp %v                  %y = ttl.exp %x
    """

    name = "ttl-resolve-blocks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for thread in Program.of(op).threads:
            uses = resolve(thread.func)
            _name_directly(thread.func, uses)
            if thread.is_compute:
                _forward_stores(thread.func, uses)


def ensure_resolved(ctx: Context, module: ModuleOp) -> None:
    """Runs the pass for another that relies on it, unless a quick look shows nothing for it to do."""

    def is_indirect(op: Operation) -> bool:
        if isinstance(op, ttl.CopyOp):
            return any(isinstance(end.owner, ttl.BindOp) for end in op.operands)
        if isinstance(op, ttl.ReserveOp):
            return any(
                use.index != 1 or not isinstance(use.operation, ttl.StoreOp | ttl.CopyOp)
                for use in op.block.uses
            )
        return isinstance(op, ttl.AttachOp) or op.name == "tensor.extract_slice"

    if any(map(is_indirect, module.walk())):
        ResolveBlocks().apply(ctx, module)


def _name_directly(thread: func.FuncOp, uses: BlockUses) -> None:
    for op in list(thread.walk()):
        if isinstance(op, ttl.AttachOp):
            Rewriter.replace_op(op, [], [op.block])
        elif isinstance(op, ttl.CopyOp):
            blocks = uses.used_by(op)
            for index, block in ((0, blocks[0]), (1, blocks[-1])):
                if isinstance(op.operands[index].owner, ttl.BindOp):
                    op.operands[index] = block.value


def _forward_stores(thread: func.FuncOp, uses: BlockUses) -> None:
    shadows: dict[Block, Variable] = {}
    # Following one block may add snapshots of another, so go on until no read is left.
    while reads := [
        (op, index, block)
        for op in thread.walk()
        if isinstance(op, ttl.ArithmeticOp | ttl.StoreOp)
        for index, value in enumerate(op.operands[:1] if isinstance(op, ttl.StoreOp) else op.operands)
        if (block := uses.block_of(value)) and block.side == "producer"
    ]:
        for op, index, block in reads:
            if block not in shadows:
                shadows[block] = shadow(block, op)
            op.operands[index] = shadows[block].before(op)
