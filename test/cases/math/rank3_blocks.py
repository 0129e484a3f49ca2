"""Rank-3 tensors moved and computed as rank-3 blocks of 2x1x2 tiles."""

import numpy as np

TENSORS = dict.fromkeys(("x", "y", "out"), ((4, 64, 64), "bf16"))


def reference(x, y):
    return np.maximum(x, 0) - y
