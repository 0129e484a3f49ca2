"""Drops each NoC barrier that has nothing to wait for."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ttl_compiler.targets.ttmetal.dialect import CallOp

_READ, _WRITE, _FLUSH = "noc_async_read_barrier", "noc_async_write_barrier", "noc_async_writes_flushed"
_ENDS = {_READ: {_READ}, _WRITE: {_WRITE, _FLUSH}, _FLUSH: {_FLUSH}}
_STARTS = {
    "noc_async_read": {_READ},
    "noc_async_read_page": {_READ},
    "noc_async_write_page": {_WRITE, _FLUSH},
}


@dataclass(frozen=True)
class MergeBarriers(ModulePass):
    """Drops each NoC barrier that has nothing to wait for. One barrier ends all transfers in its direction.

    ttkernel.noc_async_read_barrier()     =>     ttkernel.noc_async_read_barrier()
    ttkernel.noc_async_read_barrier()
    """

    name = "ttkernel-merge-barriers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in list(op.walk_blocks()):
            _merge(block)


def _merge(block: Block) -> None:
    idle: set[str] = set()
    for op in block.ops:
        name = op.function.name if isinstance(op, CallOp) else ""
        if op.regions:
            idle.clear()
        elif name in idle:
            Rewriter.erase_op(op)
        else:
            idle.update(_ENDS.get(name, ()))
            idle.difference_update(_STARTS.get(name, ()))
