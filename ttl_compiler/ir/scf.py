"""How values pass through loops and branches, and how often a loop runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue, SSAValues

from ttl_compiler.integers import trip_count
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scalars import integer_constant

_Node = TypeVar("_Node")


def receivers(op: Operation) -> Sequence[SSAValue]:
    """Where a loop's initial values, or a yield's operands, go. A loop's yield feeds its arguments."""
    owner = op.parent_op() if isinstance(op, scf.YieldOp) else op
    assert owner is not None
    return owner.body.block.args[1:] if isinstance(owner, scf.ForOp) else owner.results


def handovers(op: Operation) -> Iterator[tuple[SSAValue, SSAValue]]:
    """The (operand, receiver) pairs of a loop's entry or of a yield."""
    if isinstance(op, scf.ForOp | scf.YieldOp):
        yield from zip(op.iter_args if isinstance(op, scf.ForOp) else op.operands, receivers(op), strict=True)


def handover_index(op: Operation, to: SSAValue) -> int:
    """Which operand of a loop or a yield goes to the receiver `to`."""
    return len(op.operands) - len(receivers(op)) + receivers(op).index(to)


def flows(op: Operation) -> Iterator[tuple[SSAValue, SSAValue]]:
    """The `handovers`, and for a loop each argument with the result that it becomes."""
    yield from handovers(op)
    if isinstance(op, scf.ForOp):
        yield from zip(op.body.block.args[1:], op.results, strict=True)


def reachable(starts: Iterable[_Node], edges: Iterable[tuple[_Node, _Node]]) -> set[_Node]:
    """`starts`, and all that (from, to) edges lead to from them."""
    work, found = list(starts), set[_Node]()
    onward: dict[_Node, list[_Node]] = defaultdict(list)
    if work:
        for source, target in edges:
            onward[source].append(target)
    while work:
        if (node := work.pop()) not in found:
            found.add(node)
            work += onward.get(node, ())
    return found


def yielded(body: Block | None) -> Sequence[SSAValue]:
    return body.last_op.operands if body and body.last_op else ()


def bodies(op: Operation) -> list[Block]:
    """The body of a loop, or the arms that a branch has."""
    return [body for region in op.regions for body in region.blocks]


def loops_around(op: Operation) -> list[scf.ForOp]:
    """From the inside out."""
    parent = op.parent_op()
    outer = loops_around(parent) if parent else []
    return [parent, *outer] if isinstance(parent, scf.ForOp) else outer


def constant_trips(loop: scf.ForOp) -> int | None:
    """How often `loop` runs, if its bounds are constants."""
    start, stop, step = map(integer_constant, (loop.lb, loop.ub, loop.step))
    return None if start is None or stop is None or not step or step < 0 else trip_count(start, stop, step)


def always_runs(loop: scf.ForOp) -> bool:
    start, stop = integer_constant(loop.lb), integer_constant(loop.ub)
    return start is not None and stop is not None and start < stop


def body_or_new_else(region: Region) -> Block:
    """The block of `region`. A branch with no `else` gets one."""
    if not region.blocks and region.parent:
        region.add_block(Block())
        Builder.at_end(region.block, region.parent).add(scf.YieldOp())
    return region.block


def handing_over(op: Operation) -> list[Operation]:
    """The ops whose operands go to the results of a loop or a branch: a loop itself, and the yields."""
    ends = [terminator(body_or_new_else(region)) for region in op.regions]
    return [op, *ends] if isinstance(op, scf.ForOp) else ends


def add_result(op: Operation, values: list[SSAValue]) -> SSAValue:
    for giver, value in zip(handing_over(op), values, strict=True):
        giver.operands = (*giver.operands, value)
    result = OpResult(IndexType(), op, len(op.results))
    op.results = SSAValues((*op.results, result))
    return result


def drop_results(results: list[OpResult]) -> None:
    """Of loops and branches, with the operands and loop arguments that lead to them."""
    for result in results:
        op = result.op
        index = op.results.index(result)
        for giver in handing_over(op):
            at = len(giver.operands) - len(op.results) + index
            giver.operands = [value for i, value in enumerate(giver.operands) if i != at]
        if isinstance(op, scf.ForOp):
            op.body.block.erase_arg(op.body.block.args[index + 1], safe_erase=False)
        op.results = SSAValues(kept for kept in op.results if kept is not result)
        for number, kept in enumerate(op.results):
            kept.index = number


def terminator(body: Block) -> Operation:
    assert body.last_op is not None
    return body.last_op
