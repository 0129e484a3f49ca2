"""bfp4 values are widened to bf16 and scaled. Widening is exact, so the tolerance is that of bf16."""

TENSORS = {"x": ((64, 128), "bfp4"), "y": ((64, 128), "bf16"), "out": ((64, 128), "bf16")}
TARGETS = ("ttmetal",)


def reference(x, y):
    return x * y
