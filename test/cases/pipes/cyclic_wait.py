"""Each core of a ring sends what it computes from the block it receives, and no core starts.  The cycle
runs through all three threads of all three cores.
"""

TENSORS = {"x": ((32, 96), "bf16"), "out": ((32, 96), "bf16")}
TARGETS = ("ttmetal",)
ERROR = r"deadlock"
