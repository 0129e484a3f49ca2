"""A fused expression over f32 blocks of sixteen tiles, four times what the registers hold."""

import numpy as np

TENSORS = dict.fromkeys(("x", "y", "out"), ((256, 256), "f32"))
MAY_NOT_FIT = ["ascendc"]


def reference(x, y):
    return np.tanh(x) * y - abs(x)
