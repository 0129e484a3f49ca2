"""The expected.json of a folder's test. A compile puts the values in only if they are quick to work out."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler import interp
from ttl_compiler.arrays import NOISE_SIZE, Array, complete
from ttl_compiler.diagnostics import Error, collect_diagnostics
from ttl_compiler.driver import selftest
from ttl_compiler.interp.budget import StepsError
from ttl_compiler.ir.polynomials import value_at
from ttl_compiler.ir.text import make_context, parse
from ttl_compiler.passes.manager import deep_recursion
from ttl_compiler.target import Package

_MAX_SOURCE = 100_000
"""Characters."""
_MAX_ELEMENTS = 1 << 22
_MAX_STEPS = 10_000
"""Of threads, in the interpreter."""
_MAX_WORK = 1 << 25
"""Of a function: its ops, each times the elements that it covers."""
_PRODUCTS = 64
"""So many terms of a matmul take as long as one element of another op."""
_FLAT_LENGTH = 10_007
_TOO_LONG = "working them out would have slowed the compile"


@deep_recursion()
def expected_text(package: Package, source: str, tolerance: float) -> str:
    specs, shapes = package.program.signature, _shapes(package)
    test: dict[str, Any] = {
        "names": {f"arg{n}": package.names[n] for n in range(len(specs))},
        "inputs": {
            f"arg{n}": {"shape": shapes[n], "dtype": spec.dtype}
            for n, spec in enumerate(specs)
            if spec.access != "write"
        },
        "tolerance": tolerance,
    }
    unfilled = test | {"reason": _TOO_LONG}
    if len(source) > _MAX_SOURCE or sum(map(math.prod, shapes)) > _MAX_ELEMENTS:
        return selftest.text_of(unfilled)

    def interpret(inputs: Mapping[str, Array]) -> dict[str, Array]:
        written = interp.run(module, complete(specs, inputs), is_quiet=True, most_steps=_MAX_STEPS)
        return {f"arg{n}": written[n] for n in sorted(written)}

    with collect_diagnostics():  # The compile has reported them.
        try:
            module = parse(source, "source.mlir", make_context())
            is_long = package.is_function and _work(module, shapes) > _MAX_WORK
            test = unfilled if is_long else selftest.recorded(test, interpret)
        except StepsError:
            test = unfilled
        except Error as problem:
            test["reason"] = f"the interpreter stops on the test's inputs ({problem.diagnostics[0].message})"
    return selftest.text_of(test)


def _shapes(package: Package) -> list[tuple[int, ...]]:
    """With odd open sizes, which leave a tail in every split."""
    specs = package.program.signature
    if package.is_program:
        sizes = (min(size, package.program.most) for size in (NOISE_SIZE, 33, 3))
        choices = [[spec.sized(size) for spec in specs] for size in sizes]
        return next((c for c in choices if sum(map(math.prod, c)) <= _MAX_ELEMENTS // 4), choices[-1])
    fixed, rank = package.fixed_sizes, max((len(spec.shape) for spec in specs), default=0)
    rest = iter([max(3, _FLAT_LENGTH // max(1, math.prod(fixed.values())))])
    shape = tuple(fixed[axis] if axis in fixed else next(rest, 1) for axis in range(rank))
    return [tuple(shape[axis] if n is None else n for axis, n in enumerate(spec.shape)) for spec in specs]


def _work(module: ModuleOp, shapes: Sequence[Sequence[int]]) -> float:
    from ttl_compiler.analysis.functions import required_function
    from ttl_compiler.analysis.sizes import Sizes
    from ttl_compiler.ir.loops import Loops

    function = required_function(module)
    sizes, work = Sizes(function, dict(enumerate(shapes[: len(function.args)]))), 0.0
    for op in function.body.ops:
        if loops := Loops.of(op):
            names = [inner.name for inner in loops.body.ops]
            is_matmul = loops.reduced and names[-3:-1] == ["arith.mulf", "arith.addf"]
            trips = math.prod(value_at(size, 0) for size in sizes.extents(op))
            work += trips * (1 / _PRODUCTS if is_matmul else len(names))
        work += sum(math.prod(value_at(size, 0) for size in sizes.shape(value)) for value in op.results)
    return work
