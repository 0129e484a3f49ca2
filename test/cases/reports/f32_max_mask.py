"""Each f32 row is compared with its own maximum, as an argmax does: exactly one element must be equal."""

TENSORS = {"x": ((32, 64), "f32"), "out": ((32, 64), "f32")}


def reference(x):
    return (x == x.max(axis=1, keepdims=True)).astype(float)
