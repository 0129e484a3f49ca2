"""Core (0, 0) sends three blocks and core (1, 0) waits for four. Each core's own buffers balance."""

TENSORS = {"x": ((32, 96), "bf16"), "out": ((32, 128), "bf16")}
TARGETS = ("ttmetal",)
ERROR = r"deadlock|never"
