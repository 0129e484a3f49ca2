"""`import ttl_compiler.lang as ttl`, in the user's own process."""

import contextvars
import os
import runpy
import subprocess
import sys
import traceback

import numpy as np
import pytest

import ttl_compiler
import ttl_compiler.lang as ttl
from support import snippets
from support.running import ROOT
from ttl_compiler.lang import utils


def scaling(settings, bodies):
    @ttl.operation(grid=(1, 1))
    def scale(x, out, offset=0):
        bodies.append(None)
        given, made = (ttl.make_dataflow_buffer_like(tensor, shape=(1, 1)) for tensor in (x, out))

        @ttl.datamovement()
        def reader():
            ttl.copy(x[0, 0], given.reserve())

        @ttl.compute()
        def compute():
            made.reserve().store(given.wait() * settings["factor"] + offset)

        @ttl.datamovement()
        def writer():
            ttl.copy(made.wait(), out[0, 0])

    return scale


@pytest.mark.parametrize("target", ["interp", "ttmetal", "ascendc"])
def test_an_operation_writes_to_its_arrays(target):
    x = np.arange(1024, dtype=np.float32).reshape(32, 32)
    out = np.zeros_like(x)
    with ttl.target(target):
        scaling({"factor": 3}, [])(x.T, out)
    np.testing.assert_array_equal(out, 3 * x.T)


def test_there_is_no_grid_before_the_first_call():
    with pytest.raises(RuntimeError, match="grid_size works only while the body"):
        contextvars.Context().run(ttl.grid_size)


def test_the_host_sees_the_grid_of_the_last_call():
    @ttl.operation(grid="auto")
    def idle(x):
        ttl.compute(lambda: None)

    scale, x = scaling({"factor": 1}, []), np.ones((32, 32), np.float32)
    for _ in range(2):
        idle(x)
        assert ttl.grid_size(dims=2) == (8, 8)
        scale(x, x)
        assert ttl.grid_size(dims=2) == (1, 1)


def test_a_kernel_is_compiled_once_for_each_set_of_shapes_and_captures():
    settings, bodies = {"factor": 2}, []
    scale, x = scaling(settings, bodies), np.ones((32, 32), np.float32)

    def call(*arguments, **keywords):
        scale(*arguments, **keywords)
        return len(bodies), arguments[1][0, 0]

    assert [call(x, x), call(x, x), call(x, x, offset=1)] == [(1, 2), (1, 4), (2, 9)]
    assert [call(x[:5], np.zeros((5, 32), np.float32)), call(x, x)] == [(3, 18), (3, 18)]
    settings["factor"] = -1
    assert call(x, x) == (4, -18)


def test_its_module_goes_to_the_api():
    module = scaling({"factor": 2}, []).to_module(*np.zeros((2, 32, 32), np.float32))
    assert "cb_wait_front(given, 1)" in ttl_compiler.compile(module, "ttmetal").files["compute.cpp"]


def test_an_exception_in_the_body_has_the_users_traceback():
    with pytest.raises(ZeroDivisionError) as raised:
        ttl.operation(grid=(1, 1))(lambda x: 1 / 0)(np.zeros((32, 32)))
    assert {frame.filename for frame in traceback.extract_tb(raised.tb)} - {ttl.__file__} == {__file__}


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    x = torch.randn(32, 32).bfloat16()
    out = torch.zeros_like(x)
    scaling({"factor": 2}, [])(x, out)
    assert torch.equal(out, 2 * x)


def test_with_ttnns_own_tensors_it_launches_on_their_device(tmp_path):
    text = snippets.source(
        grid='"full"',
        top="import numpy as np, ttnn",
        reader="ttl.copy(source[y, x], given.reserve())",
        compute="made.reserve().store(given.wait() + x + y)",
        writer="ttl.copy(made.wait(), out[y, x])",
    ).replace("import ttl", "import ttl_compiler.lang as ttl")
    text += """
where = dict(data_type=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=ttnn.open_device(device_id=0))
a, b = (ttnn.Tensor(tensor=np.ones((64, 96), np.float32), **where, mem_config=None) for _ in "ab")
kernel(a, b)
print(b.to_numpy()[::32, ::32].tolist())
"""
    (tmp_path / "script.py").write_text(text)
    environment = os.environ | {
        "PYTHONPATH": str(ROOT / "test/support/mock_ttnn"),
        "MOCK_TTNN": '{"grid": [3, 2]}',
    }
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], env=environment, capture_output=True, text=True
    )
    assert done.stdout.endswith("[[1.0, 2.0, 3.0], [2.0, 3.0, 4.0]]\n"), done.stderr


def test_source_that_has_changed_is_not_compiled(tmp_path):
    text = snippets.source(reader="print(1)").replace("import ttl", "import ttl_compiler.lang as ttl")
    (path := tmp_path / "edited.py").write_text(text)
    kernel = runpy.run_path(str(path))["kernel"]
    path.write_text(text.replace("print(1)", "print(2)"))
    with pytest.raises(ttl_compiler.CompileError, match="has changed since it was imported"):
        kernel(*np.zeros((2, 32, 32), np.float32))


def test_the_comparisons_of_utils():
    x = np.linspace(1, 2, 50, dtype=np.float32)
    near, far = np.nextafter(x, 9), x[::-1]
    for compare in (utils.assert_pcc, utils.assert_allclose, utils.assert_with_ulp):
        compare(x, near)
        with pytest.raises(AssertionError):
            compare(x, far)


def test_the_shares_of_utils():
    cores, more, fewer, larger, smaller = utils.split_work_to_nodes((2, 4), 21)
    assert (cores, larger, smaller) == (8, 3, 2)
    assert [*map(utils.get_number_of_nodes_from_ranges, (more, fewer))] == [5, 3]
    assert utils.get_large_matmul_params(16, 16, 8, 8, 2) == (16, 2, 4, 2)
