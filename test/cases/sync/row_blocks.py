"""Reordered use of blocks of 1x3 tiles."""

import numpy as np

TENSORS = {"x": ((32, 384), "bf16"), "out": ((32, 384), "bf16")}


def reference(x):
    x = np.hsplit(x, 4)
    return np.hstack([t for i in (0, 2) for t in (x[i + 1], x[i] - x[i + 1])])
