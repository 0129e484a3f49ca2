"""One value, computed before a branch, is stored to a different buffer on each side of it."""

import numpy as np

TENSORS = {"x": ((32, 128), "bf16"), "out_even": ((32, 64), "bf16"), "out_odd": ((32, 64), "bf16")}


def reference(x):
    blocks = np.hsplit(x / (1 + abs(x)), 4)
    return {"out_even": np.hstack(blocks[::2]), "out_odd": np.hstack(blocks[1::2])}
