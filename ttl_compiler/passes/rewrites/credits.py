"""Keeps the order that a full buffer imposes, when its blocks are about to leave it sooner or enter later."""

from xdsl.dialects.builtin import bf16
from xdsl.ir import SSAValue

from ttl_compiler.analysis.blocks import End
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol.races import needs_backpressure
from ttl_compiler.analysis.protocol.slices import contended_tensors
from ttl_compiler.diagnostics import plural, remark
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.names import buffer_name
from ttl_compiler.passes.rewrites.buffers import free_indices
from ttl_compiler.passes.rewrites.naming import builder_at
from ttl_compiler.passes.rewrites.numbering import Numbering


def keep_order(program: Program, indices: set[int], credited: set[int]) -> None:
    """Gives these buffers credits, if the order of two threads' copies may rest on their block_count.

    A credit is an empty block of a second buffer, as deep as the first is now. The producer takes one at
    each reserve, and the consumer gives one back wherever the program frees a slot. `credited` has the
    buffers that have credits already.
    """
    buffers = [program.buffers[index] for index in sorted(indices - credited)]
    shared = [b for b in buffers if b.producer and b.consumer and b.producer is not b.consumer]
    if not shared or not contended_tensors(program):
        return
    lives = [Lifetimes.with_aliases(thread.func) for thread in program.threads]
    if not needs_backpressure(Program.of(program.module), lives, indices):
        return
    credited |= indices
    for buffer in shared:
        assert buffer.producer and buffer.consumer
        depth = buffer.type.block_count
        remark(
            buffer.bind,
            f"the producer of {buffer_name(buffer.bind)} is still held to {plural(depth, 'block')} "
            "by credits, "
            "because that may be what orders the copies of a tensor that is updated in place",
        )
        bind = ttl.BindOp(
            next(free_indices(program.module)), ttl.BufferType.of((1, 1), ttl.TileType(bf16), depth)
        )
        taken, returned = (
            Builder.at_start(thread.func.body.block, buffer.bind).value(bind.clone(), "credits")
            for thread in (buffer.producer, buffer.consumer)
        )
        for op in list(buffer.producer.func.walk()):
            if isinstance(op, ttl.ReserveOp) and op.buffer == buffer.index:
                _cycle(Builder.before(op), taken, "producer")
        _return_credits(Lifetimes.with_aliases(buffer.consumer.func), (buffer.index, "consumer"), returned)


def _cycle(builder: Builder, credits: SSAValue, side: ttl.Side) -> None:
    builder.add(ttl.ACQUIRES[side](credits))
    builder.add(ttl.RELEASES[side](credits))


def _return_credits(life: Lifetimes, end: End, credits: SSAValue) -> None:
    for op in list(life.uses.func.walk()):
        if isinstance(op, ttl.PopOp) and op.end == end and (op in life.explicit or end in life.balanced):
            for _ in range(op.tiles // op.buffer_type.block_size):
                _cycle(Builder.after(op), credits, "consumer")
    if end not in life.aliased:
        for point, blocks in life.missing.items():
            for block in (block for block in blocks if block.end == end):
                _cycle(builder_at(point, block.acquire), credits, "consumer")
    elif end not in life.balanced:
        _Returns(life, end, credits).run()


class _Returns(Numbering):
    """Gives a credit back when the last name of a block goes out of use."""

    def __init__(self, life: Lifetimes, end: End, credits: SSAValue) -> None:
        super().__init__(life, [end])
        self._credits = credits

    def forget(self, numbers: dict[End, SSAValue]) -> None:
        for end, number in numbers.items():
            with self.when(self.is_another(number, self.numbers_at(end))):
                _cycle(self.builder, self._credits, "consumer")
