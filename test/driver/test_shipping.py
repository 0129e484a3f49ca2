"""A folder's README.md, test.py and expected.json."""

import json
import os
import runpy

import numpy as np
import pytest

import ttl_compiler as ttl
from support.commands import EXAMPLES, GATED, SWAP, call, contents, output, tensor_flags
from support.running import ROOT
from support.shipping import centre, compiled_centre
from ttl_compiler.arrays import round_to
from ttl_compiler.driver import expected, selftest
from ttl_compiler.formats import FORMATS

LOG = """func.func @f(%x: tensor<100xf32>) -> tensor<100xf32> {
  %y = math.log %x : tensor<100xf32>
  return %y : tensor<100xf32>
}"""


def stored(text):
    return json.loads(ttl.compile(ttl.parse(text), "ascendc").files["expected.json"])


def run_test(folder, *options):
    return runpy.run_path(str(folder / "test.py"))["main"](folder, list(options))


def test_the_readme_has_the_users_names_and_the_values_are_numpys():
    files = compiled_centre("ascendc", cores=2).files
    for text in [
        "# centre",
        "| `x` | `arg0` | Nx3x5 f32 | input |",
        "out0, out1 = launch.call(x, bias)",
        "`subf`",
    ]:
        assert text in files["README.md"]
    assert "| `aclnnTtlCentreStep0` | x, constant4 |" in files["README.md"]
    test = json.loads(files["expected.json"])
    for got, want in zip(test["outputs"].values(), centre(*selftest.inputs_of(test).values()), strict=True):
        np.testing.assert_allclose(got["values"], want.flat[selftest.places(want.size)], rtol=1e-6)


def test_a_python_kernel_keeps_its_names(tmp_path):
    flags = tensor_flags(["64x128xbf16"] * 2)
    (tmp_path / "mine.py").write_text((EXAMPLES / "softmax.py").read_text())
    output("ttl-compile", tmp_path / "mine.py", *flags, "--target", "ascendc", "-o", tmp_path / "out")
    definition = (tmp_path / "out/operator/op_host/ttl_softmax.cpp").read_text()
    assert 'Input("x")' in definition
    assert 'Output("out")' in definition


def test_the_test_passes_on_the_device_and_finds_a_wrong_kernel(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "test/support/mock_ttnn"), prepend=os.pathsep)
    ttl.compile(ttl.load(SWAP), "ttmetal").save(tmp_path)
    assert run_test(tmp_path) == 0
    kernel = tmp_path / "compute.cpp"
    kernel.write_text(kernel.read_text().replace("copy_tile(x_buf, 1,", "copy_tile(x_buf, 0,"))
    assert run_test(tmp_path, "--model") == 1
    assert "matches in 256 stored elements\nPASSED\n" in (printed := capsys.readouterr().out)
    assert "of 256 stored elements (tolerance 0.05); at [0, 0] it is" in printed


def test_a_launcher_that_fails_fails_the_test(tmp_path, capfd):
    ttl.compile(ttl.load(GATED), "ascendc").save(tmp_path)
    with pytest.raises(SystemExit, match="FAILED"):
        run_test(tmp_path)
    assert "build/launch has not been built" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("source", "limit"),
    [(SWAP, "_MAX_STEPS"), (SWAP, "_MAX_SOURCE"), (SWAP, "_MAX_ELEMENTS"), (GATED, "_MAX_WORK")],
)
def test_a_long_computation_is_recorded_afterwards(tmp_path, monkeypatch, source, limit):
    files = dict(ttl.compile(ttl.load(source), "ascendc").files)
    monkeypatch.setattr(expected, limit, 2)
    ttl.compile(ttl.load(source), "ascendc").save(tmp_path)
    with pytest.raises(SystemExit, match=r"would have slowed the compile.*--record"):
        run_test(tmp_path)
    assert run_test(tmp_path, "--record") == 0
    assert (tmp_path / "expected.json").read_text() == files["expected.json"]


def test_a_run_does_not_work_the_values_out(monkeypatch):
    monkeypatch.setattr(expected, "expected_text", None)
    assert ttl.run(ttl.compile(ttl.load(SWAP), "ttmetal")).outputs


def test_a_fault_of_the_interpreter_leaves_the_compile_alone(monkeypatch):
    def fail(*_, **__):
        raise ttl.RunError.at(None, "a slice is out of bounds")

    monkeypatch.setattr(expected.interp, "run", fail)
    assert "(a slice is out of bounds)" in stored(GATED.read_text())["reason"]


def test_inputs_are_positive_where_others_give_nan():
    test = stored(LOG)
    want = np.log(selftest.inputs_of(test)["arg0"])
    np.testing.assert_allclose(test["outputs"]["arg1"]["values"], want, rtol=1e-6, equal_nan=False)


@pytest.mark.parametrize("dtype", FORMATS)
def test_inputs_need_no_rounding(dtype):
    (array,) = selftest.inputs_of(
        {"signed": True, "inputs": {"x": {"shape": [64, 64], "dtype": dtype}}}
    ).values()
    np.testing.assert_array_equal(round_to(array, dtype), array)
    assert len(np.unique(array)) >= (2 if dtype == "bool" else 14)


def test_faults_between_the_samples_are_found():
    right = np.ones(10_000, np.float32)
    want, between = (
        json.loads(json.dumps(selftest.summary(right))),
        np.setdiff1d(range(999), selftest.places(10_000)),
    )
    assert selftest.problem(want, right, 1e-3) is None
    assert "has the shape [9999]" in selftest.problem(want, right[1:], 1e-3)
    for value, message in [(np.nan, "not finite"), (0, "root mean square")]:
        (wrong := right.copy())[between] = value
        assert message in selftest.problem(want, wrong, 1e-3)


def test_the_users_own_readme_is_kept(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    for _ in range(2):
        done = call("ttl-compile", GATED, "--target", "ttmetal", "-o", tmp_path)
        assert (done.status, contents(tmp_path)["README.md"]) == (0, b"mine")
        assert "README.md:1:1: warning: no earlier compile wrote this, so it is kept" in done.err
