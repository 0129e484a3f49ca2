"""What an AICore can take, and how a flat kernel is split to fit it."""

import bisect

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.program import Program, check_formats
from ttl_compiler.diagnostics import error, plural, warn
from ttl_compiler.formats import FORMATS
from ttl_compiler.integers import ceil_div
from ttl_compiler.target import Cube, FlatFunction, Machine, Options, Split
from ttl_compiler.targets.ascendc.chips import ascend_chip
from ttl_compiler.targets.ascendc.costs import COSTS
from ttl_compiler.targets.ascendc.dialect import DATA_BLOCK_BYTES, PART, RINGS
from ttl_compiler.targets.ascendc.planning.formulas import passes
from ttl_compiler.targets.ascendc.planning.ub import flat_bytes
from ttl_compiler.tensors import TILE_ELEMENTS, TILE_HEIGHTS, TILE_SIDE

_TABLE_BYTES, _STRIP_BYTES = 4096, 2 * 2 * 4
"""For the offsets of `Gather`; and for each column, two temporaries of two rows."""
_KEPT_BYTES = 262144
"""What L1 has beside three slots for the other operand."""
_GM_LINE_UNITS = 16
"""An AICore's copies are fastest in multiples of 512 bytes."""


def check(program: Program, chip: str | None) -> None:
    """Any grid runs, in rounds if need be, and `ttl-fit-ub` may yet make the buffers fit."""
    if program.pipes:
        raise error(
            next(iter(program.pipes.values())),
            "pipes are not supported on AICore, whose cores cannot write each other's memory: "
            "have each core read the block from its tensor, which the L2 cache serves",
        )
    check_formats(program.module, lambda row: row.ascend, "ascendc")


def split(flat: FlatFunction, options: Options) -> Split:
    chip = ascend_chip(options.chip)
    cores = options.cores or chip.vector_cores
    if cores > chip.vector_cores:
        warn(
            flat.function,
            f"{chip.name} has {chip.vector_cores} vector cores, so {cores} will take turns",
        )
    align = DATA_BLOCK_BYTES // min(FORMATS[spec.dtype].bytes for spec in flat.tensors if spec.shape)
    probe = flat.tiled(Split((cores, 1), align, align))

    check(Program.of(probe), options.chip)

    def ub_bytes(units: int) -> int:
        return flat_bytes(probe, units * align, fast_math=options.fast_math)

    if (units := options.ub_blocks) is None:
        most = chip.ub_bytes // DATA_BLOCK_BYTES // (2 * len(flat.results))
        choices = [*range(1, _GM_LINE_UNITS), *range(_GM_LINE_UNITS, most + 1, _GM_LINE_UNITS)]
        units = choices[max(0, bisect.bisect_right(choices, chip.ub_bytes, key=ub_bytes) - 1)]
        if flat.length is not None:
            units = max(1, min(units, ceil_div(flat.length, align * cores)))
    elif units < 1:
        raise error(flat.function, f"a tile has {units} UB blocks, but must have at least 1")
    if (needed := ub_bytes(units)) > chip.ub_bytes:
        raise error(
            flat.function,
            f"tiles of {plural(units, 'UB block')} ({units * align} elements) need {needed} bytes of UB "
            f"for their buffers and scratch, but {chip.name} has {chip.ub_bytes} bytes",
        )
    return Split((cores, 1), align, units * align)


def machine(module: ModuleOp, options: Options) -> Machine:
    chip = ascend_chip(options.chip)
    if options.ub_blocks is not None:
        raise error(module, "UB blocks size the tiles of an elementwise function, and this is none")
    cores, simple = options.cores or chip.vector_cores, 4 * TILE_ELEMENTS / COSTS["VectorBytesPerCycle"]
    return Machine(
        cores=cores,
        grid=(cores, 1),
        memory=chip.ub_bytes - _TABLE_BYTES,
        column_bytes=_STRIP_BYTES,
        is_dense=True,
        heights=TILE_HEIGHTS,
        rate=COSTS["ChipBytesPerSecond"] / chip.megahertz / 1e6,
        core_rate=COSTS["CoreBytesPerCycle"],
        shared_rate=COSTS["CubeL2BytesPerCycle"],
        latency=int(COSTS["MemoryLatency"]),
        gather=COSTS["MemoryLatency"],
        call=int(COSTS["VectorStart"]),
        simple=simple,
        slow=4 * simple,
        transpose=TILE_ELEMENTS / COSTS["GatherElementsPerCycle"] + TILE_SIDE * COSTS["VectorStart"] / 4,
        product=(8, 32),
        cube=Cube(
            cores=min(cores, chip.cube_cores),
            side=PART,
            memory=_KEPT_BYTES,
            slots=RINGS["results"],
            core_rate=COSTS["CubeBytesPerCycle"],
            load_rates=(COSTS["L0aBytesPerCycle"], COSTS["L0bBytesPerCycle"]),
            off_line=COSTS["OffLineRate"],
        ),
        passes=passes(fast_math=options.fast_math),
    )
