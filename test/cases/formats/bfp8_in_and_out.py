"""Elementwise work with bfp8 in and out. Pages are 1088 bytes, so a block of three is no power of two."""

import numpy as np

TENSORS = dict.fromkeys(("x", "y", "out"), ((64, 192), "bfp8"))
TARGETS = ("ttmetal",)


def reference(x, y):
    return np.maximum(x, 0) - y
