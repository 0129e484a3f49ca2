"""The chips, one row each."""

from dataclasses import dataclass
from typing import TypeVar

from ttl_compiler.diagnostics import InputError


@dataclass(frozen=True)
class TensixChip:
    name: str
    architecture: str
    """Its name in ttnn and tt-lang."""
    buffer_count: int
    """Circular buffers per core (circular_buffer_constants.h)."""
    buffer_bytes: int
    """The L1 that ttnn 0.74.0 leaves for them. It refuses a launch that needs more."""
    grid: tuple[int, int]
    """The largest worker grid of any board with this chip, x by y (core_descriptors/*.yaml)."""
    dram_banks: int
    """The banks that the pages of an interleaved tensor are dealt to (soc_descriptors/*.yaml)."""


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
    TensixChip("wormhole", "wormhole_b0", 32, 1_393_600, (8, 9), 12),
    TensixChip("blackhole", "blackhole", 64, 1_461_504, (13, 10), 8),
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


def chip_of_architecture(name: str) -> TensixChip | None:
    """The chip that ttnn and tt-lang call `name`. Our own names serve too."""
    return next((chip for chip in TENSIX_CHIPS if name.lower() in (chip.architecture, chip.name)), None)


def ascend_chip(name: str | None = None) -> AscendChip:
    """The chip of that name, with or without `Ascend`, or the default."""
    return _find(ASCEND_CHIPS, name, "ascendc")


def _find(chips: tuple[_Chip, ...], name: str | None, target: str) -> _Chip:
    for chip in chips:
        if not name or name.lower() in (chip.name.lower(), chip.name.lower().removeprefix("ascend")):
            return chip
    names = ", ".join(chip.name for chip in chips)
    raise InputError.at(None, f"there is no {target} chip '{name}': the chips are {names}")
