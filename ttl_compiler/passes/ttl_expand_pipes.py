from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.ir.pipes import expand_pipes
from ttl_compiler.passes.base import Pass


@dataclass(frozen=True)
class ExpandPipes(Pass):
    """Turn tt-lang's guards into branches on the core's place, and make each send name its block.

    ttl.if_src %pipe {                   %here = arith.cmpi eq, %x, %c1
      ttl.copy %cb, %pipe          =>    scf.if %here {
    }                                      ttl.copy %block, %pipe
                                         }

    A guard that the guards round it settle is left out. A send that names a buffer means the most recently
    acquired block that is still held, on either side.
    """

    name = "ttl-expand-pipes"

    def run(self, module: ModuleOp) -> None:
        expand_pipes(module)
