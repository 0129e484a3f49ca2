"""A scale and an offset applied to a matmul in the same store; neither may be dropped."""

import numpy as np

TENSORS = dict.fromkeys(("x", "y", "out"), ((64, 128), "bf16"))
TOLERANCE = 3e-2


def reference(x, y):
    return np.hstack(
        [a @ b / (1 + np.exp(-b)) - a for a, b in zip(np.hsplit(x, 2), np.hsplit(y, 2), strict=True)]
    )
