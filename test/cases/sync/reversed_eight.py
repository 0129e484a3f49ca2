"""Eight waits in a row, used last to first."""

import numpy as np

TENSORS = {"x": ((32, 256), "bf16"), "out": ((32, 256), "bf16")}


def reference(x):
    x = np.hsplit(x, 8)
    return np.hstack(x[::-1])
