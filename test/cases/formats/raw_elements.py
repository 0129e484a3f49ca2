"""The reader copies column 17 of a 2x2-tile block into row 40 of another, element by element, and sets one
constant.
"""

TENSORS = dict.fromkeys(("x", "y", "out"), ((64, 64), "bf16"))
TOLERANCE = 0


def reference(x, y):
    y = y.copy()
    y[40], y[3, 50] = x[:, 17], -7.5
    return -y
