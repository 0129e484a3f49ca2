"""A constant block stored as it is, then two constants as the bounds of a clamp."""

import numpy as np

TENSORS = {"x": ((64, 128), "bf16"), "out": ((64, 192), "bf16")}
TOLERANCE = 0


def reference(x):
    return np.hstack([np.full((64, 64), -7.5), np.clip(x, -0.75, 1.5)])
