from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import ModuleOp, UnitAttr

from ttl_compiler.analysis.program import Program, check_addresses
from ttl_compiler.analysis.protocol import is_deadlock_free
from ttl_compiler.diagnostics import plural, remark
from ttl_compiler.dialects import ttl
from ttl_compiler.formats import listed
from ttl_compiler.ir.names import buffer_name
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.passes.rewrites.buffers import set_block_counts
from ttl_compiler.targets.ascendc.chips import ascend_chip
from ttl_compiler.targets.ascendc.dialect import IN_WORKSPACE
from ttl_compiler.targets.ascendc.planning.ub import fit_buffers, near_handovers


@dataclass(frozen=True)
class FitUB(Pass):
    """Lower `block_count` where the buffers overflow UB or the 8 event ids of a queue position.

    ttl.bind_cb {block_count = 2} : <[4, 4], T, 2>    =>    ttl.bind_cb {block_count = 1} : <[4, 4], T, 1>

    A depth is lowered only as far as the program stays free of deadlock, so values never change. With
    `overlap`, a stream of small blocks gets up to four slots to hide the latency of its copies; without,
    every buffer gets its least depth. If the buffers still overflow UB, as few bytes of them as will do get
    the attribute `ascendc.in_workspace`, and lie in GM. A buffer that has it already is left as it is,
    unless it is handed to or from the cube and all such buffers fit.
    """

    name = "ttl-fit-ub"
    needs = (THREADS.or_skip,)

    chip: str | None = None
    overlap: bool = True
    fast_math: bool = False

    def run(self, module: ModuleOp) -> None:
        if not thread_functions(module):
            return
        program, chip = Program.of(module), ascend_chip(self.chip)
        check_addresses(program, chip.name, 1 << 63)  # Offsets into a tensor are int64_t.
        if self.overlap and (near := near_handovers(program, chip.ub_bytes, fast_math=self.fast_math)):
            set_block_counts(module, near)
            for index in near:
                del program.buffers[index].bind.attributes[IN_WORKSPACE]
            program = Program.of(module)
        depths, moved = fit_buffers(
            program,
            chip.ub_bytes,
            partial(is_deadlock_free, program),
            overlap=self.overlap,
            fast_math=self.fast_math,
        )
        declared = {index: buffer.type.block_count for index, buffer in program.buffers.items()}
        for index, depth in depths.items():
            if depth < declared[index] and self.overlap and program.flat is None and not moved:
                remark(
                    program.buffers[index].bind,
                    f"{buffer_name(module, index)} gets {plural(depth, 'block')} "
                    f"instead of {declared[index]}, "
                    f"to fit the UB and queues of {chip.name}",
                )
        if moved:
            names = listed([buffer_name(module, index) for index in sorted(moved)])
            remark(
                program.buffers[min(moved)].bind,
                f"the UB of {chip.name} has no room for {names}, which the kernel keeps in a workspace "
                "in GM: smaller blocks would be faster",
            )
            for bind in module.walk():
                if isinstance(bind, ttl.BindOp) and bind.index in moved:
                    bind.attributes[IN_WORKSPACE] = UnitAttr()
        set_block_counts(
            module, {index: depth for index, depth in depths.items() if depth != declared[index]}
        )
