"""Thirty-two multiplications by 0.97. A 16-bit DST truncates after each, and would leave the result
9% low.
"""

TENSORS = dict.fromkeys(("x", "out"), ((32, 32), "bf16"))
RANGE = (1, 2)


def reference(x):
    return x * 0.97**32
