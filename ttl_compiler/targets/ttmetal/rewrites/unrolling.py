"""Removes a loop or a branch from between two calls, so that the offsets between them are constants."""

from xdsl import ir
from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scalars import folded
from ttl_compiler.ir.scf import body_or_new_else, terminator

_MOST_OPS = 20_000


def unroll_step(divergence: Operation, scope: ir.Block | None) -> bool:
    """One step towards no join of paths between `divergence` and the end of `scope`, which holds it.

    The outermost loop on the way is unrolled or peeled, or what follows a branch moves into its arms.
    False where that cannot be done.
    """
    nest = [divergence]
    while nest[0].parent is not scope and (parent := nest[0].parent_op()):
        nest.insert(0, parent)
    op = next((op for op in nest if isinstance(op, scf.ForOp) or (op.next_op and op.next_op.next_op)), None)
    if op is None:
        return False
    room = _MOST_OPS - sum(1 for _ in (op.parent_op() or op).walk())
    if isinstance(op, scf.ForOp):
        start, stop, step = (folded(bound) for bound in (op.lb, op.ub, op.step))
        if not (isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)) or step <= 0:
            _peel(op)
            return True
        if len(indices := range(start, stop, step)) * sum(1 for _ in op.walk()) > room:
            return False
        builder, carried = Builder.before(op), list(op.iter_args)
        for index in indices:
            value = builder.integer(index, op.lb.type)  # pyright: ignore[reportArgumentType]
            carried = _copy(
                op.body.block, builder, dict(zip(op.body.block.args, [value, *carried], strict=True))
            )
        Rewriter.replace_op(op, [], carried)
        return True
    assert isinstance(op, scf.IfOp)
    if (condition := folded(op.cond)) is not None:
        remove_unreached(op.false_region if condition else op.true_region)
        return True
    return sum(1 for _ in op.get_toplevel_object().walk()) < _MOST_OPS and _absorb_rest(op)


def remove_unreached(region: ir.Region) -> None:
    """Removes a loop whose body never runs, or leaves only the other arm of a branch."""
    op = region.parent
    if isinstance(op, scf.ForOp):
        Rewriter.replace_op(op, [], list(op.iter_args))
    elif isinstance(op, scf.IfOp):
        arm = (op.false_region if region is op.true_region else op.true_region).first_block
        Rewriter.replace_op(op, [], _copy(arm, Builder.before(op), {}) if arm else [])


def _peel(loop: scf.ForOp) -> None:
    """A branch that runs the first iteration and then the others. Once no core gets to those, they go."""
    builder, arms = Builder.before(loop), (ir.Block(), ir.Block())
    runs = builder.value(arith.CmpiOp(loop.lb, loop.ub, "slt"))
    branch = builder.add(scf.IfOp(runs, loop.result_types, ir.Region(arms[0]), ir.Region(arms[1])))
    Builder.at_end(arms[1], loop).add(scf.YieldOp(*loop.iter_args))
    builder = Builder.at_end(arms[0], loop)
    carried = _copy(
        loop.body.block, builder, dict(zip(loop.body.block.args, [loop.lb, *loop.iter_args], strict=True))
    )
    second = builder.value(arith.AddiOp(loop.lb, loop.step))
    others = builder.add(scf.ForOp(second, loop.ub, loop.step, carried, loop.detach_region(loop.body)))
    builder.add(scf.YieldOp(*others.results))
    Rewriter.replace_op(loop, [], branch.results)


def _copy(scope: ir.Block, builder: Builder, names: dict[SSAValue, SSAValue]) -> list[SSAValue]:
    """Inserts the ops of `scope`, without the arms that a constant rules out, and gives what it yields."""
    *body, end = scope.ops
    for op in body:
        condition = folded(names.get(op.cond, op.cond)) if isinstance(op, scf.IfOp) else None
        if condition is None:
            builder.add(op.clone(names))
        elif arm := op.regions[not condition].first_block:
            names.update(zip(op.results, _copy(arm, builder, names), strict=True))
    return [names.get(value, value) for value in end.operands]


def _absorb_rest(op: scf.IfOp) -> bool:
    rest: list[Operation] = []
    end: Operation = op
    while end.next_op is not None:
        rest.append(end := end.next_op)
    rest.pop()
    for region in op.regions:
        old = terminator(body_or_new_else(region))
        names: dict[SSAValue, SSAValue] = dict(zip(op.results, old.operands, strict=True))
        for later in rest:
            Builder.before(old).add(later.clone(names))
        old.operands = [names.get(value, value) for value in end.operands]
    first, second = [op.detach_region(region) for region in op.regions]
    end.operands = Builder.before(op).add(scf.IfOp(op.cond, end.operand_types, first, second)).results
    for old in reversed([op, *rest]):
        Rewriter.erase_op(old)
    return True
