"""Row, column and scalar broadcast to 2x3 tiles; the parts of the sources that are not read hold noise."""

import numpy as np

TENSORS = {
    "x": ((64, 96), "bf16"),
    "row": ((32, 96), "bf16"),
    "column": ((64, 32), "bf16"),
    "scalar": ((32, 32), "bf16"),
    "out": ((64, 288), "bf16"),
}


def reference(x, row, column, scalar):
    return np.hstack([x + row[:1], x * column[:, :1], scalar[0, 0] - x])
