"""A difference of close f32 values narrowed to bf16; narrowing the inputs first would fail."""

TENSORS = {"x": ((64, 128), "f32"), "y": ((64, 128), "f32"), "out": ((64, 128), "bf16")}
RANGE = (7, 8)


def reference(x, y):
    return x - y
