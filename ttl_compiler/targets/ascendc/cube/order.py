"""Puts the cube's work in one order, in which each block that it moves by itself is known by its slice.

A copy of the threads is cut down to the sums and those blocks, and fused as any threads are. Marks stand
for the sums meanwhile.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import IntAttr, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, var_operand_def, var_result_def
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.dead_code import erase_dead_code, keep_only
from ttl_compiler.ir.scf import bodies
from ttl_compiler.targets.ascendc.cube.planning import Plan
from ttl_compiler.targets.ascendc.lowering.fusion import MismatchError, fuse


@irdl_op_definition
class Mark(IRDLOperation):
    """The start of a sum, one of its terms with the direct operands, or its end with the direct target."""

    name = "ascendc.mark"
    role = prop_def(StringAttr)
    sum = prop_def(IntAttr)
    term = prop_def(IntAttr)
    blocks = var_operand_def()
    made = var_result_def()

    @staticmethod
    def of(
        role: Literal["begin", "term", "end"],
        sum: int,
        term: int = 0,
        blocks: Sequence[SSAValue] = (),
        made: Sequence[Attribute] = (),
    ) -> Mark:
        properties = {"role": StringAttr(role), "sum": IntAttr(sum), "term": IntAttr(term)}
        return Mark.create(operands=blocks, result_types=made, properties=properties)


class Order(NamedTuple):
    function: func.FuncOp
    """Scalars, control flow, slices and marks. Its arguments are the tensors that some thread takes."""
    tensors: list[int]


def cube_order(program: Program, plan: Plan) -> Order:
    """Raises MismatchError where the direct blocks cannot be followed."""
    module = program.module.clone()
    image = dict(zip(program.module.walk(), module.walk(), strict=True))
    direct = plan.inputs | plan.outputs
    _mark(plan, image)
    for thread in program.threads:
        _strip(image[thread.func], direct)
    for thread in (image[thread.func] for thread in program.threads if thread.is_compute):
        _pop_at_once(thread)
    threads = (stripped := Program.unchecked(module)).threads
    types = {thread.tensor_of(value): value.type for thread in threads for value in thread.func.args}
    body = Block(arg_types=[*types.values()])
    lives = {thread.func: Lifetimes.of(thread.func) for thread in threads}
    fuse(stripped, lives, direct, body, dict(zip(types, body.args, strict=True)), peels=True)
    body.add_op(func.ReturnOp())
    function = func.FuncOp("cube", ([*types.values()], []), Region(body))
    _name_slices(body)
    return Order(function, [*types])


def _mark(plan: Plan, image: dict[Operation, Operation]) -> None:
    """A mark may stand after its block's pop, so it takes a snapshot."""
    snapshots: dict[Operation, SSAValue] = {}
    for number, each in enumerate(plan.sums):
        Builder.before(image[each.first]).add(Mark.of("begin", number))
        for place, term in enumerate(each.terms):
            waits = [
                image[o.value.owner]
                for o in term.operands
                if o.buffer in plan.inputs and isinstance(o.value.owner, Operation)
            ]
            for wait in waits:
                if wait not in snapshots:
                    snapshots[wait] = Builder.after(wait).value(
                        Mark.of("term", -1, 0, wait.results, wait.result_types)
                    )
            Builder.before(image[term.at]).add(
                Mark.of("term", number, place, [snapshots[wait] for wait in waits])
            )
    for number, each in enumerate(plan.sums):
        ending, root = plan.endings.get(each), image[each.root.op]
        end = Builder.after(root).add(
            Mark.of("end", number, made=[ending.store.block.type] if ending else [])
        )
        if ending:
            store = image[ending.store]
            Builder.before(store).add(Mark.of("end", -1, 0, [*end.results, store.operands[1]]))


def _strip(thread: Operation, direct: set[int]) -> None:
    def stays(op: Operation) -> bool:
        if isinstance(op, ttl.SyncOp):
            return op.buffer in direct
        if isinstance(op, ttl.CopyOp):
            return any(
                isinstance(end.owner, ttl.AcquireOp) and end.owner.buffer in direct for end in op.operands
            )
        return isinstance(op, Mark | ttl.BindOp | ttl.SliceOp | ttl.CoreXOp | ttl.CoreYOp)

    keep_only(thread, stays)
    erase_dead_code(thread)


def _pop_at_once(compute: Operation) -> None:
    """Only the slice of a block is needed, and that outlives it."""
    for op in [op for op in compute.walk() if isinstance(op, ttl.WaitOp | ttl.PopOp)]:
        if isinstance(op, ttl.WaitOp):
            op.set_counts(None)
            Builder.after(op.block.get_user_of_unique_use() or op).add(ttl.PopOp(op.cb))
        else:
            Rewriter.erase_op(op)


def _name_slices(body: Block) -> None:
    """Gives each mark slices in place of blocks, and erases the buffers."""
    slots: dict[SSAValue, SSAValue] = {}
    _pair(body, slots)
    slices: dict[SSAValue, SSAValue] = {}
    ops = list(body.walk())
    for op in ops:
        if isinstance(op, ttl.CopyOp):
            block, part = op.operands if op.is_write else op.operands[::-1]
            slices[slots.get(block, block)] = part
    for op in ops:
        if isinstance(op, Mark) and op.sum.data < 0:
            part = slices[slots.get(op.blocks[-1], op.blocks[-1])]
            if op.made:
                op.made[0].replace_all_uses_with(part)
            elif isinstance(end := op.blocks[0].owner, Mark):
                _hoist(part, end)
                end.operands = [part]
    for op in reversed(ops):
        if isinstance(op, ttl.CopyOp | ttl.SyncOp | ttl.BindOp) or (isinstance(op, Mark) and op.sum.data < 0):
            Rewriter.erase_op(op)


def _pair(body: Block, slots: dict[SSAValue, SSAValue]) -> None:
    """Finds the reserve of each wait, which must be in the same scope."""
    queues: dict[int, deque[SSAValue]] = defaultdict(deque)
    for op in body.ops:
        if isinstance(op, ttl.ReserveOp):
            queues[op.buffer].append(op.block)
        elif isinstance(op, ttl.WaitOp):
            if not queues[op.buffer]:
                raise MismatchError
            slots[op.block] = queues[op.buffer].popleft()
        for inner in bodies(op):
            if any(isinstance(each, ttl.AcquireOp) and queues[each.buffer] for each in inner.walk()):
                raise MismatchError
            _pair(inner, slots)
    if any(queues.values()):
        raise MismatchError


def _hoist(value: SSAValue, before: Operation) -> None:
    """Moves what makes a slice up, as the writer works its place out only later."""
    op = value.owner
    if isinstance(op, Operation) and op.parent is before.parent and before.is_before_in_block(op):
        if op.regions:
            raise MismatchError
        for operand in op.operands:
            _hoist(operand, before)
        op.detach()
        Builder.before(before).add(op)
