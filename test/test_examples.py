"""Each example against NumPy, on the interpreter and on both host models."""

import numpy as np
import pytest

import ttl_compiler as ttl
from support.running import ROOT, assert_close


def softmax(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def layer_norm(x, gain):
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * gain


REFERENCES = {
    "swap_pairs": (lambda x: x.reshape(32, 4, 2, 32)[:, :, ::-1].reshape(32, 256), 0),
    "softmax": (softmax, 3e-2),
    "matmul": (np.matmul, 2e-2),
    "layer_norm": (layer_norm, 3e-2),
    "gated": (lambda x, gate: x * np.tanh(gate), 1e-5),
}


def test_every_example_has_a_reference():
    assert {path.stem for path in (ROOT / "examples").glob("*.mlir")} == REFERENCES.keys()


@pytest.mark.parametrize("engine", ["interp", "ttmetal", "ascendc"])
@pytest.mark.parametrize("name", REFERENCES)
def test_example(name, engine):
    reference, tolerance = REFERENCES[name]
    module = ttl.load(ROOT / "examples" / f"{name}.mlir")
    with ttl.collect_diagnostics() as messages:
        result = ttl.run(module if engine == "interp" else ttl.compile(module, engine))
    assert not [message for message in messages if message.severity == "warning"]
    *inputs, output = result.inputs
    expected = reference(*(result.inputs[key].astype(np.float64) for key in inputs))
    assert_close(result.outputs, {output: expected}, tolerance)
