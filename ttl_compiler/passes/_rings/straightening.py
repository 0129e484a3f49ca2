"""Removes a loop or a branch from between two calls, so that the offsets between them are constants."""

from xdsl import ir
from xdsl.dialects import scf
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis import scalars
from ttl_compiler.passes._builder import Builder
from ttl_compiler.passes._variables import region_block

_MOST_OPS = 20_000


def straighten(op: Operation) -> bool:
    """Unrolls a loop, or moves what follows a branch into its arms. False where that cannot be done."""
    room = _MOST_OPS - sum(1 for _ in (op.parent_op() or op).walk())
    if isinstance(op, scf.ForOp):
        start, stop, step = (_known(bound) for bound in (op.lb, op.ub, op.step))
        if not (isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)) or step <= 0:
            return False
        if len(indices := range(start, stop, step)) * sum(1 for _ in op.walk()) > room:
            return False
        builder, carried = Builder.before(op), list(op.iter_args)
        for index in indices:
            value = builder.integer(index, op.lb.type)  # pyright: ignore[reportArgumentType]
            carried = _copy(op.body.block, builder, [value, *carried])
        Rewriter.replace_op(op, [], carried)
        return True
    assert isinstance(op, scf.IfOp)
    if (condition := _known(op.cond)) is not None:
        arm = (op.true_region if condition else op.false_region).first_block
        Rewriter.replace_op(op, [], _copy(arm, Builder.before(op), []) if arm else [])
        return True
    return sum(1 for _ in op.get_toplevel_object().walk()) < _MOST_OPS and _absorb_rest(op)


def _known(value: SSAValue) -> scalars.Number | None:
    if not isinstance(value, OpResult) or value.op.name not in scalars.SCALAR_OPS:
        return None
    operands = [known for operand in value.op.operands if (known := _known(operand)) is not None]
    try:
        return scalars.evaluate(value.op, operands) if len(operands) == len(value.op.operands) else None
    except scalars.UndefinedError:
        return None


def _copy(scope: ir.Block, builder: Builder, arguments: list[SSAValue]) -> list[SSAValue]:
    """Inserts the ops of `scope`, and gives what it yields."""
    names: dict[SSAValue, SSAValue] = dict(zip(scope.args, arguments, strict=True))
    *body, end = scope.ops
    for op in body:
        builder.add(op.clone(names))
    return [names.get(value, value) for value in end.operands]


def _absorb_rest(op: scf.IfOp) -> bool:
    rest: list[Operation] = []
    end: Operation = op
    while end.next_op is not None:
        rest.append(end := end.next_op)
    rest.pop()
    for region in op.regions:
        old = region_block(op, region.first_block).last_op
        assert old is not None
        names: dict[SSAValue, SSAValue] = dict(zip(op.results, old.operands, strict=True))
        for later in rest:
            Builder.before(old).add(later.clone(names))
        old.operands = [names.get(value, value) for value in end.operands]
    arms = [op.detach_region(region) for region in op.regions]
    end.operands = Builder.before(op).add(scf.IfOp(op.cond, end.operand_types, *arms)).results
    for old in reversed([op, *rest]):
        Rewriter.erase_op(old)
    return True
