"""Convolutions and pooling, as reductions whose indices are sums of two loops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from xdsl.ir.affine import AffineExpr

from ttl_compiler.frontends.torch.scalars import Scalar, UnsupportedError
from ttl_compiler.frontends.torch.tensors import (
    LOWERINGS,
    Access,
    Function,
    Shape,
    Spec,
    Tensor,
    dims,
    lowers,
    replaced,
)


@dataclass
class Window:
    """It slides along the last axes. The loops are those of the result, then any other, then its own."""

    f: Function
    sizes: Shape
    strides: Shape
    padding: Shape
    dilations: Shape

    def __post_init__(self) -> None:
        self.strides, self.padding, self.dilations = (
            [*each] * (len(self.sizes) // len(each))
            for each in (self.strides or self.sizes, self.padding, self.dilations)
        )
        self.f.fixed(*self.sizes, *self.strides, *self.padding, *self.dilations)
        self.rank = len(self.sizes)
        self._reaches = [(size - 1) * step for size, step in zip(self.sizes, self.dilations, strict=True)]

    def gather(
        self, x: Tensor, shape: Shape, number: float, place: Sequence[AffineExpr], taps: Sequence[AffineExpr]
    ) -> Access:
        """What the window at `place` in a result of that shape sees of `x`, which is padded with `number`."""
        lead = x.rank - self.rank
        axes = [*zip(shape[lead:], self.strides, self._reaches, strict=True)]
        padded = [*x.shape[:lead], *((size - 1) * stride + reach + 1 for size, stride, reach in axes)]
        moves = zip(place[lead:], self.strides, taps, self.dilations, strict=True)
        whole = self.f.pad(x, [*[0] * lead, *self.padding], padded, number)
        return whole.at(*place[:lead], *(at * stride + tap * step for at, stride, tap, step in moves))

    def spread(
        self, x: Tensor, shape: Shape, number: float, place: Sequence[AffineExpr], taps: Sequence[AffineExpr]
    ) -> Access:
        """The reverse: the element of `x` whose window has a tap at `place`, or else `number`."""
        lead = x.rank - self.rank
        before = [reach - padding for reach, padding in zip(self._reaches, self.padding, strict=True)]
        padded = [
            *x.shape[:lead],
            *(size + reach for size, reach in zip(shape[lead:], self._reaches, strict=True)),
        ]
        moves = zip(place[lead:], self._reaches, taps, self.dilations, strict=True)
        whole = self.f.pad(x, [*[0] * lead, *before], padded, number, [*[1] * lead, *self.strides])
        return whole.at(*place[:lead], *(at + tap * -step + reach for at, reach, tap, step in moves))

    def loops(self, out: Spec) -> tuple[Spec, range, list[AffineExpr], list[AffineExpr]]:
        """For pooling: all the loops, those that are reduced, the place and the taps."""
        rank, counters = len(out.shape), dims(len(out.shape) + self.rank)
        return (
            Spec([*out.shape, *self.sizes], out.dtype),
            range(rank, len(counters)),
            counters[:rank],
            counters[rank:],
        )


def _grouped(channel: AffineExpr, outs: int, ins: int, groups: int, inner: AffineExpr) -> AffineExpr:
    """The input channel that an output channel reads."""
    return (
        inner
        if groups == 1
        else (channel if outs == groups else channel // (outs // groups)) * (ins // groups) + inner
    )


def _convolved(
    window: Window, shape: Shape, x: Tensor, weight: Tensor, groups: int, *, is_transposed: bool
) -> Tensor:
    window.f.fixed(outs := shape[1], ins := x.shape[1])
    batch, channel, *rest = dims(2 * x.rank - 1)
    place, inner, taps = rest[: window.rank], rest[window.rank], rest[window.rank + 1 :]
    source = _grouped(channel, outs, ins, groups, inner)
    seen = (window.spread if is_transposed else window.gather)(x, shape, 0, [batch, source, *place], taps)
    pair = (
        (source, channel if groups == 1 else channel % (outs // groups))
        if is_transposed
        else (channel, inner)
    )
    return window.f.contract(
        [*shape, ins // groups, *window.sizes], window.rank + 1, seen, weight.at(*pair, *taps)
    )


@lowers("convolution")
def convolution(
    f: Function, out: Spec, x: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any
) -> Tensor:
    *moves, is_transposed, _, groups = settings
    window = Window(f, weight.shape[2:], *moves)
    total = _convolved(window, out.shape, x, weight, groups, is_transposed=is_transposed)
    return f.map(out, Scalar.__add__, total, bias.at(dims(2)[1])) if bias else f.cast(total, out.dtype)


@lowers("convolution_backward")
def convolution_backward(
    f: Function, _: Any, gradient: Tensor, x: Tensor, weight: Tensor, __: Any, *settings: Any
) -> list[Tensor]:
    *moves, is_transposed, _padding, groups, _wanted = settings
    window = Window(f, weight.shape[2:], *moves)
    of_x = _convolved(window, x.shape, gradient, weight, groups, is_transposed=not is_transposed)
    small, large = (x, gradient) if is_transposed else (gradient, x)
    channel, inner, *rest = dims(2 * x.rank - 1)
    taps, batch, place = rest[: window.rank], rest[window.rank], rest[window.rank + 1 :]
    source = _grouped(channel, small.shape[1], large.shape[1], groups, inner)
    of_weight = f.contract(
        [*weight.shape, small.shape[0], *small.shape[2:]],
        window.rank + 1,
        small.at(batch, channel, *place),
        window.gather(large, small.shape, 0, [batch, source, *place], taps),
    )
    of_bias = f.reduce("add", Spec(gradient.shape, x.dtype), [0, *range(2, x.rank)], lambda g: g, gradient)
    return [f.cast(each, x.dtype) for each in (of_x, of_weight, of_bias)]


def _number(f: Function, x: Tensor, rank: int, coordinate: Any) -> Scalar:
    """Of an element in its plane of `x`."""
    total = coordinate(0)
    for axis in range(1, rank):
        total = total * x.shape[axis - rank] + coordinate(axis)
    return total


def _max_pool(
    rank: int, f: Function, outs: Sequence[Spec], x: Tensor, sizes: Shape, *settings: Any
) -> list[Tensor]:
    if not x.dtype.is_floating_point:
        raise UnsupportedError("on integers")
    window = Window(f, [*sizes] * (rank // len(sizes)), *settings[:3])
    loops, axes, place, taps = window.loops(outs[0])
    seen, beyond = window.gather(x, outs[0].shape, -math.inf, place, taps), math.prod(x.shape[-rank:])
    best = f.reduce("max", loops, axes, lambda e: e, seen)

    def position(e: Scalar, most: Scalar) -> Scalar:
        at = [
            f.counter(x.rank - rank + n) * window.strides[n]
            + f.counter(x.rank + n) * window.dilations[n]
            - window.padding[n]
            for n in range(rank)
        ]
        is_best = e.equals(most) | e.is_nan
        for coordinate in at:
            is_best &= coordinate >= 0
        return is_best.where(_number(f, x, rank, at.__getitem__), beyond)

    return [
        best,
        f.reduce("min", Spec(loops.shape, torch.int64), axes, position, seen, best.at(*place), first=beyond),
    ]


def _max_pool_backward(
    rank: int, f: Function, out: Spec, gradient: Tensor, x: Tensor, sizes: Shape, *settings: Any
) -> Tensor:
    window = Window(f, [*sizes] * (rank // len(sizes)), *settings[:3])
    loops, axes, place, taps = window.loops(out)

    def term(g: Scalar, position: Scalar) -> Scalar:
        return position.equals(_number(f, x, rank, lambda n: f.counter(x.rank - rank + n))).where(g.wide, 0)

    seen = (window.spread(each, x.shape, 0, place, taps) for each in (gradient, settings[-1]))
    return f.cast(f.reduce("add", loops, axes, term, *seen), out.dtype)


def _averaged(
    window: Window, x: Tensor, sums: Tensor, dtype: torch.dtype, counts_padding: bool, divisor: int | None
) -> Tensor:
    """Each of the `sums` over the size of its window of `x`, which may hang over an edge."""
    f, lead = window.f, x.rank - window.rank

    def element(total: Scalar) -> Scalar:
        count: Any = 1
        for n, (size, stride, padding) in enumerate(
            zip(window.sizes, window.strides, window.padding, strict=True)
        ):
            low, high = (-padding, x.shape[lead + n] + padding) if counts_padding else (0, x.shape[lead + n])
            if low == -padding and ((sums.shape[lead + n] - 1) * stride - padding + size <= high) is True:
                count *= size
            else:
                start = f.counter(lead + n) * stride - padding
                count *= (start + size).minimum(high) - start.maximum(low)
        return total.wide / (divisor or count)

    return f.map(Spec(sums.shape, dtype), element, sums)


def _avg_pool(
    rank: int,
    f: Function,
    out: Spec,
    x: Tensor,
    sizes: Shape,
    strides: Shape,
    padding: Shape,
    _: bool,
    *counting: Any,
) -> Tensor:
    window = Window(f, [*sizes] * (rank // len(sizes)), strides, padding, [1])
    loops, axes, place, taps = window.loops(out)
    sums = f.reduce("add", loops, axes, lambda e: e, window.gather(x, out.shape, 0, place, taps))
    return _averaged(window, x, sums, out.dtype, *counting)


def _avg_pool_backward(
    rank: int,
    f: Function,
    out: Spec,
    gradient: Tensor,
    x: Tensor,
    sizes: Shape,
    strides: Shape,
    padding: Shape,
    _: bool,
    *counting: Any,
) -> Tensor:
    window = Window(f, [*sizes] * (rank // len(sizes)), strides, padding, [1])
    loops, axes, place, taps = window.loops(out)
    shares = window.spread(_averaged(window, x, gradient, torch.float32, *counting), x.shape, 0, place, taps)
    return f.cast(f.reduce("add", loops, axes, lambda e: e, shares), out.dtype)


def _even_windows(f: Function, whole: Shape, parts: Shape) -> tuple[Any, ...] | None:
    f.fixed(*whole[-2:], *parts[-2:])
    if any(size % count for size, count in zip(whole[-2:], parts[-2:], strict=True)):
        return None
    return [whole[n] // parts[n] for n in (-2, -1)], [], [0], False, True, None


def _share(f: Function, window: tuple[int, int], place: tuple[int, int], y: Scalar) -> Scalar:
    """What a place gives to a window's mean. Each is a loop and its extent."""
    (part, parts), (at, size) = ((f.counter(loop), extent) for loop, extent in (window, place))
    start, end = part * size // parts, (part * size + (size + parts - 1)) // parts
    return ((at >= start) & (at < end)).where(y.wide / (end - start), 0)


