"""A linear layer whose weights are stored output-major, so the matmul transposes its right side."""

TENSORS = {"x": ((128, 128), "bf16"), "w": ((96, 128), "bf16"), "out": ((128, 96), "bf16")}


def reference(x, w):
    return x @ w.T
