"""One attention head over 128 keys of width 96, a row of queries at a time, staged through scratch
buffers.
"""

import numpy as np

TENSORS = {
    "q": ((64, 96), "bf16"),
    "k": ((128, 96), "bf16"),
    "v": ((128, 128), "bf16"),
    "out": ((64, 128), "bf16"),
}
RANGE = (-1.5, 1.5)
TOLERANCE = 5e-2
MAY_NOT_FIT = ["ascendc"]


def reference(q, k, v):
    weights = np.exp(q @ k.T / np.sqrt(96))
    return weights / weights.sum(axis=1, keepdims=True) @ v
