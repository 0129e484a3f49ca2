"""A matrix transposed in blocks of 2x3 tiles: tiles move within the block and elements within the tile."""

TENSORS = {"x": ((64, 192), "bf16"), "out": ((192, 64), "bf16")}
TOLERANCE = 0


def reference(x):
    return x.T
