"""Random programs of waits, reserves, uses, releases, loops and branches.

One thread is wild; the others feed and drain it as many blocks as it takes and makes, or now and then one
more or fewer. So many programs deadlock, by their counts, their order or their block_count.
"""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

from hypothesis import strategies as st

from support.builder import Buffer, Kernel, Value


def protocols():
    """A hypothesis strategy for Kernels."""
    return st.randoms(use_true_random=False).map(random_protocol)


def random_protocol(rng):
    kernel = Kernel()
    shape, dtype = rng.choice([(1, 1), (1, 1), (1, 2), (2, 2)]), rng.choice(["f32", "f32", "bf16"])

    def buffers(most):
        return [
            kernel.buffer(shape, dtype, rng.choice([1, 2, 3, 3, 4, 4, 5, 8]))
            for _ in range(rng.randint(1, most))
        ]

    role = rng.choice(["compute", "compute", "compute", "reader", "writer"])
    ins = [] if role == "reader" else buffers(rng.choice([1, 2]))
    outs = [] if role == "writer" else buffers(rng.choice([1, 1, 2]))
    own = buffers(1) if role == "compute" and rng.random() < 0.2 else []
    wild = _Wild(rng, kernel, getattr(kernel, role), ins, outs, own)
    wild.body([], [()], 0)
    for ends, stream in ((ins, _feed), (outs, _drain)):
        counts = [max(0, wild.counts[b] + (rng.choice([-1, 1]) if rng.random() < 0.03 else 0)) for b in ends]
        stream(kernel, ends, counts)
    return kernel


def _streams(kernel, thread, buffers, counts):
    """Takes the buffers in turn, each until its count is reached."""
    tensors = [kernel.row_of(buffer, count) for buffer, count in zip(buffers, counts, strict=True)]
    with thread.loop(max(counts, default=0)) as loop:
        for buffer, tensor, count in zip(buffers, tensors, counts, strict=True):
            with thread.branch(thread.compare("slt", loop.index, count)):
                yield buffer, tensor, kernel.starts(thread, buffer, loop.index)


def _feed(kernel, buffers, counts):
    for buffer, tensor, starts in _streams(kernel, kernel.reader, buffers, counts) if buffers else ():
        kernel.reader.reserve(buffer)
        kernel.reader.read(tensor, starts, buffer)


def _drain(kernel, buffers, counts):
    for buffer, tensor, starts in _streams(kernel, kernel.writer, buffers, counts) if buffers else ():
        kernel.writer.wait(buffer)
        kernel.writer.write(buffer, tensor, starts)


@dataclass(eq=False)
class _Item:
    """A value in scope. `buffer` is None for a computed one."""

    value: Value
    buffer: Buffer = None
    reserved: bool = False
    written: bool = False


