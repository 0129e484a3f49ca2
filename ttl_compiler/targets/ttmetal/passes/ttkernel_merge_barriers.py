from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.rewriter import Rewriter

from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ttmetal.dialect import CallOp
from ttl_compiler.targets.ttmetal.planning.needs import LOWERED

_READ, _WRITE, _FLUSH = "noc_async_read_barrier", "noc_async_write_barrier", "noc_async_writes_flushed"
_ENDS = {_READ: {_READ}, _WRITE: {_WRITE, _FLUSH}, _FLUSH: {_FLUSH}}
_STARTS = {
    "noc_async_read": {_READ},
    "noc_async_read_page": {_READ},
    "read_first_row": {_READ},
    "noc_async_write_page": {_WRITE, _FLUSH},
    "pipe_send": {_WRITE, _FLUSH},
}


@dataclass(frozen=True)
class MergeBarriers(Pass):
    """Drops each NoC barrier that has nothing to wait for. One barrier ends all transfers in its direction.

    ttkernel.noc_async_read_barrier()     =>     ttkernel.noc_async_read_barrier()
    ttkernel.noc_async_read_barrier()
    """

    name = "ttkernel-merge-barriers"
    needs = THREADS.or_skip, LOWERED.or_skip

    def run(self, module: ModuleOp) -> None:
        for body in list(module.walk_blocks()):
            _merge(body)


def _merge(body: Block) -> None:
    idle: set[str] = set()
    for op in body.ops:
        name = op.function.name if isinstance(op, CallOp) else ""
        if op.regions:
            idle.clear()
        elif name in idle:
            Rewriter.erase_op(op)
        else:
            idle.update(_ENDS.get(name, ()))
            idle.difference_update(_STARTS.get(name, ()))
