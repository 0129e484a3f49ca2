"""Compares the result of a run with the interpreter's."""

from contextlib import suppress

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.diagnostics import RunError
from ttl_compiler.dialects import ttl
from ttl_compiler.driver.run import Inputs, Result, interpret
from ttl_compiler.formats import FORMATS
from ttl_compiler.ir.loops import Loops
from ttl_compiler.target import load_target

_TF32_TOLERANCE = 1e-2
"""For f32 that keeps about 10 bits: in a matmul on Tensix, and anywhere with --fast-math."""


def compare(module: ModuleOp, result: Result, target: str, *, fast_math: bool) -> list[str]:
    """A line for each output that agrees with the interpreter's. Raises RunError if one does not."""
    expected = interpret(module, Inputs(result.inputs), is_quiet=True).outputs
    of_floats = _tolerance(module, target, fast_math)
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


def _tolerance(module: ModuleOp, target: str, fast_math: bool) -> float:
    """Set by the narrowest type anywhere in the module, since any intermediate may be rounded to its type."""
    tolerance = _TF32_TOLERANCE if fast_math else FORMATS["f32"].tolerance
    made = {op.results[0].type for op in module.walk() if isinstance(op, ttl.ArithmeticOp)}
    for kind in {value.type for op in module.walk() for value in (*op.operands, *op.results)}:
        with suppress(VerifyException):  # It holds no floats, or f64.
            row = FORMATS[ttl.dtype_of(kind)]
            # A block float that is only read has been rounded before the run.
            tolerance = max(tolerance, row.tolerance if kind in made or not row.shared_bits else 0)
    if not load_target(target).has_exact_matmul and any(map(_multiplies, module.walk())):
        return max(tolerance, _TF32_TOLERANCE)
    return tolerance


def _multiplies(op: Operation) -> bool:
    loops = Loops.of(op) if op.dialect_name() == "linalg" else None
    return isinstance(op, ttl.MatmulOp) or bool(
        loops and loops.reduced and any(o.name == "arith.mulf" for o in op.walk())
    )
