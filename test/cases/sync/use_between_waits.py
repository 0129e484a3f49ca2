"""A use stands between two waits, and the first block is used again after the second."""

import numpy as np

TENSORS = {"x": ((32, 128), "bf16"), "out": ((32, 128), "bf16")}


def reference(x):
    x = np.hsplit(x, 4)
    return np.hstack([t for i in (0, 2) for t in (abs(x[i]), x[i] - x[i + 1])])
