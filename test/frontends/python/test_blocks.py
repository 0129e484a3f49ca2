"""The functions on blocks against NumPy, in the interpreter and on both host models."""

import numpy as np
import pytest

import ttl_compiler as ttl
from support import snippets
from support.commands import python_module
from support.running import assert_close

TARGETS = ["interp", "ttmetal", "ascendc"]
ELEMENTWISE = {
    "a + 1.5": lambda a, b: a + 1.5,
    "2 - a / 4": lambda a, b: 2 - a / 4,
    "3 / (abs(a) + 1) * -b": lambda a, b: 3 / (abs(a) + 1) * -b,
    "a * (x + 0.5) + y": lambda a, b: a * 0.5,
    "a**2 + 2**b + abs(a) ** 1.5": lambda a, b: a**2 + 2**b + abs(a) ** 1.5,
    "a % 0.75 + b // 0.5": lambda a, b: a % 0.75 + b // 0.5,
    "sum(t * k for k, t in enumerate((a, b, a)))": lambda a, b: b + 2 * a,
    "max(a, b, 0.25) - min(a, b)": lambda a, b: np.maximum(np.maximum(a, b), 0.25) - np.minimum(a, b),
    "ttl.block.where(m.gt(a, b), a, 7)": lambda a, b: np.where(a > b, a, 7),
    "ttl.block.where(m.floor(a), a, b)": lambda a, b: np.where(np.floor(a) == 1, a, b),
    "ttl.block.mask(a, m.lt(b, 0))": lambda a, b: np.where(b < 0, 0, a),
    "m.min(ttl.block.mask_posinf(a, m.lt(b, 0)), 9)": lambda a, b: np.where(b < 0, 9, a),
    "m.rsub(a, 3) + m.clamp(b, -1, 0.5)": lambda a, b: 3 - a + np.clip(b, -1, 0.5),
    "m.hardtanh(a, -0.5, 1) + m.relu_max(b, 1)": lambda a, b: np.clip(a, -0.5, 1) + np.clip(b, 0, 1),
    "m.relu_min(a, 0.5) + m.leaky_relu(b, 0.1)": lambda a, b: np.maximum(a, 0.5) + np.maximum(b, b / 10),
    "m.prelu(a, 2) + m.threshold(b, 1, 5)": lambda a, b: np.minimum(a, 0) + a + np.where(b > 1, 5, b),
    "m.elu(a, 2)": lambda a, b: np.where(a > 0, a, 2 * np.expm1(a)),
    "m.celu(a, 2, 0.5)": lambda a, b: np.where(a > 0, a, 2 * np.expm1(a / 2)),
    "m.selu(a)": lambda a, b: 1.0507009873554805 * np.where(a > 0, a, 1.6732632423543772 * np.expm1(a)),
    "m.softplus(a, 2, 0.5, 3)": lambda a, b: np.where(2 * a > 3, a, np.log1p(np.exp(2 * a)) / 2),
    "m.logp1(abs(a)) + m.atanh(b / 4)": lambda a, b: np.log1p(abs(a)) + np.arctanh(b / 4),
    "m.asinh(a) + m.acosh(b + 4)": lambda a, b: np.arcsinh(a) + np.arccosh(b + 4),
    "m.round(a) + m.round(b * 64, -1)": lambda a, b: np.round(a) + np.round(b * 64, -1),
}


def run(text, target, given, out_shape):
    flags = ("x".join((*map(str, shape), "f32")) for shape in (given.shape, out_shape))
    module = python_module(text, *flags)
    with ttl.collect_diagnostics():
        return ttl.run(module if target == "interp" else ttl.compile(module, target), [given]).outputs["arg1"]


