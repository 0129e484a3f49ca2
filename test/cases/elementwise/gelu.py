"""The tanh form of GELU as one linalg.generic, with the length known only at launch."""

import numpy as np

TENSORS = dict.fromkeys(("x", "out"), ((None,), "f32"))
LENGTHS = [7, 8, 329, 250_001]


def reference(x):
    return 0.5 * x * (1 + np.tanh(0.797884583 * (x + 0.044715 * x**3)))
