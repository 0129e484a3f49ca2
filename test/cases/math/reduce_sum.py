"""Sums of 2x3 f32 tiles along each row, down each column and over both; the rest of each tile is zero."""

import numpy as np

TENSORS = {
    "x": ((64, 192), "f32"),
    "out_rows": ((64, 64), "f32"),
    "out_columns": ((32, 192), "f32"),
    "out_all": ((32, 64), "f32"),
}
RANGE = (-1, 2)
TOLERANCE = 2e-3


def reference(x):
    rows, columns, both = np.zeros((64, 64)), np.zeros((32, 192)), np.zeros((32, 64))
    columns[0] = x.sum(axis=0)
    for i, a in enumerate(np.hsplit(x, 2)):
        rows[:, 32 * i] = a.sum(axis=1)
        both[0, 32 * i] = a.sum()
    return {"out_rows": rows, "out_columns": columns, "out_all": both}
