"""Compares the result of a run with the interpreter's."""

import math

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.arrays import Array, parts
from ttl_compiler.diagnostics import RunError
from ttl_compiler.driver.run import Result, expected_outputs
from ttl_compiler.driver.tolerance import float_tolerance
from ttl_compiler.host.progress import Progress


def compare(module: ModuleOp, result: Result, target: str, *, fast_math: bool) -> list[str]:
    """A line for each output that agrees with the interpreter's. Raises RunError if one does not."""
    with Progress("checking against the interpreter"):
        expected = expected_outputs(module, result)
    of_floats = float_tolerance(module, target, fast_math)
    lines: list[str] = []
    for key in sorted(expected.keys() | result.outputs.keys()):
        want, got = (side.get(key, result.inputs[key]) for side in (expected, result.outputs))
        tolerance = 0 if result.inputs[key].dtype.kind in "iub" else of_floats
        slack = tolerance * _root_mean_square(want)
        count, first, largest = 0, (), 0.0
        for part in parts(want.shape, size=4 * want.size):
            wanted, found = np.asarray(want[part], np.float64), np.asarray(got[part], np.float64)
            wrong = ~np.isclose(found, wanted, rtol=tolerance, atol=slack, equal_nan=True)
            if not count and wrong.any():
                first = tuple(
                    int(at + span.start) for at, span in zip(np.argwhere(wrong)[0], part, strict=True)
                )
            count += np.count_nonzero(wrong)
            finite = np.isfinite(wanted)
            largest = max(largest, np.abs(found[finite] - wanted[finite]).max(initial=0))
        if count:
            raise RunError.at(
                module,
                f"{key} differs from the interpreter's in {count} of {want.size} elements "
                f"(tolerance {tolerance:g}); at {list(first)} it is {float(got[first]):g}, "
                f"not {float(want[first]):g}",
            )
        lines.append(f"{key} matches the interpreter: {want.size} elements, largest difference {largest:g}")
    return lines


def _root_mean_square(array: Array) -> float:
    """Of the elements that are finite."""
    total, count = 0.0, 0
    for part in parts(array.shape):
        values = np.asarray(array[part], np.float64)
        values = values[np.isfinite(values)]
        total, count = total + float(np.sum(values**2)), count + values.size
    return math.sqrt(total / max(count, 1))
