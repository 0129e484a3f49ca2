"""Two waits in a row; the second block is used before the first."""

import numpy as np

TENSORS = {"x": ((32, 64), "bf16"), "out": ((32, 64), "bf16")}


def reference(x):
    x = np.hsplit(x, 2)
    return np.hstack([x[1], x[0]])
