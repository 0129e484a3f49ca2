"""The six discontinuous unary ops, applied straight to the input so that every result is exact."""

import numpy as np

TENSORS = {"x": ((32, 64), "bf16"), "out": ((32, 384), "bf16")}
RANGE = (-6, 6)
TOLERANCE = 0


def reference(x):
    ops = (np.floor, np.ceil, np.trunc, lambda a: a - np.trunc(a), np.sign, np.signbit)
    return np.hstack([op(a) for a in np.hsplit(x, 2) for op in ops])
