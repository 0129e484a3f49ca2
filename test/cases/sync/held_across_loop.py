"""The first block stays in use while a loop takes three more from the same buffer."""

import numpy as np

TENSORS = {"x": ((32, 128), "bf16"), "out": ((32, 96), "bf16")}


def reference(x):
    x = np.hsplit(x, 4)
    return np.hstack([t - x[0] for t in x[1:]])
