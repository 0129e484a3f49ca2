"""Everyday PyTorch, in families. Each family has its arguments, and expressions over them."""

import math

import torch
import torch.nn.functional as F

FAMILIES = {
    "activations": (
        "x=?x40xf32",
        """
        F.relu(x); F.relu6(x); F.gelu(x); F.gelu(x, approximate="tanh"); F.silu(x); F.mish(x); F.elu(x, 0.5)
        F.selu(x); F.leaky_relu(x, 0.1); F.softplus(x); F.hardswish(x); F.hardsigmoid(x); F.logsigmoid(x)
        x.sigmoid(); x.tanh(); F.glu(x); F.softsign(x); x.clamp(-0.5, 1); x.clamp(min=0.1); F.softshrink(x)
        """,
    ),
    "arithmetic": (
        "x=?x40xbf16 y=40xbf16 z=?x1xf32",
        """
        x * 0.1 + y; torch.sub(x, y, alpha=2); 1 - x / y; x * z; x**2; x.abs() ** 1.5; 2**x; x.abs().rsqrt()
        torch.lerp(x, y, 0.3); torch.addcmul(x, x, y); x.sign(); (x * 4).round(); x.floor(); x % 0.75
        x // y; torch.maximum(x, y); torch.where(x > 0.3, x, y); x.masked_fill(y < 0, -math.inf)
        x.nan_to_num(); (x > y) & ~(z >= 0); x.isfinite(); x.exp().log1p(); x.sin() * y.cos()
        torch.hypot(z, z + 1); x / x.shape[0]; x.half().float(); torch.atan2(z, y); x.reciprocal()
        x.clamp(y, y + 1)
        """,
    ),
    "integers": (
        "x=?x40xf32 q=?x40xi8 u=?x40xu8 m=?x40xbool",
        """
        (x * 20).round().clamp(-128, 127).to(torch.int8); (q.float() - 3) * 0.1; (u >> 4) + (u & 15); u > 60
        q.int() * 3 - u; q // 7; q % 5; q.abs(); m.sum(-1); m.any(-1); m.all(-1); x * m; m ^ (x > 0)
        q.amax(-1); torch.fake_quantize_per_tensor_affine(x, 0.05, 2, -20, 20); q / 4; m.float().mean(-1)
        q.argmin(-1)
        """,
    ),
    "reductions": (
        "x=?x6x40xf32",
        """
        x.sum(); x.sum((0, 2)); x.mean(-1, keepdim=True); x.amax(1); x.max(-1); x.argmin(1); x.var(-1)
        x.std(1, correction=0); x.logsumexp(-1); x.norm(dim=-1); x.norm(1, dim=1); x.prod(1); x.cumsum(-1)
        x.softmax(1); x.log_softmax(-1); F.normalize(x, dim=-1); F.cosine_similarity(x, x + 1, -1)
        x.cumprod(1)
        """,
    ),
    "norms": (
        "x=?x6x40xbf16 w=40xbf16 c=6xbf16",
        """
        F.layer_norm(x, (40,), w, w); F.layer_norm(x, (6, 40)); F.rms_norm(x, (40,), w, 1e-6)
        F.group_norm(x, 2, c, c); F.batch_norm(x, c.detach(), c.detach().abs() + 1, c, c); x.softmax(-1)
        """,
    ),
    "layouts": (
        "x=?x6x40xf32",
        """
        x.transpose(1, 2) + 1; x.flatten(0, 1) * 2; x.reshape(-1, 8, 30); x[:, 1:5, ::3]; x[..., -1]
        x.flip(0, 2); torch.cat((-x[..., 20:], x[..., :20]), -1)
        torch.stack((x[..., ::2], x[..., 1::2]), -1).flatten(-2); x.chunk(3, 1)
        F.pad(x, (2, -3, 1, 0), value=1.5); x.repeat(1, 2, 1); x.repeat_interleave(2, 1); x.roll(3, -1)
        x.tril(); x.triu(2); x.diagonal(1, 1, 2); x.unfold(2, 4, 3); x[:, [0, 4, -1]]
        x[:, None].expand(-1, 2, -1, -1); x + torch.arange(x.shape[0])[:, None, None]; torch.cat((x, x))
        x * torch.linspace(0, 1, 40); F.pad(x, (2, 2), mode="reflect"); x[..., :6] + torch.eye(6)
        x.clone().index_put_((x > 0,), torch.tensor(0.0)); x.index_fill(1, torch.tensor([1, 3]), 2)
        """,
    ),
    "matmuls": (
        "x=?x6x40xbf16 w=24x40xbf16 b=24xbf16",
        """
        F.linear(x, w, b); x @ x.mT; torch.einsum("bik,jk->bji", x, w); x @ w[0]; torch.outer(b, b)
        torch.baddbmm(b[:6], x, x.mT, beta=0.5, alpha=2)
        """,
    ),
    "attention": (
        "q=2x4x?x16xbf16 k=2x2x24x16xbf16 m=?x24xbool",
        """
        sdpa(q, q, q, is_causal=True); sdpa(q, k, k * 2, m, enable_gqa=True)
        sdpa(q[0], q[1], q[1], scale=0.1); sdpa(q[:, :2], k, k, m & (m.sum(-1, keepdim=True) > 12))
        """,
    ),
    "losses": (
        "x=?x40xf32 y=?x40xf32 t=?xi64",
        """
        F.cross_entropy(x, t % 40)
        F.cross_entropy(x, t % 40, ignore_index=3, label_smoothing=0.1, reduction="none"); F.mse_loss(x, y)
        F.smooth_l1_loss(x, y); F.binary_cross_entropy_with_logits(x, y.sigmoid())
        F.kl_div(x.log_softmax(-1), y.softmax(-1), reduction="sum"); x.gather(1, t[:, None] % 40)
        F.one_hot(t % 5, 5); F.embedding(t % 40, torch.eye(40).cumsum(0)); x[:, t % 40]
        """,
    ),
    "windows": (
        "x=?x4x9x12xf32 w=4x2x3x3xf32 b=4xf32",
        """
        F.conv2d(x, w, b, 2, 1, groups=2); F.conv2d(x[:, :2], w, dilation=2)
        F.conv_transpose2d(x, w, b, 2, 1, 1, 2); F.conv1d(x[:, :, 0], w[:, :1, 0], padding=2, groups=4)
        F.max_pool2d(x, 3, 2, 1, return_indices=True); F.avg_pool2d(x, 2)
        F.avg_pool2d(x, 3, 2, 1, True, False); F.adaptive_avg_pool2d(x, (3, 2))
        F.interpolate(x, scale_factor=2); F.pixel_shuffle(x, 2); F.adaptive_avg_pool2d(x, (4, 13))
        F.interpolate(x[:, :, :3, :4].nan_to_num(0, 0, 0), scale_factor=2, mode="bilinear")
        """,
    ),
}

