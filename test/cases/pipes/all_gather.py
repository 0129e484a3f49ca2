"""Each of four cores multicasts its block to all four. Every core then writes the whole row, less its own
y.
"""

import numpy as np

TENSORS = {"x": ((32, 128), "bf16"), "y": ((128, 32), "bf16"), "out": ((128, 128), "bf16")}
TARGETS = ("ttmetal",)


def reference(x, y):
    return np.tile(x, (4, 1)) - np.tile(y, (1, 4))
