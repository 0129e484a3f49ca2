"""Random writers that hold a few blocks, and pass them through loops and branches while others go by."""

from support.builder import Kernel


def random_carrier(rng):
    """A valid Kernel. Every block that it writes goes to a place of its own, so any mix-up shows."""
    kernel, slots = Kernel(), rng.randint(1, 3)
    buffer = kernel.buffer(rng.choice([(1, 1), (1, 2)]), "f32", slots + rng.randint(1, 3))
    writer, waits = kernel.writer, [slots]

    def write(block, number, iterations):
        writer.write(block, kernel.row_of(buffer, max(iterations) + 1), kernel.starts(writer, buffer, number))

    def steps(held, number, iterations, depth):
        """`number` counts the iterations of all the loops around. This region runs for `iterations`."""
        held = list(held)
        for _ in range(rng.randint(1, 3)):
            roll, slot = rng.random(), rng.randrange(slots)
            if roll < 0.5 or depth == 2:
                waits[0] += len(iterations)
                passing = writer.wait(buffer)
                if rng.random() < 0.5:
                    passing, held[slot] = held[slot], passing
                write(passing, number, iterations)
            elif roll < 0.75 or len({iteration % 2 for iteration in iterations}) < 2:
                trips = rng.randint(1, 4)
                with writer.loop(trips, held) as loop:
                    inner = writer.arith("addi", writer.arith("muli", number, trips), loop.index)
                    each = [iteration * trips + i for iteration in iterations for i in range(trips)]
                    loop.yields = steps(loop.carried, inner, each, depth + 1)
                held = list(loop.results)
            else:
                with writer.branch(writer.compare("eq", writer.arith("remsi", number, 2), 0)) as branch:
                    branch.yields = steps(held, number, [t for t in iterations if t % 2 == 0], depth + 1)
                    writer.otherwise(branch)
                    branch.yields = steps(held, number, [t for t in iterations if t % 2], depth + 1)
                held = list(branch.results)
        return rng.sample(held, slots) if rng.random() < 0.4 else held

    zero = writer.index(0)
    for block in steps([writer.wait(buffer) for _ in range(slots)], zero, [0], 0):
        write(block, zero, [0])
    kernel.feed(buffer, blocks=waits[0])
    return kernel
