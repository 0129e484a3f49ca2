"""A 50x70 tensor in 2x3 tiles; the padding is computed on, turns non-zero, and must not be seen."""

import numpy as np

TENSORS = dict.fromkeys(("x", "y", "out"), ((50, 70), "bf16"))


def reference(x, y):
    return np.exp(x) - y
