"""--checks: what the verifier cannot decide is checked as the kernel runs, on a cold path."""

import re

import numpy as np
import pytest

import ttl_compiler as ttl
from support.builder import Kernel
from support.running import CASES, assert_same, module_of, refusal

ITERATIONS = 300
TARGETS = ["ttmetal", "ascendc"]


@pytest.fixture(autouse=True)
def impatient_verifier(monkeypatch):
    """It then gives up on loops that are short enough to run."""
    monkeypatch.setattr("ttl_compiler.analysis.protocol.cores._STEPS", 200)


def square(thread, loop, modulus):
    return thread.arith("remsi", thread.arith("muli", loop.index, loop.index), modulus)


def gather(tiles):
    """Reads tile i*i mod 8, which is 0, 1 or 4, of a row of `tiles`."""
    k = Kernel()
    x, r = k.buffer(), k.reader
    source = k.row_of(x, tiles)
    with r.loop(ITERATIONS) as loop:
        r.read(source, [0, square(r, loop, 8)], r.reserve(x))
    k.drain(x, blocks=ITERATIONS)
    return k


def filtered(outputs):
    """Passes on the blocks whose number squared is 0 mod 4, which is half of them."""
    k = Kernel()
    x, out, c = k.buffer(), k.buffer(), k.compute
    k.feed(x, blocks=ITERATIONS)
    k.drain(out, blocks=outputs)
    with c.loop(ITERATIONS) as loop:
        block = c.wait(x)
        with c.branch(c.compare("eq", square(c, loop, 4), 0)):
            c.store(block, c.reserve(out))
    return k


def compiled(kernel, target):
    with ttl.collect_diagnostics() as messages:
        result = ttl.compile(module_of(kernel), target, checks=True)
    code = "".join(text for name, text in result.files.items() if name.endswith(".cpp"))
    return result, code, [message.message for message in messages if message.severity == "warning"]


@pytest.mark.parametrize("target", TARGETS)
def test_what_is_proved_gets_no_check(target):
    _, code, warnings = compiled(gather(8), target)
    assert not warnings
    assert "stop::" not in code


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kernel", [gather(5), filtered(ITERATIONS // 2)], ids=["slices", "progress"])
def test_an_unproven_kernel_that_is_right_runs(kernel, target):
    assert "compile with --checks" in refusal(kernel, target)
    result, code, warnings = compiled(kernel, target)
    assert [warning[:9] for warning in warnings] == ["unproven:"]
    assert "stop::" in code
    assert ("if (TTL_PREDICT_FALSE(" if target == "ttmetal" else "if (unlikely(") in code
    assert ("TTL_COLD_CODE" in code) == (target == "ttmetal")
    done = ttl.run(result)
    assert_same(done, ttl.run(module_of(kernel), done.inputs), 0)


@pytest.mark.parametrize("target", TARGETS)
def test_a_slice_out_of_bounds_traps_and_names_its_line(target):
    with pytest.raises(ttl.RunError, match=r"slice out of bounds: ttl.tensor_slice on line \d+"):
        ttl.run(compiled(gather(4), target)[0])


@pytest.mark.parametrize("target", TARGETS)
def test_a_deadlock_ends_in_an_error(target):
    with pytest.raises(ttl.RunError, match="deadlock"):
        ttl.run(compiled(filtered(ITERATIONS // 2 - 10), target)[0])


def test_a_flat_kernel_whose_loops_differ_is_scheduled_at_run_time():
    flat = ttl.run_passes(ttl.load(CASES / "elementwise" / "add.mlir"), "ttl-tile-elementwise{cores=3}")
    reader, rest = ttl.to_text(flat).split("@compute")
    # The compute thread makes as many iterations as before, but counts them from its core's start.
    shifted = "%end = arith.addi %start, %length : index\n scf.for %done = %start to %end"
    text = reader + "@compute" + re.sub(r"scf.for %done = \S+ to %length", shifted, rest, count=1)
    result = compiled(text, "ascendc")[0]
    assert "MoveData" in result.files["kernel_body.h"]
    x, y = np.random.default_rng(0).uniform(1, 2, (2, 100_003)).astype(np.float16)
    np.testing.assert_array_equal(ttl.run(result, [x, y]).outputs["arg2"], x + y)
