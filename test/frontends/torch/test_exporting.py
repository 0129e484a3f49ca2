"""`from_torch`, and PyTorch functions in `.py` files."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.export import Dim

import ttl_compiler as ttl
from support.commands import EXAMPLES, failure, output, tensor_flags

X = torch.arange(12.0).reshape(3, 4)


def results(module, *inputs):
    return [each.tolist() for each in ttl.run(module, [x.numpy() for x in inputs]).outputs.values()]


def test_nested_results_come_first_and_changed_arguments_last():
    def model(x, y, factor):
        y.mul_(factor)
        return {"sum": x + y, "rest": (None, x.shape[0])}

    module = ttl.from_torch(model, (X, X, 2), dynamic_shapes={"x": {0: (n := Dim("n"))}, "y": {0: n}})
    assert results(module, X[:2], X[:2]) == [(3 * X[:2]).tolist(), 2, (2 * X[:2]).tolist()]


@pytest.mark.parametrize("by_name", [False, True])
def test_the_shapes_of_starred_arguments_are_one_entry(by_name):
    rows = {0: Dim("n")}
    shapes = {"x": rows, "rest": (None, rows)} if by_name else (rows, (None, rows))
    module = ttl.from_torch(lambda x, *rest: x + rest[0] * rest[1], (X, X[0], X), dynamic_shapes=shapes)
    assert results(module, X[:2], X[0], X[:2]) == [(X[:2] + X[0] * X[:2]).tolist()]


@pytest.mark.parametrize(
    "model",
    [
        lambda x: x.sum(0) / len(x),
        lambda x: torch.cdist(x, x),
        lambda x: x[None].expand(2, -1, -1) @ (x.T @ x).expand(2, -1, -1) / (x @ x.sum(0))[:, None],
    ],
    ids=["len", "cdist", "not_one"],
)
def test_a_named_size_stays_open(model):
    module = ttl.from_torch(model, (X,), dynamic_shapes=({0: Dim("n")},))
    for x in X[1:2], X.repeat(9, 1):
        np.testing.assert_allclose(results(module, x)[0], model(x), rtol=1e-5, atol=1e-2)


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_an_integer_made_from_bounded_floats_may_be_computed_on(target):
    def model(x):
        return (x * 3e5).clamp(-5, 1e6).long() * 1000 + 1, torch.nn.functional.interpolate(
            x[None, None], scale_factor=2, mode="bilinear"
        )

    with ttl.collect_diagnostics() as messages:
        kernel = ttl.compile(ttl.from_torch(model, (X,)), target)
    assert not any("32 bits" in each.message for each in messages)
    assert results(kernel, X - 2) == [each.tolist() for each in model(X - 2)]


def test_one_made_from_any_float_has_room_only_for_an_offset():
    with ttl.collect_diagnostics() as messages:
        kernel = ttl.compile(ttl.from_torch(lambda x: x.long() + 8, (X,)), "ascendc")
    assert "its operand must lie within ±2.1e9" in messages[0].message
    assert results(kernel, X * 1e8) == [((X * 1e8).long() + 8).tolist()]
    with pytest.raises(ttl.CompileError, match="more than the 32 signed bits"), ttl.collect_diagnostics():
        ttl.compile(ttl.from_torch(lambda x: (1 / x.clamp(-1, 1)).long() * 2, (X,)), "ascendc")


def test_the_cube_sums_along_an_open_last_axis():
    x = torch.arange(64 * 70.0).reshape(64, 70) % 5
    module = ttl.from_torch(lambda x: x @ x.T, (x,), dynamic_shapes=({1: Dim("n")},))
    kernel = ttl.compile(module, "ascendc")
    assert "cube cores" in kernel.summary
    for part in x, x[:, :1], x[:, :0]:
        assert results(kernel, part) == [(part @ part.T).tolist()]


def test_a_product_may_go_straight_back_to_the_cube():
    def model(q, k):
        return q @ (k.relu().mT @ k)

    x = (torch.arange(8 * 5 * 128).reshape(8, 5, 128) % 61 == 0).bfloat16()
    module = ttl.from_torch(model, (x, x), dynamic_shapes=[{1: Dim("n")}] * 2)
    with ttl.collect_diagnostics():
        kernel = ttl.compile(module, "ascendc")
    assert results(kernel, x.float(), x.float()) == [model(x, x).tolist()]


def test_a_size_may_be_derived_from_another():
    n = Dim("n")
    module = ttl.from_torch(lambda x, y: x[1:] - y, (X, X[1:]), dynamic_shapes=({0: n + 1}, {0: n}))
    assert results(module, X[:2], X[:1]) == [[[4] * 4]]


def test_the_bounds_of_a_size_hold_at_launch():
    module = ttl.from_torch(lambda x: x * (x.shape[0] > 2), (X,), dynamic_shapes=({0: Dim("n", min=3)},))
    assert results(module, X) == [X.tolist()]
    with pytest.raises(ttl.Error, match="traced for sizes with n >= 3"):
        results(module, X[:2])


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("count", torch.zeros(()))

    def forward(self, x):
        return x + self.count.add_(1)


def test_buffers_are_constants():
    norm = torch.nn.BatchNorm1d(4)
    with ttl.collect_diagnostics() as messages:
        module = ttl.from_torch(norm, (X,))
    assert messages[0].message == "this changes running_mean, which the compiled function does not do"
    np.testing.assert_allclose(results(module, X)[0], norm(X).detach(), atol=1e-6)
    with pytest.raises(ttl.CompileError, match="this changes count, which is compiled as a constant"):
        ttl.from_torch(Counter(), (X,))


def test_a_nan_that_one_bf16_result_may_lose_is_seen_by_another():
    def model(x):
        y = x - x.amax(1, keepdim=True)
        return y.relu().bfloat16(), y.clamp(max=4).isnan().bfloat16()

    x = torch.tensor([[0, 1, 2, np.nan], [0, 1, 2, 3]])
    with ttl.collect_diagnostics():
        kernel = ttl.compile(ttl.from_torch(model, (x,)), "ttmetal")
    assert results(kernel, x)[1] == [[1] * 4, [0] * 4]


def test_torch_compile_refuses_a_lookup_by_an_argument():
    with pytest.raises(Exception, match=r"aten\.index is not supported with indices that come from"):
        torch.compile(lambda x, i: x[i], backend="ttl", options={"target": "interp"})(X, X.long() % 3)


def test_an_index_out_of_range_gives_nan():
    index = torch.tensor([[1], [4], [-1]])
    (found,) = results(ttl.from_torch(lambda x, i: x.gather(1, i), (X, index)), X, index)
    np.testing.assert_array_equal(found, [[1], [np.nan], [np.nan]])


@pytest.mark.parametrize(
    ("model", "inputs", "shapes", "message"),
    [
        (3, (X,), None, "must be a function or a module, not int"),
        (lambda x: x, (X,), {"y": None}, "dynamic_shapes names 'y', which is no argument"),
        (lambda x: None, (X,), None, "returns no tensor"),
        (lambda x: x.float(), (X.double(),), None, "argument 0 is torch.float64"),
        (lambda x: x.to(torch.cfloat).abs(), (X,), None, "aten._to_copy is not supported on torch.complex64"),
        (lambda x: x**x, (X.long(),), None, "aten.pow is not supported on integers"),
        (lambda x: x if x.sum() > 0 else -x, (X,), None, "depends on the elements of a tensor"),
        (
            lambda x: sum(x[n] for n in range(len(x))),
            (X,),
            ({0: Dim("n")},),
            "a size that is open must be fixed",
        ),
        (lambda x: x.roll(1, 0), (X,), ({0: Dim("n")},), "this op needs a fixed size"),
    ],
)
def test_refusals(model, inputs, shapes, message):
    with pytest.raises(ttl.Error, match=message):
        ttl.from_torch(model, inputs, dynamic_shapes=shapes)


FILE = """import torch
def ranked(x):
    return x.sort().values
