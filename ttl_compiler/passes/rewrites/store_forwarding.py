"""The contents of a reserved block as SSA values, worked out from the stores into it."""

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import BlockName
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.ssa import Variable


def stores_into(block: BlockName) -> list[ttl.StoreOp]:
    """The stores into a block that has no `ttl.attach_cb`."""
    users = (use.operation for use in block.value.uses if use.index == 1)
    return [op for op in users if isinstance(op, ttl.StoreOp)]


def is_carried(block: BlockName) -> bool:
    """Whether a loop or a branch gives or takes this name."""
    return block.is_carried or any(use.operation.name.startswith("scf.") for use in block.value.uses)


def stored_contents(block: BlockName) -> Variable:
    """A variable that holds what an uncarried block does. From zero, so a first `accumulate` overwrites."""

    def assigned(op: Operation) -> SSAValue:
        if not isinstance(op, ttl.StoreOp):
            return Builder.after(op).value(ttl.FillOp(0.0, block.value.type))
        stored = op.value
        if stored is block.value:
            stored = contents.before(op)
        elif not isinstance(stored.owner, ttl.ArithmeticOp):
            stored = Builder.before(op).value(ttl.SnapshotOp(stored))
        if op.accumulate is None:
            return stored
        earlier = contents.before(op)
        return Builder.before(op).value(ttl.BINARY["add"](earlier, stored))

    contents = Variable(block.value.type, [block.acquire, *stores_into(block)], assigned)
    return contents


def store_at_push(life: Lifetimes, block: BlockName) -> None:
    """Replaces the stores into an uncarried block by one of their sum."""
    stores, contents = stores_into(block), stored_contents(block)
    for push in (op for op, ended in life.explicit.items() if block in ended):
        total = contents.before(push)
        Builder.before(push, stores[-1]).add(ttl.StoreOp(total, block.value))
    for store in stores:
        Rewriter.erase_op(store)
