"""Sums of matmuls of ragged sizes, in each way that a kernel can write them. All values are whole."""

import numpy as np

from support.programs.sample import Sample, small_integers
from support.programs.threads import indented

KERNEL = """\
import ttl

M, N, K, STEPS = {tiles}


@ttl.operation(grid={grid})
def kernel(a, b, bias, out):
    def buffer(like, shape, count={depth}):
        return ttl.make_dataflow_buffer_like(like, shape=shape, block_count=count)

    left, right = buffer(a, {left_shape}), buffer(b, {right_shape})
    row, sums, made = buffer(bias, (1, N)), buffer(a, (M, N), 2), buffer(out, (M, N))

    def span(place, size):
        return slice(place * size, place * size + size)

    def product():
        with left.wait() as p, right.wait() as q:
            return ({lhs}) @ ({rhs})

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        for _ in range({rounds}):
            for k in range({steps}):
                ttl.copy(a[{left_place}], left.reserve()).wait()
                {reader}
            ttl.copy(bias[0:1, span(x, N)], row.reserve()).wait()

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        for _ in range({rounds}):
{summing}
            with row.wait() as r:
                shift = ttl.block.broadcast(r, dims=[0], shape=(M, N))
                made.reserve().store(ttl.typecast({ending}, out.dtype))

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        for _ in range({rounds}):
            for k in range({steps}):
                {writer}
            ttl.copy(made.wait(), out[span(y, M), span(x, N)]).wait()
"""
ZERO = "ttl.block.fill(0.0, shape=(M, N), dtype=a.dtype)"
SUMS = [
    f"total = {ZERO}\nfor k in range({{steps}}):\n    total = total + product()",
    f"total = {ZERO}\nfor k in range(STEPS):\n    if k < {{steps}}:\n        total = product() + total",
    f"with sums.reserve() as s:\n    s.store({ZERO})\n    for k in range({{steps}}):\n"
    "        s += product()\ntotal = +sums.wait()",
    f"sums.reserve().store({ZERO})\nfor k in range({{steps}}):\n    with sums.wait() as old:\n"
    "        sums.reserve().store(old + product())\ntotal = +sums.wait()",
]
ENDINGS = {
    "total": lambda total, shift: total,
    "total + shift": lambda total, shift: total + shift,
    "ttl.math.relu(shift + total)": lambda total, shift: np.maximum(total + shift, 0),
    "abs(total) - shift": lambda total, shift: np.abs(total) - shift,
}


def products(rng):
    grid, dtype = (rng.choice([1, 2, 5]), rng.choice([1, 2, 6])), rng.choice(["bf16", "f16", "f32"])
    m, n, k = (rng.choice([1, 1, 2, 3, 5]) for _ in range(3))
    most, steps = rng.randint(1, 3), rng.choice(["STEPS", "STEPS", "min(STEPS, x + y)"])
    rows, columns, depth = (
        32 * tiles - rng.choice([0, 0, 1, 15, 31]) for tiles in (m * grid[1], n * grid[0], k * most)
    )
    # Few ones among zeros keep every partial sum exact in bf16.
    a, b = (
        np.sign(small_integers(rng, shape)) * (small_integers(rng, shape) > 2)
        for shape in ((rows, depth), (depth, columns))
    )
    bias, flips, is_computed = (
        small_integers(rng, (1, columns)),
        [rng.random() < 0.3 for _ in "ab"],
        [rng.random() < 0.3 for _ in "ab"],
    )
    lhs, rhs = (
        f"ttl.transpose({name})" if flip else name
        for name, flip in zip(
            ("-p" if is_computed[0] else "p", "abs(q)" if is_computed[1] else "q"), flips, strict=True
        )
    )
    places = [
        ("span(y, M)", "span(k, K)")[:: 1 - 2 * flips[0]],
        ("span(k, K)", "span(x, N)")[:: 1 - 2 * flips[1]],
    ]
    second, ending = f"ttl.copy(b[{', '.join(places[1])}], right.reserve()).wait()", rng.choice([*ENDINGS])
    source = KERNEL.format(
        **dict(zip(("reader", "writer"), rng.sample([second, "pass"], 2), strict=True)),
        tiles=(m, n, k, most),
        grid=grid,
        depth=rng.randint(1, 2),
        rounds=rng.randint(1, 2),
        steps=steps,
        left_shape=(m, k)[:: 1 - 2 * flips[0]],
        right_shape=(k, n)[:: 1 - 2 * flips[1]],
        left_place=", ".join(places[0]),
        lhs=lhs,
        rhs=rhs,
        summing=indented([rng.choice(SUMS).format(steps=steps)], 3),
        ending=ending,
    )
    left, right, out = (
        -a if is_computed[0] else a,
        np.abs(b) if is_computed[1] else b,
        np.zeros((rows, columns)),
    )
    for x, y in np.ndindex(grid):
        down, across = slice(32 * m * y, 32 * m * (y + 1)), slice(32 * n * x, 32 * n * (x + 1))
        used = 32 * k * eval(steps, {"STEPS": most, "x": x, "y": y})
        out[down, across] = ENDINGS[ending](left[down, :used] @ right[:used, across], bias[:, across])
    given = [a.T if flips[0] else a, b.T if flips[1] else b, bias]
    types = [dtype] * 3 + [rng.choice(["bf16", "f32"])]
    tensors = [
        "{}x{}x{}".format(*array.shape, kind) for array, kind in zip((*given, out), types, strict=True)
    ]
    return Sample(
        source,
        {f"arg{i}": array for i, array in enumerate(given)},
        {"arg3": out},
        tensors=tensors,
        targets=("interp", "ascendc", *["ttmetal"] * (dtype != "f16")),
    )
