"""Many cores, of which some read the same blocks, and which may do unequal work."""

import numpy as np

from support.programs.sample import Sample, small_integers

KERNEL = """\
import ttl


def trips(x, y):
    return range({trips})


@ttl.operation(grid={grid})
def kernel(a, b, out):
    left, right, made = (
        ttl.make_dataflow_buffer_like(a, shape=(2, 2), block_count=n) for n in {depths}
    )

    def start(buffer, tensor, row, column):
        block = buffer.reserve()
        row, column = 2 * (row % 8), 2 * (column % 8)
        return block, ttl.copy(tensor[row : row + 2, column : column + 2], block)

    @ttl.datamovement()
    def reader():
        x, y = ttl.node(dims=2)
        for k in trips(x, y):
            p, first = start(left, a, {0}, {1})
            {reader}
            first.wait()
            p.push()

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        total = ttl.block.fill(0.0, shape=(2, 2))
        for k in trips(x, y):
            with left.wait() as p, right.wait() as q:
                total = {step}
        made.reserve().store(total)

    @ttl.datamovement()
    def writer():
        x, y = ttl.node(dims=2)
        for k in trips(x, y):
            {writer}
        ttl.copy(made.wait(), out[2 * y : 2 * y + 2, 2 * x : 2 * x + 2]).wait()
"""
PLACES = [
    "k",
    "k + y",
    "x",
    "y",
    "x // 3",
    "y // 2 + k",
    "k * (x > 1)",
    "3",
    "x % 2",
    "k + (x == y)",
    "7 - k",
]
TRIPS = ["6", "7", "8", "5 + y % 2", "4 + x // 2", "6 * (x > 0)", "3 + (x + y > 4)"]


def neighbours(rng):
    grid = rng.choice([(8, 4), (5, 7), (8, 8), (7, 3), (4, 8)])
    places = [rng.choice(PLACES) for _ in range(4)]
    other = rng.randrange(2)
    second = f"q, second = start(right, {'ab'[other]}, {places[2]}, {places[3]}); second.wait(); q.push()"
    trips, step = rng.choice(TRIPS), rng.choice(["p - total + q", "total + p - q"])
    source = KERNEL.format(
        *places,
        **dict(zip(("reader", "writer"), rng.sample([second, "pass"], 2), strict=True)),
        trips=trips,
        grid=grid,
        depths=(rng.randint(1, 3), rng.randint(1, 3), 1),
        step=step,
    )
    given, out = [small_integers(rng, (512, 512)) for _ in "ab"], np.zeros((64 * grid[1], 64 * grid[0]))
    for x, y in np.ndindex(grid):
        total = out.reshape(-1, 64, grid[0], 64)[y, :, x]
        for k in range(eval(trips, {"x": x, "y": y})):
            at = [eval(place, {"x": x, "y": y, "k": k}) % 8 for place in places]
            p, q = (
                given[n].reshape(8, 64, 8, 64)[row, :, column]
                for n, row, column in ((0, *at[:2]), (other, *at[2:]))
            )
            total[...] = eval(step, {"p": p, "q": q, "total": total})
    tensors = ["{}x{}xbf16".format(*array.shape) for array in (*given, out)]
    return Sample(
        source,
        dict(zip(("arg0", "arg1"), given, strict=True)),
        {"arg2": out},
        tensors=tensors,
        targets=("interp", "ttmetal"),
    )
