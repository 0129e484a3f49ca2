"""ttnn's transfers and ops, on the host. Each computes in f32 and rounds its result to the result's type."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from ttl_compiler.arrays import from_host, round_to
from ttl_compiler.formats import FORMATS
from ttl_compiler.frontends.python.tensors import format_of
from ttl_compiler.lang._ttnn import kinds
from ttl_compiler.lang._ttnn.kinds import DRAM_MEMORY_CONFIG, DataType, Layout, MemoryConfig, Tensor

_noise = np.random.default_rng(0)


def _tensor(values: Any, dtype: Any, layout: Layout | None, placed: MemoryConfig | None) -> Tensor:
    name = format_of(dtype)
    if not (row := FORMATS.get(name)) or not row.ttnn:
        raise TypeError(f"ttl-compiler's ttnn has no tensors of {dtype}")
    held, dtype = round_to(values, name), getattr(kinds, row.ttnn)
    return Tensor(held.shape, dtype, layout or Layout.TILE, placed or DRAM_MEMORY_CONFIG, held)


def _like(like: Tensor, values: Any, dtype: Any = None, placed: MemoryConfig | None = None) -> Tensor:
    return _tensor(values, dtype or like.dtype, like.layout, placed or like.memory_config())


def from_torch(
    tensor: Any,
    dtype: DataType | None = None,
    *,
    layout: Layout | None = None,
    device: object = None,
    memory_config: MemoryConfig | None = None,
    mesh_mapper: object = None,
    cache_file_name: object = None,
) -> Tensor:
    """A copy of a torch tensor or a NumPy array."""
    own = {"int64": kinds.int32, "f16": kinds.bfloat16}.get(format_of(tensor.dtype), tensor.dtype)
    return _tensor(from_host(tensor), dtype or own, layout, memory_config)


def to_torch(tensor: Tensor, dtype: Any = None, **placement: object) -> Any:
    torch, values = import_module("torch"), tensor.to_numpy()
    made = torch.from_numpy(values.astype(np.int32) if values.dtype.name in ("uint16", "uint32") else values)
    return made.to(dtype or (torch.bfloat16 if tensor.dtype == kinds.bfloat16 else made.dtype))


def full(
    shape: Sequence[int],
    fill_value: Any,
    dtype: DataType | None = None,
    layout: Layout | None = None,
    device: object = None,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    return _tensor(np.broadcast_to(fill_value, tuple(shape)), dtype or kinds.bfloat16, layout, memory_config)


def zeros(shape: Sequence[int], *given: Any, **options: Any) -> Tensor:
    return full(shape, 0.0, *given, **options)


def ones(shape: Sequence[int], *given: Any, **options: Any) -> Tensor:
    return full(shape, 1.0, *given, **options)


def rand(
    shape: Sequence[int], device: object = None, *, low: float = 0, high: float = 1, **options: Any
) -> Tensor:
    return full(shape, _noise.uniform(low, high, tuple(shape)), **options)


def deallocate(tensor: Tensor, force: bool = True) -> None:
    tensor.deallocate()


def to_memory_config(tensor: Tensor, memory_config: MemoryConfig, dtype: DataType | None = None) -> Tensor:
    return _like(tensor, tensor.__array__(), dtype, memory_config)


def to_layout(tensor: Tensor, layout: Layout, memory_config: MemoryConfig | None = None) -> Tensor:
    return _tensor(tensor.__array__(), tensor.dtype, layout, memory_config or tensor.memory_config())


def typecast(tensor: Tensor, dtype: DataType, *, memory_config: MemoryConfig | None = None) -> Tensor:
    return _like(tensor, tensor.__array__(), dtype, memory_config)


def copy(source: Tensor, target: Tensor) -> Tensor:
    if source.shape != target.shape:
        raise ValueError(f"ttnn.copy needs equal shapes, not {list(source.shape)} and {list(target.shape)}")
    target.__array__()[...] = _like(target, source.__array__()).__array__()
    return target


def _op(function: Callable[..., Any], model: int = 0) -> Callable[..., Tensor]:
    """An op whose result is like its first tensor, or like the one at `model`."""

    def op(
        *given: Any,
        dtype: DataType | None = None,
        memory_config: MemoryConfig | None = None,
        output_tensor: Tensor | None = None,
        compute_kernel_config: object = None,
        **options: Any,
    ) -> Tensor:
        listed: list[Any] = [*given[0], *given[1:]] if given and type(given[0]) in (list, tuple) else [*given]
        tensors = [x for x in listed if isinstance(x, Tensor)]
        if not tensors:
            raise TypeError("this needs a ttnn.Tensor: ttnn.from_torch makes one")
        layout = options.pop("layout", None)
        with np.errstate(all="ignore"):
            values = function(*(x.__array__() if isinstance(x, Tensor) else x for x in given), **options)
        result = _like(tensors[model], values, dtype, memory_config)
        result.layout = layout or result.layout
        return copy(result, output_tensor) if output_tensor else result

    return op


def _matmul(a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False) -> Any:
    return (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)


def _slice(
    x: Any, slice_start: Sequence[int], slice_end: Sequence[int], slice_step: Sequence[int] = ()
) -> Any:
    return x[tuple(map(builtins.slice, slice_start, slice_end, slice_step or [1] * len(slice_start)))]


def _pad(x: Any, padding: Sequence[tuple[int, int]], value: float = 0) -> Any:
    return np.pad(x, [*[(0, 0)] * (x.ndim - len(padding)), *padding], constant_values=value)


def _concat(tensors: Sequence[Tensor], dim: int = 0) -> Any:
    return np.concatenate([tensor.__array__() for tensor in tensors], dim)


def _clamp(x: Any, min: float | None = None, max: float | None = None) -> Any:
    return np.clip(x, min, max)


def _embedding(indices: Any, weight: Any) -> Any:
    return weight[indices]


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "abs": np.abs,
    "matmul": _matmul,
    "slice": _slice,
    "pad": _pad,
    "concat": _concat,
    "clone": np.copy,
    "relu": partial(np.maximum, 0),
    "reshape": np.reshape,
    "repeat": np.tile,
    "transpose": np.swapaxes,
    "permute": np.transpose,
    "clamp": _clamp,
    "_item": operator.getitem,
}
globals().update({name: _op(function) for name, function in _FUNCTIONS.items()})
embedding = _op(_embedding, model=1)
as_tensor, empty = from_torch, zeros

__all__ = [
    *("from_torch", "as_tensor", "to_torch", "full", "zeros", "ones", "empty", "rand", "deallocate"),
    *("to_memory_config", "to_layout", "typecast", "copy", "embedding", *_FUNCTIONS),
]  # pyright: ignore[reportUnsupportedDunderAll]
