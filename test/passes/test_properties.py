"""Random orders of acquires: the verifier agrees with the interpreter, and no pass changes the values."""

import random

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import ttl_compiler as ttl
from support.carrying import random_carrier
from support.protocols import protocols, random_protocol
from support.running import assert_same, check, module_of

# These programs once broke a pass: code that never runs, a branch last in its loop, releases paired anew,
# a value threaded through a loop.
SEEDS = [66, 138, 284, 641, 731, 819, 893, 1010]


def outcome(action):
    with ttl.collect_diagnostics():
        try:
            return action(), None
        except (ttl.CompileError, ttl.RunError) as problem:
            return None, str(problem)


def check_passes(kernel, grow):
    module = module_of(kernel)
    _, refused = outcome(lambda: ttl.run_passes(module, "ttl-verify-protocol"))
    reference, failed = outcome(lambda: ttl.run(module))
    assert bool(refused) == bool(failed), refused or failed
    if refused:
        # Where a program has another fault as well, each may come to a different one first.
        assert ("deadlock" in refused) == ("deadlock" in failed) or "releas" in refused + failed
        return
    for name in ("ttl-insert-cb-sync", "ttl-coalesce-dfb-acquires", f"ttl-fit-rings{{grow={grow}}}".lower()):
        module, refused = outcome(lambda m=module, n=name: ttl.run_passes(m, n, "ttl-verify-protocol"))
        assert not refused
        assert_same(ttl.run(module, reference.inputs), reference, 3e-2)
        again, _ = outcome(lambda m=module, n=name: ttl.run_passes(m, n))
        assert again.is_structurally_equivalent(module), f"{name} is not idempotent"


@pytest.mark.long
@given(protocols(), st.booleans())
def test_passes_keep_the_meaning(kernel, grow):
    check_passes(kernel, grow)


@pytest.mark.parametrize("seed", SEEDS)
def test_programs_that_once_failed(seed):
    check_passes(random_protocol(random.Random(seed)), bool(seed % 2))


@settings(max_examples=max(12, settings().max_examples // 10))
@given(protocols())
def test_emitted_tensix_code_keeps_the_meaning(kernel):
    module = module_of(kernel)
    reference, _ = outcome(lambda: ttl.run(module))
    assume(reference and reference.outputs)
    compiled, refused = outcome(lambda: ttl.compile(module, "ttmetal"))
    assert not refused
    assert_same(ttl.run(compiled, reference.inputs), reference, 4e-2)


@pytest.mark.long
@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
@settings(max_examples=max(8, settings().max_examples // 10))
@given(st.randoms(use_true_random=False).map(random_carrier))
def test_a_writer_may_carry_its_blocks_anywhere(target, kernel):
    check(kernel, target, tolerance=0)
