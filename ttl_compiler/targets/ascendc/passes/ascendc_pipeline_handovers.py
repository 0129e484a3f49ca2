from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.traits import Pure

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL
from ttl_compiler.ir.folding import INDEX, FoldingBuilder
from ttl_compiler.ir.scalars import SCALAR_OPS
from ttl_compiler.ir.scf import bodies, reachable
from ttl_compiler.passes.base import Pass
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.planning.needs import MERGED

_CHAIN = re.compile("r+o{1,2}r?")
"""The hand-overs of a trip: results, so few operands that the ring holds those under way, and a product."""
_MOST_CARRIED_TILES = 16
_REPEATED = ttl.FillOp | ttl.SplatOp | ttl.BroadcastOp


@dataclass(frozen=True)
class PipelineHandovers(Pass):
    """In a loop that goes from the cube to the vector core and back, start a trip before the last ones end.

    cube:    for i { S(i); O(i) }        for i { S(i); O(i - 2) }
    vector:  for i { P(i); out(i) }  =>  for i { P(i); out(i - 2) }

    The loops get guards, and two more trips, or one if a trip hands over two operands. The cube then makes
    later scores and an earlier product while the vector core works on the weights. Results keep one order on
    both sides, so the vector core's loop stays as it is if no product comes back in it.
    """

    name = "ascendc-pipeline-handovers"
    needs = (MERGED.or_skip,)

    def run(self, module: ModuleOp) -> None:
        cube, functions = ascendc.cube_of(module), [op for op in module.ops if isinstance(op, func.FuncOp)]
        if cube is None or len(functions) != 1 or ascendc.CHIP in module.attributes:
            return
        is_ordered = any(
            (isinstance(op, ascendc.FixpipeOp) and op.ordered is not None)
            or (isinstance(op, ascendc.ArgumentOp) and op.spec.access == "readwrite")
            for op in module.walk()
        )
        if is_ordered or _handovers(cube.body.block) != _handovers(functions[0].body.block):
            return
        for ahead, behind in [*zip(_chains(cube.body.block), _chains(functions[0].body.block), strict=True)]:
            plans = [(ahead, _cube_stage(ahead))]
            if (chain := _handovers(behind.body.block)).endswith("r"):
                plans.append((behind, _vector_stage(behind)))
            if all(late and _can_skew(loop, late) for loop, late in plans):
                for loop, late in plans:
                    _skew(loop, late, 2 // chain.count("o"))


def _ring(op: Operation) -> str:
    """The first letter of the ring whose slot `op` takes."""
    if isinstance(op, ascendc.TakeSlotOp):
        return op.ring.data[0]
    bind = op.cb.owner if isinstance(op, ttl.AcquireOp) else None
    ring = bind.attributes.get(EXTERNAL) if isinstance(bind, ttl.BindOp) else None
    return ring.data[0] if isinstance(ring, StringAttr) else ""


def _handovers(body: Block) -> str:
    def of(op: Operation) -> str:
        inner = [*map(_handovers, bodies(op))]
        return f"{op.name}({'|'.join(filter(None, inner))})" if any(inner) else _ring(op)

    return "".join(map(of, body.ops))


def _chains(body: Block) -> Iterator[scf.ForOp]:
    return (
        op for op in body.walk() if isinstance(op, scf.ForOp) and _CHAIN.fullmatch(_handovers(op.body.block))
    )


def _statements(loop: scf.ForOp) -> list[Operation]:
    return [*loop.body.block.ops][:-1]


def _is_repeated(op: Operation) -> bool:
    """Whether each stage makes its own."""
    is_pure = op.name in SCALAR_OPS or (op.has_trait(Pure) and not isinstance(op, ttl.ArithmeticOp))
    return is_pure or isinstance(op, _REPEATED | ttl.BindOp)


def _cube_stage(loop: scf.ForOp) -> set[Operation]:
    """All that follows the last result before the operands."""
    ops = _statements(loop)
    first = next(number for number, op in enumerate(ops) if _ring(op) == "o")
    gives = [number for number, op in enumerate(ops[:first]) if isinstance(op, ascendc.GiveSlotOp)]
    return {op for op in ops[gives[-1] + 1 :] if not _is_repeated(op)} if gives else set()


def _vector_stage(loop: scf.ForOp) -> set[Operation]:
    """What needs the last result, and all that touches the buffers which are used after it."""
    ops = _statements(loop)
    if not all(isinstance(op, _MOVABLE) or _is_repeated(op) for op in ops):
        return set()
    if any(isinstance(op, ttl.StoreOp) and op.block.owner not in ops for op in ops):
        return set()
    last = [op for op in ops if _ring(op)][-1]
    syncs = [op for op in ops if isinstance(op, ttl.SyncOp)]
    handed = {op.buffer for op in syncs if _ring(op)}
    buffers = {op.buffer for op in syncs if not op.is_before_in_block(last)} - handed
    pop = next(op for op in syncs if last.is_before_in_block(op) and op.operands[0] is last.operands[0])
    uses = ((op, use.operation) for op in ops for result in op.results for use in result.uses)
    late = reachable([last, pop, *(op for op in syncs if op.buffer in buffers)], uses)
    early = [op for op in ops if op not in late]
    blocks = (op.block.owner for op in late if isinstance(op, ttl.StoreOp))
    if any(isinstance(op, ttl.CopyOp) and op.is_write for op in early) or not late.issuperset(blocks):
        return set()
    return late


_MOVABLE = ttl.ArithmeticOp | ttl.StoreOp | ttl.SyncOp | ttl.CopyOp | ttl.TransferWaitOp


def _needed(loop: scf.ForOp, stage: set[Operation]) -> tuple[list[Operation], list[SSAValue]]:
    """The stage with what it repeats, and the values that it takes from the other."""
    ops, wanted, given = list[Operation](), set[SSAValue](), list[SSAValue]()
    for op in reversed(_statements(loop)):
        results = [result for result in op.results if result in wanted]
        if op in stage or (results and _is_repeated(op)):
            ops.append(op)
            wanted.update(value for inner in op.walk() for value in inner.operands)
        else:
            given += results
    return ops[::-1], given


def _early(loop: scf.ForOp, late: set[Operation]) -> set[Operation]:
    return {op for op in _statements(loop) if op not in late and not _is_repeated(op)}


def _can_skew(loop: scf.ForOp, late: set[Operation]) -> bool:
    carried = _needed(loop, late)[1]
    if loop.iter_args or loop.lb.type != INDEX:
        return False
    if not all(isinstance(value.owner, ttl.ArithmeticOp) for value in carried):
        return False
    return sum(ttl.tensor_type(value).element_count() for value in carried) <= _MOST_CARRIED_TILES


def _skew(loop: scf.ForOp, late: set[Operation], lag: int) -> None:
    build, counter = FoldingBuilder.before(loop), loop.body.block.args[0]
    (second, carried), first = _needed(loop, late), _needed(loop, _early(loop, late))[0]

    def repeat(ops: Sequence[Operation], values: dict[SSAValue, SSAValue]) -> None:
        for op in ops:
            build.source = op
            build.add(op.clone(values))

    types, distance = [value.type for value in carried], build.calculate(loop.step, "*", lag)
    zeros = [build.value(ttl.FillOp(0, kind)) for kind in types * lag]
    stop = build.calculate(loop.ub, "+", distance)
    with build.loop(loop.lb, stop, loop.step, counter.name_hint or "i", zeros) as trip:
        oldest, newer = trip.block.args[1 : 1 + len(types)], trip.block.args[1 + len(types) :]
        starts = build.add(scf.IfOp(build.less(trip, loop.ub), types, Region(Block()), Region(Block())))
        with build.within(starts.true_region.block):
            repeat(first, values := dict[SSAValue, SSAValue]({counter: trip}))
            build.add(scf.YieldOp(*(values[value] for value in carried)))
        with build.within(starts.false_region.block):
            build.add(scf.YieldOp(*oldest))
        with build.branch(build.less(build.calculate(build.calculate(loop.lb, "+", distance), "-", 1), trip)):
            earlier = build.calculate(trip, "-", distance)
            repeat(second, {counter: earlier, **dict(zip(carried, oldest, strict=True))})
        if carried:
            build.add(scf.YieldOp(*newer, *starts.results))
    Rewriter.erase_op(loop)
