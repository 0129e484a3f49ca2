from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.program import Program, unproven
from ttl_compiler.analysis.protocol.checks import proved_faults
from ttl_compiler.diagnostics import CompileError, Diagnostic, note
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS

_OUR_BUG = note(None, "the input passed this check, so this is a bug in ttl-compiler; -O0 may avoid it")


@dataclass(frozen=True)
class VerifyRewrites(Pass):
    """Prove the protocol again, after the last rewrite of TTL. A fault is reported as the compiler's own.

    It reads threads, or the functions that `ttl-merge-threads` makes of them. With `fifo`, buffers work as on
    Tensix: only the oldest blocks can be released, each use must find its block where lowering will address
    it, no window crosses a ring's end, and a batch acquires all its blocks first and releases them last.
    What cannot be proved either way passes, since `ttl-verify-protocol` has decided that.
    """

    name = "ttl-verify-rewrites"
    needs = (THREADS,)

    fifo: bool = False

    def run(self, module: ModuleOp) -> None:
        if "progress" in unproven(module):
            return
        program = Program.of(module) if thread_functions(module) else Program.of_merged(module)
        if faults := proved_faults(program, fifo=self.fifo):
            first = faults[0]
            text = f"internal error: after the compiler's rewrites, {first.message}"
            raise CompileError(Diagnostic("error", text, first.position, (*first.notes, _OUR_BUG)))
