"""Five tiles on two cores: the compute thread lacks the others' guard, and on the second core it waits for
ever.

The error belongs on the marked line. tt-lang's compiler accepts this. Its simulator finds the deadlock.
"""

import ttl

TENSORS = {"x": ((32, 160), "bf16"), "out": ((32, 160), "bf16")}
ERROR = r"deadlock"


@ttl.operation(grid=(2, 1))
def kernel(x, out):
    total = x.shape[1] // 32
    per_core = -(-total // 2)
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(1, 1))
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(1, 1))

    @ttl.datamovement()
    def reader():
        core, _ = ttl.node(dims=2)
        for step in range(per_core):
            if core * per_core + step < total:
                with x_buf.reserve() as block:
                    ttl.copy(x[0, core * per_core + step], block).wait()

    @ttl.compute()
    def compute():
        for _ in range(per_core):
            with x_buf.wait() as a, out_buf.reserve() as o:  # the mistake
                o.store(ttl.math.exp(a))

    @ttl.datamovement()
    def writer():
        core, _ = ttl.node(dims=2)
        for step in range(per_core):
            if core * per_core + step < total:
                with out_buf.wait() as block:
                    ttl.copy(block, out[0, core * per_core + step]).wait()
