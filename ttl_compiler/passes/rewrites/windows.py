"""Writes plans for overlapping blocks into the IR, and takes them out again."""

from xdsl.dialects import func
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import End
from ttl_compiler.analysis.windows import Plan
from ttl_compiler.dialects import ttl


def apply_plan(plan: Plan) -> None:
    for op, (blocks, ahead) in plan.counts.items():
        size = op.buffer_type.block_size
        if isinstance(op, ttl.ReleaseOp) and not blocks:
            Rewriter.erase_op(op)
        elif (blocks, ahead) == (1, 0):
            op.set_counts(None)
        else:
            op.set_counts(blocks * size, (isinstance(op, ttl.AcquireOp) and ahead * size) or None)


def forget_plans(thread: func.FuncOp, end: End) -> None:
    """Leaves one end of a buffer with plain acquires and no releases."""
    for op in list(thread.walk()):
        if isinstance(op, ttl.SyncOp) and op.end == end:
            op.set_counts(None)
            if isinstance(op, ttl.ReleaseOp):
                Rewriter.erase_op(op)
