"""Lets a writer go on as soon as its data has left, where nothing depends on its arrival."""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass

from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.dialects import ttl
from ttl_compiler.passes._tensix.ops import FLUSH
from ttl_compiler.passes._tensix.slices import loops_around, touch_once

_MOST_COPIES = 64
"""They are compared in pairs."""


@dataclass(frozen=True)
class FlushWrites(ModulePass):
    """Lets a writer go on as soon as its data has left, where nothing depends on its arrival.

    That holds for a tensor that no thread reads and that has no tile written twice. The wait then becomes
    `noc_async_writes_flushed`, which is enough to free the block, and one barrier ends the kernel.

    ttl.wait %write     =>     ttl.wait %write {ttl.flush}
    """

    name = "ttl-flush-writes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        program = Program.of(op)
        writes: dict[int, list[tuple[Thread, ttl.CopyOp]]] = defaultdict(list)
        for thread in program.threads:
            for copy in () if thread.is_compute else thread.func.walk():
                if isinstance(copy, ttl.CopyOp) and copy.is_write and (view := copy.slice):
                    writes[thread.tensor_of(view.tensor)].append((thread, copy))
        for tensor, found in writes.items():
            copies = [copy for _, copy in found]
            alone = program.tensors[tensor].access == "write" and all(t is found[0][0] for t, _ in found)
            repeats = len(copies) > 1 or loops_around(copies[0])
            if alone and repeats and len(copies) <= _MOST_COPIES and touch_once(copies):
                for use in (use for copy in copies for use in copy.transfer.uses):
                    if isinstance(use.operation, ttl.TransferWaitOp):
                        use.operation.attributes[FLUSH] = UnitAttr()
