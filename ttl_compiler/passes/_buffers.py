"""Changes the depth of a buffer in every thread, and finds indices for new buffers."""

from collections.abc import Iterator, Mapping
from itertools import count

from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from ttl_compiler.dialects import ttl
from ttl_compiler.passes._builder import Builder


def free_indices(module: ModuleOp) -> Iterator[int]:
    taken = {op.index for op in module.walk() if isinstance(op, ttl.BindOp)}
    return (index for index in count() if index not in taken)


def set_block_counts(module: ModuleOp, depths: Mapping[int, int]) -> None:
    for bind in [op for op in module.walk() if isinstance(op, ttl.BindOp) and op.index in depths]:
        ring = bind.cb.type
        new = Builder.before(bind).add(
            ttl.BindOp(bind.index, ttl.BufferType.of(ring.shape, ring.element, depths[bind.index]))
        )
        new.attributes |= bind.attributes
        Rewriter.replace_op(bind, [], [new.cb])
