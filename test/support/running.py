"""Ways for a test to compile, run and compare."""

import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import ttl_compiler as ttl

ROOT = Path(__file__).parents[2]
CASES = ROOT / "test" / "cases"


def module_of(source):
    """A module from a builder's Kernel, from text or from a path."""
    if isinstance(source, Path):
        return ttl.load(source)
    if isinstance(source, str):
        return ttl.parse(source)
    return ttl.parse(source.text()) if hasattr(source, "text") else source


def assert_close(got, want, tolerance):
    """Each element is within `tolerance` of its own size plus the root mean square of all."""
    assert got.keys() == want.keys()
    for key, values in want.items():
        scale = np.sqrt(np.mean(np.square(values, dtype=np.float64))) if values.size else 0
        np.testing.assert_allclose(got[key], values, rtol=tolerance, atol=tolerance * scale, err_msg=key)


def assert_same(result, reference, tolerance):
    """Two runs leave every tensor alike. One may not list an output that no core ever writes."""
    assert_close({**result.inputs, **result.outputs}, {**reference.inputs, **reference.outputs}, tolerance)


def check(source, target, inputs=None, tolerance=2e-2, **options):
    """Compiles, runs the C++ and compares with the interpreter. Gives the messages; none may warn."""
    module = module_of(source)
    with ttl.collect_diagnostics() as messages:
        result = ttl.run(ttl.compile(module, target, **options), inputs)
    assert not [str(message) for message in messages if message.severity == "warning"]
    assert_same(result, ttl.run(module, result.inputs), tolerance)
    return messages


def refusal(source, target="ttmetal", **options):
    """The text of the located error that compiling gives."""
    with ttl.collect_diagnostics(), pytest.raises(ttl.Error) as raised:
        ttl.compile(module_of(source), target, **options)
    assert all(message.position for message in raised.value.diagnostics)
    return str(raised.value)


def command(name, *arguments, **options):
    """Runs ttl-opt, ttl-compile or ttl-run as a process."""
    program = Path(sysconfig.get_path("scripts"), name)
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr
    assert "internal error" not in done.stderr, done.stderr
    return done
