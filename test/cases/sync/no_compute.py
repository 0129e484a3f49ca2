"""The writer takes blocks straight from the reader, two per iteration, with no pops written."""

TENSORS = {"x": ((32, 192), "bf16"), "out": ((32, 192), "bf16")}


def reference(x):
    return x
