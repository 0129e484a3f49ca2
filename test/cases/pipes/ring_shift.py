"""Four cores pass blocks to the right, round a ring. One thread posts its receive, sends, and only then
waits.
"""

import numpy as np

TENSORS = dict.fromkeys(("x", "y", "out"), ((96, 128), "bf16"))
TARGETS = ("ttmetal",)


def reference(x, y):
    return np.roll(x, 32, axis=1) - y
