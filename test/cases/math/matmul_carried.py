"""K is summed in a loop-carried value that starts as a block of zeros."""

TENSORS = {"a": ((64, 128), "bf16"), "b": ((128, 128), "bf16"), "out": ((64, 128), "bf16")}
TOLERANCE = 3e-2


def reference(a, b):
    return a @ b
