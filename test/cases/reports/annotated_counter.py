"""A counter declared as `k: int = 0`, which the front end keeps in a memref."""

import numpy as np

TENSORS = {"x": ((32, 128), "bf16"), "out": ((32, 128), "bf16")}


def reference(x):
    return np.hstack([x[:, :64], x[:, 64:] ** 2])
