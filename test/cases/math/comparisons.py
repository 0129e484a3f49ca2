"""eq, ne, gt and lt of floored inputs, so that a quarter of the pairs tie; results are exactly 0 or 1."""

import numpy as np

TENSORS = {"x": ((32, 128), "bf16"), "y": ((32, 128), "bf16"), "out": ((32, 512), "bf16")}
TOLERANCE = 0


def reference(x, y):
    pairs = zip(np.hsplit(np.floor(x), 2), np.hsplit(np.floor(y), 2), strict=True)
    return np.hstack([mask for a, b in pairs for mask in (a == b, a != b, a > b, a < b)]).astype(float)
