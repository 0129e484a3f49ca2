"""Forms of tt-lang's compiler: a grid from a function, `options`, `+=` into a reserved block, a block times
a number.

tt-lang's simulator refuses each of these, and `ttl.matmul` and `ttl.relu` too.
"""

import numpy as np
import ttl

TENSORS = {"a": ((96, 128), "bf16"), "b": ((64, 128), "bf16"), "out": ((96, 64), "bf16")}
TOLERANCE = 3e-2
SCALE = 0.125


@ttl.operation(grid=lambda a, b, out: (a.shape[0] // 32, 1), options="--no-ttl-reduce-full-fp32")
def kernel(a, b, out):
    depth, width = a.shape[1] // 32, b.shape[0] // 32
    a_buf = ttl.make_dataflow_buffer_like(a, shape=(1, 2), block_count=2)
    b_buf = ttl.make_dataflow_buffer_like(b, shape=(width, 2), block_count=2)
    sum_buf = ttl.make_dataflow_buffer_like(out, shape=(1, width), block_count=1)
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, width), block_count=1)

    @ttl.datamovement()
    def reader():
        row, _ = ttl.node(dims=2)
        for k in range(0, depth, 2):
            ttl.copy(a[row, k : k + 2], a_buf.reserve()).wait()
            ttl.copy(b[0:width, k : k + 2], b_buf.reserve()).wait()

    @ttl.compute()
    def compute():
        with sum_buf.reserve() as total:
            for _ in range(depth // 2):
                with a_buf.wait() as p, b_buf.wait() as q:
                    total += ttl.matmul(p, q, transpose_rhs=True)
        with sum_buf.wait() as total, out_buf.reserve() as o:
            o.store(ttl.relu(total * SCALE) - (1 / 16) * total)

    @ttl.datamovement()
    def writer():
        row, _ = ttl.node(dims=2)
        ttl.copy(out_buf.wait(), out[row, 0:width]).wait()


def reference(a, b):
    return np.maximum(a @ b.T * SCALE, 0) - a @ b.T / 16
