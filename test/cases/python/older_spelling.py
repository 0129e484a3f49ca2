"""Centres each row, in the spelling that most published kernels still have.

tt-lang 1.1.6 refuses it, in the compiler and in the simulator: `kernel`, `core`, `buffer_factor`, a fill
like a block,
a broadcast to a block and a reduce with a tile of ones have all been replaced.
"""

import ttl

TENSORS = {"x": ((64, 128), "bf16"), "ones": ((32, 32), "bf16"), "out": ((64, 128), "bf16")}
RANGES = {"x": (-1, 3), "ones": (1, 1)}


@ttl.kernel(grid=(2, 1))
def kernel(x, ones, out):
    share = 1 / x.shape[1]
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 4), buffer_factor=2)
    ones_buf = ttl.make_dataflow_buffer_like(ones, shape=(1, 1), buffer_factor=1)
    sum_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1), buffer_factor=2)
    wide_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 4), buffer_factor=2)
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, 4), buffer_factor=2)

    @ttl.compute()
    def compute():
        with ones_buf.wait() as one, x_buf.wait() as a:
            with sum_buf.reserve() as total:
                total.store(ttl.math.reduce_sum(a, one, dims=[1]))
            with sum_buf.wait() as total, wide_buf.reserve() as wide:
                wide.store(ttl.math.broadcast(total, wide, dims=[1]))
            with wide_buf.wait() as wide, out_buf.reserve() as o:
                o.store(a - wide * ttl.math.fill(wide, share))

    @ttl.datamovement()
    def reader():
        row, _ = ttl.core(dims=2)
        with ones_buf.reserve() as block:
            ttl.copy(ones[0, 0], block).wait()
        with x_buf.reserve() as block:
            ttl.copy(x[row, 0:4], block).wait()

    @ttl.datamovement()
    def writer():
        row, _ = ttl.core(dims=2)
        with out_buf.wait() as block:
            ttl.copy(block, out[row, 0:4]).wait()


def reference(x, ones):
    return x - x.mean(axis=1, keepdims=True)
