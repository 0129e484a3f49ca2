"""Constants on either side of `*`: a literal, a negative literal, an integer and a captured value."""

TENSORS = dict.fromkeys(("x", "y", "out"), ((64, 128), "f32"))


def reference(x, y):
    return (0.3 * x - 1.25 * y) * 3 + x * y / 128**0.5
