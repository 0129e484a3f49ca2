"""Buffers that the compiler makes: one for each value, until `ttkernel-share-buffers` finds them room."""

from collections.abc import Collection
from itertools import count

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Operation, SSAValue

from ttl_compiler.analysis.program import thread_functions
from ttl_compiler.dialects import ttl
from ttl_compiler.passes._blocks import is_compute
from ttl_compiler.passes._builder import Builder

SCRATCH = "ttl.scratch"
"""A unit attribute of their `ttl.bind_cb`."""


def compute_thread(module: ModuleOp) -> func.FuncOp | None:
    return next(filter(is_compute, thread_functions(module)), None)


class Scratch:
    """Makes buffers in the compute thread."""

    def __init__(self, module: ModuleOp, thread: func.FuncOp) -> None:
        self._body = thread.body.block
        self._indices = count(
            1 + max((op.index for op in module.walk() if isinstance(op, ttl.BindOp)), default=-1)
        )

    def bind(self, like: SSAValue, source: Operation, role: str, block_count: int = 1) -> SSAValue:
        """A new buffer for blocks of the type of `like`."""
        block = ttl.tensor_type(like)
        bind = ttl.BindOp(
            next(self._indices), ttl.BufferType.of(block.get_shape(), block.element_type, block_count)
        )
        bind.attributes[SCRATCH] = UnitAttr()
        return Builder.at_start(self._body, source).value(bind, role)


def write(builder: Builder, buffer: SSAValue, value: SSAValue) -> ttl.StoreOp:
    """Makes `value` the next block of `buffer`."""
    store = builder.add(ttl.StoreOp(value, builder.value(ttl.ReserveOp(buffer))))
    builder.add(ttl.PushOp(buffer))
    return store


def pop_after_last_use(thread: func.FuncOp, waits: Collection[ttl.WaitOp]) -> None:
    """Releases the block of each of `waits`, at the level of the wait."""
    last: dict[SSAValue, Operation] = {wait.block: wait for wait in waits}
    current: dict[Block | None, Operation] = {}
    for op in thread.walk():
        current[op.parent] = op
        for operand in op.operands:
            if operand in last:
                last[operand] = current[last[operand].parent]
    for wait in waits:
        op = last[wait.block]
        # An expression is computed at its store, and so reads its blocks until then.
        while isinstance(op, ttl.ArithmeticOp) and isinstance(op.next_op, ttl.ArithmeticOp | ttl.StoreOp):
            op = op.next_op
        Builder.after(op).add(ttl.PopOp(wait.cb))
