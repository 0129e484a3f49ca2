"""Changes the names by which ops reach their blocks."""

from xdsl.dialects import func
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import BlockName, BlockUses
from ttl_compiler.analysis.lifetimes import Point
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scf import body_or_new_else, handover_index
from ttl_compiler.ir.threads import is_compute


def drop_attach(root: Operation) -> None:
    for op in [op for op in root.walk() if isinstance(op, ttl.AttachOp)]:
        Rewriter.replace_op(op, [], [op.block])


def name_directly(thread: func.FuncOp, uses: BlockUses | None = None) -> None:
    """`ttl.attach_cb` goes, and copies take the block form."""
    uses = uses or BlockUses.of(thread)
    drop_attach(thread)
    if not is_compute(thread):
        for op in thread.walk():
            if isinstance(op, ttl.CopyOp):
                blocks = uses.used_by(op)
                for index, block in ((0, blocks[0]), (1, blocks[-1])):
                    if isinstance(op.operands[index].owner, ttl.BindOp):
                        op.operands[index] = block.value


def copy_mixed(thread: func.FuncOp) -> None:
    """In the compute thread, a name that is not always of one buffer takes waited blocks as copies."""
    uses = BlockUses.of(thread)
    snapshot_into(uses, mixed_names(uses))


def snapshot_into(uses: BlockUses, names: set[BlockName]) -> None:
    """Each waited block that is passed to one of `names` from another is passed as a copy."""
    if names:
        for op in uses.carriers:
            for new, old in uses.passed(op).items():
                if new in names and old and old not in names and old.side == "consumer":
                    index = handover_index(op, new.value)
                    op.operands[index] = Builder.before(op).value(ttl.SnapshotOp(op.operands[index]))


def builder_at(point: Point, source: Operation) -> Builder:
    if isinstance(point, Operation):
        return Builder.after(point, source)
    return Builder.at_start(body_or_new_else(point), source)


def mixed_names(uses: BlockUses) -> set[BlockName]:
    return {name for name in uses.aliases if len(name.origins) > 1 and is_compute(uses.func)}
