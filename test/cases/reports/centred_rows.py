"""f32 rows near 1,000 have their mean taken off, as a layer norm does first."""

TENSORS = {"x": ((32, 128), "f32"), "out": ((32, 128), "f32")}
RANGE = (999, 1001)
TOLERANCE = 1e-2


def reference(x):
    return x - x.mean(axis=1, keepdims=True)
