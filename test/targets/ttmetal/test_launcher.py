"""launch.py as a module, with support/mock_ttnn in the place of ttnn."""

import gc
import importlib.util
import json
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import ttl_compiler as ttl
from support.commands import SWAP
from support.running import ROOT
from support.shipping import centre, centre_inputs, compiled_centre

SCALED = """
func.func @scaled(%x: tensor<?x?xf32>, %alpha: f32, %y: tensor<?x40xf32>) -> tensor<?x?xf32> {
  %0 = linalg.map ins(%x, %x : tensor<?x?xf32>, tensor<?x?xf32>) outs(%x : tensor<?x?xf32>)
      (%a: f32, %b: f32, %c: f32) {
    %r = arith.mulf %a, %alpha : f32
    linalg.yield %r : f32
  }
  return %0 : tensor<?x?xf32>
}"""


@pytest.fixture
def ttnn(monkeypatch):
    spec = importlib.util.spec_from_file_location("ttnn", ROOT / "test/support/mock_ttnn/ttnn.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    monkeypatch.setitem(sys.modules, "ttnn", module)
    device = module.open_device(device_id=0)
    module.put = lambda array, dtype="f32", **changes: module.Tensor(
        **{"tensor": np.float32(array), "data_type": dtype, "layout": module.TILE_LAYOUT, "device": device}
        | changes
    )
    return module


@pytest.fixture(scope="module")
def program():
    return compiled_centre("ttmetal", cores=4)


def launcher(compiled, folder, **fields):
    compiled.save(folder)
    file = folder / "program.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))
    return SimpleNamespace(**runpy.run_path(str(folder / "launch.py")))


def test_a_program_takes_tensors_as_they_are_and_is_described_once(ttnn, program, tmp_path):
    launch, calls = launcher(program, tmp_path), []
    for size in (7, 2):
        tensors = [*map(ttnn.put, centre_inputs(size))]
        tensors[0].padded[:, 3:], tensors[1].padded[:, 5:] = np.nan, np.nan
        calls.append((size, launch.call(*tensors)))
    for size, results in calls:
        for got, want in zip(results, centre(*centre_inputs(size)), strict=True):
            assert got.shape == want.shape
            np.testing.assert_allclose(got.to_numpy(), want, atol=1e-4)
    assert ttnn._calls == {"ProgramDescriptor": len(launch.KERNELS), "to_device": 1}
    gc.collect()
    assert (
        sum(isinstance(each, ttnn.Tensor) for each in gc.get_objects()) == 2 + 4 + 1
    )  # No workspace is left.


def test_an_elementwise_function_takes_a_ragged_tensor(ttnn, tmp_path):
    launch, x = launcher(ttl.compile(ttl.parse(SCALED), "ttmetal", cores=4), tmp_path), centre_inputs(88)[0]
    x = x.reshape(33, 40)
    np.testing.assert_array_equal(launch.call(ttnn.put(x), 0.5, ttnn.put(x)).to_numpy(), x / 2)
    with pytest.raises(ValueError, match=r"x has the shape \[33, 8\], but must have \[\?, 40\]"):
        launch.call(ttnn.put(x[:, :8]), 0.5, ttnn.put(x))


def test_threads_are_described_once_for_each_placement(ttnn, tmp_path):
    launch = launcher(ttl.compile(ttl.load(SWAP), "ttmetal"), tmp_path)
    for shift, memory in enumerate(["dram", "dram", "l1"]):
        x = np.arange(shift, shift + 32 * 256).reshape(32, 256) % 251
        got = launch.call(ttnn.put(x, "bf16", mem_config=memory)).to_numpy()
        np.testing.assert_array_equal(got, x.reshape(32, 4, 2, 32)[:, :, ::-1].reshape(x.shape))
    assert ttnn._calls["ProgramDescriptor"] == 2


@pytest.mark.parametrize(
    ("shape", "changes", "message"),
    [
        ((2, 3, 6), {}, r"x has the shape \[2, 3, 6\], but must have \[\?, 3, 5\]"),
        ((3, 5), {}, r"x has the shape \[3, 5\]"),
        ((9, 3, 5), {}, "axis 0 may be at most 8: for a reason"),
        ((2, 3, 5), {"dtype": "bf16"}, "x has the type bf16, but must have f32"),
        ((2, 3, 5), {"layout": "rows"}, "x must be in ttnn.TILE_LAYOUT"),
        ((2, 3, 5), {"device": None}, "x must be a ttnn tensor on the device"),
        ((2, 3, 5), {"device": SimpleNamespace(id=lambda: 1)}, "bias and x are on different devices"),
        ((2, 3, 5), {"mem_config": ("height_sharded",)}, "x is sharded"),
    ],
)
def test_a_wrong_tensor_is_named(ttnn, program, tmp_path, shape, changes, message):
    launch = launcher(program, tmp_path, open_size={"most": 8, "reason": "for a reason"})
    with pytest.raises(ValueError, match=message):
        launch.call(ttnn.put(np.ones(shape), **changes), ttnn.put(np.ones(5)))


def test_sizes_and_values_that_do_not_fit(ttnn, program, tmp_path):
    tensors = [
        {"shape": [None], "dtype": dtype, "access": access, "open": [line]}
        for dtype, access, line in [("i64", "read", [2, 1]), ("f32", "write", [3, 0])]
    ]
    launch = launcher(program, tmp_path, tensors=tensors)
    assert launch.shape_of(tensors[1], launch.open_sizes({0: (9,)})) == [12]
    np.savez(tmp_path / "in.npz")
    unlike = [{"shape": [None]}, {"shape": [4]}]
    flat = launcher(ttl.compile(ttl.parse(SCALED), "ttmetal"), tmp_path / "flat", tensors=unlike)
    for wrong, message in [
        (lambda: launch.open_sizes({0: (4,)}), r"axis 0 must be one of 1, 3, 5, \.\.\."),
        (lambda: launch.open_sizes({0: (5,), 1: (3,)}), r"bias .* must be 6, as x has the shape \[5\]"),
        (lambda: launch.shape_of(tensors[1], {}), "no tensor that is given has the open size"),
        (lambda: launch.as_stored(0, [2**40]), "x has values beyond 8388608"),
        (lambda: launch.read_inputs(tmp_path / "in.npz"), "in.npz has no x"),
        (launch.call, r"takes 1 arguments \(x\), not 0"),
        (launcher(program, tmp_path, tensors=tensors[1:]).call, "needs device="),
        (lambda: flat.open_sizes({0: (3,)}), "axis 0 must be 4"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            wrong()
