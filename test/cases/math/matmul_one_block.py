"""One matmul of 2x3 tiles by 3x4 tiles."""

TENSORS = {"a": ((64, 96), "bf16"), "b": ((96, 128), "bf16"), "out": ((64, 128), "bf16")}


def reference(a, b):
    return a @ b
