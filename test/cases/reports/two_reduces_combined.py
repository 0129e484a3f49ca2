"""Two reductions of one computed value meet in a division, with no buffer given for any of the three."""

import numpy as np

TENSORS = {"x": ((64, 128), "bf16"), "y": ((64, 128), "bf16"), "out": ((64, 128), "bf16")}


def reference(x, y):
    shares = [size.max(axis=1) / size.sum(axis=1) for size in np.hsplit(abs(x * y), 2)]
    return np.repeat(np.transpose(shares), 64, axis=1)
