"""One position table added to each batch entry of a rank-3 tensor, which is sliced into rank-2 blocks."""

TENSORS = {"x": ((3, 64, 96), "bf16"), "table": ((64, 96), "bf16"), "out": ((3, 64, 96), "bf16")}


def reference(x, table):
    return x + table