TYPES = {"bf16": torch.bfloat16, "f32": torch.float32, "i8": torch.int8, "u8": torch.uint8}
TYPES |= {"f16": torch.float16, "bool": torch.bool, "i32": torch.int32, "i64": torch.int64}


def expressions(family):
    return [text.strip() for line in FAMILIES[family][1].strip().splitlines() for text in line.split(";")]


def flags(family):
    return [each.partition("=")[2] for each in FAMILIES[family][0].split()]


def model(family, texts=None):
    """It gives the value of each expression."""
    names = ", ".join(each.partition("=")[0] for each in FAMILIES[family][0].split())
    scope = {"torch": torch, "F": F, "math": math, "sdpa": F.scaled_dot_product_attention}
    return eval(f"lambda {names}: [{', '.join(texts or expressions(family))}]", scope)


def noise(flag, size, *, is_special=False):
    """A special one has NaN and infinities among its floats."""
    *sizes, name = flag.replace("?", str(size)).split("x")
    shape, dtype = [*map(int, sizes)], TYPES[name]
    if not dtype.is_floating_point:
        return torch.randint(-100 * dtype.is_signed, 2 if name == "bool" else 100, shape).to(dtype)
    values = torch.randn(shape).to(dtype)
    if is_special and "?" in flag and values.numel() > 41:
        values.view(-1)[[1, -2, -41]] = torch.tensor([math.nan, math.inf, -math.inf], dtype=dtype)
    return values


def assert_matches(found, wanted, text="", slack=1):
    found, tolerance = torch.as_tensor(found), slack * (2e-2 if wanted.itemsize == 2 else 2e-5)
    tolerance *= wanted.is_floating_point()
    scale = max(
        [
            1,
            *wanted.double()
            .nan_to_num(0, 0, 0)
            .abs()
            .flatten()
            .sort()[0][wanted.numel() // 2 :][:1]
            .tolist(),
        ]
    )
    torch.testing.assert_close(
        found.double(),
        wanted.double(),
        rtol=tolerance,
        atol=tolerance * scale,
        equal_nan=True,
        msg=lambda message: f"{text}: {message}",
    )
