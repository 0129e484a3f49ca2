"""A PyTorch function: ttl-run rms_norm.py --kernel model --tensor '?x100xbf16' --tensor 100xbf16"""

import torch


def model(x, weight):
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype)
