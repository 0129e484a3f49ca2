"""The matmul of `bench/matmul`, with each block of a and b read once and multicast: 4 MiB of reads in
place of 32.
"""

TENSORS = dict.fromkeys(("a", "b", "out"), ((1024, 1024), "bf16"))
TARGETS = ("ttmetal",)
TOLERANCE = 5e-2


def reference(a, b):
    return a @ b
