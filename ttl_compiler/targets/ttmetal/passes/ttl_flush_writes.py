from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, UnitAttr

from ttl_compiler.analysis.footprints import lone_writes, touch_once, waits_for
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol.races import meet_on_a_tile
from ttl_compiler.dialects.ttl.marks import FLUSH
from ttl_compiler.ir.scf import loops_around
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS


@dataclass(frozen=True)
class FlushWrites(Pass):
    """Lets a writer go on as soon as its data has left, where nothing depends on its arrival.

    That holds for a tensor that no thread reads and that has no tile written twice. The wait then becomes
    `noc_async_writes_flushed`, which is enough to free the block, and one barrier ends the kernel.

    ttl.wait %write     =>     ttl.wait %write {ttl.flush}
    """

    name = "ttl-flush-writes"
    needs = (THREADS,)

    def run(self, module: ModuleOp) -> None:
        program = Program.of(module)
        for old in (o for thread in program.threads if not thread.is_compute for o in thread.func.walk()):
            old.attributes.pop(FLUSH, None)  # A mark in the input has no proof.
        for copies in lone_writes(program) if may_flush(program) else ():
            repeats = len(copies) > 1 or loops_around(copies[0])
            if repeats and touch_once(copies):
                for wait in waits_for(copies):
                    wait.attributes[FLUSH] = UnitAttr()


def may_flush(program: Program) -> bool:
    """A pipe may tell another core that a write has arrived."""
    return not program.pipes or not meet_on_a_tile(program)
