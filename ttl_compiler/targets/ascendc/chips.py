"""The Ascend chips, one row each."""

from dataclasses import dataclass

from ttl_compiler.target import Chip, find_chip


@dataclass(frozen=True)
class AscendChip(Chip):
    """From the CANN runtime's platform_config files."""

    unit: str
    """The name that a registered operator gives the chip's family."""
    vector_cores: int
    megahertz: int
    ub_bytes: int = 188_160
    """192 KiB less the 8 KiB of API scratch and 256 B kept for mixed kernels."""
    l2_bytes: int = 192 << 20
    architecture: str = "dav-2201"

    @property
    def cube_cores(self) -> int:
        return self.vector_cores // 2

    @property
    def full_grid(self) -> tuple[int, int]:
        return 8, self.vector_cores // 8

    @property
    def aliases(self) -> tuple[str, ...]:
        return self.name.lower(), self.name.lower().removeprefix("ascend")


ASCEND_CHIPS = (
    AscendChip("Ascend910B1", "ascend910b", 48, 1850),
    AscendChip("Ascend910B2", "ascend910b", 48, 1800),
    AscendChip("Ascend910B3", "ascend910b", 40, 1800),
    AscendChip("Ascend910B4", "ascend910b", 40, 1500, l2_bytes=96 << 20),
    # The family by its own name: what every member of it offers.
    AscendChip("Ascend910_93", "ascend910_93", 40, 1500),
    AscendChip("Ascend910_9391", "ascend910_93", 48, 1850),
    AscendChip("Ascend910_9392", "ascend910_93", 48, 1850),
    AscendChip("Ascend910_9381", "ascend910_93", 48, 1800),
    AscendChip("Ascend910_9382", "ascend910_93", 48, 1800),
    AscendChip("Ascend910_9372", "ascend910_93", 40, 1800),
    AscendChip("Ascend910_9362", "ascend910_93", 40, 1500),
)


def ascend_chip(name: str | None = None) -> AscendChip:
    """The chip of that name, with or without `Ascend`, or the default."""
    return find_chip(ASCEND_CHIPS, name, "ascendc")
