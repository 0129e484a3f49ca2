from dataclasses import dataclass
from itertools import count

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.naming import moved_tensors, own_name, tensor_names
from ttl_compiler.analysis.program import Program, check_addresses, unproven
from ttl_compiler.ir.names import given_name
from ttl_compiler.ir.threads import make_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import RELEASED, RESOLVED, THREADS
from ttl_compiler.passes.ttl_insert_copy_wait import InsertCopyWait
from ttl_compiler.passes.ttl_lower_formats import LowerFormats
from ttl_compiler.targets.ttmetal import dialect as ttkernel
from ttl_compiler.targets.ttmetal.limits import check_types, chip_for
from ttl_compiler.targets.ttmetal.lowering.thread import Shared, ThreadLowering
from ttl_compiler.targets.ttmetal.passes.ttl_carry_in_buffers import CarryInBuffers
from ttl_compiler.targets.ttmetal.passes.ttl_check_marks import CheckMarks
from ttl_compiler.targets.ttmetal.passes.ttl_copy_fpu_inputs import CopyFpuInputs
from ttl_compiler.targets.ttmetal.passes.ttl_fit_rings import FitRings
from ttl_compiler.targets.ttmetal.passes.ttl_place_values import PlaceValues
from ttl_compiler.targets.ttmetal.passes.ttl_refine_functions import RefineFunctions
from ttl_compiler.targets.ttmetal.planning.needs import CARRIED, FIFO, FPU_INPUTS, PLACED
from ttl_compiler.targets.ttmetal.planning.semaphores import plan_channels


def placement(chip: str | None, optimize: bool, fast_math: bool) -> list[ModulePass]:
    """The passes that give every value a place where a tile call can read it."""
    return [
        *([] if fast_math else [RefineFunctions()]),
        CarryInBuffers(optimize, chip, fast_math),
        PlaceValues(optimize, chip, fast_math),
        CopyFpuInputs(fast_math),
    ]


@dataclass(frozen=True)
class ConvertToTTKernel(Pass):
    """Lowers TTL threads to calls of tt-metal's kernel API.

    A copy becomes a loop over pages. A store becomes a loop of DST sections, cut to what DST holds, which
    spill where the slots run out. The passes that it relies on, from `ttl-insert-copy-wait` to
    `ttl-check-marks`, run first; `prepare=false` says that they have run already.

    %s = ttl.add %a, %b             ttkernel.tile_regs_acquire()
    ttl.store %s, %o         =>     scf.for %t { ttkernel.add_tiles(%a_buf, %b_buf, %t, %t, %t) }
                                    ttkernel.tile_regs_commit()
                                    ttkernel.tile_regs_wait()
                                    scf.for %t { ttkernel.pack_tile<"true">(%t, %o_buf, %t) }
                                    ttkernel.tile_regs_release()

    Without `optimize` a section makes one tile, and no call does the work of two ops. What
    `ttl-verify-protocol` left unproven is checked at run time.

    An op goes to the FPU, which keeps about 10 bits, only where its users need no more. With `fast-math`
    every reduce and broadcast does, and matmuls run at a lower fidelity.
    """

    name = "convert-ttl-to-ttkernel"
    needs = THREADS, RESOLVED, RELEASED, FIFO, CARRIED, PLACED, FPU_INPUTS
    chip: str | None = None
    optimize: bool = True
    prepare: bool = True
    fast_math: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        check_types(op)
        if self.prepare:
            placing = placement(self.chip, self.optimize, self.fast_math)
            for step in (
                InsertCopyWait(),
                LowerFormats(),
                FitRings(self.chip),
                *placing,
                CheckMarks(self.chip),
            ):
                step.apply(ctx, op)
        super().apply(ctx, op)

    def run(self, module: ModuleOp) -> None:
        program, chip = Program.of(module), chip_for(module, self.chip)
        check_addresses(program, chip.name, chip.tensor_bytes)
        lives = [(thread, Lifetimes.of(thread.func)) for thread in program.threads]
        tensors = tensor_names(program)
        free_indices = count(max(program.buffers, default=-1) + 1)
        arguments: dict[SSAValue, str] = {
            v: tensors[t.tensor_of(v)] for t in program.threads for v in t.func.args
        }
        moved = moved_tensors((life for thread, life in lives if not thread.is_compute), arguments)
        stems = {
            i: own_name(buffer.bind.cb) or moved.get(i, "stage") for i, buffer in program.buffers.items()
        }
        names = {index: f"{stem.removesuffix('_buf')}_buf" for index, stem in stems.items()}
        names |= {i: name for i, buffer in program.buffers.items() if (name := given_name(buffer.bind))}
        channels = plan_channels(program)
        shared = Shared(
            program,
            chip,
            tensors,
            names,
            free_indices,
            self.optimize,
            self.fast_math,
            unproven(module),
            channels,
        )
        for thread, life in lives:
            lowered = ThreadLowering(shared, thread, life).lower()
            make_thread(lowered, thread.kind, thread.tensors)
            Rewriter.replace_op(thread.func, lowered)
        launch = ttkernel.Launch(chip.name, program.grid, program.flat is not None, program.tensors)
        module.attributes = {ttkernel.LAUNCH: ttkernel.LaunchAttr(launch)}
        if channels:
            module.attributes[ttkernel.SEMAPHORES] = IntegerAttr(
                max(each.end for each in channels.values()), i64
            )
