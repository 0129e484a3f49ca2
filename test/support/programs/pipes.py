"""Cores that pass blocks through random pipes. Some of these programs hang.

Every core first takes its part in one order of transfers, which cannot hang. Then some threads swap, drop or
repeat steps. A plain model of pipes says what comes of that.
"""

from collections import defaultdict, deque
from itertools import product
from typing import NamedTuple

import numpy as np

from support.programs.sample import Sample, small_integers
from support.programs.threads import indented

KERNEL = """\
import ttl


@ttl.operation(grid={grid})
def kernel(source, out):
    pipes = [{pipes}]
    nets = [ttl.PipeNet([pipe]) for pipe in pipes]
    got, made, early, late = (
        ttl.make_dataflow_buffer_like(source, shape=(1, {width}), block_count=n) for n in {depths}
    )

    def send(buffer, row, pipe):
        with buffer.reserve() as block:
            ttl.copy(source[row : row + 1, 0:{width}], block).wait()
            if row % 2:
                ttl.copy(block, pipe).wait()
        with buffer.wait() as block:
            if not row % 2:
                ttl.copy(block, pipe).wait()

    def save(row, count):
        with made.wait() as block:
            ttl.copy(block, out[row : row + 1, {width} * count : {width} * count + {width}]).wait()
        return count + 1

    @ttl.datamovement()
    def reader():
        core = ttl.node(dims=2)
{reader}

    @ttl.compute()
    def compute():
        x, y = ttl.node(dims=2)
        for _ in range({counts}[{grid[0]} * y + x]):
            with got.wait() as block, made.reserve() as result:
                result.store(block + x)

    @ttl.datamovement()
    def writer():
        core, count = ttl.node(dims=2), 0
{writer}
"""
ROWS = 8


class Pipe(NamedTuple):
    source: tuple
    columns: range
    rows: range
    sender: str

    @property
    def cores(self):
        return list(product(self.columns, self.rows))

    def __str__(self):
        to = (f"slice({axis.start}, {axis.stop})" for axis in (self.columns, self.rows))
        return f"ttl.Pipe({self.source}, ({', '.join(to)}))"


def random_pipe(rng, grid):
    def span(size):
        first = rng.randrange(size)
        return range(first, rng.choice([first + 1, size]))

    return Pipe(tuple(map(rng.randrange, grid)), *map(span, grid), rng.choice(["reader", "writer"]))


def steps_of(rng, core, pipes, transfers):
    """A thread's step is a list of actions: all its posts, then its sends, and then its waits."""
    posts = [("post", n, slot) for slot, (n, _) in enumerate(transfers) if core in pipes[n].cores]
    sends = defaultdict(list)
    for number, row in transfers:
        sends[pipes[number].sender] += [("send", number, row)] * (pipes[number].source == core)
    waits = [("wait", *post[1:]) for post in rng.sample(posts, len(posts))]
    pushes = [("push", *post[1:]) for post in posts]
    saves = [("save", 0, 0)] * len(posts)
    return {"reader": posts + sends["reader"] + waits + pushes, "writer": sends["writer"] + saves}


def spoil(rng, steps, rounds):
    thread = rng.choice([thread for thread in steps if any(steps[thread])])
    mine, at = steps[thread], rng.randrange(len(steps[thread]))
    match rng.randrange(4):
        case 0:
            del mine[at]
        case 1:
            rounds[thread] += rng.choice([-1, 1])
        case _:
            mine.insert(rng.randrange(len(mine)), mine.pop(at))


