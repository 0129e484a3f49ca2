"""Waits on two buffers alternate, so neither buffer's waits are adjacent."""

import numpy as np

TENSORS = {"x": ((32, 128), "bf16"), "y": ((32, 128), "bf16"), "out": ((32, 128), "bf16")}


def reference(x, y):
    x, y = np.hsplit(x, 4), np.hsplit(y, 4)
    return np.hstack([t for i in (0, 2) for t in (x[i + 1] - y[i], x[i] - y[i + 1])])
