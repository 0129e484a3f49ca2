"""Changes the names by which ops reach their blocks."""

from xdsl.dialects import func
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import Block, BlockUses
from ttl_compiler.analysis.lifetimes import Point
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scf import handover_index, region_block
from ttl_compiler.ir.threads import is_compute


def drop_attach(root: Operation) -> None:
    for op in [op for op in root.walk() if isinstance(op, ttl.AttachOp)]:
        Rewriter.replace_op(op, [], [op.block])


def name_directly(thread: func.FuncOp, uses: BlockUses | None = None) -> None:
    """`ttl.attach_cb` goes, and copies take the block form."""
    uses = uses or BlockUses.of(thread)
    drop_attach(thread)
    for op in () if is_compute(thread) else thread.walk():
        if isinstance(op, ttl.CopyOp):
            blocks = uses.used_by(op)
            for index, block in ((0, blocks[0]), (1, blocks[-1])):
                if isinstance(op.operands[index].owner, ttl.BindOp):
                    op.operands[index] = block.value


def copy_mixed(thread: func.FuncOp) -> None:
    """In the compute thread, a name that is not always of one buffer takes waited blocks as copies."""
    uses = BlockUses.of(thread)
    snapshot_into(uses, mixed_names(uses))


def snapshot_into(uses: BlockUses, names: set[Block]) -> None:
    """Each waited block that is passed to one of `names` from another is passed as a copy."""
    for op in uses.carriers if names else ():
        for new, old in uses.passed(op).items():
            if new in names and old and old not in names and old.side == "consumer":
                index = handover_index(op, new.value)
                op.operands[index] = Builder.before(op).value(ttl.SnapshotOp(op.operands[index]))


def builder_at(point: Point, source: Operation) -> Builder:
    if isinstance(point, Operation):
        return Builder.after(point, source)
    assert point.parent is not None
    return Builder.at_start(region_block(point.parent, point.first_block), source)


def mixed_names(uses: BlockUses) -> set[Block]:
    return {name for name in uses.aliases if len(name.origins) > 1 and is_compute(uses.func)}
