"""Drops each NoC barrier that has nothing to wait for."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ttl_compiler.dialects.ttkernel import CallOp

_READS, _WRITES = "noc_async_read_barrier", "noc_async_write_barrier"
_BARRIERS = {"noc_async_read": _READS, "noc_async_read_page": _READS, "noc_async_write_page": _WRITES}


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
        elif name in (_READS, _WRITES):
            idle.add(name)
        elif name in _BARRIERS:
            idle.discard(_BARRIERS[name])
