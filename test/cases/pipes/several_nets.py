"""Three nets on a 3x2 grid: every core gets a block from its left, from the other row, and from one
corner.
"""

import numpy as np
import ttl

TENSORS = {"x": ((128, 96), "bf16"), "out": ((128, 96), "bf16")}
TARGETS = ("ttmetal",)
CORES = [(column, row) for column in range(3) for row in range(2)]


@ttl.operation(grid=(3, 2))
def kernel(x, out):
    across = ttl.PipeNet([ttl.Pipe(src=(c, r), dst=((c + 1) % 3, r)) for c, r in CORES])
    down = ttl.PipeNet([ttl.Pipe(src=(c, r), dst=(c, 1 - r)) for c, r in CORES])
    corner = ttl.PipeNet([ttl.Pipe(src=(2, 1), dst=(slice(0, 3), slice(0, 2)))])
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1), block_count=2)
    left_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1), block_count=2)
    other_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1), block_count=2)
    corner_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1), block_count=2)
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, 1), block_count=2)

    @ttl.datamovement()
    def reader():
        for _ in range(2):
            with left_buf.reserve() as left, other_buf.reserve() as other, corner_buf.reserve() as shared:
                across.if_dst(lambda pipe: ttl.copy(pipe, left).wait())
                down.if_dst(lambda pipe: ttl.copy(pipe, other).wait())
                corner.if_dst(lambda pipe: ttl.copy(pipe, shared).wait())

    @ttl.compute()
    def compute():
        for _ in range(2):
            with left_buf.wait() as p, other_buf.wait() as q, corner_buf.wait() as s, out_buf.reserve() as o:
                o.store((p - q) * s)

    @ttl.datamovement()
    def writer():
        column, row = ttl.node(dims=2)
        for i in range(2):
            with x_buf.reserve() as p:
                ttl.copy(x[2 * i + row, column], p).wait()
            with x_buf.wait() as p:
                across.if_src(lambda pipe: ttl.copy(p, pipe).wait())
                down.if_src(lambda pipe: ttl.copy(p, pipe).wait())
                corner.if_src(lambda pipe: ttl.copy(p, pipe).wait())
            with out_buf.wait() as o:
                ttl.copy(o, out[2 * i + row, column]).wait()


def reference(x):
    tiles = x.reshape(2, 2, 32, 3, 32)  # round, row, element, column, element
    return ((np.roll(tiles, 1, axis=3) - tiles[:, ::-1]) * tiles[:, 1:, :, 2:]).reshape(x.shape)
