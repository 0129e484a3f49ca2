"""A loop carries two waited blocks. Afterwards only the older one is used, in a branch. No release
is written.
"""

import numpy as np

TENSORS = {"x": ((32, 64), "f32"), "out": ((32, 96), "f32")}


def reference(x):
    a, b = np.hsplit(x, 2)
    return np.hstack([b, b, a])
