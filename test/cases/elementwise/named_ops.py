"""Named linalg ops mixed with arith on tensors, a splat constant and two results."""

import numpy as np

TENSORS = dict.fromkeys(("x", "y", "out_sum", "out_relu"), ((3, 5, 129), "f32"))


def reference(x, y):
    return {"out_sum": x + y, "out_relu": np.maximum((x + y) * x, 0)}
