"""Core (0, 0) sends three blocks to core (1, 1), which adds its own. The other two cores do nothing."""

TENSORS = dict.fromkeys(("x", "y", "out"), ((32, 192), "bf16"))
TARGETS = ("ttmetal",)


def reference(x, y):
    return x - y
