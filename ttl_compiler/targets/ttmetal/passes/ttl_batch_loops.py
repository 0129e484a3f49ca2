from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.program import Program, unproven
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.dialects.ttl.marks import BATCHED
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.passes.rewrites.buffers import set_block_counts
from ttl_compiler.targets.ttmetal.batching.hazards import doubtful_copies, may_grow, may_overlap
from ttl_compiler.targets.ttmetal.batching.planning import Planner
from ttl_compiler.targets.ttmetal.batching.rewriting import rewrite
from ttl_compiler.targets.ttmetal.batching.streams import find_streams
from ttl_compiler.targets.ttmetal.batching.traces import Traces
from ttl_compiler.targets.ttmetal.limits import chip_for, free_bytes

_LOWERING_BYTES = 64 * 1024
"""L1 that is kept for spills and constant tiles, besides half of the rest."""


@dataclass(frozen=True)
class BatchLoops(Pass):
    """Batches a loop that takes one block at a time: one acquire, barrier and release for N iterations.

    It follows `ttl-fit-rings`. The lowering makes one call for all the iterations of an op that is marked.

    scf.for %i = 0 to 100 {             scf.for %first = 0 to 96 step 8 {
      %b = ttl.cb_reserve %cb             scf.for %iteration = 0 to 8 {
      %t = ttl.copy x[%i], %b     =>        %b = ttl.cb_reserve %cb {ttl.batched}
      ttl.wait %t                           %t = ttl.copy x[%first + %iteration], %b
      ttl.cb_push %cb                       ttl.wait %t {ttl.batched}
    }                                       ttl.cb_push %cb {ttl.batched}
                                        } }
                                        scf.for %iteration = 0 to 4 { .. }

    N is what the cycle model's constants make fastest, which for a short loop is 1. Rings grow to hold two
    batches, unless `grow=false`. A plan is used only if it is proved to finish on every core, with no
    window across a ring's end and no copy racing with another.
    """

    name = "ttl-batch-loops"
    needs = (THREADS,)

    chip: str | None = None
    grow: bool = True

    def run(self, module: ModuleOp) -> None:
        for old in module.walk():
            old.attributes.pop(BATCHED, None)  # A mark in the input has no proof.
        program, chip = Program.of(module), chip_for(module, self.chip)
        streams = [] if program.flat or unproven(module) else list(find_streams(program))
        if not streams:
            return
        with suppress(UnprovenError):
            traces = Traces(program, doubtful_copies(program))
            streams = [s for s in streams if traces.agree_with(s) and may_overlap(s, traces)]
            grows = self.grow and may_grow(program, streams, traces)
            room = max(free_bytes(program, chip) - _LOWERING_BYTES, 0) // 2 if grows else 0
            if plan := Planner(program, traces, chip, room).plan(streams):
                for stream, stages in plan.choice.items():
                    rewrite(stream, stages)
                set_block_counts(module, plan.depths)
