"""One thread orders pairs of f32 elements, so that row 0 gets the smaller and row 16 the larger: a branch
on data.
"""

import numpy as np
import ttl

TENSORS = dict.fromkeys(("x", "out"), ((32, 64), "f32"))
TOLERANCE = 0


@ttl.operation(grid=(1, 1))
def kernel(x, out):
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 2), block_count=1)
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, 2), block_count=1)

    @ttl.datamovement()
    def reader():
        with x_buf.reserve() as p:
            ttl.copy(x[0:1, 0:2], p).wait()
        with x_buf.wait() as p, out_buf.reserve() as o:
            ttl.copy(x[0:1, 0:2], o).wait()
            for i in range(64):
                upper = ttl.raw_element_read(p, 0, i)
                lower = ttl.raw_element_read(p, 16, i)
                if upper > lower:
                    ttl.raw_element_write(o, 0, i, lower)
                    ttl.raw_element_write(o, 16, i, upper)

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def writer():
        with out_buf.wait() as o:
            ttl.copy(o, out[0:1, 0:2]).wait()


def reference(x):
    x = x.copy()
    x[[0, 16]] = np.sort(x[[0, 16]], axis=0)
    return x
