"""A bf16 product is narrowed to bfp8 on its way out."""

TENSORS = {"x": ((64, 128), "bf16"), "y": ((64, 128), "bf16"), "out": ((64, 128), "bfp8")}
TARGETS = ("ttmetal",)


def reference(x, y):
    return x * y
