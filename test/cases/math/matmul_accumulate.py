"""K is summed with `+=` into a reserved block; the third output block reuses the first one's memory."""

TENSORS = {"a": ((64, 192), "bf16"), "b": ((192, 192), "bf16"), "out": ((64, 192), "bf16")}
TOLERANCE = 3e-2


def reference(a, b):
    return a @ b
