from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.program import unproven
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.dead_code import erase_dead_code
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.passes.base import Pass


@dataclass(frozen=True)
class DropAsserts(Pass):
    """Remove each `ttl.assert`, and the code that only served it. Run it after `ttl-verify-protocol`.

    %ok = arith.cmpi slt, %i, %n    =>
    ttl.assert %ok, "IndexError"

    Where the verifier could not follow the program, the asserts stay, and become checks at run time.
    """

    name = "ttl-drop-asserts"

    def run(self, module: ModuleOp) -> None:
        for thread in () if "progress" in unproven(module) else thread_functions(module):
            if asserts := [op for op in thread.walk() if isinstance(op, ttl.AssertOp)]:
                for op in asserts:
                    Rewriter.erase_op(op)
                erase_dead_code(thread)
