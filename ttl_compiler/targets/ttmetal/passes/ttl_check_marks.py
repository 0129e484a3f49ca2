from contextlib import suppress
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ttl_compiler.analysis.footprints import copies_of_written, lone_writes, touch_once, waits_for
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.diagnostics import remark
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import BATCHED, FLUSH
from ttl_compiler.ir.scf import constant_trips
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ttmetal.batching.hazards import may_overlap
from ttl_compiler.targets.ttmetal.batching.planning import Planner
from ttl_compiler.targets.ttmetal.batching.streams import find_streams
from ttl_compiler.targets.ttmetal.batching.traces import Traces
from ttl_compiler.targets.ttmetal.chips import TensixChip
from ttl_compiler.targets.ttmetal.limits import chip_for
from ttl_compiler.targets.ttmetal.passes.ttl_flush_writes import may_flush


@dataclass(frozen=True)
class CheckMarks(Pass):
    """Drops each `ttl.flush` and `ttl.batched` that cannot be proved safe, with a remark.

    The proofs are those of `ttl-flush-writes` and `ttl-batch-loops`. A mark only saves time, so the program
    is right without it.

    ttl.wait %write {ttl.flush}              ttl.wait %write
    %read = ttl.copy %same_slice, ..   =>    %read = ttl.copy %same_slice, ..
    """

    name = "ttl-check-marks"
    needs = (THREADS.or_skip,)
    chip: str | None = None

    def run(self, module: ModuleOp) -> None:
        flushed, batched = ([o for o in module.walk() if mark in o.attributes] for mark in (FLUSH, BATCHED))
        if not flushed and not batched:
            return
        program, traces = Program.of(module), None
        with suppress(UnprovenError):
            traces = None if program.flat else Traces(program, copies_of_written(program))
        lone = lone_writes(program) if may_flush(program) else []
        safe = (
            copies for copies in lone if touch_once(copies) or (traces and traces.protocol.touch_once(copies))
        )
        proved = {wait for copies in safe for wait in waits_for(copies)}
        _drop(FLUSH, [wait for wait in flushed if wait not in proved])
        with suppress(UnprovenError):
            if traces and _batches_hold(program, traces, set(batched), chip_for(module, self.chip)):
                return
        _drop(BATCHED, batched)


def _batches_hold(program: Program, traces: Traces, marked: set[Operation], chip: TensixChip) -> bool:
    streams = [replace(s, nests=s.nests[:1]) for s in find_streams(program) if s.calls[0] in marked]
    waits = {op for s in streams for op in s.body.ops if isinstance(op, ttl.TransferWaitOp)}
    sizes = {s: (constant_trips(s.nest.levels[0].loop) or 0,) for s in streams}
    return (
        marked == waits.union(*(s.calls for s in streams))
        and all(len(s.nest.shell) == 1 and sizes[s][0] and may_overlap(s, traces) for s in streams)
        and Planner(program, traces, chip, room=0).holds(sizes)
    )


def _drop(mark: str, ops: list[Operation]) -> None:
    for op in ops:
        del op.attributes[mark]
    if ops:
        remark(ops[0], f"{mark} is ignored, because it cannot be proved safe here")
