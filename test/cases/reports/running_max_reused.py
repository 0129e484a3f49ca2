"""A running row max is stored for the next step and broadcast in this one; the thread must not wait
on itself.
"""

import numpy as np

TENSORS = {"x": ((32, 256), "bf16"), "y": ((32, 256), "bf16"), "out": ((32, 320), "bf16")}


def reference(x, y):
    products = np.hsplit(x * y, 4)
    tops = np.maximum.accumulate([p.max(axis=1, keepdims=True) for p in products])
    return np.hstack([p - top for p, top in zip(products, tops, strict=True)] + [np.tile(tops[-1], 64)])
