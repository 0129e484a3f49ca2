"""Copies the f32 blocks that both the SFPU and the FPU read."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.passes._builder import Builder
from ttl_compiler.passes._tensix.ops import needs_fpu
from ttl_compiler.passes._tensix.scratch import Scratch, compute_thread, pop_after_last_use, write
from ttl_compiler.passes._tensix.unpacking import direct_buffers, f32_reads


@dataclass(frozen=True)
class CopyFpuInputs(ModulePass):
    """Copies the f32 blocks that both the SFPU and the FPU read.

    Needs `ttl-place-values`. Afterwards no f32 buffer is read in both ways.

    The launch fixes how each buffer is unpacked: straight to DST with every bit, or cut to 10 bits into
    the FPU's registers. Elementwise ops need the first, and matmul, reduce and broadcast the second.

    %m = ttl.matmul %a, %b                store %a in %cb; %copy = ttl.cb_wait %cb
    %s = ttl.add %m, %a           =>      %m = ttl.matmul %copy, %b
                                          %s = ttl.add %m, %a
    """

    name = "ttl-copy-fpu-inputs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        thread = compute_thread(op)
        reads = (
            [(reader, block) for reader, block in f32_reads(thread) if needs_fpu(reader)] if thread else []
        )
        if thread is None or not reads:
            return
        life = Lifetimes.of(thread)
        direct = direct_buffers(thread, life)
        plan = [
            (reader, value) for reader, value in reads if (b := life.block_of(value)) and b.buffer in direct
        ]
        scratch = Scratch(op, thread)
        copies: dict[SSAValue, ttl.WaitOp] = {}
        for reader, block in plan:
            if block not in copies:
                builder = Builder.before(_statement(reader, block), reader)
                buffer = scratch.bind(block, reader, "fpu_input")
                write(builder, buffer, block)
                copies[block] = builder.add(ttl.WaitOp(buffer))
            reader.operands = [copies[block].block if value is block else value for value in reader.operands]
        pop_after_last_use(thread, copies.values())


def _statement(reader: Operation, block: SSAValue) -> Operation:
    """The start of the expression, loop or branch that holds `reader`, at the level of `block`."""
    level = block.owner.parent if isinstance(block.owner, Operation) else block.owner
    while reader.parent is not level and (parent := reader.parent_op()):
        reader = parent
    while isinstance(reader.prev_op, ttl.ArithmeticOp):
        reader = reader.prev_op
    return reader
