"""Batched loops on the host model, which faults on a deadlock, a race and a window past a ring's end."""

import json
import random
import re
from contextlib import ExitStack, contextmanager

import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.protocols import random_protocol
from support.running import CASES, assert_same, module_of
from ttl_compiler.targets.ttmetal.batching import planning
from ttl_compiler.targets.ttmetal.costs import COSTS, SIMPLE_SFPU_CALLS


def run(source, **options):
    """The compiled kernel and its statistics, once it has matched the interpreter."""
    module = module_of(source)
    with ttl.collect_diagnostics():
        compiled = ttl.compile(module, "ttmetal", **options)
        result = ttl.run(compiled)
        assert_same(result, ttl.run(module, result.inputs), 3e-2)
    return compiled, result.stats


def largest(compiled, thread):
    """The most tiles that a thread takes at once."""
    return max(
        map(int, re.findall(r"cb_(?:wait_front|reserve_back)\(\w+, (\d+)\)", compiled.files[f"{thread}.cpp"]))
    )


def ring_tiles(compiled):
    return [buffer["tiles"] for buffer in json.loads(compiled.files["program.json"])["buffers"]]


def mapping(kernel, source, target, iterations):
    """The compute thread negates `iterations` blocks."""
    with kernel.compute.loop(iterations):
        block, result = kernel.compute.wait(source), kernel.compute.reserve(target)
        kernel.compute.store(kernel.compute.unary("neg", block), result)


def stream(iterations, count=2):
    k = Kernel()
    x, y, out = (k.buffer(count=count) for _ in range(3))
    k.feed(x, y, blocks=iterations)
    k.drain(out, blocks=iterations)
    with k.compute.loop(iterations):
        a, b, result = k.compute.wait(x), k.compute.wait(y), k.compute.reserve(out)
        k.compute.store(k.compute.binary("sub", a, b), result)
    return k


@pytest.mark.parametrize("iterations", [256, 211])
def test_a_stream_needs_fewer_cycles_calls_and_sections(iterations):
    (_, before), (_, after) = run(stream(iterations), optimize=False), run(stream(iterations))
    assert before["model_cycles"] > 4 * after["model_cycles"]
    assert before["cb_calls"] + before["noc_barriers"] > 8 * (after["cb_calls"] + after["noc_barriers"])
    assert before["dst_sections"] > 4 * after["dst_sections"]


@pytest.mark.parametrize("count", [2, 8])
def test_without_growth_batches_fit_the_declared_rings(count):
    compiled, _ = run(stream(50, count), grow_rings=False)
    assert ring_tiles(compiled) == [count] * 3
    assert largest(compiled, "reader") > 1


def test_a_writer_does_not_wait_for_a_slow_reader_to_finish():
    k = Kernel()
    x = k.buffer((1, 4))
    tensor = k.row_of(x, 10)
    for block in range(10):
        k.reader.read(tensor, [0, 4 * block], k.reader.reserve(x))
    k.drain(x, blocks=10)
    assert largest(run(k)[0], "writer") == 4


def test_rings_leave_a_nearly_full_l1_to_the_lowering():
    k = stream(256)
    spare = k.buffer(count=660)
    k.reader.read(k.row_of(spare, 1), [0, 0], k.reader.reserve(spare))
    k.compute.wait(spare)
    with ttl.collect_diagnostics():
        assert ring_tiles(ttl.compile(module_of(k), "ttmetal")) == [2, 2, 2, 660]


def test_guards_become_trip_counts_that_differ_between_cores():
    compiled, _ = run(CASES / "sync/uneven_grid.mlir")
    assert largest(compiled, "reader") > 4
    assert "if (" not in compiled.files["reader.cpp"]


@pytest.mark.parametrize("name", ["math/rank3_blocks", "bench/stream"])
def test_input_that_no_pass_has_prepared_is_left_alone(name):
    module = ttl.load(CASES / f"{name}.mlir")
    assert ttl.run_passes(module, "ttl-batch-loops").is_structurally_equivalent(module)


