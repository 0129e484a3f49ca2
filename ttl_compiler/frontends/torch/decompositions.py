"""The ops that PyTorch spells out for us, in terms of those that we lower."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch._decomp import core_aten_decompositions, get_decompositions

aten: Any = torch.ops.aten

_FURTHER = """
    native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training _batch_norm_no_update _batch_norm_with_update_functional
    batch_norm_backward addmv dist diagonal_scatter upsample_nearest1d upsample_nearest2d
    upsample_bilinear2d
"""
_KEPT = """
    _scaled_dot_product_flash_attention_for_cpu baddbmm silu roll select_scatter _unsafe_index
    bernoulli embedding_dense_backward
"""
"""We lower these whole, or else PyTorch is to run them whole."""


def _attention_backward(
    gradient: Any,
    q: Any,
    k: Any,
    v: Any,
    out: Any,
    logarithm: Any,
    _: float,
    is_causal: bool,
    *,
    attn_mask: Any = None,
    scale: Any = None,
) -> tuple[Any, ...]:
    dtype, heads, scale = q.dtype, k.shape[1], q.shape[3] ** -0.5 if scale is None else scale
    k, v = (each.repeat_interleave(q.shape[1] // heads, 1) for each in (k, v))
    gradient, q, k, v, out = (each.float() for each in (gradient, q, k, v, out))
    scores = q @ k.mT * scale if attn_mask is None else q @ k.mT * scale + attn_mask
    if is_causal:
        scores = scores.masked_fill(torch.ones(scores.shape[2:], dtype=torch.bool).triu(1), -math.inf)
    weights = (scores - logarithm[..., None]).exp()
    of_scores = weights * (gradient @ v.mT - (gradient * out).sum(-1, keepdim=True)) * scale
    shared = (each.unflatten(1, (heads, -1)).sum(2) for each in (of_scores.mT @ q, weights.mT @ gradient))
    # Later views count on the layout that PyTorch's own kernel gives.
    return tuple(
        each.to(dtype).transpose(1, 2).contiguous().transpose(1, 2) for each in (of_scores @ k, *shared)
    )


def _multi_head(
    q: Any,
    k: Any,
    v: Any,
    _: int,
    heads: int,
    weight: Any,
    bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    is_wanted: bool = True,
    averages: bool = True,
    mask_type: int | None = None,
) -> tuple[Any, Any]:
    """What `nn.MultiheadAttention` calls for inference. A mask of type 1 is of each sequence's keys."""
    given = zip((q, k, v), weight.chunk(3), bias.chunk(3), strict=True)
    q, k, v = (F.linear(*each).unflatten(-1, (heads, -1)).transpose(1, 2) for each in given)
    scores = q * q.shape[-1] ** -0.5 @ k.mT
    if mask is not None:
        scores = scores.masked_fill((mask[:, None, None] if mask_type == 1 else mask).bool(), -math.inf)
    weights = scores.softmax(-1)
    out = F.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    return out, (weights.mean(1) if averages else weights) if is_wanted else out.new_empty(0)


def _encoder_layer(x: Any, width: int, heads: int, *rest: Any) -> Any:
    """Likewise for `nn.TransformerEncoderLayer`."""
    (is_gelu, norms_first, epsilon), (mask, mask_type) = rest[4:7], (*rest[15:], None, None)[:2]

    def attend(y: Any) -> Any:
        return _multi_head(y, y, y, width, heads, *rest[:4], mask, False, False, mask_type)[0]  # pyright: ignore

    def feed(y: Any) -> Any:
        return F.linear((F.gelu if is_gelu else F.relu)(F.linear(y, *rest[11:13])), *rest[13:15])

    for block, gain, bias in (attend, *rest[7:9]), (feed, *rest[9:11]):
        norm = partial(F.layer_norm, normalized_shape=[width], weight=gain, bias=bias, eps=epsilon)
        x = x + block(norm(x)) if norms_first else norm(x + block(x))
    return x


def _fake_quantize(x: Any, scale: Any, zero_point: Any, quant_min: int, quant_max: int) -> tuple[Any, Any]:
    steps = (x.float() * (1 / scale)).round() + zero_point
    return ((steps.nan_to_num(quant_min).clamp(quant_min, quant_max) - zero_point) * scale).to(x.dtype), (
        steps >= quant_min
    ) & (steps <= quant_max)


def _fake_quantize_channels(
    x: Any, scale: Any, zero_point: Any, axis: int, quant_min: int, quant_max: int
) -> tuple[Any, Any]:
    shape = [-1, *[1] * (x.dim() - 1 - axis % x.dim())]
    return _fake_quantize(x, scale.view(shape), zero_point.view(shape), quant_min, quant_max)


def _distances(x1: Any, x2: Any, p: float = 2, compute_mode: str = "") -> Any:
    return torch.linalg.vector_norm(x1[..., None, :] - x2[..., None, :, :], p, -1)


SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    torch.cdist: _distances,
    torch.fake_quantize_per_tensor_affine: lambda *given, **named: _fake_quantize(*given, **named)[0],
    torch.fake_quantize_per_channel_affine: lambda *given, **named: _fake_quantize_channels(*given, **named)[
        0
    ],
}
"""PyTorch cannot trace these with an open size."""


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Any] = dict(core_aten_decompositions().items())
    table |= get_decompositions([getattr(aten, name) for name in _FURTHER.split()])
    kept = [getattr(aten, name) for name in _KEPT.split()]
    return {op: rule for op, rule in table.items() if op.overloadpacket not in kept} | {
        aten._scaled_dot_product_flash_attention_for_cpu_backward.default: _attention_backward,
        aten._native_multi_head_attention.default: _multi_head,
        aten._transformer_encoder_layer_fwd.default: _encoder_layer,
        aten.fake_quantize_per_tensor_affine_cachemask.default: _fake_quantize,
        aten.fake_quantize_per_channel_affine_cachemask.default: _fake_quantize_channels,
    }
