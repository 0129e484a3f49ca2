"""Each iteration keeps its block for the next one."""

import itertools

import numpy as np

TENSORS = {"x": ((32, 160), "bf16"), "out": ((32, 128), "bf16")}


def reference(x):
    x = np.hsplit(x, 5)
    return np.hstack([b - a for a, b in itertools.pairwise(x)])
