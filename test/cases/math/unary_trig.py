"""sin, cos, tan, asin and acos in bf16, away from poles and domain edges, each to its own block."""

import numpy as np

TENSORS = {"x": ((32, 64), "bf16"), "out": ((32, 320), "bf16")}
RANGE = (-0.9, 0.9)
TOLERANCE = 1e-2


def reference(x):
    ops = (np.sin, np.cos, np.tan, np.arcsin, np.arccos)
    return np.hstack([op(a) for a in np.hsplit(x, 2) for op in ops])
