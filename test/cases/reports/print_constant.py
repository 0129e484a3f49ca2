"""A kernel with a `print` left in."""

TENSORS = {"x": ((32, 64), "bf16"), "out": ((32, 64), "bf16")}


def reference(x):
    return x * x
