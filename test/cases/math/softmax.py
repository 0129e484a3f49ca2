"""Row softmax with the maximum subtracted, written as plain values with no scratch buffers."""

import numpy as np

TENSORS = dict.fromkeys(("x", "out"), ((96, 128), "bf16"))


def reference(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
