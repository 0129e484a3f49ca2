"""A loop that copies bytes after a sum of floats. SrcB must be switched with SrcA."""

TENSORS = {
    "x": ((None, 40), "bf16"),
    "y": ((None, 40), "bf16"),
    "keep": ((None, 40), "u8"),
    "out": ((None, 40), "bf16"),
}
RANGES = {"keep": (0, 256)}
LENGTHS = [2100]


def reference(x, y, keep):
    return (x + y) * keep
