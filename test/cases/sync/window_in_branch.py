"""One branch takes two blocks and the other takes one."""

import numpy as np

TENSORS = {"x": ((32, 192), "bf16"), "out": ((32, 128), "bf16")}


def reference(x):
    x = np.hsplit(x, 6)
    return np.hstack([x[1] - x[0], x[3] - x[2], x[4], x[5]])
