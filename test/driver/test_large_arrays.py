"""Large arrays are worked on in parts. Here the parts are made small; test/large.py has the real sizes."""

import tracemalloc
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import ttl_compiler as ttl
from support.cases import Case, rounded
from support.commands import GATED, SWAP, output
from support.running import assert_close
from ttl_compiler.arrays import check_size, parts, round_to
from ttl_compiler.driver.compare import compare

SOFTMAX = Path(__file__).parent / "Inputs" / "softmax.mlir"
SUMS = """
#same = affine_map<(i, j) -> (i, j)>
func.func @sums(%x: tensor<70x90xf32>, %w: tensor<70x50xf32>) -> (tensor<90x50xf32>, tensor<f32>) {
  %zero = arith.constant 0.0 : f32
  %0 = tensor.empty() : tensor<70x90xf32>
  %shifted = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<70x90xf32>) outs(%0 : tensor<70x90xf32>) {
  ^bb0(%in: f32, %out: f32):
    %j = linalg.index 1 : index
    %whole = arith.index_cast %j : index to i32
    %column = arith.sitofp %whole : i32 to f32
    %sum = arith.addf %in, %column : f32
    linalg.yield %sum : f32
  } -> tensor<70x90xf32>
  %1 = tensor.empty() : tensor<90x70xf32>
  %turned = linalg.generic
      {indexing_maps = [affine_map<(i, j) -> (j, i)>, #same], iterator_types = ["parallel", "parallel"]}
      ins(%shifted : tensor<70x90xf32>) outs(%1 : tensor<90x70xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<90x70xf32>
  %2 = tensor.empty() : tensor<90x50xf32>
  %3 = linalg.fill ins(%zero : f32) outs(%2 : tensor<90x50xf32>) -> tensor<90x50xf32>
  %product = linalg.matmul ins(%turned, %w : tensor<90x70xf32>, tensor<70x50xf32>)
      outs(%3 : tensor<90x50xf32>) -> tensor<90x50xf32>
  %4 = arith.constant dense<5.0> : tensor<f32>
  %total = linalg.reduce {arith.addf} ins(%shifted : tensor<70x90xf32>) outs(%4 : tensor<f32>)
      dimensions = [0, 1]
  return %product, %total : tensor<90x50xf32>, tensor<f32>
}
"""


@pytest.fixture(autouse=True)
def parts_of(monkeypatch):
    def choose(elements):
        for module in ("arrays", "interp.function"):
            monkeypatch.setattr(f"ttl_compiler.{module}.PART_ELEMENTS", elements)

    choose(2048)
    return choose


def test_the_limit_is_4_gib():
    check_size(1 << 30, None)
    with pytest.raises(ttl.InputError, match="is 4 GiB"):
        check_size((1 << 30) + 1, None)


@pytest.mark.parametrize("shape", [(), (0, 5), (5000,), (3, 5000), (7, 30, 41), (3, 100, 41)])
def test_parts_cover_an_array_in_its_order(shape):
    numbers = np.arange(np.prod(shape)).reshape(shape)
    pieces = [numbers[part].ravel() for part in parts(shape)]
    assert max(map(len, pieces)) <= 2048
    np.testing.assert_array_equal(np.concatenate(pieces), numbers.ravel())


@pytest.mark.parametrize("dtype", ["bf16", "f16", "bfp8"])
def test_rounding(dtype):
    values = np.random.default_rng(0).standard_normal((3, 4800), np.float32)
    np.testing.assert_array_equal(round_to(values, dtype), rounded(values, dtype))


def test_sums_and_products_of_values_that_are_never_whole():
    x, w = (np.random.default_rng(0).integers(-9, 9, (70, n)).astype("f4") for n in (90, 50))
    shifted = x + np.arange(90)
    want = {"arg2": shifted.T @ w, "arg3": 5 + shifted.sum()}
    assert_close(ttl.run(ttl.parse(SUMS), [x, w]).outputs, want, 0)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *product(["math/ragged_shape", "elementwise/gelu"], ["ttmetal", "ascendc"]),
        *product(["formats/bfp8_in_and_out", "formats/bfp4_widened"], ["ttmetal"]),
    ],
)
def test_tensors_reach_a_model_and_come_back(name, target):
    with ttl.collect_diagnostics():
        compiled = ttl.compile((case := Case(name)).module(), target)
    case.check(lambda inputs: ttl.run(compiled, inputs).outputs)


def test_a_check_counts_all_differences_and_shows_the_first():
    result = ttl.run(module := ttl.load(SWAP))
    wrong = result.outputs["arg1"].copy()
    wrong[[9, 30], [200, 3]] = 77
    with pytest.raises(ttl.RunError, match=r"in 2 of 8192 elements .* at \[9, 200\] it is 77"):
        compare(module, replace(result, outputs={"arg1": wrong}), "ttmetal", fast_math=False)


def test_a_result_keeps_its_inputs_when_the_caller_changes_theirs():
    result = ttl.run(ttl.load(GATED), [x := np.ones(9, "f4"), x])
    x[:] = 0
    assert result.inputs["arg0"].all()


@pytest.mark.parametrize(("file", "shapes"), [(GATED, [2_000_000] * 2), (SOFTMAX, [(2000, 1000)])])
def test_the_arrays_of_a_check_take_under_three_times_its_tensors(tmp_path, parts_of, file, shapes):
    parts_of(1 << 16)
    np.savez(tmp_path / "in.npz", **{f"arg{n}": np.ones(shape) for n, shape in enumerate(shapes)})
    tracemalloc.start()
    try:
        output("ttl-run", file, "--target", "ascendc", "--check", "--inputs", tmp_path / "in.npz")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 3 * 4 * 2_000_000 * (len(shapes) + 1)
