from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Region

from ttl_compiler.analysis.footprints import copies_by_tensor, touch_once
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
from ttl_compiler.targets.ascendc.cube.order import Order, cube_order
from ttl_compiler.targets.ascendc.cube.planning import Plan, direct_buffers, plan, prefers_cube
from ttl_compiler.targets.ascendc.cube.vector_side import hand_over
from ttl_compiler.targets.ascendc.lowering.buffers import integer, unit
from ttl_compiler.targets.ascendc.lowering.fusion import MismatchError


@dataclass(frozen=True)
class SplitCube(Pass):
    """Move the matmuls to a cube core, and leave the rest in the threads for a vector core.

    %c = ttl.matmul %a, %b           ascendc.cube { mmad a[..], b[..]; take_slot; fixpipe; give_slot }
    ttl.store (ttl.exp %c), %o  =>   %c = ttl.cb_wait %results
                                     ttl.store (ttl.exp %c), %o

    The cube reads an operand from its tensor if that is where the block came from, and writes a result
    that only has a bias, a ReLU or a cast to come. Any other block is handed over through a ring in GM.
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
        rewritten = {
            tensor for tensor, copies in copies_by_tensor(program).items() if not touch_once([*copies])
        }
        body = lower_order(program, chosen, order, rewritten)
        sizes = hand_over(program, compute, chosen)
        is_mixed = any(isinstance(op, _WORK) for op in module.walk())
        slots = dict(zip(("operand_bytes", "result_bytes"), map(integer, sizes.values()), strict=True))
        cube = ascendc.CubeOp.build(properties={"mixed": unit(is_mixed), **slots}, regions=[Region(body)])
        cube.attributes[EXTERNAL] = UnitAttr()
        Builder.at_end(module.body.block, matmul).add(cube)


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
