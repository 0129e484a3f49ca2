"""Two reserves in a row; the second block is filled before the first."""

import numpy as np

TENSORS = {"x": ((32, 128), "bf16"), "out": ((32, 256), "bf16")}


def reference(x):
    x = np.hsplit(x, 4)
    return np.hstack([t for a in x for t in (a, -a)])
