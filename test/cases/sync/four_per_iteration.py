"""Four waits per loop iteration, with every use after the last wait."""

import numpy as np

TENSORS = {"x": ((32, 384), "bf16"), "out": ((32, 192), "bf16")}


def reference(x):
    x = np.hsplit(x, 12)
    return np.hstack([t for i in (0, 4, 8) for t in (x[i + 3] - x[i], x[i + 2] * x[i + 1])])
