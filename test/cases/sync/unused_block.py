"""The first of each pair of blocks is never used, and must still be released."""

import numpy as np

TENSORS = {"x": ((32, 192), "bf16"), "out": ((32, 96), "bf16")}


def reference(x):
    x = np.hsplit(x, 6)
    return np.hstack(x[1::2])
