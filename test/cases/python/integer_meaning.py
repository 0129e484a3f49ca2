"""Integers mean what they do in Python: `//` and `%` round down, `range` may count down, and `+=` works on
any name.

tt-lang's compiler refuses the `-1` and the `+=`, and rounds `//` and `%` towards zero.
"""

import numpy as np
import ttl

TENSORS = {"x": ((96, 160), "bf16"), "out": ((32, 160), "bf16")}


@ttl.operation(grid=(1, 1))
def kernel(x, out):
    count = x.shape[1] // 32
    buffer = ttl.make_dataflow_buffer_like(x, shape=(1, 1))

    @ttl.datamovement()
    def reader():
        for i in range(count - 1, -1, -1):
            with buffer.reserve() as block:
                ttl.copy(x[(i - 3) // 2 + 2, (i - 2) % count], block).wait()

    @ttl.compute()
    def compute():
        pass

    @ttl.datamovement()
    def writer():
        col = 0
        for _ in range(count):
            with buffer.wait() as block:
                ttl.copy(block, out[0, col]).wait()
            col += 2
            col %= count


def reference(x):
    tiles, out = x.reshape(3, 32, 5, 32), np.zeros((32, 5, 32))
    for step, i in enumerate(range(4, -1, -1)):
        out[:, 2 * step % 5] = tiles[(i - 3) // 2 + 2, :, (i - 2) % 5]
    return out.reshape(32, 160)
