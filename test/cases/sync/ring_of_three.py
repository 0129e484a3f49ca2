"""Windows of two on a ring of three: the second window would cross the ring's end."""

import numpy as np

TENSORS = {"x": ((32, 192), "bf16"), "out": ((32, 96), "bf16")}


def reference(x):
    x = np.hsplit(x, 6)
    return np.hstack([x[i + 1] - x[i] for i in (0, 2, 4)])
