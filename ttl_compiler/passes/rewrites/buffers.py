"""Changes the depth of a buffer in every thread, and finds indices for new buffers."""

from collections.abc import Iterator, Mapping
from itertools import count

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64

from ttl_compiler._xdsl.internals import set_type
from ttl_compiler.dialects import ttl


def free_indices(module: ModuleOp) -> Iterator[int]:
    taken = {op.index for op in module.walk() if isinstance(op, ttl.BindOp)}
    return (index for index in count() if index not in taken)


def set_block_counts(module: ModuleOp, depths: Mapping[int, int]) -> None:
    """In place, so that the analyses of the threads are kept."""
    for bind in (op for op in module.walk() if isinstance(op, ttl.BindOp) and op.index in depths):
        ring = ttl.BufferType.of(bind.cb.type.shape, bind.cb.type.element, depths[bind.index])
        set_type(bind.cb, ring)
        bind.block_count = IntegerAttr(ring.block_count, i64)
