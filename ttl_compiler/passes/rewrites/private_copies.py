"""Private copies, which let a block leave its ring before its last use or enter it after its first."""

from collections.abc import Iterable, Iterator
from typing import cast

from xdsl.dialects import scf
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import BlockName, BlockUses, End
from ttl_compiler.analysis.windows import Group
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scf import handover_index, handovers
from ttl_compiler.passes.rewrites.store_forwarding import stored_contents, stores_into


def snapshot(block: BlockName) -> None:
    """In the compute thread: every use of a waited block reads a value taken from it at once."""
    copy = _at_definition(block).add(ttl.SnapshotOp(block.value))
    block.value.replace_uses_with_if(copy.result, lambda use: use.operation is not copy)


def move_aside(block: BlockName, index: int) -> None:
    """In a data-movement thread: a waited block goes at once into a new buffer, `index`, of one block."""
    users, builder = list(block.value.uses), _at_definition(block)
    held = _pass_through(builder, block.value, private_buffer(builder, block.value, index, 1))
    for use in users:
        use.operation.operands[use.index] = held


def is_passed_on(block: BlockName) -> bool:
    """Whether `block` goes into a loop's argument or a branch's result."""
    return any(isinstance(use.operation, scf.ForOp | scf.YieldOp) for use in block.value.uses)


def carry_aside(group: Group, free_indices: Iterator[int]) -> None:
    """In a data-movement thread: each loop argument and branch result of the group gets a new buffer.

    What goes into such a place is first copied to its buffer, so no block of the ring is carried any more.
    A loop's buffer has two blocks: the old value may be bound for another place as the new one arrives.
    """
    uses = group.life.uses
    buffers: dict[SSAValue, SSAValue] = {}
    for op in (op for op in uses.carriers if uses.is_within(op, group.ops[0], group.ops[-1])):
        builder = Builder.before(op)
        for value, to in list(handovers(op)):
            if (block := uses.block_of(to)) is None or block.end != group.end:
                continue
            if to not in buffers:
                owner = op if isinstance(op, scf.ForOp) else cast(Operation, op.parent_op())
                depth = 2 if isinstance(owner, scf.ForOp) else 1
                buffers[to] = private_buffer(Builder.before(owner), block.value, next(free_indices), depth)
            if value is not to:
                op.operands[handover_index(op, to)] = _pass_through(builder, value, buffers[to])


def finish_carried_transfers(uses: BlockUses) -> None:
    """Waits for each transfer before it is carried. One in flight would pin its block to the ring."""
    for op in uses.carriers:
        for value, _ in handovers(op):
            if isinstance(value.owner, ttl.CopyOp):
                Builder.before(op).add(ttl.TransferWaitOp(value))
    _erase(_carried_waits(uses.func))


def carries_transfers(uses: BlockUses, end: End) -> bool:
    """Whether a loop or a branch carries a transfer of some block at `end`."""
    return any(block.end == end for wait in _carried_waits(uses.func) for block in uses.used_by(wait))


def store_late(group: Group) -> None:
    """In the compute thread: each block is a value until its release, and only then is reserved."""
    releases = [op for op in group.calls if isinstance(op, ttl.ReleaseOp)]
    blocks = {block: None for release in releases for block in group.life.ends(release)}
    contents = {block: stored_contents(block) for block in blocks}
    values = {
        (release, block): contents[block].before(release)
        for release in releases
        for block in group.life.ends(release)
    }
    for (release, _), value in values.items():
        builder = Builder.before(release)
        builder.add(ttl.StoreOp(value, builder.value(ttl.ReserveOp(release.cb))))
        builder.add(ttl.PushOp(release.cb))
    _erase([*releases, *(store for block in blocks for store in stores_into(block))])
    _erase(block.acquire for block in blocks)


def wrap_addresses(group: Group) -> None:
    """In a data-movement thread, which works out its own addresses: take them modulo the ring."""
    for op in group.calls:
        size = op.buffer_type.block_size
        if isinstance(op, ttl.AcquireOp):
            op.wraps = UnitAttr()
        elif op.tiles > size:
            for _ in range(op.tiles // size - 1):
                Builder.before(op).add(ttl.RELEASES[op.side](op.cb, size))
            op.set_counts(size)


def _carried_waits(thread: Operation) -> list[ttl.TransferWaitOp]:
    waits = (op for op in thread.walk() if isinstance(op, ttl.TransferWaitOp))
    return [op for op in waits if not isinstance(op.transfer.owner, ttl.CopyOp)]


def private_buffer(builder: Builder, like: SSAValue, index: int, depth: int) -> SSAValue:
    block = ttl.tensor_type(like)
    buffer = ttl.BufferType.of(block.get_shape(), block.element_type, depth)
    return builder.value(ttl.BindOp(index, buffer), "private")


def _pass_through(builder: Builder, block: SSAValue, buffer: SSAValue) -> SSAValue:
    """Copies `block` into `buffer`, and gives the copy as a waited block."""
    copy = builder.value(ttl.CopyOp(block, builder.value(ttl.ReserveOp(buffer))))
    builder.add(ttl.TransferWaitOp(copy))
    builder.add(ttl.PushOp(buffer))
    return builder.value(ttl.WaitOp(buffer))


def _at_definition(block: BlockName) -> Builder:
    owner = block.value.owner
    return Builder.after(owner) if isinstance(owner, Operation) else Builder.at_start(owner, block.acquire)


def _erase(ops: Iterable[Operation]) -> None:
    for op in ops:
        Rewriter.erase_op(op)