@pytest.mark.parametrize("target", TARGETS)
def test_elementwise_functions(target):
    text = snippets.source(
        grid=(1, 1),
        top="m = ttl.math",
        reader="first, second = given.reserve(), given.reserve()\n"
        "ttl.copy(source[1, 0], second)\nttl.copy(source[0, 0], first)",
        compute="a, b = given.wait(), given.wait()\n"
        + "\n".join(f"made.reserve().store({expression})" for expression in ELEMENTWISE),
        writer=f"for row in range({len(ELEMENTWISE)}):\n    ttl.copy(made.wait(), out[row, 0])",
    )
    given = np.random.default_rng(0).integers(-128, 128, (64, 32)) / 64
    got = run(text, target, given, (32 * len(ELEMENTWISE), 32)).reshape(-1, 32, 32)
    want = {name: reference(given[:32], given[32:]) for name, reference in ELEMENTWISE.items()}
    assert_close(dict(zip(ELEMENTWISE, got, strict=True)), want, 1e-5)


BATCHED = {
    "a @ a": lambda a: a @ a,
    "ttl.matmul(a, a, transpose_rhs=True)": lambda a: a @ a.swapaxes(1, 2),
    "a @ ttl.block.squeeze(ttl.math.reduce_max(a, dims=[0]), [0])": lambda a: a @ a.max(0),
    "ttl.block.broadcast(ttl.math.reduce_sum(a, dims=[0, 2]), dims=[0, -1], shape=a.shape)": (
        lambda a: np.broadcast_to(a.sum((0, 2), keepdims=True), a.shape)
    ),
    "ttl.block.broadcast(ttl.math.reduce_max(a, dims=[1]), dims=[1], shape=a.shape)": (
        lambda a: np.broadcast_to(a.max(1, keepdims=True), a.shape)
    ),
    "ttl.math.broadcast(a, a, dims=[1])": lambda a: a[:, ::32].repeat(32, 1),
    "ttl.math.broadcast(ttl.math.reduce_max(a, dims=[2]), a, [1, 2])": (
        lambda a: np.broadcast_to(a.max(2, keepdims=True)[:, ::32].repeat(32, 1), a.shape)
    ),
    "a - 2 * ttl.math.broadcast(ttl.math.reduce_max(a, dims=[2]), dims=[2])": (
        lambda a: a - 2 * a.max(2, keepdims=True)
    ),
    "ttl.math.broadcast(ttl.math.reduce_max(a, dims=[0, 1]), dims=[0, 1]) + 1": (
        lambda a: np.broadcast_to(a.max((0, 1), keepdims=True) + 1, a.shape)
    ),
}


@pytest.mark.parametrize("target", TARGETS)
def test_blocks_of_three_axes(target):
    text = snippets.source(
        grid=(1, 1),
        shape=(2, 2, 2),
        reader="ttl.copy(source[0:2, 0:2, 0:2], given.reserve())",
        compute="a = given.wait()\n" + "\n".join(f"made.reserve().store({value})" for value in BATCHED),
        writer=f"for n in range({len(BATCHED)}):\n    ttl.copy(made.wait(), out[2*n : 2*n + 2, 0:2, 0:2])",
    ).replace("block_count=3", "block_count=1")
    given = np.random.default_rng(0).integers(-4, 5, (2, 64, 64)).astype(float)
    got = run(text, target, given, (2 * len(BATCHED), 64, 64))
    np.testing.assert_array_equal(got, np.concatenate([reference(given) for reference in BATCHED.values()]))


@pytest.mark.parametrize("target", TARGETS)
def test_each_thread_prints_a_tile(target, tmp_path):
    text = snippets.source(
        grid=(1, 1),
        reader="print(source, num_pages=2)\nttl.copy(source[0, 0], given.reserve())",
        compute="value = given.wait() * 3\nprint('tripled', value)\nmade.reserve().store(value)",
        writer="block = made.wait()\nprint(made, block)\nttl.copy(block, out[0, 0])",
    )
    np.savez(tmp_path / "in.npz", source=np.tile(np.arange(128.0), (64, 1)))
    options = "--target", target, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"
    lines = snippets.run(tmp_path, text, *options).out.splitlines()
    rows = [range(32), range(32, 64), range(0, 96, 3)]
    numbers = [[*map(float, line.split())] for line in lines if line[:1].isdigit()]
    assert [numbers.count([*row]) for row in rows] == [32, 32, 64]
    assert "tripled <block shape=(1, 1)>" in lines
