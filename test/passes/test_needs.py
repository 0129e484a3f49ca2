"""A pass that is run too early names the pass that is missing."""

import pytest

import ttl_compiler as ttl
from support.commands import EXAMPLES
from support.running import CASES
from ttl_compiler import registry
from ttl_compiler.driver.compile import pipeline
from ttl_compiler.target import Options

FUNCTION, RAW, CARRYING = (
    EXAMPLES / "gated.mlir",
    CASES / "math/softmax.mlir",
    CASES / "math/matmul_carried.mlir",
)
UNPREPARED = "convert-ttl-to-ttkernel{prepare=false}"
SYNCED = "ttl-resolve-blocks,ttl-insert-cb-sync"


@pytest.mark.parametrize("target", registry.TARGETS)
def test_a_pipeline_runs_what_each_pass_needs_before_it(target):
    steps = pipeline(Options(target), elementwise=True)
    for number, step in enumerate(steps):
        assert {need.provider for need in step.needs} <= {earlier.name for earlier in steps[:number]}


@pytest.mark.parametrize(
    ("path", "passes", "missing"),
    [
        (FUNCTION, "ttl-verify-protocol", "ttl-tile-tensors"),
        (FUNCTION, "ttl-coalesce-dfb-acquires", "ttl-tile-tensors"),
        (FUNCTION, "convert-ttl-to-ttkernel", "ttl-tile-tensors"),
        (FUNCTION, "convert-ttl-to-ascendc", "ttl-tile-tensors"),
        (RAW, "convert-ttl-to-ascendc", "ttl-merge-threads"),
        (RAW, "ttkernel-share-buffers", "convert-ttl-to-ttkernel"),
        (RAW, f"{SYNCED},{UNPREPARED}", "ttl-place-values"),
        (CARRYING, f"{SYNCED},ttl-place-values", "ttl-carry-in-buffers"),
        (CASES / "sync/reordered_pair.mlir", "ttl-merge-threads", "ttl-insert-cb-sync"),
        (CASES / "sync/reordered_pair.mlir", f"{SYNCED},{UNPREPARED}", "ttl-fit-rings"),
        (CASES / "sync/explicit_pops.mlir", UNPREPARED, "ttl-resolve-blocks"),
    ],
)
def test_a_pass_that_cannot_work_yet_refuses(path, passes, missing):
    with pytest.raises(ttl.CompileError, match=f"{path.name}:.*error: .*: run {missing} first"):
        ttl.run_passes(ttl.load(path), passes)


@pytest.mark.parametrize(
    ("path", "name", "missing"),
    [
        (FUNCTION, "ttl-fit-ub", "ttl-tile-tensors"),
        (RAW, "ttl-copy-fpu-inputs", "ttl-place-values"),
        (RAW, "ttkernel-insert-inits", "convert-ttl-to-ttkernel"),
        (RAW, "ttkernel-merge-barriers", "convert-ttl-to-ttkernel"),
        (RAW, "ascendc-insert-barriers", "convert-ttl-to-ascendc"),
        (RAW, "ascendc-split-tasks", "convert-ttl-to-ascendc"),
    ],
)
def test_a_pass_with_nothing_to_do_yet_warns_and_changes_nothing(path, name, missing):
    module = ttl.load(path)
    with ttl.collect_diagnostics() as messages:
        assert ttl.run_passes(module, name).is_structurally_equivalent(module)
    (message,) = messages
    assert message.message.startswith(f"{name} does nothing") and f"run {missing} first" in message.message
