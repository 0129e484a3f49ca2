"""Whole kernels, as tt-lang prints them, through both compilers and their host models."""

import re

import numpy as np
import pytest
from xdsl.dialects.builtin import UnknownLoc

import ttl_compiler as ttl
from support.running import CASES, check, refusal
from ttl_compiler.passes.pipelines import Options
from ttl_compiler.tools.compiling import passes_for
from ttl_compiler.tools.parsing import make_context

REFUSED = {
    "reject/blocked_producer": r"deadlock on core \(0, 0\): @reader waits for 1 free slot of buffer 0",
    "reject/crossed_order": r"deadlock .* @compute is stuck",
    "reject/one_core_starves": r"deadlock on core \(3, 0\): @writer .* @reader has finished after pushing 0",
    "reject/over_budget": r"\d+ bytes",
    "reject/slice_out_of_bounds": r"out of bounds .* covers 4 to 4 along axis 1, where the tensor has 0 to 3",
    "reject/starved_consumer": r"deadlock .* @reader has finished after pushing 4 blocks",
    "reject/starved_writer": r"deadlock .* @compute has finished after pushing 2 blocks",
    "reject/two_consumers": r"buffer 0 has two consumers, @writer and @compute",
    "reject/use_after_pop": r"use after release",
    "reject/window_over_capacity": r"holds 2 blocks of buffer 0 and asks for another, but block_count is 2",
    "reports/copy_out_of_reserved": r"drains the latest waited block of buffer 0, and the thread has none",
}
NAMES = sorted(path.relative_to(CASES).with_suffix("").as_posix() for path in CASES.rglob("*.mlir"))
# These have their own tests, with references that do not come from the interpreter.
ELEMENTWISE = [name for name in NAMES if name.startswith("elementwise/")]
VALID = [name for name in NAMES if name not in REFUSED and name not in ELEMENTWISE]
# Three blocks of 64 KiB are more than an AICore has.
OVER_UB = ["bench/softmax", "math/f32_4x4_blocks"]
RUNS = [(name, "ttmetal") for name in VALID] + [(name, "ascendc") for name in VALID if name not in OVER_UB]
POSITIVE = {"math/unary_powers": (0.25, 2.5), "math/unary_trig": (-0.9, 0.9)}


@pytest.mark.parametrize(("name", "target"), RUNS)
def test_emitted_code_agrees_with_the_interpreter(name, target):
    module = ttl.load(CASES / f"{name}.mlir")
    inputs = None
    if name in POSITIVE:
        like = ttl.run(module).inputs["arg0"]
        inputs = [np.random.default_rng(0).uniform(*POSITIVE[name], like.shape)]
    check(module, target, inputs, tolerance=5e-2 if "matmul" in ttl.to_text(module) else 3e-2)


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
@pytest.mark.parametrize("name", REFUSED)
def test_broken_programs_are_refused(name, target):
    assert re.search(REFUSED[name], refusal(CASES / f"{name}.mlir", target))


@pytest.mark.parametrize("name", OVER_UB)
def test_blocks_that_outgrow_the_ub_are_refused_with_their_sizes(name):
    message = refusal(CASES / f"{name}.mlir", "ascendc")
    assert re.search(r"needs \d+ bytes of UB, and Ascend910B1 has 188160", message)
    assert message.count("1 slot of 65536") == 3


@pytest.mark.parametrize("name", NAMES)
def test_text_reads_back_in_every_form(name):
    module = ttl.load(CASES / f"{name}.mlir")
    for form in ({}, {"generic": True, "locations": True}):
        assert ttl.parse(ttl.to_text(module, **form)).is_structurally_equivalent(module)


@pytest.mark.parametrize(
    ("name", "target"), RUNS + [(name, "ascendc") for name in ELEMENTWISE] + [("elementwise/gelu", "ttmetal")]
)
def test_every_op_keeps_a_location(name, target):
    module = ttl.load(CASES / f"{name}.mlir")
    with ttl.collect_diagnostics():
        for step in passes_for(module, Options(target)):
            step.apply(make_context(), module)
            assert not [op.name for op in module.walk() if isinstance(op.location, UnknownLoc)], step.name
