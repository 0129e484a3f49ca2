"""Private. The reference meaning of the IR, in NumPy: what every pass and both targets must keep."""

import sys
from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.arrays import Array
from ttl_compiler.interp.launches import run_launches
from ttl_compiler.ir.launches import Launches, kernels_of
from ttl_compiler.ir.threads import thread_functions


def run(
    module: ModuleOp, arrays: Sequence[Array], *, is_quiet: bool = False, most_steps: int | None = None
) -> dict[int, Array]:
    """Runs a kernel of threads, or a tensor program, and gives the tensors that it writes.

    `arrays` has one checked array per tensor, as `arrays.complete` makes them, and is left unchanged.
    What the threads print goes to stdout, unless `is_quiet`. A fault of the run raises RunError.
    """
    with np.errstate(all="ignore"):
        if thread_functions(module):
            from ttl_compiler.interp.cores import run_kernel

            return run_kernel(module, arrays, (lambda _: None) if is_quiet else sys.stdout.write, most_steps)
        if launches := Launches.of(module):
            kernels = kernels_of(module)
            return run_launches(
                launches, arrays, lambda name, own: run(kernels[name], own, is_quiet=is_quiet)
            )
        from ttl_compiler.analysis.functions import required_function
        from ttl_compiler.interp.function import run_function

        return run_function(required_function(module), arrays)
