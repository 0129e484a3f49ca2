"""The Tensix chips, one row each."""

from dataclasses import dataclass
from typing import NamedTuple

from ttl_compiler.target import Chip, find_chip

FIDELITIES = ("LoFi", "HiFi2", "HiFi3", "HiFi4")
"""How many parts of a product the FPU computes: one to four."""


class Rates(NamedTuple):
    """Bytes a cycle. All but the first are bounds from tt-metal's tests (test_bounds.yaml)."""

    dram: float
    """For the whole chip: the peak GB/s over GHz."""
    dram_read: float
    dram_write: float
    l1_tensor: float
    core_read: float
    core_write: float
    multicast: float
    linked_multicast: float


@dataclass(frozen=True)
class TensixChip(Chip):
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
    dram_read_alignment: int
    """In bytes (noc_parameters.h)."""
    rates: Rates
    local_latency: int
    far_latency: int
    hop_latency: int
    """Cycles for a NoC read within one core and from afar, and for each hop of a write (tt-npe)."""
    torus: tuple[int, int]
    """The routers of a NoC, x by y."""
    sfpu_column: int
    """Which of the two prices of each SFPU op in the model is its own."""
    has_accumulator_fault: bool
    """Whether a matmul into a 32-bit DST goes wrong at HiFi4 (the docstring of ttnn.matmul)."""
    masks_each_face: bool
    """Whether the packer's mask for a reduction keeps in all four faces what it keeps in the first."""
    dispatch_rows: int
    """The rows of `grid` that the usual board keeps for itself."""

    def best_fidelity(self, *, has_wide_matmul: bool) -> str:
        return "HiFi3" if has_wide_matmul and self.has_accumulator_fault else "HiFi4"

    @property
    def full_grid(self) -> tuple[int, int]:
        return self.grid[0], self.grid[1] - self.dispatch_rows

    @property
    def tensor_bytes(self) -> int:
        """A page's address within its bank is a uint32_t (dataflow_api_addrgen.h)."""
        return self.dram_banks << 32


TENSIX_CHIPS = (
    TensixChip(
        "wormhole", "wormhole_b0", 32, 1_393_600, (8, 9), 12, 32,
        Rates(288 / 1.0, 30, 26, 31, 28, 30, 14, 22), 70, 270, 10, (10, 12), 0, True, False, 1,
    ),
    TensixChip(
        "blackhole", "blackhole", 64, 1_461_504, (13, 10), 8, 64,
        Rates(512 / 1.35, 60, 58, 61, 59, 59, 24, 39), 65, 329, 11, (17, 12), 1, False, True, 0,
    ),
)  # fmt: skip


def tensix_chip(name: str | None = None) -> TensixChip:
    """The chip of that name, or the default."""
    return find_chip(TENSIX_CHIPS, name, "ttmetal")


def chip_of_architecture(name: str) -> TensixChip | None:
    """The chip that ttnn and tt-lang call `name`. Our own names serve too."""
    return next((chip for chip in TENSIX_CHIPS if name.lower() in (chip.architecture, chip.name)), None)