def model(x):
    y = x + 1
    return ranked(y) * 2
def broken(x):
    return x @ x
def branch(x):
    return x + 1 if x.shape[0] > 10 else x
"""


@pytest.mark.parametrize(
    ("kernel", "tensors", "messages"),
    [
        ("model", "?x4xf32", ["m.py:3:5: error: aten.sort is not supported", "m.py:6:5: note: called from"]),
        ("broken", "3x4xf32", ["m.py:8:5: error: PyTorch cannot trace this: RuntimeError"]),
        ("model", "4xf32 4xf32", ["m.py:4:1: error: model(x) needs a flag such as"]),
        ("model", "4xbfp8", ["no tensor of a PyTorch function has the type bfp8"]),
        ("model", "4xf32:l1", ["no tensor of a PyTorch function is in l1"]),
        ("branch", "?x4xf32", ["the model was traced for sizes with n >= 11"]),
    ],
)
def test_errors_in_a_file(kernel, tensors, messages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text(FILE)
    np.savez("in.npz", x=np.ones((3, 4), np.float32))
    text = failure("ttl-run", "m.py", "--kernel", kernel, *tensor_flags(tensors.split()), "--inputs=in.npz")
    assert all(message in text for message in messages), text


NORM = EXAMPLES / "rms_norm.py", "--kernel=model", "--tensor=?x100xbf16", "--tensor=100xbf16"


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
def test_one_folder_of_the_example_serves_every_size(target, tmp_path):
    output("ttl-compile", *NORM, "--target", target, "-o", tmp_path)
    for rows in (0, 1, 70):
        x, weight = torch.randn(rows, 100).bfloat16().float(), torch.randn(100).bfloat16().float()
        found = ttl.run(tmp_path, {"x": x.numpy(), "weight": weight.numpy()}).outputs["arg2"]
        np.testing.assert_allclose(found, torch.rms_norm(x, (100,), weight, 1e-6), rtol=2e-2)


def test_nothing_else_needs_torch(tmp_path):
    (tmp_path / "m.py").write_text("def model(x): return x + 1")
    code = f"""if True:
        import sys
        sys.modules["torch"] = None
        from ttl_compiler import api
        from ttl_compiler.tools.opt import main
        assert main([{str(EXAMPLES / "gated.mlir")!r}]) == 0
        main([{str(tmp_path / "m.py")!r}, "--kernel=model", "--tensor=4xf32"])"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "a PyTorch function needs the package torch" in done.stderr
