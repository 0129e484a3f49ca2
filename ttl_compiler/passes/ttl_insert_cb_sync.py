from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.passes.rewrites.releases import write_releases


@dataclass(frozen=True)
class InsertSync(Pass):
    """Add the missing pops and pushes, each after the last use of its block on every path.

    Explicit releases stay where they are, unless the block that they end depends on the path taken; those
    are checked, then moved to the last uses.

        %a = ttl.cb_wait %cb         %a = ttl.cb_wait %cb
        %b = ttl.cb_wait %cb         %b = ttl.cb_wait %cb
        %x = ttl.exp %b          =>  %x = ttl.exp %b
                                     ttl.cb_pop %cb
        %y = ttl.add %x, %a          %y = ttl.add %x, %a
                                     ttl.cb_pop %cb
    """

    name = "ttl-insert-cb-sync"
    needs = (THREADS,)

    def run(self, module: ModuleOp) -> None:
        write_releases(module)
