"""silu(x @ gate) * (x @ up): two matmuls that share a left side and meet in one store."""

import numpy as np

TENSORS = {
    "x": ((64, 64), "bf16"),
    "gate": ((64, 128), "bf16"),
    "up": ((64, 128), "bf16"),
    "out": ((64, 128), "bf16"),
}
RANGE = (-0.75, 0.75)
TOLERANCE = 3e-2


def reference(x, gate, up):
    g = x @ gate
    return g / (1 + np.exp(-g)) * (x @ up)
