"""Where the pages of a tensor lie. The IR gives no shards, so those are equal parts over the launch grid."""

import math
from collections.abc import Iterable
from dataclasses import replace

from ttl_compiler.integers import ceil_div
from ttl_compiler.ir.cores import whole_grid
from ttl_compiler.targets.ttmetal.chips import TensixChip
from ttl_compiler.tensors import TILE_SIDE, TensorSpec, tile_bytes

_FLAGS = {"dram": 2, "l1": 0}
_SHARDED = 1
"""ArgConfig, in tt-metal's arg_config.hpp."""


def _tiles(spec: TensorSpec) -> tuple[int, int]:
    """As one matrix."""
    *batch, rows, columns = (size or 1 for size in spec.shape)
    return math.prod(batch) * ceil_div(rows, TILE_SIDE), ceil_div(columns, TILE_SIDE)


def _shard(spec: TensorSpec, grid: tuple[int, int]) -> tuple[int, int] | None:
    """In tiles."""
    cores = math.prod(grid)
    parts = {"height_sharded": (cores, 1), "width_sharded": (1, cores), "block_sharded": grid[::-1]}
    if spec.memory not in parts:
        return None
    (rows, columns), (down, across) = _tiles(spec), parts[spec.memory]
    return ceil_div(rows, down), ceil_div(columns, across)


def tensor_entry(spec: TensorSpec, grid: tuple[int, int]) -> dict[str, object]:
    shard = _shard(spec, grid)
    return spec.to_json() | ({"shard": [size * TILE_SIDE for size in shard]} if shard else {})


def accessor_arguments(spec: TensorSpec, grid: tuple[int, int]) -> list[int]:
    """For the host model. On a device they come from the tensor."""
    if not spec.shape:
        return [0, 0]
    if (shard := _shard(spec, grid)) is None:
        return [_FLAGS[spec.memory], tile_bytes(spec.dtype)]
    banks = [x << 8 | y for x, y in whole_grid(grid).cores]
    words = (low | high << 16 for low, high in zip(banks[::2], [*banks[1::2], 0], strict=False))
    return [_SHARDED, tile_bytes(spec.dtype), len(shard), len(banks), *_tiles(spec), *shard, *words]


def beside_tensors(chip: TensixChip, tensors: Iterable[TensorSpec], grid: tuple[int, int]) -> TensixChip:
    """With the room for buffers that the tensors in L1 leave."""

    def pages(spec: TensorSpec) -> int:
        shard = _shard(spec, grid)
        return math.prod(shard) if shard else ceil_div(math.prod(_tiles(spec)), math.prod(chip.full_grid))

    taken = sum(pages(spec) * tile_bytes(spec.dtype) for spec in tensors if spec.memory != "dram")
    return replace(chip, buffer_bytes=max(chip.buffer_bytes - taken, 0)) if taken else chip