def test_a_matmul_sum_stays_in_dst_while_its_reader_is_batched():
    k = Kernel()
    a, b, out = k.buffer(), k.buffer(), k.buffer()
    k.feed(a, b, blocks=24)
    k.drain(out, blocks=1)
    total = k.compute.reserve(out)
    with k.compute.loop(24):
        k.compute.store(k.compute.matmul(k.compute.wait(a), k.compute.wait(b)), total, accumulate=True)
    compiled, stats = run(k)
    assert largest(compiled, "reader") > 1
    assert stats["dst_sections"] == 1


def summed(c, a, b, held, result):
    with c.loop(3):
        c.store(c.matmul(a, b), result, accumulate=True)


def spilled(c, a, b, held, result):
    def tree(depth, factor):
        if not depth:
            return c.scale(c.binary("sub", a, b), factor)
        return c.binary(
            "min" if depth % 2 else "max", tree(depth - 1, factor), tree(depth - 1, factor + depth)
        )

    c.store(c.binary("add", c.matmul(a, held), tree(4, 0.5)), result)


BODIES = {
    "held": lambda c, a, b, held, result: c.store(c.binary("add", c.binary("mul", a, held), b), result),
    "transposed": lambda c, a, b, held, result: c.store(c.binary("sub", c.transpose(a), b), result),
    "matmul": lambda c, a, b, held, result: c.store(c.binary("add", c.matmul(a, held), b), result),
    "summed": summed,
    "spilled": spilled,
}


@pytest.fixture
def eager(monkeypatch):
    """Makes every plan seem as fast, so that the one with the fewest calls wins."""
    monkeypatch.setattr(planning, "cycles", lambda *loads: 0)


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_each_iteration_of_a_compute_batch_finds_its_own_tiles(body, eager):
    k = Kernel()
    x, y, gain, out = (k.buffer((2, 2)) for _ in range(4))
    k.feed(gain, blocks=1)
    k.feed(x, y, blocks=11)
    k.drain(out, blocks=11)
    c = k.compute
    held = c.wait(gain)
    with c.loop(11):
        body(c, c.wait(x), c.wait(y), held, c.reserve(out))
    assert largest(run(k)[0], "compute") > 4


def test_reductions_and_broadcasts_of_a_batch_share_sections(eager):
    k = Kernel()
    x, column, out, sums = k.buffer((1, 2)), k.buffer(), k.buffer((1, 2)), k.buffer()
    k.feed(x, column, blocks=8)
    k.drain(out, sums, blocks=8)
    c = k.compute
    with c.loop(8):
        a, b, result, total = c.wait(x), c.wait(column), c.reserve(out), c.reserve(sums)
        c.store(c.binary("mul", a, c.broadcast(b, [1], (1, 2))), result)
        c.store(c.reduce("sum", a, [1]), total)
    assert run(k)[1]["dst_sections"] < 16


def updating(iterations, place, count=1):
    """Iteration i reads tile i of a tensor, and writes its negative to its tile `place(thread, i)`."""
    k = Kernel()
    x, out = k.buffer(count=count), k.buffer(count=count)
    tensor = k.row_of(x, iterations + 8)
    with k.reader.loop(iterations) as loop:
        k.reader.read(tensor, [0, loop.index], k.reader.reserve(x))
    mapping(k, x, out, iterations)
    with k.writer.loop(iterations) as loop:
        k.writer.write(k.writer.wait(out), tensor, [0, place(k.writer, loop.index)])
    return k


def test_an_update_in_place_is_batched():
    compiled, _ = run(updating(64, lambda _, i: i))
    assert min(largest(compiled, "reader"), largest(compiled, "writer")) > 2


def test_rings_do_not_grow_where_they_order_a_read_after_a_write():
    compiled, _ = run(updating(64, lambda thread, i: thread.arith("addi", i, 5)))
    assert ring_tiles(compiled) == [1, 1]


