"""A filter of three taps: threads loop over Python lists of offsets, weights and buffers, with `zip` and
`enumerate`.

tt-lang's compiler refuses a captured list, and a loop over anything but `range`.
"""

import ttl

TENSORS = {"x": ((32, 288), "bf16"), "out": ((32, 128), "bf16")}
OFFSETS = [0, 2, 5]
WEIGHTS = [0.5, -1.0, 0.25]


@ttl.operation(grid=(1, 1))
def kernel(x, out):
    taps = [ttl.make_dataflow_buffer_like(x, shape=(1, 1)) for _ in OFFSETS]
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, 1))

    @ttl.datamovement()
    def reader():
        for i in range(4):
            for offset, tap in zip(OFFSETS, taps):
                with tap.reserve() as block:
                    ttl.copy(x[0, i + offset], block).wait()

    @ttl.compute()
    def compute():
        for _ in range(4):
            total = ttl.block.fill(0.0, shape=(1, 1))
            for k, weight in enumerate(WEIGHTS):
                with taps[k].wait() as a:
                    total += a * ttl.block.fill(weight, shape=(1, 1))
            with out_buf.reserve() as o:
                o.store(total)

    @ttl.datamovement()
    def writer():
        for col in [1, 0, 3, 2]:
            with out_buf.wait() as block:
                ttl.copy(block, out[0, col]).wait()


def reference(x):
    total = sum(weight * x[:, 32 * offset : 32 * offset + 128] for offset, weight in zip(OFFSETS, WEIGHTS))
    return total.reshape(32, 4, 32)[:, [1, 0, 3, 2]].reshape(32, 128)
