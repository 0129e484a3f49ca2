from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttl_compiler.analysis.chips import tensix_chip
from ttl_compiler.analysis.protocol import Findings, Protocol
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.analysis.resources import check_tensix
from ttl_compiler.diagnostics import CompileError, diagnostic, report, warn
from ttl_compiler.passes._blocks import resolved


@dataclass(frozen=True)
class VerifyProtocol(ModulePass):
    """Prove, for every core, that the threads finish and use their blocks rightly. It changes nothing.

    Errors: deadlock, use after release, a release with nothing held, a read of a block that was never
    written, a release while a copy is in flight, two producers or consumers, a slice out of bounds,
    declarations that disagree, and for `target=ttmetal` a grid or buffers beyond `chip`. Warnings: blocks
    left unconsumed, and cores that write the same tile. What it cannot decide is an error that says
    "unproven", or with `checks` a warning.
    """

    name = "ttl-verify-protocol"

    target: str = "ttmetal"
    chip: str | None = None
    checks: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        program, lives = resolved(op)
        if self.target == "ttmetal":
            check_tensix(program, tensix_chip(self.chip))
        try:
            found = Protocol(program, lives).findings()
        except UnprovenError as problem:
            found = Findings(unproven=[problem])
        for problem in found.unproven:
            if self.checks:
                warn(problem.op, f"unproven: {problem.reason}")
            else:
                text = f"unproven: {problem.reason}; simplify it, or compile with --checks"
                found.errors.append(diagnostic("error", problem.op, text))
        if found.errors:
            raise CompileError(*found.errors)
        for message in found.advice:
            report(message)
