"""Which f32 buffers are unpacked straight to DST."""

from collections.abc import Iterator

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.passes._tensix.ops import block_inputs, needs_fpu


def f32_reads(thread: func.FuncOp) -> Iterator[tuple[Operation, SSAValue]]:
    """Each op that reads an f32 block out of a buffer, with that block."""
    for op in thread.walk():
        for block in block_inputs(op):
            if not isinstance(block.owner, ttl.ArithmeticOp) and ttl.dtype_of(block) == "f32":
                yield op, block


def direct_buffers(thread: func.FuncOp, life: Lifetimes) -> set[int]:
    """The buffers of which some op needs all 24 bits."""
    blocks = (life.block_of(value) for op, value in f32_reads(thread) if not needs_fpu(op))
    return {block.buffer for block in blocks if block}
