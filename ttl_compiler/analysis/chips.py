"""The chips, one row each."""

from dataclasses import dataclass
from typing import TypeVar

from ttl_compiler.diagnostics import InputError


@dataclass(frozen=True)
class TensixChip:
    name: str
    buffer_count: int
    """Circular buffers per core (circular_buffer_constants.h)."""
    buffer_bytes: int
    """L1 left for them: the 1432 KiB that tt-lang assumes with no device, on both chips."""
    grid: tuple[int, int]
    """The largest worker grid of any board with this chip, x by y (core_descriptors/*.yaml)."""


@dataclass(frozen=True)
class AscendChip:
    """From the CANN runtime's platform_config files."""

    name: str
    unit: str
    """The name that a registered operator gives the chip's family."""
    vector_cores: int
    megahertz: int
    ub_bytes: int = 188_160
    """192 KiB less the 8 KiB of API scratch and 256 B kept for mixed kernels."""
    architecture: str = "dav-2201"


TENSIX_CHIPS = (
    TensixChip("wormhole", 32, 1_466_368, (8, 9)),
    TensixChip("blackhole", 64, 1_466_368, (13, 10)),
)

ASCEND_CHIPS = (
    AscendChip("Ascend910B1", "ascend910b", 48, 1850),
    AscendChip("Ascend910B2", "ascend910b", 48, 1800),
    AscendChip("Ascend910B3", "ascend910b", 40, 1800),
    AscendChip("Ascend910B4", "ascend910b", 40, 1500),
    # The family by its own name: what every member of it offers.
    AscendChip("Ascend910_93", "ascend910_93", 40, 1500),
    AscendChip("Ascend910_9391", "ascend910_93", 48, 1850),
    AscendChip("Ascend910_9392", "ascend910_93", 48, 1850),
    AscendChip("Ascend910_9381", "ascend910_93", 48, 1800),
    AscendChip("Ascend910_9382", "ascend910_93", 48, 1800),
    AscendChip("Ascend910_9372", "ascend910_93", 40, 1800),
    AscendChip("Ascend910_9362", "ascend910_93", 40, 1500),
)

_Chip = TypeVar("_Chip", TensixChip, AscendChip)


def tensix_chip(name: str | None = None) -> TensixChip:
    """The chip of that name, or the default."""
    return _find(TENSIX_CHIPS, name, "ttmetal")


def ascend_chip(name: str | None = None) -> AscendChip:
    """The chip of that name, with or without `Ascend`, or the default."""
    return _find(ASCEND_CHIPS, name, "ascendc")


def _find(chips: tuple[_Chip, ...], name: str | None, target: str) -> _Chip:
    for chip in chips:
        if not name or name.lower() in (chip.name.lower(), chip.name.lower().removeprefix("ascend")):
            return chip
    names = ", ".join(chip.name for chip in chips)
    raise InputError.at(None, f"there is no {target} chip '{name}': the chips are {names}")
