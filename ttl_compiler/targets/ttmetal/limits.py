"""Which chip a program is for, and whether its grid, buffers and tensors fit."""

import math

from xdsl.dialects.builtin import ModuleOp, StringAttr

from ttl_compiler.analysis.program import Program
from ttl_compiler.diagnostics import error, note, warn
from ttl_compiler.dialects.ttl.marks import SCRATCH
from ttl_compiler.targets.ttmetal.chips import (
    TENSIX_CHIPS,
    AscendChip,
    TensixChip,
    chip_of_architecture,
    tensix_chip,
)
from ttl_compiler.tensors import ELEMENT_BYTES, TILE_ELEMENTS, TILE_SIDE, TensorSpec

TARGET_ARCH = "ttl.target_arch"
"""A module's attribute: the architecture of the device on which tt-lang found the tensors."""

_BANK_ADDRESSES = 1 << 32
"""A page's address within its bank is a uint32_t (dataflow_api_addrgen.h)."""
_AICORE_ADDRESSES = 1 << 63
"""Offsets into a tensor are int64_t."""


def chip_for(module: ModuleOp, name: str | None) -> TensixChip:
    """The chip of that name, or else the one that the module names, or else the default."""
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


def warn_of_other_chip(module: ModuleOp, name: str | None) -> None:
    """Warns if the chip of that name overrides the module's own."""
    if name and TARGET_ARCH in module.attributes and (chip := tensix_chip(name)) != _named_chip(module):
        warn(
            module, f"{TARGET_ARCH} is {module.attributes[TARGET_ARCH]}, but --chip compiles for {chip.name}"
        )


def _named_chip(module: ModuleOp) -> TensixChip | None:
    name = module.attributes[TARGET_ARCH]
    return chip_of_architecture(name.data) if isinstance(name, StringAttr) else None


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
        largest, *others = sorted(declared, key=lambda buffer: -buffer.bytes)
        raise error(
            largest.bind,
            f"the buffers need {needed} bytes, but {chip.name} has {chip.buffer_bytes}; "
            f"buffer {largest.index} takes {largest.bytes}",
            *(
                note(buffer.bind, f"buffer {buffer.index} takes {buffer.bytes} bytes")
                for buffer in others[:3]
            ),
        )


def check_addresses(program: Program, chip: TensixChip | AscendChip) -> None:
    """Raises CompileError for a tensor that is too large for the chip's addresses."""
    limit = chip.dram_banks * _BANK_ADDRESSES if isinstance(chip, TensixChip) else _AICORE_ADDRESSES
    for thread in program.threads:
        for index in thread.tensors:
            spec = program.tensors[index]
            tiles = _tiles(program, spec)
            if spec.access != "none" and (size := tiles * TILE_ELEMENTS * ELEMENT_BYTES[spec.dtype]) > limit:
                raise error(
                    thread.func,
                    f"tensor {index} has {tiles} tiles, which take {size} bytes, "
                    f"but {chip.name} can address only {limit} bytes of one tensor",
                )


def _tiles(program: Program, spec: TensorSpec) -> int:
    """A size that is known only at launch counts as 1: there, the runtime refuses what it cannot allocate."""
    sizes = [1 if size is None else size for size in spec.shape]
    if program.flat is None:
        return math.prod([*sizes[:-2], *(-(-size // TILE_SIDE) for size in sizes[-2:])])
    length = program.flat.total_length if sizes else None
    return -(-(length or math.prod(sizes)) // TILE_ELEMENTS)
