"""The traps that lowering adds for what `ttl-verify-protocol` left unproven."""

from xdsl.ir import Operation

from ttl_compiler.diagnostics import position
from ttl_compiler.dialects import fault


def trap(what: str, op: Operation) -> fault.TrapOp:
    at = position(op)
    return fault.TrapOp(f"{what}: {op.name} on line {at.line} of source.mlir" if at else what)
