"""Leaves in the threads what the cube does not do, with a hand-over for each operand and result."""

from xdsl.dialects.builtin import StringAttr, UnitAttr, f32
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.analysis.protocol.slices import contended_tensors
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL, NAME
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.dead_code import erase_dead_code
from ttl_compiler.passes.rewrites.buffers import free_indices
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.cube.planning import Plan


def hand_over(program: Program, compute: Thread, plan: Plan) -> dict[str, int]:
    """Gives the largest block of each ring, in bytes."""
    indices, largest = free_indices(program.module), dict.fromkeys(ascendc.RINGS, 0)
    binds: dict[tuple[str, ttl.BufferType], SSAValue] = {}

    def buffer(ring: str, like: SSAValue, at: Operation) -> SSAValue:
        element = ttl.TileType(f32) if ring == "results" else ttl.tensor_type(like).element_type
        kind = ttl.BufferType.of(ttl.shape_of(like), element, ascendc.RINGS[ring])
        if (ring, kind) not in binds:
            bind = ttl.BindOp(next(indices), kind)
            bind.attributes |= {
                NAME: StringAttr(ring),
                EXTERNAL: StringAttr(ring),
                ascendc.IN_WORKSPACE: UnitAttr(),
            }
            binds[ring, kind] = Builder.at_start(compute.func.body.block, at).value(bind)
            largest[ring] = max(largest[ring], kind.block_bytes)
        return binds[ring, kind]

    for term in (term for each in plan.sums for term in each.terms):
        build = Builder.before(term.at)
        for value in (operand.value for operand in term.operands if operand.buffer not in plan.inputs):
            build.add(
                ttl.StoreOp(value, build.value(ttl.ReserveOp(cb := buffer("operands", value, term.at))))
            )
            build.add(ttl.PushOp(cb))
    for each in plan.sums:
        if each in plan.endings:
            Rewriter.erase_op(plan.endings[each].store)
            continue
        build, cb = Builder.after(each.root.op), buffer("results", each.root, each.root.op)
        element = ttl.tensor_type(each.root).element_type
        result = build.value(ttl.TypecastOp(build.value(ttl.WaitOp(cb)), element, unrounded=True))
        build.add(ttl.PopOp(cb))
        each.root.replace_all_uses_with(result)
    _erase_unused(compute.func)
    used = {op.buffer for op in compute.func.walk() if isinstance(op, ttl.AcquireOp) and op.block.first_use}
    # A full buffer may be all that orders two threads' uses of a tensor.
    _erase_buffers(program, set() if contended_tensors(program) else (plan.inputs | plan.outputs) - used)
    return largest


def _erase_unused(thread: Operation) -> None:
    erase_dead_code(thread, ttl.ArithmeticOp | ttl.SliceOp | ttl.BindOp)


def _erase_buffers(program: Program, indices: set[int]) -> None:
    for thread in program.threads:
        for op in [op for op in thread.func.walk() if isinstance(op, ttl.SyncOp) and op.buffer in indices]:
            for copy in [use.operation for block in op.results for use in block.uses]:
                assert isinstance(copy, ttl.CopyOp)
                for wait in [use.operation for use in copy.transfer.uses]:
                    Rewriter.erase_op(wait)
                Rewriter.erase_op(copy)
            Rewriter.erase_op(op)
        _erase_unused(thread.func)
