"""The Python API."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest

import ttl_compiler as ttl
from support.commands import GATED, SWAP, contents, output
from support.running import CASES
from ttl_compiler.diagnostics import folded_remarks
from ttl_compiler.dialects import ttl as dialect


def test_importing_the_package_loads_neither_xdsl_nor_numpy():
    code = "import sys, ttl_compiler; assert not {'xdsl', 'numpy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_private_name_is_not_offered():
    assert dir(ttl) == sorted([*ttl.__all__, "__version__"])
    with pytest.raises(AttributeError, match="has no attribute 'Program'"):
        _ = ttl.Program


def test_the_functions_do_what_the_commands_do_and_leave_their_module_alone(tmp_path):
    module = ttl.load(SWAP)
    text = ttl.to_text(module)
    assert ttl.to_text(ttl.run_passes(module, "ttl-auto-sync", "cse")) == output(
        "ttl-opt", SWAP, "--ttl-auto-sync", "--cse"
    )
    ttl.compile(module, "ttmetal", chip="blackhole", optimize=False).save(tmp_path / "api")
    output(
        "ttl-compile", SWAP, "--target", "ttmetal", "--chip", "blackhole", "-O0", "-o", tmp_path / "command"
    )
    for name in ("compute.cpp", "program.json"):
        assert contents(tmp_path / "api")[name] == contents(tmp_path / "command")[name]
    assert ttl.to_text(module) == text


def test_run_takes_a_module_a_kernel_or_a_folder_and_leaves_its_arrays_alone(tmp_path):
    x, module = np.linspace(-2, 2, 100, dtype=np.float32), ttl.load(GATED)
    compiled = ttl.compile(module, "ascendc")
    compiled.save(tmp_path)
    for kernel, inputs in (module, [x, x]), (compiled, {"arg1": x, "arg0": x}), (tmp_path, [x, list(x)]):
        np.testing.assert_allclose(ttl.run(kernel, inputs).outputs["arg2"], x * np.tanh(x), rtol=1e-5)
    np.testing.assert_array_equal(x, np.linspace(-2, 2, 100, dtype=np.float32))


@pytest.mark.parametrize(
    ("work", "kind", "message"),
    [
        (lambda: ttl.parse("ttl.nothing", name="mine"), ttl.InputError, "mine:1:1: error: unknown op"),
        (lambda: ttl.load("no such file"), ttl.InputError, "cannot read it"),
        (lambda: ttl.run_passes(ttl.load(SWAP), "ttl-sync"), ttl.InputError, "unknown pass 'ttl-sync'"),
        (lambda: ttl.compile(ttl.load(SWAP), "cuda"), ttl.InputError, "there is no target 'cuda'"),
        (lambda: ttl.compile(ttl.parse(""), "ttmetal"), ttl.CompileError, "the module has no kernel"),
        (lambda: ttl.run(SWAP), ttl.InputError, r"load\(\) it first"),
        (lambda: ttl.run(ttl.load(SWAP), []), ttl.InputError, "arg0 is missing"),
        (lambda: ttl.run(ttl.load(GATED), [[[1.0], []]]), ttl.InputError, "arg0 is not an array"),
        (lambda: ttl.run(ttl.load(CASES / "reject" / "crossed_order.mlir")), ttl.RunError, "deadlock"),
    ],
)
def test_errors_are_typed(work, kind, message):
    with pytest.raises(kind, match=message):
        work()


def test_an_error_carries_its_diagnostics_even_to_another_process():
    with pytest.raises(ttl.CompileError) as raised:
        ttl.compile(ttl.load(CASES / "reject" / "two_consumers.mlir"), "ttmetal")
    (message,) = raised.value.diagnostics
    assert (message.severity, [note.severity for note in message.notes]) == ("error", ["note"])
    assert message.position.file.endswith("two_consumers.mlir")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value) == str(message)


def test_a_fault_in_a_kernel_that_was_never_saved_quotes_its_line():
    compiled = ttl.compile(ttl.load(SWAP), "ttmetal")
    broken = compiled.files["compute.cpp"].replace("copy_tile(x_buf, 1,", "copy_tile(x_buf, 9,")
    with pytest.raises(ttl.RunError, match=r"^compute\.cpp:\d+:\d+: error: .*\n +copy_tile\(x_buf, 9,"):
        ttl.run(dataclasses.replace(compiled, files={**compiled.files, "compute.cpp": broken}))


def test_remarks_are_collected_or_printed(capsys):
    module = ttl.load(CASES / "sync" / "ring_of_three.mlir")
    with ttl.collect_diagnostics() as messages:
        ttl.compile(module, "ttmetal")
    assert [message.severity for message in messages] == ["remark"]
    assert not capsys.readouterr().err
    ttl.compile(module, "ttmetal")
    assert capsys.readouterr().err == f"{messages[0]}\n"


def test_a_compile_prints_each_kind_of_remark_once_with_a_count(capsys):
    module = ttl.load(CASES / "bench" / "fma.mlir")
    with ttl.collect_diagnostics() as messages:
        ttl.compile(module, "ascendc")
    assert len({message.message for message in messages}) == 3
    ttl.compile(module, "ascendc")
    counted = dataclasses.replace(messages[0], message=f"{messages[0].message} (and 2 more like it)")
    assert capsys.readouterr().err == f"{counted}\n"


def test_warnings_and_other_kinds_of_remark_are_all_printed_even_before_an_error(capsys):
    with pytest.raises(ttl.CompileError), folded_remarks():
        ttl.remark(None, "buffer x grows from 1 to 2 blocks, because it wraps")
        ttl.warn(None, "tensor 1 is racy")
        ttl.warn(None, "tensor 2 is racy")
        ttl.remark(None, "buffer y gets 1 block instead of 2")
        ttl.remark(None, "buffer 7 grows from 3 to 4 blocks, because 2 are held")
        raise ttl.CompileError.at(None, "no room")
    assert capsys.readouterr().err.splitlines() == [
        "remark: buffer x grows from 1 to 2 blocks, because it wraps (and 1 more like it)",
        "warning: tensor 1 is racy",
        "warning: tensor 2 is racy",
        "remark: buffer y gets 1 block instead of 2",
    ]


def test_what_a_module_declares():
    analysis = ttl.Analysis(ttl.load(SWAP))
    reader, compute, writer = analysis.threads
    assert analysis.grid == (1, 1)
    assert [(b.producer, b.consumer) for b in analysis.buffers.values()] == [
        (reader, compute),
        (compute, writer),
    ]
    assert analysis.buffers[1].type.block_count == 2
    assert analysis.tensors == tuple(ttl.TensorSpec((32, 256), "bf16", way) for way in ("read", "write"))


def test_lifetimes_before_and_after_coalescing():
    def waited(module):
        analysis = ttl.Analysis(module)
        return [life for life in analysis.lifetimes(analysis.threads[1]) if life.side == "consumer"]

    a, b = waited(ttl.load(SWAP))
    assert (a.value.name_hint, a.buffer, a.releases) == ("a", 0, ())
    assert [use.block.name_hint for use in (*a.uses, *b.uses)] == ["second", "first"]
    a, b = waited(ttl.run_passes(ttl.load(SWAP), "ttl-auto-sync"))
    assert a.releases == b.releases
    assert [pop.tiles for pop in a.releases] == [2]


def test_deadlock_with_other_block_counts():
    analysis = ttl.Analysis(ttl.load(SWAP))
    assert analysis.is_deadlock_free()
    assert analysis.is_deadlock_free({1: 1})
    assert not analysis.is_deadlock_free({0: 1})
    with pytest.raises(ttl.InputError, match="there is no buffer 5"):
        analysis.is_deadlock_free({5: 1})


def test_built_ops_run_and_have_a_location():
    module = ttl.load(SWAP)
    for store in [op for op in module.walk() if isinstance(op, dialect.StoreOp)]:
        store.operands[0] = ttl.Builder.before(store).value(dialect.ScaleOp(store.value, 2.0))
        assert store.prev_op.location == store.location
    np.testing.assert_array_equal(
        ttl.run(module).outputs["arg1"], 2 * ttl.run(ttl.load(SWAP)).outputs["arg1"]
    )


def test_a_module_that_was_built_wrongly_is_refused_at_its_op():
    module = ttl.load(SWAP)
    store = next(op for op in module.walk() if isinstance(op, dialect.StoreOp))
    store.operands[0] = ttl.Builder.after(store).value(dialect.ScaleOp(store.value, 2.0))
    for work in (ttl.run, ttl.run_passes, lambda module: ttl.compile(module, "ttmetal")):
        with pytest.raises(ttl.CompileError, match=r"mlir:36:7: error: .* not defined before it"):
            work(module)
