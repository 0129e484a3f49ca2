from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, UnitAttr

from ttl_compiler.analysis.footprints import copies_by_tensor, tiles_touched
from ttl_compiler.analysis.program import Program, unproven
from ttl_compiler.analysis.protocol import Protocol
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.ir.scf import loops_around
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.planning.needs import MERGED

_MOST_READS = 1.125
"""Of a tile, on average. The last block of a widened loop may overlap the one before."""


@dataclass(frozen=True)
class BypassL2(Pass):
    """Keep an input out of the L2 cache if all cores together read it once, as the vendor advises.

    ascendc.argument "x" {access = "read"}    =>    ascendc.argument "x" {access = "read", uncached}

    The kernel then calls `SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE)` on it.
    """

    name = "ascendc-bypass-l2"
    needs = THREADS.or_skip, MERGED

    def run(self, module: ModuleOp) -> None:
        if ascendc.CHIP in module.attributes or unproven(module):
            return
        arguments = [op for op in module.ops if isinstance(op, ascendc.ArgumentOp)]
        with suppress(UnprovenError):
            for index in _read_once(Program.of_merged(module)):
                arguments[index].uncached = UnitAttr()


def _read_once(program: Program) -> list[int]:
    inputs = {i: c for i, c in copies_by_tensor(program).items() if program.tensors[i].access == "read"}
    if program.flat or not inputs:
        return [i for i, copies in inputs.items() if sum(max(len(loops_around(c)), 1) for c in copies) == 1]
    grid = Protocol(program, copies={copy for copies in inputs.values() for copy in copies}).grid
    counts = {
        index: tiles_touched(
            [(a, cores.x.size * cores.y.size) for cores in grid for a in cores.accesses(copies)]
        )
        for index, copies in inputs.items()
    }
    return [
        index for index, count in counts.items() if count and count.moved <= _MOST_READS * count.different
    ]
