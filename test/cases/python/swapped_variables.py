"""Pairs of carried blocks and integers change places: at once, as in `a, b = b, a + b`, and through a third
name.

tt-lang's compiler accepts it, but loses the swap through a third name, so that its result is wrong.
"""

import ttl

TENSORS = {"x": ((32, 288), "bf16"), "out": ((32, 64), "bf16")}
TOLERANCE = 3e-2


@ttl.operation(grid=(1, 1))
def kernel(x, out):
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1))
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, 1))

    @ttl.datamovement()
    def reader():
        col, following = 1, 2
        for _ in range(5):
            with x_buf.reserve() as block:
                ttl.copy(x[0, col], block).wait()
            col, following = following, col + following

    @ttl.compute()
    def compute():
        older = ttl.block.fill(1.0, shape=(1, 1))
        newer = ttl.block.fill(0.0, shape=(1, 1))
        for _ in range(5):
            with x_buf.wait() as a:
                older, newer = newer, older + a
        with out_buf.reserve() as o:
            o.store(older)
        with out_buf.reserve() as o:
            o.store(newer)

    @ttl.datamovement()
    def writer():
        here = 1
        there = 0
        for _ in range(2):
            with out_buf.wait() as block:
                ttl.copy(block, out[0, here]).wait()
            other = there
            there = here
            here = other


def reference(x):
    tiles = x.reshape(32, 9, 32)
    result = tiles[:, :2].copy()
    result[:, 0] = 1 + tiles[:, 1] + tiles[:, 3] + tiles[:, 8]
    result[:, 1] = tiles[:, 2] + tiles[:, 5]
    return result.reshape(32, 64)
