from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scf import bodies
from ttl_compiler.ir.ssa import Variable
from ttl_compiler.ir.threads import compute_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import RELEASED, RESOLVE_FIRST, THREADS
from ttl_compiler.passes.rewrites.store_forwarding import is_carried, store_at_push, stores_into
from ttl_compiler.targets.ascendc.cube.sums import is_zero, terms_of


@dataclass(frozen=True)
class ForwardSums(Pass):
    """Give every sum of matmuls one form, a value that starts from zero, so that it can stay in L0C.

    scf.for { %old = ttl.cb_wait %sums                %sum = scf.for iter_args(%old = 0) {
      ttl.store (%old + %a @ %b), %new ..      =>       scf.yield %old + %a @ %b
      ttl.cb_push %sums }                             } + %first

    It does so for accumulating stores too. The partial sums are then no longer rounded. A buffer is left
    alone if another thread uses it, if no product is added to its blocks, or if two wait in it at once.
    """

    name = "ttl-forward-sums"
    needs = THREADS.or_skip, RESOLVE_FIRST, RELEASED

    def run(self, module: ModuleOp) -> None:
        compute = compute_thread(module)
        if compute is None or not any(isinstance(op, ttl.MatmulOp) for op in compute.walk()):
            return
        life = Lifetimes.of(compute)
        for block in life.uses.blocks:
            stores = stores_into(block)
            adds = any(store.accumulate is not None for store in stores)
            if adds and any(_has_product(store.value) for store in stores) and not is_carried(block):
                store_at_push(life, block)
        own = {i for i, b in Program.of(module).buffers.items() if b.producer is b.consumer}
        for index in sorted(own.intersection(_addends(compute))):
            _forward(Lifetimes.of(compute), index)
        for loop in reversed([op for op in compute.walk() if isinstance(op, scf.ForOp)]):
            _start_from_zero(loop)


def _has_product(value: SSAValue) -> bool:
    op = value.owner
    return isinstance(op, ttl.MatmulOp) or (
        isinstance(op, ttl.BINARY["add"]) and any(map(_has_product, op.operands))
    )


def _addends(compute: Operation) -> Iterator[int]:
    """The buffers whose blocks are added to a product, or are products that are added."""
    stores = (
        op
        for op in compute.walk()
        if isinstance(op, ttl.StoreOp) and isinstance(op.value.owner, ttl.MatmulOp)
    )
    products = {op.block.owner.buffer for op in stores if isinstance(op.block.owner, ttl.ReserveOp)}
    for op in compute.walk():
        if isinstance(op, ttl.BINARY["add"]):
            waited = {side.owner.buffer for side in op.operands if isinstance(side.owner, ttl.WaitOp)}
            yield from waited if waited & products or any(map(_has_product, op.operands)) else ()


def _forward(life: Lifetimes, index: int) -> None:
    compute = life.uses.func
    calls = [op for op in compute.walk() if isinstance(op, ttl.SyncOp) and op.buffer == index]
    blocks = [block for block in life.uses.blocks if block.buffer == index]
    stores = {block: stores_into(block) for block in blocks if block.side == "producer"}
    users = (use.operation for block in blocks for use in block.value.uses)
    if (
        _ready_after(compute.body.block, index, 0) is None
        or any(map(is_carried, blocks))
        or any(
            len(own) != 1 or own[0].parent is not b.scope or not b.value.has_one_use()
            for b, own in stores.items()
        )
        or not all(isinstance(user, ttl.ArithmeticOp | ttl.StoreOp) for user in users)
        or any(
            isinstance(op, ttl.PushOp)
            and (len(life.ends(op)) != 1 or life.position(life.ends(op)[0].acquire, life.ends(op)[0]))
            for op in calls
        )
    ):
        return
    pushed: dict[Operation, ttl.StoreOp] = {
        op: stores[life.ends(op)[0]][0] for op in calls if isinstance(op, ttl.PushOp)
    }
    for store in pushed.values():
        if isinstance(wait := store.value.owner, ttl.AcquireOp) and wait.buffer != index:
            store.operands[0] = Builder.before(store).value(ttl.SnapshotOp(store.value))
    contents = Variable(blocks[0].value.type, pushed, lambda push: pushed[push].value)
    for wait in (op for op in calls if isinstance(op, ttl.WaitOp)):
        wait.block.replace_all_uses_with(Builder.before(wait).value(ttl.SnapshotOp(contents.before(wait))))
    for op in (*pushed.values(), *calls):
        Rewriter.erase_op(op)
    life = Lifetimes.of(compute)
    for op in [
        op for op in compute.walk() if isinstance(op, ttl.SnapshotOp) and not life.block_of(op.operands[0])
    ]:
        Rewriter.replace_op(op, [], op.operands)


def _ready_after(body: Block, index: int, ready: int | None) -> int | None:
    """The blocks that have been pushed and not waited for, if those are 0 or 1 and the same on every path."""
    for op in body.ops:
        if ready is not None and isinstance(op, ttl.PushOp | ttl.WaitOp) and op.buffer == index:
            ready = 1 - ready if ready == isinstance(op, ttl.WaitOp) else None
        elif op.regions:
            after = {_ready_after(arm, index, ready) for arm in bodies(op)}
            after |= {ready} if len(bodies(op)) == 1 else set()
            ready = after.pop() if len(after) == 1 else None
    return ready


def _start_from_zero(loop: scf.ForOp) -> None:
    for result, first in zip(loop.results, loop.iter_args, strict=True):
        if not is_zero(first) and first.has_one_use() and terms_of(result, (), first):
            before = Builder.before(loop)
            loop.operands[len(loop.operands) - len(loop.results) + result.index] = before.value(
                ttl.FillOp(0, result.type)
            )
            if not isinstance(first.owner, ttl.ArithmeticOp | scf.ForOp | Block):
                first = before.value(ttl.SnapshotOp(first))
            total = Builder.after(loop).add(ttl.BINARY["add"](first, first))
            result.replace_all_uses_with(total.result)
            total.operands[1] = result
