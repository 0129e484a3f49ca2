"""A loop that carries one value, whose type MLIR also accepts without parentheses."""

import numpy as np

TENSORS = {"x": ((32, 128), "bf16"), "out": ((32, 32), "bf16")}


def reference(x):
    return np.maximum(x.reshape(32, 4, 32).max(axis=1), 0)
