"""Swaps each pair of tiles in a row. The compute thread holds two blocks, and uses the second first."""

import ttl
import ttnn


@ttl.operation(grid=(1, 1))
def swap_pairs(x, out):
    tiles = x.shape[1] // 32
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1), block_count=2)
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.datamovement()
    def reader():
        for i in range(tiles):
            ttl.copy(x[0, i], x_buf.reserve()).wait()

    @ttl.compute()
    def compute():
        for _ in range(tiles // 2):
            a = x_buf.wait()
            b = x_buf.wait()
            out_buf.reserve().store(b)
            out_buf.reserve().store(a)

    @ttl.datamovement()
    def writer():
        for i in range(tiles):
            ttl.copy(out_buf.wait(), out[0, i]).wait()


if __name__ == "__main__":
    device = ttnn.open_device(device_id=0)
    tiled = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT, "device": device}
    x = ttnn.rand((32, 256), **tiled)
    out = ttnn.zeros((32, 256), **tiled)
    swap_pairs(x, out)
    ttnn.close_device(device)
