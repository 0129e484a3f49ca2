from dataclasses import dataclass

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr

from ttl_compiler.analysis.program import UNPROVEN
from ttl_compiler.analysis.protocol.checks import check_protocol
from ttl_compiler.diagnostics import CompileError, diagnostic, report, warn
from ttl_compiler.passes.base import Pass, named_target
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.passes.rewrites.resolving import resolved
from ttl_compiler.registry import DEFAULT_FLAT_TARGET, DEFAULT_TARGET
from ttl_compiler.tensors import TILE_SIDE


@dataclass(frozen=True)
class VerifyProtocol(Pass):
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
    needs = (THREADS,)

    target: str | None = None
    chip: str | None = None
    checks: bool = False

    def run(self, module: ModuleOp) -> None:
        program, lives = resolved(module)
        target = named_target(
            self.target or (DEFAULT_FLAT_TARGET if program.flat else DEFAULT_TARGET), module
        )
        target.limits.check(program, self.chip)
        found = check_protocol(program, lives)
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
                warn(
                    problem.op, f"{text}; {target.run_time_checks.get(kind, 'the kernel checks at run time')}"
                )
        sizes = (size for spec in program.tensors for size in spec.shape[-2:] if size)
        # A tensor program's kernels mask their padding.
        is_masked = program.flat or module.parent is not None
        if not errors and not is_masked and any(size % TILE_SIDE for size in sizes):
            from ttl_compiler.analysis.padding import padding_findings

            padding = padding_findings(program, lives, dense=not target.keeps_padding)
            errors += [message for message in padding if message.severity == "error"]
            found.advice |= {message: message for message in padding}
        if errors:
            raise CompileError(*errors)
        for message in found.advice.values():
            report(message)
        module.attributes.pop(UNPROVEN, None)
        if found.unproven:
            module.attributes[UNPROVEN] = ArrayAttr(StringAttr(kind) for kind in sorted(found.unproven))
