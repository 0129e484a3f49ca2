"""`+=` under a condition that is false on the first step; the second output block reuses the first
one's memory.
"""

import numpy as np

TENSORS = {"x": ((32, 320), "bf16"), "out": ((32, 64), "bf16")}


def reference(x):
    x = np.hsplit(np.maximum(x, 0), 10)
    return np.hstack([x[1] + x[3], x[6] + x[8]])
