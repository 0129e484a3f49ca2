"""x + y in f16, with the length known only at launch."""

TENSORS = dict.fromkeys(("x", "y", "out"), ((None,), "f16"))
TARGETS = ["interp", "ascendc"]  # ttnn has no f16 tensors
LENGTHS = [1, 15, 16, 17, 1999, 16384, 1_000_003]


def reference(x, y):
    return x + y
