"""A branch decides in which order two waited blocks are used."""

import numpy as np

TENSORS = {"x": ((32, 128), "bf16"), "out": ((32, 64), "bf16")}


def reference(x):
    a, b, c, d = np.hsplit(x, 4)
    return np.hstack([a - b, d - c])
