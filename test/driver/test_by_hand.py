"""A pipeline put together by hand from the main passes gives working code, or an error."""

import pytest

import ttl_compiler as ttl
from support.running import CASES, assert_same, command, module_of
from ttl_compiler.driver.compile import emit
from ttl_compiler.target import Options, load_target

FRONT = "ttl-insert-copy-wait,ttl-insert-cb-sync,ttl-verify-protocol,ttl-coalesce-dfb-acquires"
PIPELINES = [
    ("ttmetal", f"{FRONT},ttl-fit-rings,convert-ttl-to-ttkernel"),
    ("ttmetal", "convert-ttl-to-ttkernel"),
    ("ascendc", f"{FRONT},ttl-merge-threads,convert-ttl-to-ascendc"),
]


@pytest.mark.parametrize("case", ["sync/ring_of_three", "sync/held_across_loop", "math/softmax"])
@pytest.mark.parametrize(("target", "passes"), PIPELINES)
def test_the_conversions_need_no_other_pass_to_be_named(target, passes, case):
    path = CASES / f"{case}.mlir"
    with ttl.collect_diagnostics():
        lowered = ttl.run_passes(
            module_of(path), passes, *load_target(target).pipeline.finishing(Options(target))
        )
    assert ttl.run_passes(
        lowered, *load_target(target).pipeline.finishing(Options(target))
    ).is_structurally_equivalent(lowered)
    result = ttl.run(emit(lowered, "", Options(target)))
    assert_same(result, ttl.run(module_of(path), result.inputs), 2e-2)
    if case == "math/softmax":
        assert command("ttl-opt", path, "-p", passes, "-t", target).stdout == load_target(
            target
        ).emitter.source(lowered)


def test_tasks_are_split_only_once_they_are_lowered():
    module = module_of(CASES / "sync/window_in_branch.mlir")
    with pytest.raises(ttl.CompileError, match="this task is not lowered yet"):
        ttl.run_passes(module, "ttl-auto-sync,ttl-merge-threads,ascendc-split-tasks")
