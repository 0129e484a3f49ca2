"""A matmul on a 3x2 grid. One thread multicasts blocks of a along rows, the other blocks of b down
columns.
"""

TENSORS = {"a": ((128, 256), "bf16"), "b": ((256, 96), "bf16"), "out": ((128, 96), "bf16")}
TARGETS = ("ttmetal",)
TOLERANCE = 4e-2


def reference(a, b):
    return a @ b
