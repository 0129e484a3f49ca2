from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttl_compiler.analysis.program import Program, thread_functions, unproven
from ttl_compiler.analysis.protocol.checks import proved_faults
from ttl_compiler.diagnostics import CompileError, Diagnostic, note

_OUR_BUG = note(None, "the input passed this check, so this is a bug in ttl-compiler; -O0 may avoid it")


@dataclass(frozen=True)
class VerifyRewrites(ModulePass):
    """Prove the protocol again, after the last rewrite of TTL. A fault is reported as the compiler's own.

    It reads threads, or the functions that `ttl-merge-threads` makes of them. With `fifo`, buffers work as on
    Tensix: only the oldest blocks can be released, each use must find its block where lowering will address
    it, no window crosses a ring's end, and a batch acquires all its blocks first and releases them last.
    What cannot be proved either way passes, since `ttl-verify-protocol` has decided that.
    """

    name = "ttl-verify-rewrites"

    fifo: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if "progress" in unproven(op):
            return
        program = Program.of(op) if thread_functions(op) else Program.of_merged(op)
        if faults := proved_faults(program, fifo=self.fifo):
            first = faults[0]
            text = f"internal error: after the compiler's rewrites, {first.message}"
            raise CompileError(Diagnostic("error", text, first.position, (*first.notes, _OUR_BUG)))
