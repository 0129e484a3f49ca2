"""Whole kernels, as tt-lang prints them, through the interpreter and both host models, against NumPy."""

import re

import pytest
from xdsl.dialects.builtin import UnknownLoc

import ttl_compiler as ttl
from support.cases import ALL, VALID
from support.commands import failure
from support.running import CASES, check, refusal
from ttl_compiler.passes.manager import apply_pass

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
TARGETS = ["ttmetal", "ascendc"]
ERRORS = [
    (case, target) for case in ALL if "ERROR" in case.facts for target in TARGETS if case.is_for(target)
]
NAMES = [*REFUSED, *(case.name for case in VALID if case.path.suffix == ".mlir")]


def name_of(value):
    return getattr(value, "name", None)


def row(case, *others):
    return pytest.param(case, *others, marks=[pytest.mark.long] if "bench" in case.name else [])


RUNS = [row(case, target) for target in TARGETS for case in VALID if case.is_for(target)]


def test_every_kernel_says_what_it_must_give():
    found = {path.relative_to(CASES).with_suffix("").as_posix() for path in CASES.rglob("*.mlir")}
    assert found == {*NAMES, *(case.name for case, _ in ERRORS if case.path.suffix == ".mlir")}


@pytest.mark.parametrize("case", [row(case) for case in VALID], ids=name_of)
def test_the_interpreter_agrees_with_numpy(case):
    module = case.module()
    case.check(lambda inputs: ttl.run(module, inputs).outputs)


@pytest.mark.parametrize(("case", "target"), RUNS, ids=name_of)
def test_emitted_code_agrees_with_numpy_and_every_op_keeps_a_location(case, target, monkeypatch):
    def checked(step, context, module, **options):
        apply_pass(step, context, module, **options)
        assert not [op.name for op in module.walk() if isinstance(op.location, UnknownLoc)], step.name

    monkeypatch.setattr("ttl_compiler.driver.compile.apply_pass", checked)
    with ttl.collect_diagnostics() as messages:
        compiled = ttl.compile(case.module(), target)
        case.check(lambda inputs: ttl.run(compiled, inputs).outputs)
    assert not [str(message) for message in messages if message.severity == "warning"]


@pytest.mark.parametrize(("case", "target"), ERRORS, ids=name_of)
def test_what_a_target_cannot_do_is_refused(case, target, tmp_path):
    messages = failure("ttl-compile", *case.arguments, "--target", target, "-o", tmp_path / "out")
    assert re.search(f":[0-9]+:[0-9]+: error: .*(?:{case.facts['ERROR']})", messages)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", REFUSED)
def test_broken_programs_are_refused(name, target):
    if (name, target) == ("reject/over_budget", "ascendc"):
        (remark,) = check(CASES / f"{name}.mlir", target, tolerance=0)
        assert "keeps in a workspace" in remark.message
    else:
        assert re.search(REFUSED[name], refusal(CASES / f"{name}.mlir", target))


@pytest.mark.parametrize("name", NAMES)
def test_text_reads_back_in_every_form(name):
    module = ttl.load(CASES / f"{name}.mlir")
    for form in ({}, {"generic": True, "locations": True}):
        assert ttl.parse(ttl.to_text(module, **form)).is_structurally_equivalent(module)
