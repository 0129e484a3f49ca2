"""The ops that move elements. A choice by index is a masked sum, which reads every candidate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import zip_longest
from typing import Any

import torch

from ttl_compiler.frontends.torch.scalars import Scalar, UnsupportedError
from ttl_compiler.frontends.torch.tensors import (
    Function,
    Size,
    Spec,
    Tensor,
    broadcast,
    dims,
    lowers,
    neutral,
    replaced,
)


@lowers("view.default _unsafe_view squeeze unsqueeze")
def reshape(f: Function, out: Spec, x: Tensor, *_: Any) -> Tensor:
    return f.reshape(x, out.shape)


@lowers("expand")
def expand(f: Function, out: Spec, x: Tensor, *_: Any, **__: Any) -> Tensor:
    return f.view(out.shape, x)


@lowers("prims.broadcast_in_dim")
def broadcast_in_dim(f: Function, out: Spec, x: Tensor, _: Any, axes: Sequence[int]) -> Tensor:
    loops = dims(len(out.shape))
    return f.view(out.shape, broadcast(x, [out.shape[n] for n in axes], [loops[n] for n in axes]))


@lowers("permute")
def permute(f: Function, out: Spec, x: Tensor, order: Sequence[int]) -> Tensor:
    loops = dict(zip((axis % x.rank for axis in order), dims(x.rank), strict=True))
    return f.view(out.shape, x.at(*(loops[axis] for axis in range(x.rank))))


def _window(x: Tensor, axis: int, start: Size, step: Size) -> tuple[list[Size], list[Size]]:
    """The starts and steps of a slice along one axis."""
    start, size = start or 0, x.shape[axis]
    if start < 0 if isinstance(start, int) else start.is_negative:
        start += size
        start = max(start, 0) if isinstance(start, int) else start
    return replaced([0] * x.rank, axis % x.rank, start), replaced([1] * x.rank, axis % x.rank, step)


@lowers("slice")
def sliced(
    f: Function, out: Spec, x: Tensor, axis: int, start: Size, _: Size = None, step: Size = 1
) -> Tensor:
    starts, steps = _window(x, axis, start, step)
    return f.slice(x, starts, out.shape, steps)


@lowers("select")
def select(f: Function, out: Spec, x: Tensor, axis: int, index: Size) -> Tensor:
    part = Spec(replaced(x.shape, axis % x.rank, 1), x.dtype)
    return f.reshape(sliced(f, part, x, axis, index), out.shape)


@lowers("split_with_sizes")
def split(f: Function, outs: Sequence[Spec], x: Tensor, sizes: Sequence[Size], axis: int) -> list[Tensor]:
    return [sliced(f, out, x, axis, sum(sizes[:n])) for n, out in enumerate(outs)]


@lowers("slice_scatter")
def slice_scatter(
    f: Function, out: Spec, x: Tensor, part: Tensor, axis: int, start: Size, _: Size, step: Size
) -> Tensor:
    return f.insert(x, f.cast(part, out.dtype), *_window(x, axis, start, step))


@lowers("select_scatter")
def select_scatter(f: Function, out: Spec, x: Tensor, part: Tensor, axis: int, index: Size) -> Tensor:
    return slice_scatter(
        f, out, x, f.reshape(part, replaced(x.shape, axis % x.rank, 1)), axis, index, None, 1
    )


@lowers("cat")
def cat(f: Function, out: Spec, parts: Sequence[Tensor], axis: int) -> Tensor:
    parts = [part for part in parts if 0 not in part.shape]
    return f.concat(out, parts, axis % len(out.shape)) if parts else f.full(out, 0)


@lowers("constant_pad_nd")
def pad(f: Function, out: Spec, x: Tensor, amounts: Sequence[Size], number: Any) -> Tensor:
    return f.pad(x, [*amounts[::2], *[0] * x.rank][: x.rank][::-1], out.shape, number)


@lowers("flip prims.rev")
def flip(f: Function, out: Spec, x: Tensor, axes: Sequence[int]) -> Tensor:
    def index(axis: int) -> Scalar:
        counter = f.counter(axis)
        return counter.like(x.shape[axis] - 1) - counter if axis in axes or axis - x.rank in axes else counter

    return f.map(out, lambda: f.element(x, [*map(index, range(x.rank))]))


@lowers("roll")
def roll(f: Function, out: Spec, x: Tensor, shifts: Sequence[Size], axes: Sequence[int]) -> Tensor:
    x = x if axes else f.reshape(x, [math.prod(x.shape)])
    for shift, axis in zip(shifts, [axis % x.rank for axis in axes or [0]], strict=True):
        f.fixed(size := x.shape[axis], shift)
        cut = -shift % max(size, 1)
        ends = ((cut, size - cut), (0, cut))
        parts = [sliced(f, Spec(replaced(x.shape, axis, n), x.dtype), x, axis, start) for start, n in ends]
        x = cat(f, Spec(x.shape, x.dtype), parts, axis)
    return f.reshape(x, out.shape)


@lowers("repeat")
def repeat(f: Function, out: Spec, x: Tensor, counts: Sequence[Size]) -> Tensor:
    sizes = [*[1] * (len(counts) - x.rank), *x.shape]
    pairs = [size for pair in zip(counts, sizes, strict=True) for size in pair]
    return f.reshape(f.view(pairs, broadcast(x, sizes, dims(len(pairs))[1::2])), out.shape)


@lowers("diagonal")
def diagonal(f: Function, out: Spec, x: Tensor, offset: int, first: int, second: int) -> Tensor:
    for axis, start in ((first, max(-offset, 0)), (second, max(offset, 0))):
        x = sliced(f, Spec(replaced(x.shape, axis % x.rank, out.shape[-1]), x.dtype), x, axis, start)
    *others, own = dims(x.rank - 1)
    place = (own if n in (first % x.rank, second % x.rank) else others.pop(0) for n in range(x.rank))
    return f.view(out.shape, x.at(*place))


@lowers("unfold")
def unfold(f: Function, out: Spec, x: Tensor, axis: int, _: int, step: int) -> Tensor:
    *loops, inner = dims(x.rank + 1)
    return f.view(out.shape, x.at(*replaced(loops, axis % x.rank, loops[axis] * step + inner)))


def _chosen(
    f: Function, out: Spec, sizes: Sequence[Size], x: Any, indices: Sequence[Any], *, wraps: bool
) -> Tensor:
    """The last loops, which have those `sizes`, try each value of the indices. One out of range gives NaN."""
    axes = range(len(out.shape), len(out.shape) + len(sizes))

    def counted(given: Sequence[Scalar]) -> list[Scalar]:
        whole = (index.to(torch.int32) for index in given)
        return [(i < 0).where(i + size, i) if wraps else i for i, size in zip(whole, sizes, strict=True)]

    def term(element: Scalar, *given: Scalar) -> Scalar:
        tests = (index.equals(f.counter(axis)) for axis, index in zip(axes, counted(given), strict=True))
        return reduce(Scalar.__and__, tests).where(element.wide, 0)

    def checked(total: Scalar, *given: Scalar) -> Scalar:
        tests = ((index >= 0) & (index < size) for index, size in zip(counted(given), sizes, strict=True))
        return reduce(Scalar.__and__, tests).where(total, math.nan)

    total = f.reduce("add", Spec([*out.shape, *sizes], out.dtype), axes, term, x, *indices)
    return f.map(out, checked, total, *indices) if out.dtype.is_floating_point else total


@lowers("gather")
def gather(f: Function, out: Spec, x: Tensor, axis: int, index: Tensor, **_: Any) -> Tensor:
    x, index = (f.reshape(each, each.shape or [1]) for each in (x, index))
    axis, (*loops, inner) = axis % x.rank, dims(x.rank + 1)
    x = f.slice(x, [0] * x.rank, replaced(index.shape, axis, x.shape[axis]), [1] * x.rank)
    spec, source = Spec(index.shape, out.dtype), x.at(*replaced(loops, axis, inner))
    return f.reshape(_chosen(f, spec, [x.shape[axis]], source, [index.at(*loops)], wraps=False), out.shape)


def _indices(indices: Sequence[Tensor | None]) -> tuple[dict[int, Tensor], slice]:
    """Those that are given, by axis, and the axes that they make in what is chosen."""
    given = {axis: index for axis, index in enumerate(indices) if index}
    if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
        raise UnsupportedError("with a mask")
    start = min(given) if max(given) - min(given) < len(given) else 0
    return given, slice(start, start + max(index.rank for index in given.values()))


@lowers("index.Tensor _unsafe_index")
def indexed(f: Function, out: Spec, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    rank, (given, own) = len(out.shape), _indices(indices)
    loops = dims(rank + len(given))
    others, tried = iter([*loops[: own.start], *loops[own.stop : rank]]), iter(loops[rank:])
    source = x.at(*(next(tried if axis in given else others) for axis in range(x.rank)))
    places = [broadcast(index, out.shape[own], loops[own]) for index in given.values()]
    return _chosen(f, out, [x.shape[axis] for axis in given], source, places, wraps=True)


@lowers("index_select")
def index_select(f: Function, out: Spec, x: Tensor, axis: int, index: Tensor) -> Tensor:
    return indexed(f, out, x, [*[None] * (axis % x.rank), f.reshape(index, index.shape or [1])])


@lowers("embedding")
def embedding(f: Function, out: Spec, table: Tensor, index: Tensor, *_: Any) -> Tensor:
    return indexed(f, out, table, [index])


@lowers("index_put")
def index_put(
    f: Function, out: Spec, x: Tensor, indices: Sequence[Tensor | None], new: Tensor, adds: bool
) -> Tensor:
    """Of several elements for one place that are not added, PyTorch may keep any. We keep the largest."""
    *before, mask = indices
    if mask and mask.dtype == torch.bool and not any(before) and not new.rank:
        under = mask.at(*dims(x.rank)[len(before) : len(before) + mask.rank])
        return f.map(out, lambda old, m, y: m.where(old + y if adds else old.like(y), old), x, under, new)
    given, own = _indices(indices)
    columns = zip_longest(*(index.shape[::-1] for index in given.values()), fillvalue=1)
    sizes = [next((size for size in column if size != 1), 1) for column in columns][::-1]
    loops, extents = dims(x.rank + len(sizes)), [*x.shape, *sizes]
    kept, axes = [n for n in range(x.rank) if n not in given], range(x.rank, len(loops))
    order = [*kept[: own.start], *axes, *kept[own.start :]]
    source = broadcast(new, [extents[n] for n in order], [loops[n] for n in order])
    places = [broadcast(index, extents, loops) for index in given.values()]

    def is_hit(*found: Scalar) -> Scalar:
        pairs = zip(given, (index.to(torch.int32) for index in found), strict=True)
        return reduce(
            Scalar.__and__, ((i < 0).where(i + x.shape[n], i).equals(f.counter(n)) for n, i in pairs)
        )

    kind = "add" if adds else "max"

    def term(y: Scalar, *found: Scalar) -> Scalar:
        return is_hit(*found).where(y.to(x.dtype), neutral(kind, x.dtype))

    total = f.reduce(kind, Spec(extents, x.dtype), axes, term, source, *places)
    if adds:
        return f.map(out, Scalar.__add__, total, x)
    hits = f.reduce("max", Spec(extents, torch.bool), axes, is_hit, *places)
    return f.map(out, Scalar.where, hits, total, x)


def _scattered(f: Function, x: Tensor, axis: int, index: Tensor, source: Any) -> Tensor:
    """For each element of `x`, the sum of what is sent to it."""
    axis, (*loops, inner) = axis % x.rank, dims(x.rank + 1)
    place, shape = replaced(loops, axis, inner), replaced(index.shape, axis, x.shape[axis])
    if isinstance(source, Tensor):
        source = f.slice(source, [0] * x.rank, index.shape, [1] * x.rank).at(*place)
    total = f.reduce(
        "add",
        Spec([*shape, index.shape[axis]], torch.bool if source is True else x.dtype),
        [x.rank],
        lambda i, y: f.counter(axis).equals(i) if y is True else f.counter(axis).equals(i).where(y.wide, 0),
        index.at(*place),
        source,
    )
    return f.pad(total, [0] * x.rank, x.shape)


@lowers("scatter_add")
def scatter_add(f: Function, out: Spec, x: Tensor, axis: int, index: Tensor, source: Tensor) -> Tensor:
    return f.map(out, lambda old, total: total + old, x, _scattered(f, x, axis, index, source))


@lowers("scatter.value scatter.src")
def scatter(f: Function, out: Spec, x: Tensor, axis: int, index: Tensor, source: Any) -> Tensor:
    if isinstance(source, Tensor):
        if index.shape[axis] != 1:
            raise UnsupportedError("with more than one index along its axis")
        source = _scattered(f, x, axis, index, source)
    is_hit = _scattered(f, x, axis, index, True)
    return f.map(out, lambda hit, new, old: hit.where(old.like(new), old), is_hit, source, x)