@pytest.mark.parametrize(("period", "batched"), [(3, False), (64, True)])
def test_writes_overlap_only_if_no_tile_is_written_twice(period, batched):
    k = Kernel()
    x = k.buffer()
    k.feed(x, blocks=64)
    with k.writer.loop(64) as loop:
        place = k.writer.arith("remsi", k.writer.arith("muli", loop.index, 5), period)
        k.writer.write(k.writer.wait(x), k.row_of(x, period), [0, place])
    assert (largest(run(k)[0], "writer") > 1) == batched


def test_a_thread_reads_back_what_it_wrote_in_the_iteration_before():
    k = Kernel()
    x, out = k.buffer(count=8), k.buffer(count=8)
    tensor, t = k.row_of(x, 34), k.reader
    t.read(tensor, [0, 0], t.reserve(x))
    with t.loop(32) as loop:
        following = t.arith("addi", loop.index, 1)
        t.write(t.wait(out), tensor, [0, following])
        t.read(tensor, [0, following], t.reserve(x))
    t.write(t.wait(out), tensor, [0, 33])
    mapping(k, x, out, 33)
    assert largest(run(k)[0], "reader") == 1


@pytest.mark.parametrize("lead", [1, 3, 9])
def test_a_loop_that_feeds_back_takes_no_more_than_is_under_way(lead):
    """The reader needs a token from the compute thread for each block, but for the first `lead`."""
    k = Kernel()
    x, tokens, out = k.buffer(count=lead), k.buffer(count=lead), k.buffer()
    tensor, t, c = k.row_of(x, 40 + lead), k.reader, k.compute
    with t.loop(lead) as loop:
        t.read(tensor, [0, loop.index], t.reserve(x))
    with t.loop(40 + lead, start=lead) as loop:
        t.wait(tokens)
        t.read(tensor, [0, loop.index], t.reserve(x))
    with c.loop(40):
        block, token, result = c.wait(x), c.reserve(tokens), c.reserve(out)
        c.store(block, token)
        c.store(c.unary("neg", block), result)
    mapping(k, x, out, lead)
    k.drain(out, blocks=40 + lead)
    assert min(lead, 2) <= largest(run(k)[0], "reader") <= lead


