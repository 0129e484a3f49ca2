"""Sums, extremes, matmuls, and the norms and attention that are made of them. Sums are kept in `f32`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ttl_compiler.frontends.torch.pointwise import power
from ttl_compiler.frontends.torch.scalars import Scalar, UnsupportedError
from ttl_compiler.frontends.torch.tensors import (
    LOWERINGS,
    Body,
    Function,
    Spec,
    Tensor,
    dims,
    lowers,
    replaced,
    volume,
)

Axes = Sequence[int] | int | None


def _axes(x: Tensor, given: Axes) -> list[int]:
    """None, and an empty list, mean all."""
    listed = [given] if isinstance(given, int) else given or range(x.rank)
    return sorted(axis % x.rank for axis in listed) if x.rank else []


def _wide(x: Tensor) -> Spec:
    return Spec(x.shape, torch.float32)


def _count(x: Tensor, axes: Sequence[int]) -> Any:
    return volume([x.shape[axis] for axis in axes])


def _joined(kind: str, f: Function, out: Spec, x: Tensor, given: Axes = None, keep: bool = False) -> Tensor:
    total = f.reduce(kind, Spec(x.shape, out.dtype), _axes(x, given), lambda e: e.to(out.dtype), x, keep=keep)
    return f.cast(total, out.dtype)


_KINDS = {
    "sum": "add",
    "prod": "mul",
    "amax": "max",
    "amin": "min",
    "max.default": "max",
    "min.default": "min",
}
LOWERINGS.update({name: partial(_joined, kind) for name, kind in _KINDS.items()})


@lowers("any")
def any_of(f: Function, out: Spec, x: Tensor, given: Axes = None, keep: bool = False) -> Tensor:
    x = f.cast(x, torch.bool)
    return f.cast(
        x if given == [] else _joined("max", f, Spec(out.shape, torch.bool), x, given, keep), out.dtype
    )


def _average(f: Function, x: Tensor, axes: Sequence[int], count: Any, body: Body, *others: Tensor) -> Tensor:
    total = f.reduce("add", _wide(x), axes, body, x, *others, keep=True)
    return f.map(_wide(total), lambda t: t / count, total)


@lowers("mean")
def mean(f: Function, out: Spec, x: Tensor, given: Axes = None, keep: bool = False) -> Tensor:
    total = _joined("add", f, Spec(out.shape, torch.float32), x, given, keep)
    return f.map(out, lambda t: t / _count(x, _axes(x, given)), total)


def _moments(f: Function, x: Tensor, axes: Sequence[int], correction: float) -> tuple[Tensor, Tensor]:
    """The variance and the mean."""
    count = _count(x, axes)
    centre = _average(f, x, axes, count, lambda e: e)
    freedom = (f.scalar(count, torch.float32) - correction).maximum(0) if correction else count
    return _average(f, x, axes, freedom, lambda e, m: power(e.wide - m, 2), centre), centre


@lowers("var_mean.correction")
def var_mean(
    f: Function, outs: Sequence[Spec], x: Tensor, given: Axes, *, correction: Any, **_: Any
) -> list[Tensor]:
    moments = _moments(f, x, _axes(x, given), 1 if correction is None else correction)
    return [f.reshape(f.cast(each, out.dtype), out.shape) for each, out in zip(moments, outs, strict=False)]


@lowers("var.correction")
def var(f: Function, out: Spec, x: Tensor, given: Axes, **options: Any) -> Tensor:
    return var_mean(f, [out], x, given, **options)[0]


@lowers("linalg_vector_norm")
def norm(f: Function, out: Spec, x: Tensor, order: float, given: Axes, keep: bool) -> Tensor:
    kind = {math.inf: "max", -math.inf: "min"}.get(order, "add")
    is_power = kind == "add" and order != 0

    def term(e: Scalar) -> Scalar:
        size = e.wide if order == 2 else abs(e.wide)
        return power(size, order) if is_power else size if order else size.compare("ne", 0)

    total = f.reduce(kind, _wide(x), _axes(x, given), term, x, keep=keep)
    return f.map(out, lambda t: power(t, 1 / order) if is_power else t, total)


def _extreme(
    kind: str, f: Function, outs: Sequence[Spec], x: Tensor, given: Axes, keep: bool
) -> list[Tensor]:
    """With the position of the first, or of the first NaN."""
    x = f.reshape(x, [volume(x.shape)]) if given is None or not x.rank else x
    (axis,) = _axes(x, given)
    best, last = f.reduce(kind, Spec(x.shape, x.dtype), [axis], lambda e: e, x, keep=True), x.shape[axis] - 1

    def position(e: Scalar, extreme: Scalar) -> Scalar:
        return (e.equals(extreme) | e.is_nan).where(f.counter(axis), last)

    found = f.reduce("min", Spec(x.shape, torch.int64), [axis], position, x, best, keep=True, first=last)
    return [f.reshape(each, outs[0].shape) for each in (best, found)]


def _position(kind: str, f: Function, out: Spec, *arguments: Any) -> Tensor:
    return _extreme(kind, f, [out], *arguments)[1]


def _running(kind: str, f: Function, out: Spec, x: Tensor, axis: int) -> Tensor:
    """Each element is a masked reduction of the whole axis."""
    if not x.rank:
        return f.cast(x, out.dtype)
    axis, (*loops, inner) = axis % x.rank, dims(x.rank + 1)
    total = f.reduce(
        kind,
        Spec([*x.shape, x.shape[axis]], out.dtype),
        [x.rank],
        lambda e: (f.counter(x.rank) <= f.counter(axis)).where(e.to(out.dtype).wide, kind == "mul"),
        x.at(*replaced(loops, axis, inner)),
    )
    return f.cast(total, out.dtype)


LOWERINGS.update({f"{kind}.dim": partial(_extreme, kind) for kind in ("max", "min")})
LOWERINGS.update({f"arg{kind}": partial(_position, kind) for kind in ("max", "min")})
LOWERINGS.update({"cumsum": partial(_running, "add"), "cumprod": partial(_running, "mul")})


def _exponentials(f: Function, x: Tensor, axis: int) -> tuple[Tensor, Tensor, Tensor]:
    """`x` less its maximum, the exponential of that, and its sum."""
    x, axes = f.cast(x, torch.float32), _axes(x, axis)
    shifted = f.map(_wide(x), Scalar.__sub__, x, f.reduce("max", _wide(x), axes, lambda e: e, x, keep=True))
    weights = f.map(_wide(x), lambda e: e.math("exp"), shifted)
    return shifted, weights, f.reduce("add", _wide(x), axes, lambda e: e, weights, keep=True)


@lowers("_softmax")
def softmax(f: Function, out: Spec, x: Tensor, axis: int, _: bool) -> Tensor:
    return f.map(out, Scalar.__truediv__, *_exponentials(f, x, axis)[1:])


@lowers("_log_softmax")
def log_softmax(f: Function, out: Spec, x: Tensor, axis: int, _: bool) -> Tensor:
    shifted, _weights, total = _exponentials(f, x, axis)
    return f.map(out, Scalar.__sub__, shifted, f.map(_wide(total), lambda t: t.math("log"), total))


def _normalized(
    f: Function, outs: Sequence[Spec], x: Tensor, first: int, gain: Any, bias: Any, epsilon: Any
) -> list[Tensor]:
    """Along the axes from the `first`. With the mean, and the reciprocal of the deviation."""
    variance, centre = _moments(f, x, range(first, x.rank), 0)
    scale = f.map(_wide(variance), lambda v: (v + epsilon).math("rsqrt"), variance)

    def element(e: Scalar, m: Scalar, s: Scalar, g: Scalar | None, b: Scalar | None) -> Scalar:
        scaled = (e.wide - m) * s * (g or 1)
        return scaled + b if b else scaled

    made = f.map(Spec(x.shape, x.dtype), element, x, centre, scale, gain, bias), centre, scale
    return [f.reshape(f.cast(each, out.dtype), out.shape) for each, out in zip(made, outs, strict=True)]


@lowers("native_layer_norm")
def layer_norm(
    f: Function, outs: Sequence[Spec], x: Tensor, shape: Sequence[Any], *rest: Any
) -> list[Tensor]:
    return _normalized(f, outs, x, x.rank - len(shape), *rest)


@lowers("native_group_norm")
def group_norm(
    f: Function, outs: Sequence[Spec], x: Tensor, gain: Any, bias: Any, *rest: Any
) -> list[Tensor]:
    batch, channels, area, groups, epsilon = rest
    f.fixed(channels, groups)
    shape = [groups, channels // groups]
    gain, bias = (each and f.reshape(each, [*shape, 1]) for each in (gain, bias))
    return _normalized(f, outs, f.reshape(x, [batch, *shape, area]), 2, gain, bias, epsilon)


def _product(f: Function, a: Tensor, b: Tensor) -> Tensor:
    *batch, row, column, inner = dims(a.rank + 1)
    extents = [*a.shape[:-1], b.shape[-1], a.shape[-1]]
    return f.contract(extents, 1, a.at(*batch, row, inner), b.at(*batch, inner, column))


@lowers("mm.default bmm.default _int_mm")
def matmul(f: Function, out: Spec, a: Tensor, b: Tensor) -> Tensor:
    return f.cast(_product(f, f.cast(a, out.dtype), f.cast(b, out.dtype)), out.dtype)


@lowers("addmm.default baddbmm.default")
def addmm(f: Function, out: Spec, bias: Tensor, a: Tensor, b: Tensor, *, beta: Any, alpha: Any) -> Tensor:
    return f.map(out, lambda p, c: p * alpha + c.wide * beta if beta else p * alpha, _product(f, a, b), bias)


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    f: Function,
    outs: Sequence[Spec],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None,
    scale: Any,
) -> list[Tensor]:
    """With the logarithm of each row's sum. A row that is all masked gives zeros."""
    if dropout:
        raise UnsupportedError("with dropout")
    f.fixed(q.shape[1], k.shape[1], q.shape[3])
    batch, head, row, column, inner = dims(5)
    shared = head if q.shape[1] == k.shape[1] else head // (q.shape[1] // k.shape[1])
    spec, rows = Spec([*q.shape[:3], k.shape[2]], torch.float32), Spec([*q.shape[:3], 1], torch.float32)

    def score(product: Scalar, bias: Scalar | None) -> Scalar:
        scaled = product * (q.shape[3] ** -0.5 if scale is None else scale)
        scaled = scaled + bias if bias else scaled
        return (f.counter(3) <= f.counter(2)).where(scaled, -math.inf) if is_causal else scaled

    keys, values = k.at(batch, shared, column, inner), v.at(batch, shared, inner, column)
    products = f.contract([*spec.shape, q.shape[3]], 1, q.at(batch, head, row, inner), keys)
    scores = f.map(spec, score, products, attn_mask)
    most = f.reduce("max", spec, [3], lambda s: s, scores, keep=True)
    weights = f.map(spec, lambda s, m: (s - m).math("exp"), scores, most)
    total = f.reduce("add", spec, [3], lambda w: w, weights, keep=True)
    narrow = f.cast(weights, v.dtype).at(batch, head, row, inner)
    mixed = f.contract([*outs[0].shape, k.shape[2]], 1, narrow, values)
    result = f.map(outs[0], lambda m, x, t: m.equals(-math.inf).where(0, x / t), most, mixed, total)
    logarithm = f.map(rows, lambda m, t: m.equals(-math.inf).where(0, m + t.math("log")), most, total)
    return [result, f.reshape(logarithm, outs[1].shape)]
