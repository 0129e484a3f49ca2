"""One input and the output are interleaved over L1. The IR is the same as for DRAM: only the launch can
tell.
"""

TENSORS = dict.fromkeys(("x", "y", "out"), ((64, 128), "bf16"))


def reference(x, y):
    return x - y