class _Wild:
    def __init__(self, rng, kernel, thread, ins, outs, own):
        self.rng, self.kernel, self.thread = rng, kernel, thread
        self.ins, self.outs, self.own = ins, outs, own
        self.computes = thread is kernel.compute
        self.counts = Counter()
        self.loops = []

    def body(self, outer, iterations, depth, keep=None):
        """This region runs with the loop indices in `iterations`. Gives a block of `keep`, if asked."""
        rng, mine = self.rng, []
        for _ in range(rng.randint(2, 9) if depth == 0 else rng.randint(1, 5)):
            items, roll = outer + mine, rng.random()
            if roll < 0.3 and self.ins:
                mine.append(self.acquire(rng.choice(self.ins), False, iterations))
            elif roll < 0.42 and self.outs:
                mine.append(self.acquire(rng.choice(self.outs), True, iterations))
            elif roll < 0.7:
                self.use(items, mine, iterations)
            elif roll < 0.8:
                self.release(outer, mine)
            elif depth < 2:
                mine += (self.loop if rng.random() < 0.6 else self.branch)(outer, mine, iterations, depth)
        kept = keep and self.carry(keep, outer + mine, iterations)
        rng.shuffle(mine)
        for item in mine:
            if item.reserved and not item.written and item is not kept:
                self.fill(item, outer + mine)
            elif item.buffer and not item.reserved and item is not kept and rng.random() < 0.6:
                self.emit(item, iterations)
        return kept

    def acquire(self, buffer, reserved, iterations):
        self.counts[buffer] += len(iterations)
        return _Item((self.thread.reserve if reserved else self.thread.wait)(buffer), buffer, reserved)

    def expression(self, items):
        readable = [item.value for item in items if item.written or not item.reserved]
        if not readable:
            buffer = self.kernel.buffers[0]
            return self.thread.fill(self.rng.randint(1, 9), buffer.shape, buffer.dtype)
        a, b = self.rng.choice(readable), self.rng.choice(readable)
        return a if a is b else self.thread.binary(self.rng.choice(["sub", "add", "max"]), a, b)

    def place(self, buffer):
        """A new tensor, and the place in it for this iteration of the loops."""
        number, blocks = self.thread.index(0), 1
        for index, trips in self.loops:
            number, blocks = (
                self.thread.arith("addi", self.thread.arith("muli", number, trips), index),
                blocks * trips,
            )
        return self.kernel.row_of(buffer, blocks), self.kernel.starts(self.thread, buffer, number)

    def fill(self, item, items):
        if self.computes:
            self.thread.store(self.expression(items), item.value, accumulate=self.rng.random() < 0.2)
        else:
            self.thread.read(*self.place(item.buffer), item.value)
        item.written = True

    def emit(self, item, iterations):
        """Makes a value show in the output."""
        if not self.computes:
            self.thread.write(item.value, *self.place(item.buffer))
            return
        out = self.rng.choice(self.outs)
        self.thread.store(item.value, self.acquire(out, True, iterations).value)
        if self.rng.random() < 0.5:
            self.thread.push(out)

    def use(self, items, mine, iterations):
        rng = self.rng
        targets = [item for item in items if item.reserved and (item.written or item in mine)]
        sources = [item for item in items if not item.reserved]
        if targets and rng.random() < 0.5:
            self.fill(rng.choice(targets), items)
        elif self.own and rng.random() < 0.5:
            self.thread.store(self.expression(items), self.thread.reserve(self.own[0]))
            mine.append(_Item(self.thread.wait(self.own[0]), self.own[0]))
        elif self.computes:
            mine.append(_Item(self.expression(items)))
            if rng.random() < 0.6:
                self.emit(mine[-1], iterations)
        elif sources:
            self.emit(rng.choice(sources), iterations)

    def release(self, outer, mine):
        """Mostly of a block of this region, which is then out of use; now and then of any block."""
        careless = self.rng.random() < 0.1
        held = [item for item in (outer + mine if careless else mine) if item.buffer]
        if held:
            item = self.rng.choice(held)
            if item.reserved and not item.written:
                self.fill(item, outer + mine)
            (self.thread.push if item.reserved else self.thread.pop)(item.buffer)
            if item in mine:
                mine.remove(item)

    def carry(self, like, items, iterations):
        """What a region yields in place of `like`: mostly a new block of its buffer, or else any value."""
        if like.buffer in self.ins and (not self.computes or self.rng.random() < 0.7):
            block = self.acquire(like.buffer, False, iterations)
            self.emit(
                _Item(self.expression([*items[-1:], block]))
                if self.computes
                else items[-1]
                if items and not items[-1].reserved
                else block,
                iterations,
            )
            return block
        return _Item(self.expression(items))

    def _carried(self, mine):
        choices = [item for item in mine if not item.reserved and (self.computes or item.buffer)]
        return self.rng.choice(choices) if choices and self.rng.random() < 0.5 else None

    def loop(self, outer, mine, iterations, depth):
        trips, start = self.rng.choice([0, 1, 2, 3, 3, 4, 5, 7, 40 if depth == 0 else 2]), self._carried(mine)
        if start and (not self.computes or self.rng.random() < 0.8):
            mine.remove(start)
        with self.thread.loop(trips, [start.value] if start else []) as loop, self._inside(loop.index, trips):
            inner = outer + mine + [_Item(value, start.buffer) for value in loop.carried]
            kept = self.body(
                inner, [(*iteration, i) for iteration in iterations for i in range(trips)], depth + 1, start
            )
            loop.yields = [kept.value] if start else []
        return [_Item(value, None if self.computes else start.buffer) for value in loop.results]

    def branch(self, outer, mine, iterations, depth):
        thread, rng = self.thread, self.rng
        index = self.loops[-1][0] if self.loops else thread.core("x")
        modulus, bound = rng.choice([2, 3, 100]), rng.randint(0, 2)
        condition = thread.compare("slt", thread.arith("remsi", index, modulus), bound)
        taken = [
            iteration for iteration in iterations if (iteration[-1] if iteration else 0) % modulus < bound
        ]
        like = self._carried(mine) if self.computes else None
        with thread.branch(condition) as branch:
            kept = self.body(outer + mine, taken, depth + 1, like)
            branch.yields = [kept.value] if like else []
            if like or rng.random() < 0.5:
                thread.otherwise(branch)
                kept = self.body(
                    outer + mine,
                    [iteration for iteration in iterations if iteration not in taken],
                    depth + 1,
                    like,
                )
                branch.yields = [kept.value] if like else []
        return [_Item(value) for value in branch.results]

    @contextmanager
    def _inside(self, index, trips):
        self.loops.append((index, max(trips, 1)))
        yield
        self.loops.pop()
