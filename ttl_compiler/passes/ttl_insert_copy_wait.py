from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.dialects import ttl
from ttl_compiler.ir.transfers import wait_for
from ttl_compiler.passes.base import Pass


@dataclass(frozen=True)
class InsertCopyWait(Pass):
    """Wait, straight after it, for each copy that some path never waits for.

    %t = ttl.copy %slice, %cb        %t = ttl.copy %slice, %cb
                                 =>  ttl.wait %t
    ttl.cb_push %cb                  ttl.cb_push %cb
    """

    name = "ttl-insert-copy-wait"

    def run(self, module: ModuleOp) -> None:
        wait_for([copy for copy in module.walk() if isinstance(copy, ttl.CopyOp)])
