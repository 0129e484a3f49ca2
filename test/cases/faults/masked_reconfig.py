"""An f32 row sum beside a bf16 row maximum. The packer must be switched before `reduce_init`."""

TENSORS = {"x": ((64, 64), "bf16"), "out": ((64, 64), "bf16")}
RANGE = (1, 2)


def reference(x):
    return x * 0 + x.sum(axis=1, keepdims=True) - x.max(axis=1, keepdims=True)
