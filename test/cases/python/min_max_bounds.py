"""Adds each tile's two neighbours, clamped at the ends. `min` cuts the last share short, and one core gets
none.

tt-lang's compiler refuses `min` and `max` on integers.
"""

import numpy as np
import ttl

TENSORS = {"x": ((32, 224), "bf16"), "out": ((32, 224), "bf16")}


@ttl.operation(grid=(5, 1))
def kernel(x, out):
    count = x.shape[1] // 32
    share = -(-count // 5)
    left_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1))
    right_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1))
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, 1))

    @ttl.datamovement()
    def reader():
        core, _ = ttl.node(dims=2)
        for i in range(core * share, min(core * share + share, count)):
            with left_buf.reserve() as left, right_buf.reserve() as right:
                ttl.copy(x[0, max(i - 1, 0)], left).wait()
                ttl.copy(x[0, min(i + 1, count - 1)], right).wait()

    @ttl.compute()
    def compute():
        core, _ = ttl.node(dims=2)
        for _ in range(max(0, min(share, count - core * share))):
            with left_buf.wait() as left, right_buf.wait() as right, out_buf.reserve() as o:
                o.store(left + right)

    @ttl.datamovement()
    def writer():
        core, _ = ttl.node(dims=2)
        for i in range(min(core * share, count), min((core + 1) * share, count)):
            with out_buf.wait() as block:
                ttl.copy(block, out[0, i]).wait()


def reference(x):
    tiles, i = x.reshape(32, 7, 32), np.arange(7)
    return (tiles[:, np.maximum(i - 1, 0)] + tiles[:, np.minimum(i + 1, 6)]).reshape(32, 224)
