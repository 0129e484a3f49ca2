"""Five blocks flow down a column of four cores. Each core works on a block and hands the result on."""

TENSORS = {"x": ((32, 320), "bf16"), "w": ((128, 64), "bf16"), "out": ((32, 320), "bf16")}
TARGETS = ("ttmetal",)


def reference(x, w):
    blocks = x.reshape(32, 5, 64)
    for stage in w.reshape(4, 32, 1, 64):
        blocks = stage - abs(blocks)
    return blocks.reshape(32, 320)
