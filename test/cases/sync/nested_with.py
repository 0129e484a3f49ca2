"""Two blocks of one buffer taken by one `with`."""

import numpy as np

TENSORS = {"x": ((32, 256), "bf16"), "out": ((32, 128), "bf16")}


def reference(x):
    x = np.hsplit(x, 8)
    return np.hstack([x[i] - x[i + 1] for i in range(0, 8, 2)])
