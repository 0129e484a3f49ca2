"""A chain through 34 declared buffers, of which no more than two hold a block at a time."""

TENSORS = {"x": ((32, 32), "bf16"), "out": ((32, 32), "bf16")}


def reference(x):
    return -x
