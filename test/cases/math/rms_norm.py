"""RMSNorm over rows of 128 with a gain row that is read once and held; epsilon is large enough to matter."""

import numpy as np

TENSORS = {"x": ((96, 128), "bf16"), "gain": ((32, 128), "bf16"), "out": ((96, 128), "bf16")}
EPSILON = 0.25


def reference(x, gain):
    return x / np.sqrt((x**2).mean(axis=1, keepdims=True) + EPSILON) * gain[:1]
