"""A 1024x1024x1024 bf16 matmul on an 8x8 grid: each core sums eight products of 4x4-tile blocks."""

TENSORS = dict.fromkeys(("a", "b", "out"), ((1024, 1024), "bf16"))
TOLERANCE = 5e-2


def reference(a, b):
    return a @ b
