"""A sum of 1,024 positive bf16 tiles in a value that the loop carries."""

TENSORS = {"x": ((32, 32768), "bf16"), "out": ((32, 32), "bf16")}
RANGE = (0.5, 1.5)


def reference(x):
    return x.reshape(32, 1024, 32).sum(axis=1)
