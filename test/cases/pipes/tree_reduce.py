"""A matmul split along K over four cores. The partial products meet in two rounds: 1 to 0 and 3 to 2, then
2 to 0.
"""

TENSORS = {"a": ((64, 256), "bf16"), "b": ((256, 64), "bf16"), "out": ((64, 64), "bf16")}
TARGETS = ("ttmetal",)
TOLERANCE = 4e-2


def reference(a, b):
    return a @ b
