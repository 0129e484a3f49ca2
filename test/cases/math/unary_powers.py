"""Exponentials, roots, log, recip and square of positive f32 values, each stored to its own block."""

import numpy as np

TENSORS = {"x": ((32, 128), "f32"), "out": ((32, 1024), "f32")}
RANGE = (0.25, 2.5)


def reference(x):
    ops = (np.exp, np.exp2, np.expm1, np.log, np.sqrt, lambda a: a**-0.5, np.reciprocal, np.square)
    return np.hstack([op(a) for a in np.hsplit(x, 2) for op in ops])
