"""A tensor is updated in place, and only the buffers keep each read and write of a tile in order."""

from contextlib import contextmanager

import numpy as np

from support.builder import Kernel
from support.programs.sample import Sample, key, small_integers


def in_place(rng):
    """Result i goes to tile i + `shift`: to a tile that has been read, or to one that will be read back.

    The reader can get only as far ahead of the writer as both buffers hold, so a larger shift is in order.
    """
    cores, keeps_first, computes = rng.randint(1, 2), rng.random() < 0.5, rng.random() < 0.7
    lead, group, groups = rng.randint(0, 1), rng.randint(1, 3), rng.choice([2, 3, 5, 16])
    order, depth_out = rng.sample(range(group), group), rng.randint(1, 3)
    depth_in = keeps_first + group + rng.randint(0, 1)
    ahead = depth_in - keeps_first + (depth_out + group - 1 if computes else group - 1)
    shift = rng.choice([0, -1, ahead, ahead, ahead + 1]) if group == 1 else ahead + rng.randint(0, 1)
    results, first = lead + group * groups, 1

    kernel = Kernel((cores, 1))
    x = kernel.tensor((32 * cores, 32 * (first + results + max(shift, 0))), "f32")
    source = kernel.buffer(dtype="f32", count=depth_in)
    reader, writer = kernel.reader, kernel.writer
    with reader.loop(first + results, start=first - keeps_first) as loop:
        reader.read(x, [reader.core("x"), loop.index], reader.reserve(source))

    def write(block, number):
        writer.write(block, x, [writer.core("x"), writer.arith("addi", number, first + shift)])

    thread = kernel.compute if computes else writer
    out = kernel.buffer(dtype="f32", count=depth_out) if computes else None
    kept = thread.wait(source) if keeps_first else None

    def emit(block, number):
        if computes:
            result = thread.reserve(out)
            thread.store(thread.binary("add", block, kept) if kept else thread.unary("neg", block), result)
        else:
            write(block, number)

    @contextmanager
    def each_group():
        with thread.loop(results, start=lead, step=group) as loop:
            yield loop.index

    if lead:
        emit(thread.wait(source), 0)
    with each_group() as start:
        blocks = [thread.wait(source) for _ in range(group)]
        for place, chosen in enumerate(order):
            emit(blocks[chosen], thread.arith("addi", start, place))
    if computes:
        with writer.loop(results) as loop:
            write(writer.wait(out), loop.index)
    elif kept:
        writer.write(kept, x, [writer.core("x"), 0])

    given = small_integers(rng, x.shape)
    tiles = np.hsplit(given, x.tiles[1])
    base = tiles[0]
    for start, picks in [(0, [0] * lead), *((at, order) for at in range(lead, results, group))]:
        for place, tile in enumerate([tiles[first + start + pick] for pick in picks]):
            tiles[first + start + place + shift] = (tile + base if kept else -tile) if computes else tile
    tiles[0] = base if kept and not computes else tiles[0]
    return Sample(kernel.text(), {key(x): given}, {key(x): np.hstack(tiles)})
