"""Random programs give the interpreter's values, optimised or not."""

from contextlib import ExitStack, contextmanager

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import ttl_compiler as ttl
from support.builder import Kernel
from support.expressions import expressions
from support.protocols import protocols
from support.running import assert_close, check, module_of

FEWER = settings(max_examples=max(1, settings().max_examples * 3 // 10))


@pytest.mark.long
@FEWER
@given(expressions(), st.booleans())
def test_expression_graphs(case, optimize):
    check(case.text, "ascendc", case.inputs, case.tolerance, optimize=optimize)


@pytest.mark.long
@FEWER
@given(protocols(), st.booleans())
def test_orders_of_waits_and_reserves(kernel, optimize):
    module = module_of(kernel)
    with ttl.collect_diagnostics():
        try:
            ttl.run_passes(module, "ttl-insert-copy-wait,ttl-verify-protocol")
        except ttl.CompileError:
            assume(False)
        result = ttl.run(ttl.compile(module, "ascendc", optimize=optimize))
        assert_close(result.outputs, ttl.run(module, result.inputs).outputs, 6e-2)


@contextmanager
def nest(rng, thread, trips):
    """`trips` trips, in loops of random shapes and bounds. Gives the number of the trip."""
    with ExitStack() as loops:
        number = 0
        while trips > 1 or rng.random() < 0.2:
            size = rng.choice([n for n in range(1, trips + 1) if trips % n == 0][-3:])
            start = thread.index(rng.randint(-2, 2)) if rng.random() < 0.8 else thread.core("x")
            step = rng.choice([1, 1, 3])
            loop = loops.enter_context(thread.loop(thread.arith("addi", start, size * step), (), start, step))
            own = thread.arith("divsi", thread.arith("subi", loop.index, start), step)
            number, trips = thread.arith("addi", thread.arith("muli", number, size), own), trips // size
        yield number


def random_nests(rng):
    """Each thread counts the same blocks in its own way."""
    k = Kernel(grid=(2, 1))
    trips, taken, made = rng.choice([1, 4, 6, 12]), rng.randint(1, 3), rng.randint(1, 2)
    x, out, c = k.buffer(dtype="f32", count=taken + rng.randint(0, 2)), k.buffer(dtype="f32"), k.compute
    for thread, buffer, blocks in ((k.reader, x, trips * taken), (k.writer, out, trips * made)):
        tensor = k.tensor((64, 32 * blocks), "f32")
        with nest(rng, thread, blocks) as number:
            if thread is k.reader:
                thread.read(tensor, [thread.core("x"), number], thread.reserve(buffer))
            else:
                thread.write(thread.wait(buffer), tensor, [thread.core("x"), number])
    with nest(rng, c, trips):
        blocks = [c.wait(x) for _ in range(taken)]
        for _ in range(made):
            c.store(c.binary("sub", c.scale(blocks[0], 2), rng.choice(blocks)), c.reserve(out))
    return k


@pytest.mark.long
@FEWER
@given(st.randoms(use_true_random=False).map(random_nests))
def test_loop_nests_of_different_shapes(kernel):
    check(kernel, "ascendc", tolerance=0)
