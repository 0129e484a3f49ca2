"""Which chip a program is for, whether its grid and buffers fit, and how a flat kernel is split."""

import math

from xdsl.dialects.builtin import ModuleOp, StringAttr

from ttl_compiler.analysis.program import Program, check_formats, check_whole
from ttl_compiler.analysis.tiling import MAX_LENGTH
from ttl_compiler.diagnostics import error, note, warn
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import SCRATCH
from ttl_compiler.dialects.ttl.types import open_shape
from ttl_compiler.integers import ceil_div
from ttl_compiler.ir.names import buffer_name
from ttl_compiler.ir.threads import launch_grid, tensor_indices, thread_functions
from ttl_compiler.target import FlatFunction, Machine, Options, Split
from ttl_compiler.targets.ttmetal.chips import (
    FIDELITIES,
    TENSIX_CHIPS,
    TensixChip,
    chip_of_architecture,
    tensix_chip,
)
from ttl_compiler.targets.ttmetal.costs import COSTS
from ttl_compiler.targets.ttmetal.placement import beside_tensors
from ttl_compiler.tensors import TILE_ELEMENTS, TILE_SIDE, TensorSpec

TARGET_ARCH = "ttl.target_arch"
"""A module's attribute: the architecture of the device on which tt-lang found the tensors."""

_FLAT_GRID = (8, 7)
"""The workers of a Wormhole with two rows harvested and a row for dispatch (core_descriptors/*.yaml)."""
_LOWERING_BYTES = 128 << 10
"""For constant tiles, spills and the staging of single elements."""
_FLAT_BLOCK_TILES = 4
"""The f32 tiles that DST holds while it is double-buffered."""


def chip_for(module: ModuleOp, name: str | None) -> TensixChip:
    """The chip of that name, or else the one that the module names, or else the default.

    Its room for buffers is what the module's tensors leave.
    """
    tensors = {
        index: TensorSpec(open_shape(layout.shape), ttl.dtype_of(argument), memory=layout.memory)
        for thread in thread_functions(module)
        for index, argument in zip(tensor_indices(thread), thread.args, strict=False)
        if isinstance(layout := getattr(argument.type, "encoding", None), ttl.LayoutAttr)
    }
    return beside_tensors(_chip(module, name), tensors.values(), launch_grid(module))


def _chip(module: ModuleOp, name: str | None) -> TensixChip:
    if name or TARGET_ARCH not in module.attributes:
        return tensix_chip(name)
    if (chip := _named_chip(module)) is None:
        known = " or ".join(f'"{chip.architecture}"' for chip in TENSIX_CHIPS)
        raise error(
            module,
            f"{TARGET_ARCH} is {module.attributes[TARGET_ARCH]}, which is not supported: "
            f"make it {known}, or name a chip with --chip",
        )
    return chip


def check(program: Program, chip: str | None) -> None:
    check_whole(program.module)
    module, chosen = program.module, chip_for(program.module, chip)
    if TARGET_ARCH in module.attributes and _chip(module, chip) != _named_chip(module):
        warn(
            module,
            f"{TARGET_ARCH} is {module.attributes[TARGET_ARCH]}, but --chip compiles for {chosen.name}",
        )
    check_types(module)
    check_tensix(program, chosen)


def _named_chip(module: ModuleOp) -> TensixChip | None:
    name = module.attributes[TARGET_ARCH]
    return chip_of_architecture(name.data) if isinstance(name, StringAttr) else None


def check_types(module: ModuleOp) -> None:
    check_formats(module, lambda row: row.data_format, "ttmetal, as ttnn has no such tensors")
    for op in module.walk():
        tile = op.cb.type.element if isinstance(op, ttl.BindOp) else None
        if isinstance(tile, ttl.TileType) and tile.rows.data != TILE_SIDE:
            raise error(
                op, f"tiles of {tile.rows.data}x{TILE_SIDE} are not supported for ttmetal: only 32x32 are"
            )


def free_bytes(program: Program, chip: TensixChip) -> int:
    """The L1 that the program's buffers leave."""
    return chip.buffer_bytes - sum(buffer.bytes for buffer in program.buffers.values())


def check_tensix(program: Program, chip: TensixChip) -> None:
    """Raises CompileError unless it fits. Intermediates and the buffer count wait for buffers to share."""
    if any(wanted > there for wanted, there in zip(program.grid, chip.grid, strict=True)):
        raise error(
            program.module, f"the grid is {list(program.grid)}, but {chip.name} has at most {list(chip.grid)}"
        )
    declared = [buffer for buffer in program.buffers.values() if SCRATCH not in buffer.bind.attributes]
    if (needed := sum(buffer.bytes for buffer in declared)) > chip.buffer_bytes:
        beside = " beside the tensors in L1" * any(spec.memory != "dram" for spec in program.tensors)
        largest, *others = sorted(declared, key=lambda buffer: -buffer.bytes)
        raise error(
            largest.bind,
            f"the buffers need {needed} bytes, but {chip.name} has {chip.buffer_bytes}{beside}; "
            f"{buffer_name(largest.bind)} takes {largest.bytes}",
            *(
                note(buffer.bind, f"{buffer_name(buffer.bind)} takes {buffer.bytes} bytes")
                for buffer in others[:3]
            ),
        )


def split(flat: FlatFunction, options: Options) -> Split:
    function, module = flat.function, flat.function.parent_op()
    assert isinstance(module, ModuleOp)
    chip = chip_for(module, options.chip)
    if options.ub_blocks is not None:
        raise error(function, "UB blocks size the tiles of an AICore, and mean nothing for ttmetal")
    tiles = MAX_LENGTH if flat.length is None else max(1, ceil_div(flat.length, TILE_ELEMENTS))
    if options.cores is None:
        columns = min(_FLAT_GRID[0], tiles)
        grid = columns, min(_FLAT_GRID[1], ceil_div(tiles, columns))
    else:
        grids = [(x, options.cores // x) for x in range(chip.grid[0], 0, -1) if options.cores % x == 0]
        if (grid := grids[0])[1] > chip.grid[1]:
            limit = f"{chip.grid[0]}x{chip.grid[1]}"
            raise error(
                function, f"{options.cores} cores make no rectangle within {chip.name}'s {limit} grid"
            )
    block = min(_FLAT_BLOCK_TILES, ceil_div(tiles, math.prod(grid)))
    return Split(grid, TILE_ELEMENTS, block * TILE_ELEMENTS)


def machine(module: ModuleOp, options: Options) -> Machine:
    chip = chip_for(module, options.chip)
    if options.ub_blocks is not None:
        raise error(module, "UB blocks size the tiles of an AICore, and mean nothing for ttmetal")
    product = COSTS["Matmul"] * (1 + FIDELITIES.index(chip.best_fidelity(has_wide_matmul=True)))
    return Machine(
        cores=min(options.cores or math.prod(chip.full_grid), math.prod(chip.grid)),
        grid=chip.grid if options.cores else chip.full_grid,
        memory=chip.buffer_bytes - _LOWERING_BYTES,
        column_bytes=0,
        is_dense=False,
        heights=(TILE_SIDE,),
        rate=chip.rates.dram,
        core_rate=chip.rates.dram_read,
        shared_rate=chip.rates.linked_multicast,
        latency=COSTS["DramLatency"],
        gather=COSTS["Issue"],
        call=4 * COSTS["ShortInit"],
        simple=COSTS["SimpleSfpu"],
        slow=COSTS["OtherSfpu"],
        transpose=COSTS["SimpleSfpu"],
        product=(product, 4096 * 2 / COSTS["DualUnpackRate"]),
    )
