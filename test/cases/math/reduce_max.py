"""Maxima along each row, down each column and over both, of negative values that a zero seed would beat."""

import numpy as np

TENSORS = {
    "x": ((64, 192), "bf16"),
    "out_rows": ((64, 64), "bf16"),
    "out_columns": ((32, 192), "bf16"),
    "out_all": ((32, 64), "bf16"),
}
RANGE = (-4, 0)
TOLERANCE = 0


def reference(x):
    rows, columns, both = np.zeros((64, 64)), np.zeros((32, 192)), np.zeros((32, 64))
    columns[0] = x.max(axis=0)
    for i, a in enumerate(np.hsplit(x, 2)):
        rows[:, 32 * i] = a.max(axis=1)
        both[0, 32 * i] = a.max()
    return {"out_rows": rows, "out_columns": columns, "out_all": both}
