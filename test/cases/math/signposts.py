"""Profiling regions in all three threads: nested, around a loop, and around part of a fused expression."""

import numpy as np

TENSORS = dict.fromkeys(("x", "out"), ((32, 192), "bf16"))


def reference(x):
    return np.tanh(x) * x + x
