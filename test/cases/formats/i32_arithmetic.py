"""Exact i32 arithmetic on values of both signs that are too long for an f32 mantissa."""

TENSORS = dict.fromkeys(("x", "y", "out"), ((64, 64), "i32"))
RANGE = (-(2**28), 2**28)


def reference(x, y):
    return 2 * x - y
