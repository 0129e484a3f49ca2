from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.threads import compute_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ttmetal.planning.config import ComputeConfig
from ttl_compiler.targets.ttmetal.planning.needs import PLACED
from ttl_compiler.targets.ttmetal.planning.ops import held_block
from ttl_compiler.targets.ttmetal.rewrites.scratch import Scratch, pop_after_last_use, write


@dataclass(frozen=True)
class CopyFpuInputs(Pass):
    """Copies the f32 blocks that both the SFPU and the FPU read.

    Afterwards no f32 buffer is read in both ways.

    The launch fixes how each buffer is unpacked: straight to DST with every bit, or cut to 10 bits into
    the FPU's registers. An op whose users need more bits than that takes the first. A matmul needs the
    second, and so do reduce and broadcast with `fast-math`.

    %m = ttl.matmul %a, %b                store %a in %cb; %copy = ttl.cb_wait %cb
    %s = ttl.add %m, %a           =>      %m = ttl.matmul %copy, %b
                                          %s = ttl.add %m, %a
    """

    name = "ttl-copy-fpu-inputs"
    needs = THREADS.or_skip, PLACED.or_skip
    fast_math: bool = False

    def run(self, module: ModuleOp) -> None:
        thread = compute_thread(module)
        plan = thread and ComputeConfig(thread, Lifetimes.of(thread), fast_math=self.fast_math).conflicts()
        if not thread or not plan:
            return
        scratch = Scratch(module, thread)
        copies: dict[SSAValue, ttl.WaitOp] = {}
        for reader, block in plan:
            if block not in copies:
                builder = Builder.before(_statement(reader, block), reader)
                buffer = scratch.bind(block, reader, "fpu_input")
                write(builder, buffer, block)
                copies[block] = builder.add(ttl.WaitOp(buffer))
            for index, operand in enumerate(reader.operands):
                if held_block(operand) is block:
                    reader.operands[index] = _viewed(copies[block].block, operand, reader)
        pop_after_last_use(thread, copies.values())


def _viewed(copy: SSAValue, like: SSAValue, reader: Operation) -> SSAValue:
    element = ttl.tensor_type(like).element_type
    if copy.type == like.type:
        return copy
    return Builder.before(reader).value(ttl.TypecastOp(copy, element, unrounded=True))


def _statement(reader: Operation, block: SSAValue) -> Operation:
    """The start of the expression, loop or branch that holds `reader`, at the level of `block`."""
    level = block.owner.parent if isinstance(block.owner, Operation) else block.owner
    while reader.parent is not level and (parent := reader.parent_op()):
        reader = parent
    while isinstance(reader.prev_op, ttl.ArithmeticOp):
        reader = reader.prev_op
    return reader
