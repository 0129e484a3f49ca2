"""Each block is waited for, used and popped before the next."""

import numpy as np

TENSORS = {"x": ((32, 256), "bf16"), "y": ((32, 256), "bf16"), "out": ((32, 256), "bf16")}


def reference(x, y):
    x, y = np.hsplit(x, 8), np.hsplit(y, 8)
    return np.hstack([a + b for a, b in zip(x, y, strict=True)])
