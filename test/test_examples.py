"""Each example against NumPy, on the interpreter and on both host models."""

import numpy as np
import pytest

import ttl_compiler as ttl
from support.commands import EXAMPLES, output, tensor_flags
from support.running import assert_close


def swapped(x):
    return x.reshape(32, 4, 2, 32)[:, :, ::-1].reshape(32, 256)


def softmax(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def layer_norm(x, gain):
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * gain


REFERENCES = {
    "swap_pairs.py": (swapped, 0, "32x256xbf16 32x256xbf16"),
    "swap_pairs.mlir": (swapped, 0, ""),
    "softmax.py": (softmax, 3e-2, "192x128xbf16 192x128xbf16"),
    "matmul.py": (np.matmul, 2e-2, "128x192xbf16 192x64xbf16 128x64xbf16"),
    "layer_norm.py": (layer_norm, 3e-2, "96x128xbf16 1x128xbf16 96x128xbf16"),
    "gated.mlir": (lambda x, gate: x * np.tanh(gate), 1e-5, ""),
}


def test_every_example_has_a_reference():
    others = "reciprocals.py", "rms_norm.py", "minilm.py"
    assert {path.name for path in EXAMPLES.glob("*.*")} == {*REFERENCES, *others}


@pytest.mark.parametrize("engine", ["interp", "ttmetal", "ascendc"])
@pytest.mark.parametrize("name", REFERENCES)
def test_example(name, engine):
    reference, tolerance, tensors = REFERENCES[name]
    module = ttl.parse(output("ttl-opt", EXAMPLES / name, *tensor_flags(tensors.split())))
    with ttl.collect_diagnostics() as messages:
        result = ttl.run(module if engine == "interp" else ttl.compile(module, engine))
    assert not [message for message in messages if message.severity == "warning"]
    *inputs, last = result.inputs
    expected = reference(*(result.inputs[key].astype(np.float64) for key in inputs))
    assert_close(result.outputs, {last: expected}, tolerance)


@pytest.mark.parametrize("name", [name for name in REFERENCES if name.endswith(".py")])
def test_each_kernel_is_a_script_too(name):
    assert "matches the interpreter" in output("ttl-run", EXAMPLES / name, "--target=ttmetal", "--check")