def outcome(actions, pipes, depths, source):
    """The blocks that each core saves, or None if some thread never ends."""
    inlets, saved, received = defaultdict(deque), defaultdict(list), defaultdict(list)

    def run(core, steps):
        held = {}
        for kind, number, detail in steps:
            if kind == "post":
                # The compute thread passes blocks on while there is room.
                while (
                    len(held) + len(received[core]) - len(saved[core]) >= sum(depths)
                    or len(held) >= depths[0]
                ):
                    yield False
                inlets[number, core].append(held.setdefault(detail, []))
            elif kind == "send":
                while not all(inlets[number, to] for to in pipes[number].cores):
                    yield False
                for to in pipes[number].cores:
                    inlets[number, to].popleft().append(source[32 * detail : 32 * detail + 32])
            elif kind == "push":
                received[core] += held.pop(detail)
            else:
                while not (held[detail] if kind == "wait" else received[core][len(saved[core]) :]):
                    yield False
                saved[core] += [received[core][len(saved[core])] + core[0]] if kind == "save" else []
            yield True

    threads = {thread: run(thread[0], steps) for thread, steps in actions.items()}
    while any(moves := [next(thread, None) for thread in threads.values()]):
        pass
    return None if False in moves else saved


def line(action, name, row):
    kind, number, detail = action
    return {
        "post": f"b{detail} = got.reserve(); t{detail} = ttl.copy(pipes[{number}], b{detail})",
        "send": f"send({'early' if name == 'reader' else 'late'}, {detail}, pipes[{number}])",
        "wait": f"t{detail}.wait()",
        "push": f"b{detail}.push()",
        "save": f"count = save({row}, count)",
    }[kind]


def pipes(rng):
    grid, width = rng.choice([(2, 1), (3, 1), (1, 3), (2, 2), (3, 2)]), rng.randint(1, 2)
    cores = [(x, y) for y in range(grid[1]) for x in range(grid[0])]
    net = [random_pipe(rng, grid) for _ in range(rng.randint(1, 4))]
    depths, times = (rng.randint(2, 4), *(rng.randint(1, 3) for _ in range(3))), rng.choice([1, 2, 5])
    steps = defaultdict(list)
    for _ in range(rng.randint(1, 4)):
        transfers = [(rng.randrange(len(net)), rng.randrange(ROWS)) for _ in range(rng.randint(1, 2))]
        for core in cores:
            for name, step in steps_of(rng, core, net, transfers).items():
                steps[core, name].append(step)
    rounds = dict.fromkeys(steps, times)
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        spoil(rng, steps, rounds)
    actions, text = {}, defaultdict(list)
    for (core, name), own in steps.items():
        body = [action for step in own for action in step]
        actions[core, name] = body * max(rounds[core, name], 0)
        lines = [line(action, name, cores.index(core)) for action in body] or ["pass"]
        text[name] += [
            f"if core == {core}:",
            f"    for _ in range({rounds[core, name]}):",
            indented(lines, 2),
        ]
    counts = tuple(sum(kind == "post" for kind, *_ in actions[core, "reader"]) for core in cores)
    for core, count in zip(cores, counts, strict=True):
        if (left := count - actions[core, "writer"].count(("save", 0, 0))) > 0:
            actions[core, "writer"] += [("save", 0, 0)] * left
            text["writer"] += [
                f"for _ in range({left} * (core == {core})):",
                f"    count = save({cores.index(core)}, count)",
            ]
    saves = max(own.count(("save", 0, 0)) for own in actions.values())
    given, out = (
        small_integers(rng, (32 * ROWS, 32 * width)),
        np.zeros((32 * len(cores), 32 * width * max(saves, 1))),
    )
    saved = outcome(actions, net, depths[:2], given)
    for core, blocks in (saved or {}).items():
        for count, block in enumerate(blocks):
            out.reshape(len(cores), 32, -1, 32 * width)[cores.index(core), :, count] = block
    threads = {name: indented(lines, 2) for name, lines in text.items()}
    source = KERNEL.format(
        grid=grid, pipes=", ".join(map(str, net)), width=width, depths=depths, counts=counts, **threads
    )
    tensors = ["{}x{}xf32".format(*array.shape) for array in (given, out)]
    return Sample(
        source,
        {"arg0": given},
        {"arg1": out},
        tensors=tensors,
        targets=("interp", "ttmetal"),
        hangs=saved is None,
    )
