"""GELU in f32, where the tanh approximation is not close enough."""

import math

import numpy as np

TENSORS = {"x": ((32, 64), "f32"), "out": ((32, 64), "f32")}
TOLERANCE = 5e-5


def reference(x):
    x = np.hsplit(x, 2)
    return np.hstack([t * (1 + np.vectorize(math.erf)(t / math.sqrt(2))) / 2 for t in x])
