"""Checks IR and reports the first fault at its op. xDSL's own walk dumps the module and misses dominance."""

from xdsl.dialects.arith import ConstantOp
from xdsl.dialects.builtin import IndexType, IntegerAttr, ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator

from ttl_compiler.diagnostics import CompileError, error, first_line
from ttl_compiler.ir.scalars import wrapped


def verify(module: ModuleOp) -> None:
    """Raises CompileError unless every op verifies, and every value is defined before it is used."""
    _verify(module, set())


def _verify(op: Operation, visible: set[SSAValue]) -> None:
    if not visible.issuperset(op.operands):
        raise error(op, f"{op.name} uses a value that is not defined before it")
    for region in op.regions:
        inner = set[SSAValue]() if op.has_trait(IsolatedFromAbove) else visible
        defined: list[SSAValue] = []
        for body in region.blocks:
            inner.update(body.args)
            defined += body.args
            for child in body.ops:
                _verify(child, inner)
                inner.update(child.results)
                defined += child.results
            if not op.has_trait(NoTerminator) and not (body.last_op and body.last_op.has_trait(IsTerminator)):
                raise error(body.last_op or op, f"a block of {op.name} must end in a terminator")
        inner.difference_update(defined)
    if isinstance(op, ConstantOp) and isinstance(op.result.type, IndexType):
        _verify_index(op)
    try:
        op.verify_()
    except CompileError:
        raise
    except Exception as problem:  # Some of xDSL's verifiers assert, or index past what is there.
        raise error(op, f"{op.name}: {first_line(problem)}") from None


def _verify_index(op: ConstantOp) -> None:
    """xDSL gives an index no width. MLIR gives it 64 bits, and so do we."""
    if isinstance(op.value, IntegerAttr) and (number := op.value.value.data) != wrapped(
        number, op.result.type
    ):
        raise error(op, "this constant is out of range: an index is a signed integer of 64 bits")
