"""Which buffers lie in the GM workspace, and what they still need of UB."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from xdsl.ir import Operation

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.targets.ascendc.dialect import IN_WORKSPACE
from ttl_compiler.targets.ascendc.planning.placement import needs_zeros
from ttl_compiler.tensors import tile_bytes

_MOST_BOUNCE_TILES = 4


def marked_buffers(root: Operation) -> set[int]:
    """The buffers that are in the workspace."""
    return {op.index for op in root.walk() if isinstance(op, ttl.BindOp) and IN_WORKSPACE in op.attributes}


def bounced_buffers(lives: Iterable[Lifetimes]) -> set[int]:
    """Those that, in the workspace, need the bounce buffer: more than arithmetic touches their blocks."""
    found: set[int] = set()
    for life in lives:
        for op in life.uses.func.walk():
            if isinstance(op, ttl.CopyOp | ttl.ElementOp | ttl.IotaOp | ttl.PrintTileOp):
                found.update(block.buffer for block in life.uses.used_by(op))
            elif isinstance(op, ttl.ReserveOp) and needs_zeros(op):
                found.add(op.buffer)
    return found


def bounce_bytes(ub_bytes: int) -> int:
    """Two halves, each of whole tiles. At 16 KiB a half, their copies hide each other's latency."""
    pair = 2 * tile_bytes("f32")
    return pair * max(1, min(_MOST_BOUNCE_TILES, ub_bytes // 5 // pair))


def choose_moved(sizes: Mapping[int, int], room: Callable[[set[int]], int], wanted: float) -> set[int]:
    """Few bytes out of `sizes` whose moving leaves the `wanted` room. Of equal buffers, the earlier move."""
    moved: set[int] = set()
    rest = sorted(sizes, key=sizes.__getitem__)
    while rest and room(moved) < wanted:
        enough = (index for index in rest if room(moved | {index}) >= wanted)
        moved.add(chosen := next(enough, max(rest, key=sizes.__getitem__)))
        rest.remove(chosen)
    return moved