def _uneven_windows(f: Function, out: Spec, x: Tensor, *, is_backward: bool) -> Tensor:
    """A masked sum along each of the two axes."""
    for axis in x.rank - 1, x.rank - 2:
        (*loops, inner), own = dims(x.rank + 1), [(axis, out.shape[axis]), (x.rank, x.shape[axis])]
        term = partial(_share, f, *(own[::-1] if is_backward else own))
        extents = Spec([*replaced(x.shape, axis, out.shape[axis]), x.shape[axis]], x.dtype)
        x = f.reduce("add", extents, [x.rank], term, x.at(*replaced(loops, axis, inner)))
    return f.cast(x, out.dtype)


@lowers("_adaptive_avg_pool2d")
def adaptive_pool(f: Function, out: Spec, x: Tensor, _: Shape) -> Tensor:
    even = _even_windows(f, x.shape, out.shape)
    return _avg_pool(2, f, out, x, *even) if even else _uneven_windows(f, out, x, is_backward=False)


@lowers("_adaptive_avg_pool2d_backward")
def adaptive_pool_backward(f: Function, out: Spec, gradient: Tensor, x: Tensor) -> Tensor:
    if even := _even_windows(f, x.shape, gradient.shape):
        return _avg_pool_backward(2, f, out, gradient, x, *even)
    return _uneven_windows(f, out, gradient, is_backward=True)


_POOLS = {
    "max_pool{}d_with_indices": _max_pool,
    "max_pool{}d_with_indices_backward": _max_pool_backward,
    "avg_pool{}d": _avg_pool,
    "avg_pool{}d_backward": _avg_pool_backward,
}
LOWERINGS.update({name.format(rank): partial(pool, rank) for name, pool in _POOLS.items() for rank in (2, 3)})
