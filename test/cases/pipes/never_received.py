"""Core (0, 0) multicasts to three cores, but core (3, 0) never posts its receive, so the send cannot
start.
"""

TENSORS = {"x": ((32, 32), "bf16"), "out": ((32, 96), "bf16")}
TARGETS = ("ttmetal",)
ERROR = r"deadlock|never"
