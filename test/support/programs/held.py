"""One thread holds waited and reserved blocks, which its loops and branches permute, duplicate and replace.

A program is a tree of steps. `_Emitter` writes it as IR, and `_Model` plays it on NumPy arrays for each core.
The model also finds how many blocks go by, and how deep the buffers must be for the program to be valid.
"""

from dataclasses import dataclass

import numpy as np

from support.builder import Kernel
from support.cases import rounded
from support.programs.sample import Sample, key, small_integers


@dataclass
class _Plan:
    """The blocks are in numbered places: the waited ones first, then the reserved."""

    rng: object
    role: str
    waited: range
    reserved: range
    is_explicit: bool
    """Whether each release is explicit. No block then has two places, so it is plain which one ends."""

    def steps(self, movable, depth):
        """Only the places in `movable` may change, since only those are carried out of the region."""
        return [self.step(movable, depth) for _ in range(self.rng.randint(1, 3) + 2 * (not depth))]

    def step(self, movable, depth):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.35 and depth < 2:
            inner = [place for place in movable if rng.random() < 0.85]
            if rng.random() < 0.5:
                trips = rng.choice([0, 1, 2, 3, 3, 4, 5, 2 if depth else 23]), rng.random() < 0.25
                return "loop", inner, trips, self.steps(inner, depth + 1)
            arms = [self.steps(inner, depth + 1) if rng.random() < 0.8 else [] for _ in range(2)]
            return "branch", inner, (rng.choice([2, 2, 3]), rng.randint(0, 1)), *arms
        side = rng.choice([side for side in (self.waited, self.reserved) if side])
        places = [place for place in movable if place in side]
        if roll < 0.6 and places:
            if self.is_explicit or rng.random() < 0.7:
                return "move", places, rng.sample(places, len(places))
            return "move", places, rng.choices(side, k=len(places))
        if roll < 0.75 and places:
            return "replace", rng.choice(places), self.operands()
        if self.role == "writer":
            return "write", rng.choice(self.waited)
        return (
            "fill",
            rng.choice(self.reserved),
            self.operands(),
            self.role == "compute" and rng.random() < 0.3,
        )

    def operands(self):
        """The places of a difference, or of one block."""
        among = [*self.waited, *self.reserved] if self.rng.random() < 0.3 else self.waited
        return self.rng.choices(among, k=self.rng.randint(1, 2)) if self.role == "compute" else []


class _Player:
    """Walks the steps. `count` numbers the thread's own copies."""

    def __init__(self, plan):
        self.plan, self.held = plan, {}

    def run(self, steps):
        plan = self.plan
        for place in [*plan.waited, *plan.reserved]:
            self.held[place] = self.acquire(place)
            if place in plan.reserved:
                self.fill(place, [place % len(plan.waited)] if plan.waited else [], False)
        self.play(steps)
        if plan.role == "writer":
            self.play([("write", place) for place in plan.waited])
        elif plan.role == "compute":
            self.play([("fill", plan.reserved[0], [place], True) for place in plan.waited])
        for place in self.held if plan.is_explicit else ():
            self.release(place)

    def play(self, steps):
        for name, *details in steps:
            getattr(self, name)(*details)

    def move(self, places, sources):
        self.held |= dict(zip(places, [self.held[source] for source in sources], strict=True))

    def replace(self, place, operands):
        """A reserved block is filled at once, perhaps from the one that it replaces."""
        if self.plan.is_explicit and not (place in self.plan.reserved and place in operands):
            self.release(place)
            self.held[place] = new = self.acquire(place)
        else:
            new = self.acquire(place)
        if place in self.plan.reserved:
            self.store(new, operands, False)
        if self.plan.is_explicit and self.held[place] is not new:
            self.release(place)
        self.held[place] = new

    def fill(self, place, operands, accumulate):
        self.store(self.held[place], operands, accumulate)


class _Model(_Player):
    """A block is a list that holds its array and its number."""

    def __init__(self, plan, core, source, dtype):
        super().__init__(plan)
        self.core, self.source, self.dtype = core, source, dtype
        self.index = self.taken = 0
        self.made, self.pinned, self.depths = [], [], [1, 1]

    def next_input(self):
        self.taken += 1
        return self.source(self.core, self.taken - 1)

    def acquire(self, place):
        alive = [block for held in (self.held, *self.pinned) for block in held.items()]
        if place in self.plan.waited:
            numbers = {block[1] for at, block in alive if at in self.plan.waited}
            self.depths[0] = max(self.depths[0], len(numbers) + 1)
            return [self.next_input(), self.taken]
        # The consumer gets blocks in reserve order, so all that are newer than a held one stay too.
        oldest = min((block[1] for at, block in alive if at in self.plan.reserved), default=len(self.made))
        self.depths[1] = max(self.depths[1], len(self.made) - oldest + 1)
        self.made.append([None, len(self.made)])
        return self.made[-1]

    def release(self, place):
        pass

    def store(self, block, operands, accumulate):
        values = [self.held[place][0] for place in operands] or [self.next_input()]
        value = values[0] - values[1] if len(values) > 1 else values[0]
        block[0] = rounded(value + block[0] if accumulate else value, self.dtype).astype(np.float64)
        # Sums must stay exact, or targets that round differently would disagree.
        if np.abs(value).max() > 120 or np.abs(block[0]).max() > 120:
            raise OverflowError

    def write(self, place):
        self.made.append(self.held[place])

    def loop(self, places, trips, body):
        outer = self.index
        self.pinned.append({at: block for at, block in self.held.items() if at not in places})
        for index in range(trips[0] + self.core * trips[1]):
            self.index = index
            self.play(body)
        self.pinned.pop()
        self.index = outer

    def branch(self, places, condition, first, second):
        self.play(first if (self.index + self.core) % condition[0] == condition[1] else second)


