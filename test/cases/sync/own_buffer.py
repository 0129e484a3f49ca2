"""The compute thread is both producer and consumer of a running sum."""

import numpy as np

TENSORS = {"x": ((32, 160), "f32"), "out": ((32, 32), "f32")}


def reference(x):
    x = np.hsplit(x, 5)
    return np.hstack([sum(x)])
