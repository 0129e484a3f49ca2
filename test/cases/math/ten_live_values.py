"""A softmax denominator over ten computed scores, all of which stay live until their max is known."""

import numpy as np

TENSORS = dict.fromkeys(("x", "y", "out"), ((32, 128), "bf16"))
RANGE = (-1.5, 1.5)


def reference(x, y):
    scores = [x + y, x - y, x * y, np.sin(x), np.cos(y), np.tanh(y), abs(x), -y, 1 / (1 + np.exp(-x)), y**2]
    return np.exp(np.array(scores) - np.max(scores, axis=0)).sum(axis=0)
