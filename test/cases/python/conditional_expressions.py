"""`a if c else b` on integers and on blocks, and tests of a captured string, bool and None, which are known
at once.

tt-lang's compiler refuses conditional expressions, a captured string or None, and `if` on a captured bool.
"""

import numpy as np
import ttl

TENSORS = {"x": ((64, 128), "bf16"), "out": ((64, 128), "bf16")}


def make(activation, mirror, shift=None):
    @ttl.operation(grid=(2, 1))
    def alternate(x, out):
        x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1))
        out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, 1))

        @ttl.datamovement()
        def reader():
            row, _ = ttl.node(dims=2)
            for i in range(4):
                col = i
                if mirror:
                    col = 3 - i if row == 1 else i
                with x_buf.reserve() as block:
                    ttl.copy(x[row, col], block).wait()

        @ttl.compute()
        def compute():
            for i in range(4):
                with x_buf.wait() as a, out_buf.reserve() as o:
                    active = ttl.math.tanh(a) if activation == "tanh" else ttl.math.relu(a)
                    if shift is not None:  # false: the line below could not be compiled
                        active = active + ttl.block.fill(shift, shape=(1, 1))
                    o.store(active + a if i % 2 == 0 else active * a)

        @ttl.datamovement()
        def writer():
            row, _ = ttl.node(dims=2)
            for i in range(4):
                with out_buf.wait() as block:
                    ttl.copy(block, out[row, i]).wait()

    return alternate


kernel = make("tanh", mirror=True)


def reference(x):
    tiles = x.reshape(64, 4, 32).copy()
    tiles[32:] = tiles[32:, ::-1].copy()
    even = (np.arange(4) % 2 == 0)[:, None]
    return np.where(even, np.tanh(tiles) + tiles, np.tanh(tiles) * tiles).reshape(64, 128)
