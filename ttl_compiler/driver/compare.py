"""Compares the result of a run with the interpreter's."""

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.diagnostics import RunError
from ttl_compiler.driver.run import Inputs, Result, interpret
from ttl_compiler.driver.tolerance import float_tolerance


def compare(module: ModuleOp, result: Result, target: str, *, fast_math: bool) -> list[str]:
    """A line for each output that agrees with the interpreter's. Raises RunError if one does not."""
    expected = interpret(module, Inputs(result.inputs), is_quiet=True).outputs
    of_floats = float_tolerance(module, target, fast_math)
    lines: list[str] = []
    for key in sorted(expected.keys() | result.outputs.keys()):
        want, got = (
            np.asarray(side.get(key, result.inputs[key]), np.float64) for side in (expected, result.outputs)
        )
        tolerance = 0 if result.inputs[key].dtype.kind in "iub" else of_floats
        finite = np.isfinite(want)
        scale = float(np.sqrt(np.mean(want[finite] ** 2))) if finite.any() else 0.0
        wrong = ~np.isclose(got, want, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
        if wrong.any():
            first = tuple(np.argwhere(wrong)[0].tolist())
            raise RunError.at(
                module,
                f"{key} differs from the interpreter's in {wrong.sum()} of {wrong.size} elements "
                f"(tolerance {tolerance:g}); at {list(first)} it is {got[first]:g}, not {want[first]:g}",
            )
        largest = np.abs(got[finite] - want[finite]).max(initial=0)
        lines.append(f"{key} matches the interpreter: {want.size} elements, largest difference {largest:g}")
    return lines
