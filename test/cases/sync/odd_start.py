"""One single wait shifts the front, so later windows of two straddle a ring of four."""

import numpy as np

TENSORS = {"x": ((32, 224), "bf16"), "out": ((32, 128), "bf16")}


def reference(x):
    x = np.hsplit(x, 7)
    return np.hstack([x[0]] + [x[i + 1] - x[i] for i in (1, 3, 5)])
