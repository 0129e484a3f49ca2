"""Row softmax over 2048x1024 bf16 on eight cores, a whole row of 32 tiles to a block."""

import numpy as np

TENSORS = dict.fromkeys(("x", "out"), ((2048, 1024), "bf16"))
TOLERANCE = 4e-2
MAY_NOT_FIT = ["ascendc"]


def reference(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
