"""How far a compiled kernel's floats may be from the interpreter's."""

from contextlib import suppress

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.dialects import ttl
from ttl_compiler.formats import FORMATS
from ttl_compiler.target import load_target

_TF32_TOLERANCE = 1e-2
"""For f32 that keeps about 10 bits: in a matmul on Tensix, and anywhere with --fast-math."""


def float_tolerance(module: ModuleOp, target: str, fast_math: bool) -> float:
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
    if op.dialect_name() != "linalg":
        return isinstance(op, ttl.MatmulOp)
    from ttl_compiler.ir.loops import Loops

    loops = Loops.of(op)
    return bool(loops and loops.reduced and any(inner.name == "arith.mulf" for inner in op.walk()))
