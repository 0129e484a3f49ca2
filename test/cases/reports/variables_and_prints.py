"""Annotated variables in loops and branches of every thread, and every form of print."""

import numpy as np

TENSORS = dict.fromkeys(("x", "out"), ((64, 192), "bf16"))


def reference(x):
    read = x.reshape(64, 6, 32)[:, [4, 3, 2, 1, 0, 5]] * np.array([1, 2] * 3)[:, None]
    return read[:, np.argsort([5, 3, 1, 0, 2, 4])].reshape(64, 192)
