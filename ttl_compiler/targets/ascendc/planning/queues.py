"""Which buffers can be `TQue`s. The rest become pools: slots in one `TBuf`, ordered by explicit flags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from xdsl import ir
from xdsl.dialects import func
from xdsl.ir import SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Buffer
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL
from ttl_compiler.ir.scf import bodies
from ttl_compiler.targets.ascendc.dialect import Route
from ttl_compiler.tensors import TILE_SIDE, TensorSpec

EVENT_IDS = 8
"""Of each kind. A free buffer of a queue holds one, and so does an explicit flag while it is set."""

_POSITIONS: dict[Route, tuple[str, ...]] = {
    "in": ("VECIN",),
    "out": ("VECOUT",),
    "through": ("VECIN", "VECOUT"),
    "local": (),
}


def route_of(buffer: Buffer) -> Route:
    if EXTERNAL in buffer.bind.attributes:
        return "out" if buffer.producer else "in"
    copied_in = buffer.producer is not None and not buffer.producer.is_compute
    copied_out = buffer.consumer is not None and not buffer.consumer.is_compute
    if copied_in:
        return "through" if copied_out else "in"
    return "out" if copied_out else "local"


def is_ragged(spec: TensorSpec) -> bool:
    return any(size is not None and size % TILE_SIDE for size in spec.shape[-2:])


def usable_ids(lives: Iterable[Lifetimes], tensors: Iterable[TensorSpec], *, is_flat: bool) -> int:
    """The event ids that the queues of one position may hold: all, unless a copy needs a flag of its own."""
    flagged = any(spec.access == "readwrite" or (is_ragged(spec) and not is_flat) for spec in tensors)
    copies = ((op, life) for life in lives for op in life.uses.func.walk() if isinstance(op, ttl.CopyOp))
    flagged = flagged or any(
        not isinstance(op.slice, ttl.TensorSliceOp | ttl.FlatSliceOp)
        or (op.is_write and life.uses.used_by(op)[0].side == "producer")
        for op, life in copies
    )
    return EVENT_IDS - flagged


def fitting_queues(slots: Mapping[int, int], routes: Mapping[int, Route], ids: int) -> set[int]:
    """Those of `slots` that get a queue out of `ids` event ids, the shallowest first. Pools need one id."""
    taken: Counter[str] = Counter()
    queues: set[int] = set()
    for index in sorted(slots, key=slots.__getitem__):
        positions = _POSITIONS[routes[index]]
        if positions and all(taken[position] + slots[index] <= ids for position in positions):
            taken.update(dict.fromkeys(positions, slots[index]))
            queues.add(index)
    has_pools = any(_POSITIONS[route] and index not in queues for index, route in routes.items())
    return fitting_queues(slots, routes, ids - 1) if has_pools and ids == EVENT_IDS else queues


def pushed_out_of_order(function: func.FuncOp, life: Lifetimes) -> set[int]:
    """Buffers whose blocks may be pushed in another order than they were reserved, which no `TQue` can do."""
    found: set[int] = set()

    def walk(block: ir.Block, held: dict[int, tuple[SSAValue, ...]]) -> None:
        for op in block.ops:
            if isinstance(op, ttl.ReserveOp):
                held[op.buffer] = (*held.get(op.buffer, ()), op.block)
            elif isinstance(op, ttl.PushOp):
                ended, before = tuple(block.value for block in life.ends(op)), held.get(op.buffer, ())
                if before[: len(ended)] != ended:
                    found.add(op.buffer)
                held[op.buffer] = tuple(value for value in before if value not in ended)
            arms = [(inner, dict(held)) for inner in bodies(op)]
            for inner, state in arms:
                walk(inner, state)
            if arms:
                held.update(arms[0][1])

    walk(function.body.block, {})
    # With one block held at a time the order is right, whatever names the block goes by.
    reserves = (block for block in life.uses.blocks if block.side == "producer" and not block.is_carried)
    return found & {block.buffer for block in reserves if life.position(block.acquire, block)}
