from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xdsl.passes import ModulePass

from ttl_compiler.analysis.program import UNPROVEN
from ttl_compiler.analysis.protocol.checks import examine
from ttl_compiler.diagnostics import CompileError, diagnostic, error, report, warn
from ttl_compiler.passes.rewrites.resolving import resolved
from ttl_compiler.registry import TARGETS
from ttl_compiler.targets.ttmetal.limits import check_tensix, chip_for
from ttl_compiler.tensors import TILE_SIDE

_CHECKS = {
    (
        "progress",
        "ttmetal",
    ): "a data-movement thread traps if it waits too long, but the compute thread cannot"
}


@dataclass(frozen=True)
class VerifyProtocol(ModulePass):
    """Prove, for every core, that the threads finish and use their blocks rightly.

    Errors: deadlock, use after release, a release with nothing held, a read of a block that was never
    written, a release while a copy is in flight, two producers or consumers, a slice out of bounds,
    declarations that disagree, and for `target=ttmetal` a grid or buffers beyond `chip`. Warnings: blocks
    left unconsumed, copies of one tile that race, and padding that can change a reduce or a matmul. For
    `target=ascendc`, padding that a tensor would have to keep is an error. What it cannot decide is an error
    that says "unproven", or with `checks` a warning and a `ttl.unproven` on the module, for lowering to
    check. The target is `ttmetal`, or for a flat kernel `ascendc`, which `ttl-tile-elementwise` assumes too.
    """

    name = "ttl-verify-protocol"

    target: str | None = None
    chip: str | None = None
    checks: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.target not in (None, *TARGETS):
            raise error(op, f"the target is '{self.target}', but must be {' or '.join(TARGETS)}")
        program, lives = resolved(op)
        target = self.target or ("ascendc" if program.flat else "ttmetal")
        if target == "ttmetal":
            check_tensix(program, chip_for(op, self.chip))
        found = examine(program, lives)
        errors = list(found.errors.values())
        for kind, problem in found.unproven.items():
            text = f"unproven: {problem.reason}"
            if program.flat and kind == "slices":
                errors.append(diagnostic("error", problem.op, text))
            elif not self.checks:
                # A loop that defeats the verifier leaves the slices unproven too, and is the thing to mend.
                if kind == "progress" or "progress" not in found.unproven:
                    advice = "simplify it, or compile with --checks"
                    errors.append(diagnostic("error", problem.op, f"{text}; {advice}"))
            elif not errors:
                warn(problem.op, f"{text}; {_CHECKS.get((kind, target), 'the kernel checks at run time')}")
        sizes = (size for spec in program.tensors for size in spec.shape[-2:] if size)
        if not errors and not program.flat and any(size % TILE_SIDE for size in sizes):
            from ttl_compiler.analysis.padding import padding_findings

            padding = padding_findings(program, lives, dense=target == "ascendc")
            errors += [message for message in padding if message.severity == "error"]
            found.advice |= {message: message for message in padding}
        if errors:
            raise CompileError(*errors)
        for message in found.advice.values():
            report(message)
        op.attributes.pop(UNPROVEN, None)
        if found.unproven:
            op.attributes[UNPROVEN] = ArrayAttr(StringAttr(kind) for kind in sorted(found.unproven))
