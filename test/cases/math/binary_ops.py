"""add, sub, mul, div, max and min, each stored to its own block; the divisor stays away from zero."""

import numpy as np

TENSORS = {"x": ((64, 128), "bf16"), "y": ((64, 128), "bf16"), "out": ((64, 768), "bf16")}


def reference(x, y):
    blocks = []
    for a, b in zip(np.hsplit(x, 2), np.hsplit(y, 2), strict=True):
        blocks += [a + b, a - b, a * b, a / 2**b, np.maximum(a, b), np.minimum(a, b)]
    return np.hstack(blocks)
