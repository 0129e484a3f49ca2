"""Threads call plain functions: of the module and of the operation, nested, with keywords, on blocks and on
integers.

tt-lang's compiler refuses every such call.
"""

import numpy as np
import ttl

TENSORS = {"x": ((64, 128), "bf16"), "y": ((64, 128), "bf16"), "out": ((64, 128), "bf16")}
TOLERANCE = 3e-2


def constant(like, value):
    return ttl.block.fill(value, shape=like.shape)


def leaky(block, slope=0.25):
    return ttl.math.max(block, block * constant(block, slope))


def load(tensor, buffer, row, col):
    with buffer.reserve() as block:
        ttl.copy(tensor[row, col : col + 2], block).wait()


@ttl.operation(grid=(1, 1))
def kernel(x, y, out):
    across = x.shape[1] // 64
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 2))
    y_buf = ttl.make_dataflow_buffer_like(y, shape=(1, 2))
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, 2))

    def place(unit):
        return unit // across, unit % across * 2

    @ttl.datamovement()
    def reader():
        for unit in range(4):
            row, col = place(unit)
            load(x, x_buf, row, col)
            load(y, y_buf, col=col, row=row)

    @ttl.compute()
    def compute():
        def emit(value):
            with out_buf.reserve() as o:
                o.store(value)

        for _ in range(4):
            with x_buf.wait() as a, y_buf.wait() as b:
                emit(leaky(a) - leaky(b, slope=0.5))

    @ttl.datamovement()
    def writer():
        for unit in range(4):
            row, col = place(unit)
            with out_buf.wait() as block:
                ttl.copy(block, out[row, col : col + 2]).wait()


def reference(x, y):
    return np.maximum(x, x / 4) - np.maximum(y, y / 2)