class RandomNests:
    """Three threads that visit a core's share of a grid of blocks, each with loops of its own kind."""

    def __init__(self, rng):
        self.rng = rng
        self.kernel = k = Kernel(rng.choice([(1, 1), (1, 1), (2, 1), (3, 2), (4, 3)]))
        self.blocks = rng.choice([1, 2, 3, 5, 8]), rng.choice([2, 4, 7, 12, 19, 37])
        self.shape, dtype = rng.choice([(1, 1), (1, 1), (1, 2), (2, 1)]), rng.choice(["bf16", "f32"])
        x, y, out = (k.buffer(self.shape, dtype, rng.choice([2, 2, 3, 5])) for _ in range(3))
        size = [32 * blocks * tiles for blocks, tiles in zip(self.blocks, self.shape, strict=True)]
        first, second = k.tensor(size, dtype), k.tensor(size, dtype)
        passes, has_header = rng.choice([1, 1, 3]), rng.random() < 0.3
        result = first if passes == 1 and not has_header and rng.random() < 0.3 else k.tensor(size, dtype)
        y = rng.choice([x, y, y])
        t, c, w = k.reader, k.compute, k.writer
        with t.loop(passes):
            if has_header:
                t.read(second, [0, 0], t.reserve(x))
            with self.nest(t) as starts:
                t.read(first, starts, t.reserve(x))
                t.read(second, starts, t.reserve(y))
        with c.loop(passes):
            if has_header:
                c.wait(x)
            with self.nest(c):
                self.arithmetic(x, y, out)
        with w.loop(passes), self.nest(w) as starts:
            w.write(w.wait(out), result, starts)

    def arithmetic(self, x, y, out):
        c, kind = self.kernel.compute, self.rng.choice(["fused", "accumulated", "own buffer"])
        result, a = c.reserve(out), c.wait(x)
        if kind == "accumulated":
            c.store(c.unary("neg", a), result)
            c.store(c.wait(y), result, accumulate=True)
            return
        if kind == "own buffer":
            own = self.kernel.buffer(self.shape, out.dtype, 1)
            kept = c.reserve(own)
            c.store(c.unary("abs", a), kept)
            a = c.wait(own)
        c.store(c.binary("max", c.binary("sub", a, c.wait(y)), c.scale(a, 0.5)), result)

    @contextmanager
    def nest(self, t):
        """Gives the starts of the block of each iteration."""
        kind = self.rng.choice(["guards inside", "guard each", "one guard", "bounds", "flat", "carried"])
        each = [
            -(-blocks // cores) for blocks, cores in zip(self.blocks, self.kernel.grid[::-1], strict=True)
        ]
        firsts = [t.arith("muli", t.core(axis), n) for axis, n in zip("yx", each, strict=True)]
        stops = [
            t.arith("minsi", t.arith("addi", *pair), n)
            for *pair, n in zip(firsts, each, self.blocks, strict=True)
        ]
        with ExitStack() as scopes:
            if kind in ("flat", "carried"):
                counts = [
                    t.arith("maxsi", t.arith("subi", *pair), 0) for pair in zip(stops, firsts, strict=True)
                ]
                carry = [t.index(0)] * (kind == "carried")
                loop = scopes.enter_context(t.loop(t.arith("muli", *counts), carry))
                iteration = loop.carried[0] if carry else loop.index
                loop.yields = [t.arith("addi", value, 1) for value in loop.carried]
                parts = [t.arith(name, iteration, counts[1]) for name in ("divsi", "remsi")]
                places = [t.arith("addi", *pair) for pair in zip(firsts, parts, strict=True)]
            elif kind == "bounds":
                places = [
                    scopes.enter_context(t.loop(b, start=a)).index for a, b in zip(firsts, stops, strict=True)
                ]
            else:
                places, tests = [], []
                for first, n, blocks in zip(firsts, each, self.blocks, strict=True):
                    counter = scopes.enter_context(t.loop(2 * n + 1, start=1, step=2)).index
                    doubled = t.arith("addi", t.arith("muli", first, 2), counter)
                    places.append(t.arith("divsi", doubled, 2))
                    forms = [("slt", doubled, 2 * blocks), ("sge", 2 * blocks - 1, doubled)]
                    tests.append(t.compare(*self.rng.choice(forms)))
                    if kind == "guard each":
                        scopes.enter_context(t.branch(tests.pop()))
                for test in [t.arith("andi", *tests)] if kind == "one guard" else tests:
                    scopes.enter_context(t.branch(test))
            yield [t.arith("muli", *pair) for pair in zip(places, self.shape, strict=True)]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(12))
def test_random_nests(seed):
    run(RandomNests(random.Random(seed)).kernel, grow_rings=seed % 6 > 0)


@pytest.mark.long
def test_random_protocols():
    batched = 0
    for seed in range(1000):
        kernel = random_protocol(random.Random(seed))
        try:
            with ttl.collect_diagnostics():
                fitted = ttl.run_passes(module_of(kernel), "ttl-verify-protocol,ttl-auto-sync,ttl-fit-rings")
        except ttl.Error:
            continue
        if "ttl.batched" in ttl.to_text(ttl.run_passes(fitted, "ttl-batch-loops")):
            run(kernel)
            if (batched := batched + 1) == 8:
                return
    pytest.fail(f"only {batched} programs were batched")


def test_the_estimate_reads_the_prices_of_the_cycle_model():
    assert (COSTS["Call"], COSTS["Matmul"], COSTS["UnpackRate"]) == (20, 16, 64)
    assert {
        f"{name}_tile" for name in ["abs", "negative", "square", "relu", "sign", "signbit"]
    } == SIMPLE_SFPU_CALLS


@pytest.mark.long
def test_batches_cost_nothing_where_two_threads_read():
    source = CASES / "bench" / "thin_linear.mlir"
    (_, plain), (_, batched) = run(source, optimize=False), run(source)
    assert batched["model_cycles"] <= plain["model_cycles"]
