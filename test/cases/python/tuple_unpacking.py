"""Threads unpack a captured tuple, a nested tuple, `divmod`, two blocks, and a tensor's shape in elements.

tt-lang's compiler refuses a captured tuple, nesting and `divmod`. In a thread it counts a tensor's shape in
tiles.
"""

import ttl

TENSORS = dict.fromkeys(("x", "y", "out_sum", "out_difference"), ((128, 96), "bf16"))


@ttl.operation(grid=(1, 1))
def kernel(x, y, out_sum, out_difference):
    shape = (2, 1)
    x_buf, y_buf, sum_buf, difference_buf = (ttl.make_dataflow_buffer_like(x, shape=shape) for _ in range(4))

    @ttl.datamovement()
    def reader():
        (height, width), (rows, cols) = shape, x.shape
        across = cols // 32 // width
        for unit in range(rows // 32 // height * across):
            i, j = divmod(unit, across)
            top, bottom = i * height, (i + 1) * height
            with x_buf.reserve() as a, y_buf.reserve() as b:
                first, second = ttl.copy(x[top:bottom, j], a), ttl.copy(y[top:bottom, j], b)
                first.wait()
                second.wait()

    @ttl.compute()
    def compute():
        for _ in range(6):
            with x_buf.wait() as a, y_buf.wait() as b, sum_buf.reserve() as s, difference_buf.reserve() as d:
                pair = a + b, a - b
                plus, minus = pair
                s.store(plus)
                d.store(minus)

    @ttl.datamovement()
    def writer():
        for unit in range(6):
            i, j = divmod(unit, 3)
            top = i * shape[0]
            with sum_buf.wait() as s, difference_buf.wait() as d:
                ttl.copy(s, out_sum[top : top + shape[0], j]).wait()
                ttl.copy(d, out_difference[top : top + shape[0], j]).wait()


def reference(x, y):
    return {"out_sum": x + y, "out_difference": x - y}
