"""Three waits with their pops written out, all after the last use."""

import numpy as np

TENSORS = {"x": ((32, 192), "bf16"), "out": ((32, 64), "bf16")}


def reference(x):
    x = np.hsplit(x, 6)
    return np.hstack([(x[i + 2] - x[i]) * x[i + 1] for i in (0, 3)])
