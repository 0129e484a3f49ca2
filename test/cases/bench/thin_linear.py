"""A linear layer with a skip, on few rows: each core walks K one tile at a time, and the writer
fetches the left operand.
"""

import numpy as np

TENSORS = {
    "x": ((64, 512), "bf16"),
    "w": ((512, 1024), "bf16"),
    "skip": ((64, 1024), "bf16"),
    "out": ((512, 1024), "bf16"),
}
TOLERANCE = 5e-2


def reference(x, w, skip):
    return np.tile(x @ w + skip, (8, 1))
