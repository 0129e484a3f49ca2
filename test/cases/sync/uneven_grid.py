"""a * b + c on a 3x2 grid that does not divide the 5x7 blocks, so edge cores skip work."""

TENSORS = dict.fromkeys(("a", "b", "c", "out"), ((320, 448), "bf16"))


def reference(a, b, c):
    return a * b + c
