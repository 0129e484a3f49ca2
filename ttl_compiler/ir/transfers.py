"""A copy that some path never waits for is waited for as soon as it has started."""

from collections.abc import Iterable

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder


def wait_for(copies: Iterable[ttl.CopyOp]) -> None:
    for copy in copies:
        if not _always_waited(copy.transfer, copy.parent):
            Builder.after(copy).add(ttl.TransferWaitOp(copy.transfer))


def _always_waited(transfer: SSAValue, scope: Block | None) -> bool:
    """Whether every path through `scope` waits for the transfer or hands it on. A loop may not run."""
    branches: set[Operation] = set()
    for use in transfer.uses:
        holder = scope and scope.find_ancestor_op_in_block(use.operation)
        if holder is use.operation:
            return True
        if isinstance(holder, scf.IfOp):
            branches.add(holder)
    return any(all(_always_waited(transfer, arm.first_block) for arm in op.regions) for op in branches)
