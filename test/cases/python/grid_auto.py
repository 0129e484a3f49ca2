"""The usual shape of a published kernel: the whole chip, sizes read from the tensors, and a guard for the
last cores.

The result is the same on a grid of any size.
"""

import numpy as np
import ttl
import ttnn

TENSORS = dict.fromkeys(("x", "gate", "skip", "out"), ((160, 448), "bf16"))
TILE = 32
WIDTH = 2


@ttl.operation(grid="auto")
def kernel(x: ttnn.Tensor, gate: ttnn.Tensor, skip: ttnn.Tensor, out: ttnn.Tensor) -> None:
    assert x.shape == gate.shape, "x and gate must have one shape"
    grid_cols, grid_rows = ttl.grid_size(dims=2)
    across = x.shape[1] // TILE // WIDTH
    total = x.shape[0] // TILE * across
    per_core = -(-total // (grid_cols * grid_rows))
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, WIDTH), block_count=2)
    gate_buf = ttl.make_dataflow_buffer_like(gate, shape=(1, WIDTH), block_count=2)
    skip_buf = ttl.make_dataflow_buffer_like(skip, shape=(1, WIDTH))
    out_buf = ttl.make_dataflow_buffer_like(out, (1, WIDTH), 3)

    @ttl.compute()
    def compute():
        """A thread may have a docstring."""
        col, row = ttl.node(dims=2)
        for step in range(per_core):
            if (row * grid_cols + col) * per_core + step < total:
                with (
                    x_buf.wait() as a,
                    gate_buf.wait() as g,
                    skip_buf.wait() as s,
                    out_buf.reserve() as o,
                ):
                    o.store(a * ttl.math.sigmoid(g) + s)

    @ttl.datamovement()
    def read():
        col, row = ttl.node(dims=2)
        for step in range(per_core):
            unit = (row * grid_cols + col) * per_core + step
            if unit < total:
                r = unit // across
                c = unit % across * WIDTH
                with x_buf.reserve() as a, gate_buf.reserve() as g:
                    first = ttl.copy(x[r, c : c + WIDTH], a)
                    second = ttl.copy(gate[r, c : c + WIDTH], g)
                    first.wait()
                    second.wait()
                with skip_buf.reserve() as s:
                    ttl.copy(skip[r : r + 1, c : c + WIDTH], s).wait()

    @ttl.datamovement()
    def write():
        col, row = ttl.node(dims=2)
        for step in range(per_core):
            unit = (row * grid_cols + col) * per_core + step
            if unit < total:
                c = unit % across * WIDTH
                with out_buf.wait() as o:
                    ttl.copy(o, out[unit // across, c : c + WIDTH]).wait()


def reference(x, gate, skip):
    return x / (1 + np.exp(-gate)) + skip
