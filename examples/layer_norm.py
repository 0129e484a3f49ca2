"""Layer norm along a matrix's rows. One core streams blocks of 32 rows, and holds the gain throughout."""

import ttl
import ttnn

EPSILON = 1e-5


def row_means(x):
    sums = ttl.math.reduce_sum(x, dims=[1])
    return sums * (1 / (32 * x.shape[1]))


def spread(column, like):
    return ttl.block.broadcast(column, dims=[1], shape=like.shape)


@ttl.operation(grid=(1, 1))
def layer_norm(x, gain, out):
    rows, columns = (size // 32 for size in x.shape)
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, columns))
    gain_buf = ttl.make_dataflow_buffer_like(gain, shape=(1, columns), block_count=1)
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, columns))

    @ttl.datamovement()
    def reader():
        ttl.copy(gain[0, 0:columns], gain_buf.reserve())
        for row in range(rows):
            ttl.copy(x[row, 0:columns], x_buf.reserve())

    @ttl.compute()
    def compute():
        gains = gain_buf.wait()
        for _ in range(rows):
            block = x_buf.wait()
            centred = block - spread(row_means(block), block)
            scale = ttl.math.rsqrt(row_means(centred**2) + EPSILON)
            # Along axis 0 a broadcast copies row 0 to every row.
            weights = ttl.block.broadcast(gains, dims=[0], shape=block.shape)
            out_buf.reserve().store(centred * spread(scale, block) * weights)

    @ttl.datamovement()
    def writer():
        for row in range(rows):
            ttl.copy(out_buf.wait(), out[row, 0:columns])


if __name__ == "__main__":
    device = ttnn.open_device(device_id=0)
    tiled = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT, "device": device}
    x = ttnn.rand((96, 128), **tiled)
    gain = ttnn.rand((1, 128), **tiled)
    out = ttnn.zeros((96, 128), **tiled)
    layer_norm(x, gain, out)
    ttnn.close_device(device)
