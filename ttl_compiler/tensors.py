"""What a kernel expects of each of its tensors."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from ttl_compiler.formats import FORMATS, SHARED_EXPONENT, STORED_AS, DType

Shape: TypeAlias = tuple[int | None, ...]
Access: TypeAlias = Literal["read", "write", "readwrite", "none"]
Memory: TypeAlias = Literal["dram", "l1", "height_sharded", "width_sharded", "block_sharded"]

TILE_SIDE = 32
TILE_ELEMENTS = TILE_SIDE * TILE_SIDE
TILE_HEIGHTS = 32, 16, 8, 4, 2


@dataclass(frozen=True)
class TensorSpec:
    """The logical shape and type of one argument of a kernel."""

    shape: Shape
    """None stands for a size that is known only at launch. A scalar has the shape ()."""
    dtype: DType
    access: Access | None = None
    """None where it is not known, as in a folder that tt-lang compiled."""
    memory: Memory = "dram"
    """Where it lies on Tensix. That changes no value."""
    open: tuple[tuple[int, int], ...] = ()
    """In a tensor program, each None is a factor times its open size, plus an offset."""

    @property
    def stored(self) -> DType:
        """What a device holds it in, in a tensor program."""
        return STORED_AS.get(self.dtype, self.dtype)

    def sized(self, size: int) -> tuple[int, ...]:
        """The shape for a value of the open size."""
        sizes = (factor * size + offset for factor, offset in self.open)
        return tuple(next(sizes) if fixed is None else fixed for fixed in self.shape)

    def to_json(self) -> dict[str, object]:
        """This tensor's entry in program.json."""
        entry: dict[str, object] = {"shape": list(self.shape), "dtype": self.dtype, "access": self.access}
        entry |= {"open": self.open} if self.open else {}
        return entry | ({} if self.memory == "dram" else {"memory": self.memory})


SIZE = TensorSpec((), "i32")
"""The `index` by which a thread gets the open size."""


def scalar_type(spec: TensorSpec) -> str:
    """What a scalar is passed as, in C++."""
    return "int32_t" if spec.dtype == SIZE.dtype else "float"


class TensorFlag(NamedTuple):
    """What `--tensor` says."""

    shape: Shape
    dtype: DType
    place: str


def tile_bytes(dtype: DType) -> int:
    if bits := FORMATS[dtype].shared_bits:
        return TILE_ELEMENTS // SHARED_EXPONENT + TILE_ELEMENTS * (bits + 1) // 8
    return TILE_ELEMENTS * FORMATS[dtype].bytes
