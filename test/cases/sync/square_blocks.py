"""Reordered use of blocks of 2x2 tiles."""

import numpy as np

TENSORS = {"x": ((64, 256), "bf16"), "out": ((64, 256), "bf16")}


def reference(x):
    x = np.hsplit(x, 4)
    return np.hstack([t for i in (0, 2) for t in (x[i + 1], x[i] - x[i + 1])])
