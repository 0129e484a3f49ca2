"""An operation's tensors as its body and its threads see them: a shape and a type, and no data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, IntAttr, StringAttr, TensorType
from xdsl.ir import SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import ELEMENT_TYPES
from ttl_compiler.formats import ELEMENTS, FORMATS, DType, listed
from ttl_compiler.frontends.python.building import builder
from ttl_compiler.frontends.python.scalars import Dynamic, Integer, compare, index, known, require
from ttl_compiler.integers import ceil_div
from ttl_compiler.tensors import TILE_SIDE, Memory

_SPELLINGS = {
    **{
        spelling: name
        for name, row in FORMATS.items()
        for spelling in (row.array, row.ttnn)
        if spelling and name in ELEMENTS
    },
    "float32": "f32",
    "float64": "f32",
    "float": "f32",
}
_METADATA = ("dtype", "layout", "device", "memory_config", "is_sharded", "element_size")


def format_of(dtype: Any) -> DType:
    """Our name for a type of NumPy's, PyTorch's or ttnn's. One that we lack keeps its own."""
    name = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2].lower()
    return _SPELLINGS.get(name, name)


def tile_type(dtype: DType, what: str) -> ttl.TileType:
    if dtype not in ELEMENTS:
        raise TypeError(
            f"{what} is {dtype}, which is not supported: a tile holds {listed(tuple(ELEMENTS), 'or')}"
        )
    return ttl.TileType(ELEMENT_TYPES[dtype])


class DataType:
    """Equal to the same type under any library's name."""

    def __init__(self, name: str) -> None:
        self.name = name.upper()

    def __eq__(self, other: object) -> bool:
        return format_of(self) == format_of(other)

    def __hash__(self) -> int:
        return hash(format_of(self))

    def __repr__(self) -> str:
        return f"DataType.{self.name}"


class Shape(tuple[int, ...]):
    @property
    def rank(self) -> int:
        return len(self)


def padded(shape: tuple[int, ...]) -> Shape:
    return Shape((*shape[:-2], *(size + -size % TILE_SIDE for size in shape[-2:])))


class Tensor(Dynamic):
    def __init__(self, name: str, number: int, given: Any) -> None:
        self.name, self.number, self._given = name, number, given
        self.shape = Shape(map(int, given.shape))
        self.padded_shape, self.ndim = padded(self.shape), len(self.shape)
        self.format = format_of(given.dtype)

    def __getattr__(self, name: str) -> Any:
        if name in _METADATA:
            return getattr(self._given, name)
        raise AttributeError(
            f"a tensor has no attribute '{name}' in an operation, which sees its shape and dtype"
        )

    def __repr__(self) -> str:
        return f"<tensor {self.name} shape={tuple(self.shape)} dtype={self.format}>"

    def __len__(self) -> int:
        return self.shape[0]

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    @property
    def matrix_shape(self) -> tuple[int, ...]:
        """A vector is one row."""
        return (1,) * (2 - self.ndim) + self.shape

    @property
    def tiles(self) -> tuple[int, ...]:
        shape = self.matrix_shape
        return *shape[:-2], *(ceil_div(size, TILE_SIDE) for size in shape[-2:])

    def type(self) -> TensorType:
        """Raises TypeError if a kernel cannot take this tensor."""
        if "ROW_MAJOR" in str(getattr(self._given, "layout", "")):
            raise TypeError(f"{self.name} is in row-major layout, which is not supported: use TILE_LAYOUT")
        if 0 in self.shape:
            raise TypeError(f"{self.name} is empty: its shape is {tuple(self.shape)}")
        tile = tile_type(self.format, self.name)
        sizes, grid = (ArrayAttr(map(IntAttr, numbers)) for numbers in (self.matrix_shape, (1, 1)))
        return TensorType(
            tile, self.tiles, ttl.LayoutAttr(sizes, tile, StringAttr("l1"), grid, self._memory())
        )

    def _memory(self) -> Memory:
        if not hasattr(self._given, "memory_config"):
            return "dram"
        placed = self._given.memory_config()
        layout, buffer = (part.name.lower() for part in (placed.memory_layout, placed.buffer_type))
        if layout == "interleaved":
            return "dram" if buffer == "dram" else "l1"
        return layout if layout in ("width_sharded", "block_sharded") else "height_sharded"

    def argument(self) -> SSAValue:
        build = builder()
        return build.tensors.get(self.number) or build.argument(self.number, self.type(), self.name)

    def __getitem__(self, key: Any) -> Slice:
        builder()
        keys: list[Any] = list(key) if isinstance(key, tuple) else [key]
        if len(keys) != self.ndim:
            raise IndexError(f"{self.name} has {self.ndim} axes, and this slice has {len(keys)}")
        ranges = [_range(*pair) for pair in zip([0] * (2 - self.ndim) + keys, self.tiles, strict=True)]
        return Slice(self, tuple(start for start, _ in ranges), tuple(size for _, size in ranges))


def _range(key: Any, tiles: int) -> tuple[Integer, Integer]:
    """Its start and its size."""
    if not isinstance(key, slice):
        return _integer(key), 1
    part: Any = key
    if part.step is not None:
        require(compare("==", _integer(part.step), 1), "ValueError: a slice of a tensor cannot have a step")
    start: Any = 0 if part.start is None else _integer(part.start)
    return start, (tiles if part.stop is None else _integer(part.stop)) - start


def _integer(value: Any) -> Integer:
    if not isinstance(value := known(value), Integer):
        raise TypeError(f"a tensor is indexed by integers and slices, not by {type(value).__name__.lower()}")
    return value


@dataclass(eq=False)
class Slice(Dynamic):
    """The last two axes count tiles."""

    tensor: Tensor
    starts: tuple[Integer, ...]
    sizes: tuple[Integer, ...]

    def view(self, shape: tuple[int, ...]) -> SSAValue:
        """As a block of that shape, which it must have."""
        wanted = (1,) * (len(self.sizes) - len(shape)) + shape
        shown = "x".join(str(size) if isinstance(size, int) else "?" for size in self.sizes)
        block = "x".join(map(str, shape))
        text = f"ValueError: this slice of {self.tensor.name} has {shown} tiles, but the block has {block}"
        require(len(wanted) == len(self.sizes), text)
        for size, needed in zip(self.sizes, wanted, strict=True):
            require(compare("==", size, needed), text)
        return builder().value(ttl.TensorSliceOp(self.tensor.argument(), [*map(index, self.starts)], shape))
