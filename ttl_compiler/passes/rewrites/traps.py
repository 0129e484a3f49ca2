"""The traps that lowering adds for what `ttl-verify-protocol` left unproven."""

from collections.abc import Sequence
from pathlib import PurePath

from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from ttl_compiler.diagnostics import position
from ttl_compiler.dialects import fault, ttl
from ttl_compiler.ir.folding import FoldingBuilder


def trap_if(build: FoldingBuilder, condition: SSAValue, what: str, op: Operation) -> None:
    reason = what
    if at := position(op):
        file = PurePath(at.file).name if at.file.endswith(".py") else "source.mlir"
        reason += (
            f": {op.message.data if isinstance(op, ttl.AssertOp) else op.name} on line {at.line} of {file}"
        )
    with build.branch(condition):
        build.add(fault.TrapOp(what.replace(" ", "_"), reason))


def check(build: FoldingBuilder, condition: SSAValue, op: ttl.AssertOp) -> None:
    """`condition` is that of `op`, lowered."""
    trap_if(build, build.value(arith.XOrIOp(condition, build.number(1, i1))), "assert failed", op)


def check_element(build: FoldingBuilder, op: ttl.ElementOp, place: Sequence[SSAValue]) -> None:
    """`place` has its indices, lowered."""
    for index, size in zip(place, op.sizes, strict=True):
        outside = build.value(arith.CmpiOp(index, build.number(size), "uge"))
        trap_if(build, outside, "element out of bounds", op)
