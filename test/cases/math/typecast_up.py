"""Two bf16 inputs widened to f32 and multiplied; a product rounded to bf16 would fail."""

TENSORS = {"x": ((64, 128), "bf16"), "y": ((64, 128), "bf16"), "out": ((64, 128), "f32")}


def reference(x, y):
    return x * y
