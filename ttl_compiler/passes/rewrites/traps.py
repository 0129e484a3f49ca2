"""The traps that lowering adds for what `ttl-verify-protocol` left unproven."""

from xdsl.ir import Operation, SSAValue

from ttl_compiler.diagnostics import position
from ttl_compiler.dialects import fault
from ttl_compiler.ir.folding import FoldingBuilder


def trap_if(build: FoldingBuilder, condition: SSAValue, what: str, op: Operation) -> None:
    at = position(op)
    with build.branch(condition):
        build.add(
            fault.TrapOp(
                what.replace(" ", "_"), f"{what}: {op.name} on line {at.line} of source.mlir" if at else what
            )
        )
