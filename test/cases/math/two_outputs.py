"""SiLU and its derivative from one sigmoid; the outputs come first and last among the arguments."""

import numpy as np

TENSORS = dict.fromkeys(("out_slope", "x", "out_value"), ((64, 128), "bf16"))
RANGE = (-3, 3)


def reference(x):
    gate = 1 / (1 + np.exp(-x))
    return {"out_value": x * gate, "out_slope": gate * (1 + x * (1 - gate))}
