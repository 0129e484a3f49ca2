"""The first of two held blocks is popped before a third is waited for."""

import numpy as np

TENSORS = {"x": ((32, 96), "bf16"), "out": ((32, 64), "bf16")}


def reference(x):
    x = np.hsplit(x, 3)
    return np.hstack([x[0] - x[1], x[1] - x[2]])
