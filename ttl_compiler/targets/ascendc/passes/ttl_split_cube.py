from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Region

from ttl_compiler.analysis.program import Program, Thread, check_formats
from ttl_compiler.diagnostics import remark
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL
from ttl_compiler.formats import INTEGERS
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.threads import compute_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import RELEASED, RESOLVE_FIRST, THREADS
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.chips import ascend_chip
from ttl_compiler.targets.ascendc.cube.cube_side import lower_order
from ttl_compiler.targets.ascendc.cube.halves import halve, shared_buffers
from ttl_compiler.targets.ascendc.cube.l1 import lay_out
from ttl_compiler.targets.ascendc.cube.order import Order, cube_order
from ttl_compiler.targets.ascendc.cube.planning import Plan, direct_buffers, plan, prefers_cube
from ttl_compiler.targets.ascendc.cube.vector_side import hand_over
from ttl_compiler.targets.ascendc.lowering.buffers import integer, unit
from ttl_compiler.targets.ascendc.lowering.fusion import MismatchError
from ttl_compiler.targets.ascendc.planning.writes import rewritten_tensors


@dataclass(frozen=True)
class SplitCube(Pass):
    """Move the matmuls to a cube core, and leave the rest in the threads for a vector core.

    %c = ttl.matmul %a, %b           ascendc.cube { mmad a[..], b[..]; take_slot; fixpipe; give_slot }
    ttl.store (ttl.exp %c), %o  =>   %c = ttl.cb_wait %results
                                     ttl.store (ttl.exp %c), %o

    The cube reads an operand from its tensor if that is where the block came from, and writes a result
    that only has a bias, a ReLU or a cast to come. Any other block is handed over through a ring in GM.
    Where the threads then work row by row, two vector cores take half of the rows each.
    Where an estimate says that the vector unit is faster, it does nothing but remark on that.
    """

    name = "ttl-split-cube"
    needs = THREADS.or_skip, RESOLVE_FIRST, RELEASED

    chip: str | None = None

    def run(self, module: ModuleOp) -> None:
        function = compute_thread(module)
        matmul = (
            next((op for op in function.walk() if isinstance(op, ttl.MatmulOp)), None) if function else None
        )
        if matmul is None:
            return
        check_formats(module, lambda row: row.ascend, "ascendc")
        program = Program.of(module)
        if not prefers_cube(program, ascend_chip(self.chip)):
            remark(matmul, "matmul runs on the vector unit: it is so small that the cube would be slower")
            return
        compute = next(thread for thread in program.threads if thread.is_compute)
        chosen, order = _most_direct(program, compute)
        rewritten = rewritten_tensors(
            module, {value: t.tensor_of(value) for t in program.threads for value in t.func.args}, Program.of
        )
        body = lower_order(program, chosen, order, rewritten)
        sizes = hand_over(program, compute, chosen)
        is_mixed = any(isinstance(op, _WORK) for op in module.walk())
        numbers = (*sizes.values(), *lay_out(body))
        slots = dict(zip(_SIZES, map(integer, numbers), strict=True))
        rest = Program.unchecked(module)
        shared = shared_buffers(rest) if is_mixed and not rewritten else None
        if shared is not None:
            halve(rest, shared)
        flags = {"mixed": unit(is_mixed), "halves": unit(shared is not None)}
        cube = ascendc.CubeOp.build(properties={**flags, **slots}, regions=[Region(body)])
        cube.attributes[EXTERNAL] = UnitAttr()
        Builder.at_end(module.body.block, matmul).add(cube)


_SIZES = "operand_bytes", "result_bytes", "l1_slots", "l1_bytes"
_WORK = ttl.SyncOp | ttl.PrintfOp | ttl.AssertOp | ttl.SignpostOp


def _most_direct(program: Program, compute: Thread) -> tuple[Plan, Order]:
    """All the buffers that could be direct, or else as many as can be followed together."""

    def attempt(direct: set[int]) -> tuple[Plan, Order]:
        return (chosen := plan(compute, direct)), cube_order(program, chosen)

    # `Fixpipe` does not truncate floats to integers.
    binds = (op for op in program.module.walk() if isinstance(op, ttl.BindOp))
    integers = {op.index for op in binds if ttl.dtype_of(op.cb) in INTEGERS}
    candidates, direct = [index for index in direct_buffers(program) if index not in integers], set[int]()
    with suppress(MismatchError):
        return attempt({*candidates})
    best = attempt(direct)
    for index in candidates:
        with suppress(MismatchError):
            best = attempt(direct | {index})
            direct.add(index)
    return best
