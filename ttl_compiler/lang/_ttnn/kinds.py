"""ttnn's devices, tensors and their descriptions."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from ttl_compiler.driver.launcher import launcher
from ttl_compiler.frontends.python import tensors
from ttl_compiler.frontends.python.tensors import Shape
from ttl_compiler.lang._names import lacking
from ttl_compiler.tensors import TILE_SIDE

TILE_SIZE = TILE_SIDE


class DataType(tensors.DataType):
    pass


bfloat16, float32, bfloat8_b, bfloat4_b = map(DataType, ("bfloat16", "float32", "bfloat8_b", "bfloat4_b"))
int32, uint32, uint16, uint8 = map(DataType, ("int32", "uint32", "uint16", "uint8"))
for _dtype in (bfloat16, float32, bfloat8_b, bfloat4_b, int32, uint32, uint16, uint8):
    setattr(DataType, _dtype.name, _dtype)

Layout = enum.Enum("Layout", ["TILE", "ROW_MAJOR"])
BufferType = enum.Enum("BufferType", ["DRAM", "L1"])
TensorMemoryLayout = enum.Enum(
    "TensorMemoryLayout", ["INTERLEAVED", "HEIGHT_SHARDED", "WIDTH_SHARDED", "BLOCK_SHARDED"]
)
ShardOrientation = enum.Enum("ShardOrientation", ["ROW_MAJOR", "COL_MAJOR"])
TILE_LAYOUT, ROW_MAJOR_LAYOUT = Layout.TILE, Layout.ROW_MAJOR


class CoreCoord(NamedTuple):
    x: int
    y: int


class CoreRange(NamedTuple):
    start: CoreCoord
    end: CoreCoord


class CoreRangeSet(frozenset[CoreRange]):
    def num_cores(self) -> int:
        return sum((end.x - start.x + 1) * (end.y - start.y + 1) for start, end in self)


class ShardSpec(NamedTuple):
    grid: CoreRangeSet
    shard_shape: Sequence[int]
    shard_orientation: ShardOrientation = ShardOrientation.ROW_MAJOR


class MemoryConfig(NamedTuple):
    memory_layout: TensorMemoryLayout = TensorMemoryLayout.INTERLEAVED
    buffer_type: BufferType = BufferType.DRAM
    shard_spec: ShardSpec | None = None

    def is_sharded(self) -> bool:
        return self.memory_layout is not TensorMemoryLayout.INTERLEAVED


DRAM_MEMORY_CONFIG, L1_MEMORY_CONFIG = MemoryConfig(), MemoryConfig(buffer_type=BufferType.L1)


class Device:
    def compute_with_storage_grid_size(self) -> CoreCoord:
        return CoreCoord(*launcher().grid)

    def get_num_devices(self) -> int:
        return 1

    def __getattr__(self, name: str) -> Any:
        raise lacking("ttnn.Device", name, dir(self))


MeshDevice = Device


def MeshShape(*sizes: int) -> tuple[int, ...]:
    return sizes


def open_device(device_id: int = 0, **settings: object) -> Device:
    return Device()


def open_mesh_device(mesh_shape: Sequence[int] = (1, 1), **settings: object) -> Device:
    if math.prod(mesh_shape) != 1:
        raise ValueError(f"ttl-compiler's ttnn has one device, and this mesh has {math.prod(mesh_shape)}")
    return Device()


def GetNumAvailableDevices() -> int:
    return 1


def close_device(device: Device) -> None:
    """There is nothing to close, and every call has finished when it returns."""


close_mesh_device = synchronize_device = close_device


@dataclass
class ReplicateTensorToMesh:
    mesh_device: Device


def _op(name: str, *, is_reflected: bool = False) -> Any:
    def method(self: Tensor, *given: Any) -> Any:
        function = getattr(import_module("ttl_compiler.lang._ttnn.ops"), name)
        return function(*given, self) if is_reflected else function(self, *given)

    return method


class Tensor:
    """`values` are None where only the shape matters, and once it is deallocated."""

    def __init__(
        self, shape: Sequence[int], dtype: DataType, layout: Layout, placed: MemoryConfig, values: Any = None
    ) -> None:
        self.shape, self.dtype, self.layout = Shape(shape), dtype, layout
        self._placed, self._values = placed, values

    @property
    def padded_shape(self) -> Shape:
        return tensors.padded(self.shape) if self.layout is Layout.TILE else self.shape

    def memory_config(self) -> MemoryConfig:
        return self._placed

    def is_sharded(self) -> bool:
        return self._placed.is_sharded()

    def device(self) -> Device:
        return Device()

    def deallocate(self, force: bool = True) -> None:
        self._values = None

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        if self._values is None:
            raise RuntimeError("this tensor has been deallocated")
        return self._values

    def to_numpy(self) -> Any:
        return self.__array__().copy()

    def __repr__(self) -> str:
        return (
            f"ttnn.Tensor({self._values}, shape={list(self.shape)}, dtype={self.dtype}, layout={self.layout})"
        )

    def __getattr__(self, name: str) -> Any:
        raise lacking("ttnn.Tensor", name, dir(self))

    __add__ = __radd__ = _op("add")
    __mul__ = __rmul__ = _op("multiply")
    __sub__, __rsub__ = _op("subtract"), _op("subtract", is_reflected=True)
    __truediv__, __matmul__, __getitem__, to_torch = (
        _op("divide"),
        _op("matmul"),
        _op("_item"),
        _op("to_torch"),
    )
