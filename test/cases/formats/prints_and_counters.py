"""Prints in two threads, which change no value, and a counter with a type annotation, which lives in a
memref.
"""

TENSORS = dict.fromkeys(("x", "out"), ((32, 128), "bf16"))


def reference(x):
    return 2 * x.reshape(32, 4, 32)[:, [3, 2, 1, 0]].reshape(32, 128)
