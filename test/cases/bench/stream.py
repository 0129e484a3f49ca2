"""x + y over 1024 single-tile blocks on one core: synchronisation and latency dominate."""

import numpy as np

TENSORS = {"x": ((32, 32768), "bf16"), "y": ((32, 32768), "bf16"), "out": ((32, 32768), "bf16")}


def reference(x, y):
    x, y = np.hsplit(x, 1024), np.hsplit(y, 1024)
    return np.hstack([a + b for a, b in zip(x, y, strict=True)])
