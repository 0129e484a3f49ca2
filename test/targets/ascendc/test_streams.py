"""Streams of small blocks, which `ttl-widen-blocks` merges, and the inputs that bypass L2."""

import random
from contextlib import contextmanager

import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import CASES, check, module_of


def random_stream(rng):
    """Each core takes some rows of blocks, and each thread counts them in its own way."""
    k, shape, is_down = Kernel(grid=(2, 1)), rng.choice([(1, 1), (1, 1), (1, 2), (2, 1)]), rng.random() < 0.3
    lines, run, dtype = rng.randint(1, 3), rng.choice([4, 12, 16, 23, 37]), rng.choice(["bf16", "f32"])
    fewer = rng.choice([0, 0, 2])
    blocks = (2 * lines, run)[:: -1 if is_down else 1]
    size = [32 * n * each - rng.choice([0, 0, 5]) for n, each in zip(blocks, shape, strict=True)]

    @contextmanager
    def visit(t):
        """The second core has `fewer` blocks in each line."""
        count = t.arith("subi", run, t.arith("muli", t.core("x"), fewer))

        def starts(line, along):
            place = (t.arith("addi", t.arith("muli", t.core("x"), lines), line), along)[
                :: -1 if is_down else 1
            ]
            return [t.arith("muli", n, each) for n, each in zip(place, shape, strict=True)]

        style = rng.choice(["nest", "guard"] + ["flat"] * (not fewer))
        if style == "flat":
            with t.loop(lines * run) as loop:
                yield starts(t.arith("divsi", loop.index, run), t.arith("remsi", loop.index, run))
        elif style == "nest":
            with t.loop(lines) as outer, t.loop(count) as inner:
                yield starts(outer.index, inner.index)
        else:
            with t.loop(lines) as outer, t.loop(40) as inner, t.branch(t.compare("slt", inner.index, count)):
                yield starts(outer.index, inner.index)

    x, y, middle, out = (k.buffer(shape, dtype, rng.randint(1, 3)) for _ in range(4))
    with visit(k.reader) as at:
        for buffer in (x, y):
            k.reader.read(k.tensor(size, dtype), at, k.reader.reserve(buffer))
    c = k.compute
    half = c.fill(0.5, shape, dtype)
    with visit(c):
        c.store(c.binary("max", c.wait(x), half), c.reserve(middle))
        c.store(c.binary("mul", c.wait(middle), c.wait(y)), c.reserve(out))
    with visit(k.writer) as at:
        k.writer.write(k.writer.wait(out), k.tensor(size, dtype), at)
    return k


@pytest.mark.parametrize("seed", range(8))
def test_random_streams(seed):
    check(random_stream(random.Random(seed)), "ascendc", tolerance=1e-2)


def test_a_stream_of_single_tiles_nears_the_memory_bound():
    module = ttl.load(CASES / "bench" / "stream.mlir")
    assert ttl.run(ttl.compile(module, "ascendc")).stats["model_cycles"] <= 230_000
    plain = ttl.compile(module, "ascendc", optimize=False).files["kernel.cpp"]
    assert "1024 * sizeof" in plain
    assert "SetL2CacheHint" not in plain


def test_only_an_input_that_is_read_once_bypasses_l2():
    """Both cores read all of the second tensor, and each reads its one tile of the third twice."""
    k = Kernel(grid=(2, 1))
    x, r, w = k.buffer(), k.reader, k.writer
    own, shared, repeated, out = (k.tensor((64, 64)) for _ in range(4))
    with r.loop(2) as loop:
        block = r.reserve(x)
        r.read(own, [r.core("x"), loop.index], block)
        r.read(shared, [0, loop.index], block)
        r.read(repeated, [r.core("x"), 0], block)
    with w.loop(2) as loop:
        w.write(w.wait(x), out, [w.core("x"), loop.index])
    lines = ttl.compile(module_of(k), "ascendc").files["kernel.cpp"].splitlines()
    bound = [number for number, line in enumerate(lines) if "SetGlobalBuffer" in line]
    assert ["CACHE_MODE_DISABLE" in lines[number + 1] for number in bound] == [True, False, False, False]
