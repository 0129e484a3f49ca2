"""relu(a @ b + bias) on a 3x2 grid, one output block to a core, with the running sum in a buffer."""

import numpy as np

TENSORS = {
    "a": ((128, 192), "bf16"),
    "b": ((192, 192), "bf16"),
    "bias": ((32, 192), "bf16"),
    "out": ((128, 192), "bf16"),
}
RANGE = (-1, 1)
TOLERANCE = 3e-2


def reference(a, b, bias):
    return np.maximum(a @ b + bias[:1], 0)
