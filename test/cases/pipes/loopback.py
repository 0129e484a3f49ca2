"""Core (1, 0) multicasts to all six cores, itself included. Each posts its receive before the send."""

import numpy as np

TENSORS = {"w": ((32, 64), "bf16"), "x": ((64, 192), "bf16"), "out": ((64, 192), "bf16")}
TARGETS = ("ttmetal",)


def reference(w, x):
    return np.tile(w, (2, 3)) * x
