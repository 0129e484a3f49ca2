"""LayerNorm with gain and bias on two cores, over inputs whose mean is not zero, with no scratch buffers."""

import numpy as np

TENSORS = {
    "x": ((128, 96), "bf16"),
    "gain": ((32, 96), "bf16"),
    "bias": ((32, 96), "bf16"),
    "out": ((128, 96), "bf16"),
}
RANGE = (-1, 2)
TOLERANCE = 3e-2
EPSILON = 1e-5


def reference(x, gain, bias):
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / np.sqrt(x.var(axis=1, keepdims=True) + EPSILON) * gain[:1] + bias[:1]
