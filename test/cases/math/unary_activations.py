"""Ten smooth or piecewise-linear unary ops in bf16, each stored to its own block."""

import math

import numpy as np

TENSORS = {"x": ((64, 64), "bf16"), "out": ((64, 640), "bf16")}
RANGE = (-4, 4)


def reference(x):
    blocks = []
    for a in np.hsplit(x, 2):
        sigmoid = 1 / (1 + np.exp(-a))
        gelu = a * (1 + np.vectorize(math.erf)(a / np.sqrt(2))) / 2
        blocks += [np.maximum(a, 0), gelu, a * sigmoid, sigmoid, np.clip(a / 6 + 0.5, 0, 1)]
        blocks += [a / (1 + abs(a)), np.tanh(a), np.arctan(a), abs(a), -a]
    return np.hstack(blocks)
