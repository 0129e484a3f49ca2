"""The product of two matrices. Each core of a 2x2 grid sums a quarter in the block that it reserves."""

import ttl
import ttnn

STEP = 2


@ttl.operation(grid=(2, 2))
def matmul(a, b, out):
    height, width = (size // 64 for size in out.shape)
    depth = a.shape[1] // 32
    a_buf = ttl.make_dataflow_buffer_like(a, shape=(height, STEP))
    b_buf = ttl.make_dataflow_buffer_like(b, shape=(STEP, width))
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(height, width))

    def quarter():
        x, y = ttl.node(dims=2)
        return slice(y * height, (y + 1) * height), slice(x * width, (x + 1) * width)

    @ttl.datamovement()
    def reader():
        rows, columns = quarter()
        for k in range(0, depth, STEP):
            ttl.copy(a[rows, k : k + STEP], a_buf.reserve())
            ttl.copy(b[k : k + STEP, columns], b_buf.reserve())

    @ttl.compute()
    def compute():
        total = out_buf.reserve()
        for _ in range(0, depth, STEP):
            # The first sum since the reserve overwrites, and the others add.
            total += a_buf.wait() @ b_buf.wait()

    @ttl.datamovement()
    def writer():
        ttl.copy(out_buf.wait(), out[quarter()])


if __name__ == "__main__":
    device = ttnn.open_device(device_id=0)
    tiled = {"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT, "device": device}
    a = ttnn.rand((128, 128), **tiled)
    b = ttnn.rand((128, 128), **tiled)
    out = ttnn.zeros((128, 128), **tiled)
    matmul(a, b, out)
    ttnn.close_device(device)
