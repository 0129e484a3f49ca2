"""bf16 activations times bfp8 weights, summed over three steps of K into bf16.  tt-lang's matmul takes
operands of one dtype, hence the cast. The unpacker can widen at no cost.
"""

TENSORS = {"a": ((64, 192), "bf16"), "w": ((192, 128), "bfp8"), "out": ((64, 128), "bf16")}
TARGETS = ("ttmetal",)
TOLERANCE = 3e-2


def reference(a, w):
    return a @ w
