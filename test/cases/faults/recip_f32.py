"""An f32 reciprocal. The default form of `recip_tile` is up to 1.5e-3 low on a device."""

TENSORS = dict.fromkeys(("x", "out"), ((32, 32), "f32"))
RANGE = (1, 2)


def reference(x):
    return 1 / x
