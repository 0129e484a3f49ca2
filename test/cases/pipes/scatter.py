"""Core (1, 1) deals a different block to each of the other three cores, through a buffer of one block."""

import numpy as np
import ttl

TENSORS = {"x": ((64, 96), "f32"), "out": ((64, 96), "f32")}
TARGETS = ("ttmetal",)


@ttl.operation(grid=(2, 2))
def kernel(x, out):
    net = ttl.PipeNet([ttl.Pipe(src=(1, 1), dst=core) for core in ((0, 1), (0, 0), (1, 0))])
    x_buf = ttl.make_dataflow_buffer_like(x, shape=(2, 1), block_count=1)
    got_buf = ttl.make_dataflow_buffer_like(x, shape=(2, 1), block_count=1)
    out_buf = ttl.make_dataflow_buffer_like(out, shape=(2, 1), block_count=1)

    @ttl.datamovement()
    def reader():
        if net.is_src():
            for i in range(3):
                with x_buf.reserve() as p:
                    ttl.copy(x[0:2, i : i + 1], p).wait()
        if net.is_dst():
            with got_buf.reserve() as got:
                net.if_dst(lambda pipe: ttl.copy(pipe, got).wait())

    @ttl.compute()
    def compute():
        if net.is_dst():
            with got_buf.wait() as p, out_buf.reserve() as o:
                o.store(ttl.math.neg(p))

    @ttl.datamovement()
    def writer():
        column, row = ttl.node(dims=2)

        def send(pipe):
            with x_buf.wait() as p:
                ttl.copy(p, pipe).wait()

        net.if_src(send)
        if net.is_dst():
            with out_buf.wait() as o:
                ttl.copy(o, out[0:2, 2 * row + column : 2 * row + column + 1]).wait()


def reference(x):
    return -np.roll(x, -32, axis=1)