class _Emitter(_Player):
    def __init__(self, plan, kernel, buffers, tensors):
        super().__init__(plan)
        self.thread, self.buffers, self.tensors = getattr(kernel, plan.role), buffers, tensors
        self.core, self.index = self.thread.core("x"), self.thread.index(0)
        self.count = [] if plan.role == "compute" else [self.index]

    def acquire(self, place):
        waits = place in self.plan.waited
        return self.thread.wait(self.buffers[0]) if waits else self.thread.reserve(self.buffers[1])

    def release(self, place):
        waits = place in self.plan.waited
        return self.thread.pop(self.buffers[0]) if waits else self.thread.push(self.buffers[1])

    def next_start(self, block):
        (number,) = self.count
        self.count = [self.thread.arith("addi", number, 1)]
        return _start(self.thread, block, number)

    def store(self, block, operands, accumulate):
        if self.plan.role == "reader":
            self.thread.read(self.tensors[0], self.next_start(block), block)
            return
        values = [self.held[place] for place in operands]
        self.thread.store(
            self.thread.binary("sub", *values) if len(values) > 1 else values[0], block, accumulate
        )

    def write(self, place):
        self.thread.write(self.held[place], self.tensors[1], self.next_start(self.held[place]))

    def carried(self, places):
        return [*(self.held[place] for place in places), *self.count]

    def receive(self, places, values):
        self.held |= dict(zip(places, values, strict=False))
        self.count = values[len(places) :]

    def loop(self, places, trips, body):
        thread, outer = self.thread, self.index
        stop = thread.arith("addi", trips[0], self.core) if trips[1] else trips[0]
        with thread.loop(stop, self.carried(places)) as loop:
            self.index = loop.index
            self.receive(places, loop.carried)
            self.play(body)
            loop.yields = self.carried(places)
        self.index = outer
        self.receive(places, loop.results)

    def branch(self, places, condition, first, second):
        thread, before = self.thread, self.carried(places)
        phase = thread.arith("remsi", thread.arith("addi", self.index, self.core), condition[0])
        with thread.branch(thread.compare("eq", phase, condition[1])) as branch:
            self.play(first)
            branch.yields = self.carried(places)
            thread.otherwise(branch)
            self.receive(places, before)
            self.play(second)
            branch.yields = self.carried(places)
        self.receive(places, branch.results)


def _start(thread, block, number):
    """Each core has a row of blocks in each tensor."""
    return [thread.core("x"), thread.arith("muli", number, block.shape[1])]


def _stream(thread, counts):
    """A loop that runs each core's own number of times."""
    return thread.loop(
        thread.arith("addi", counts[0], thread.arith("muli", thread.core("x"), counts[-1] - counts[0]))
    )


def held_blocks(rng):
    while True:
        try:
            return _attempt(rng)
        except OverflowError:
            continue


def _attempt(rng):
    role = rng.choice(["compute", "compute", "reader", "writer"])
    waited = 0 if role == "reader" else rng.randint(1, 3)
    reserved = 0 if role == "writer" else rng.randint(1, 3)
    plan = _Plan(rng, role, range(waited), range(waited, waited + reserved), rng.random() < 0.3)
    steps = plan.steps(list(range(waited + reserved)), 0)
    cores, tiles, dtype = rng.randint(1, 2), rng.choice([1, 1, 2]), rng.choice(["f32", "bf16"])
    width, blocks = 32 * tiles, {}

    def source(core, number):
        return blocks.setdefault((core, number), small_integers(rng, (32, width)))

    models = [_Model(plan, core, source, dtype) for core in range(cores)]
    for model in models:
        model.run(steps)
    taken, made = [model.taken for model in models], [len(model.made) for model in models]
    depths = [max(model.depths[side] for model in models) + rng.randint(0, 1) for side in (0, 1)]
    if sum(depths) * tiles > 24:
        raise OverflowError

    kernel = Kernel((cores, 1))
    tensors = [kernel.tensor((32 * cores, width * max(counts)), dtype) for counts in (taken, made)]
    if role == "compute":
        buffers = [kernel.buffer((1, tiles), dtype, depth) for depth in depths]
    else:
        buffers = [kernel.buffer((1, tiles), dtype, depths[role == "reader"])] * 2
    _Emitter(plan, kernel, buffers, tensors).run(steps)
    reader, writer = kernel.reader, kernel.writer
    if role != "reader":
        with _stream(reader, taken) as loop:
            reader.read(tensors[0], _start(reader, buffers[0], loop.index), reader.reserve(buffers[0]))
    if role != "writer":
        with _stream(writer, made) as loop:
            writer.write(writer.wait(buffers[1]), tensors[1], _start(writer, buffers[1], loop.index))

    given = np.block([[source(core, number) for number in range(max(taken))] for core in range(cores)])
    unwritten = [np.zeros((32, width))] * max(made)
    rows = [([block[0] for block in model.made] + unwritten)[: max(made)] for model in models]
    return Sample(kernel.text(), {key(tensors[0]): given}, {key(tensors[1]): np.block(rows)})
