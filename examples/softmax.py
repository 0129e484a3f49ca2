"""Softmax along the rows of a matrix. The cores take turns at its blocks of 32 rows.

The arithmetic is plain values: the compiler finds room for them, and adds each pop, push and wait for a copy.
"""

import ttl
import ttnn


def along_rows(reduce, x):
    """A reduce leaves each row's result in column 0, where a broadcast reads it."""
    return ttl.block.broadcast(reduce(x, dims=[1]), dims=[1], shape=x.shape)


@ttl.operation(grid=(1, 4))
def softmax(x, out):
    rows, columns = (size // 32 for size in x.shape)
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, columns))
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, columns))

    def own_rows():
        return range(ttl.node(dims=1), rows, ttl.grid_size(dims=1))

    @ttl.datamovement()
    def reader():
        for row in own_rows():
            ttl.copy(x[row, 0:columns], x_buf.reserve())

    @ttl.compute()
    def compute():
        for _ in own_rows():
            block = x_buf.wait()
            weights = ttl.math.exp(block - along_rows(ttl.math.reduce_max, block))
            out_buf.reserve().store(weights / along_rows(ttl.math.reduce_sum, weights))

    @ttl.datamovement()
    def writer():
        for row in own_rows():
            ttl.copy(out_buf.wait(), out[row, 0:columns])


if __name__ == "__main__":
    device = ttnn.open_device(device_id=0)
    tiled = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT, "device": device}
    x = ttnn.rand((128, 128), **tiled)
    out = ttnn.zeros((128, 128), **tiled)
    softmax(x, out)
    ttnn.close_device(device)
