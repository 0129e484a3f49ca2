"""The first core of each row reads a block, multicasts it to the rest of the row, and uses it too.  The
send leaves from a reserved block, and sender and receivers share one buffer.
"""

import numpy as np

TENSORS = {"w": ((64, 192), "bf16"), "x": ((64, 768), "bf16"), "out": ((64, 768), "bf16")}
TARGETS = ("ttmetal",)


def reference(w, x):
    return x - np.tile(w, (1, 4))
