"""Three cores send to core (0, 0), twice. Blocks arrive in the order of the net's list, not of the grid."""

import numpy as np

TENSORS = {"x": ((64, 128), "bf16"), "out": ((64, 96), "bf16")}
TARGETS = ("ttmetal",)
SENDERS = (3, 1, 2)


def reference(x):
    return np.hstack([np.abs(x[:, 32 * sender : 32 * sender + 32]) for sender in SENDERS])
