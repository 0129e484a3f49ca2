"""Private copies, which let a block leave its ring before its last use or enter it after its first."""

from collections.abc import Iterable

from xdsl.dialects import scf
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import Block
from ttl_compiler.analysis.windows import Group
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.passes._builder import Builder
from ttl_compiler.passes._shadows import shadow, stores_into


def snapshot(block: Block) -> None:
    """In the compute thread: every use of a waited block reads a value taken from it at once."""
    copy = _at_definition(block).add(ttl.SnapshotOp(block.value))
    block.value.replace_uses_with_if(copy.result, lambda use: use.operation is not copy)


def move_aside(block: Block, index: int) -> None:
    """In a data-movement thread: a waited block goes at once into a new buffer, `index`, of one block."""
    users = list(block.value.uses)
    for carrier in (use.operation for use in users if isinstance(use.operation, scf.ForOp | scf.YieldOp)):
        raise error(
            carrier,
            f"not supported on Tensix: a data-movement thread carries this block of buffer {block.buffer}, "
            "and holds it while later ones come and go; copy it out before taking those",
        )
    builder, ring = _at_definition(block), block.acquire.buffer_type
    private = builder.value(ttl.BindOp(index, ttl.BufferType.of(ring.shape, ring.element, 1)), "private")
    copy = builder.value(ttl.CopyOp(block.value, builder.value(ttl.ReserveOp(private))))
    builder.add(ttl.TransferWaitOp(copy))
    builder.add(ttl.PushOp(private))
    held = builder.value(ttl.WaitOp(private))
    for use in users:
        use.operation.operands[use.index] = held


def store_late(group: Group) -> None:
    """In the compute thread: each block is a value until its release, and only then is reserved."""
    releases = [op for op in group.calls if isinstance(op, ttl.ReleaseOp)]
    blocks = {block: None for release in releases for block in group.life.ends(release)}
    contents = {block: shadow(block, block.acquire) for block in blocks}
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


def _at_definition(block: Block) -> Builder:
    owner = block.value.owner
    return Builder.after(owner) if isinstance(owner, Operation) else Builder.at_start(owner, block.acquire)


def _erase(ops: Iterable[Operation]) -> None:
    for op in ops:
        Rewriter.erase_op(op)
