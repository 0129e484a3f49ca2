"""Limits on a run, checked ahead of the work wherever the IR shows how much there will be."""

import math

from xdsl import ir
from xdsl.dialects import scf
from xdsl.ir import Operation

from ttl_compiler.analysis.program import Program
from ttl_compiler.diagnostics import RunError
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import element_shape
from ttl_compiler.ir.scf import constant_trips

MAX_STEPS = 100_000_000
"""Ops executed, over all threads and cores."""
MAX_BLOCK_ELEMENTS = 1 << 24


class StepsError(RunError):
    """The run is too long."""


class Budget:
    """Counts steps. Refuses a program or a loop that is sure to pass the limit before it starts."""

    def __init__(self, program: Program, most: int | None = None) -> None:
        self._spent, self._most = 0, most or MAX_STEPS
        self._sizes: dict[ir.Block, int] = {}
        self._least: dict[ir.Block, int] = {}
        for thread in program.threads:
            self._check(thread.func, program.cores * self._measure(thread.func.body.block))

    def enter(self, scope: ir.Block) -> None:
        self._spent += self._sizes[scope]

    def expect(self, loop: scf.ForOp, trips: int) -> None:
        self._check(loop, self._spent + trips * self._least[loop.body.block])

    def _measure(self, scope: ir.Block) -> int:
        """The fewest steps that `scope` can take."""
        size = nested = 0
        for op in scope.ops:
            size += 1
            inner = [self._measure(body) for region in op.regions for body in region.blocks]
            if isinstance(op, scf.ForOp):
                nested += (constant_trips(op) or 0) * inner[0]
            elif isinstance(op, ttl.ArithmeticOp | ttl.AcquireOp):
                elements = math.prod(element_shape(op.results[0]))
                if elements > MAX_BLOCK_ELEMENTS:
                    limit = f"the interpreter's limit is {MAX_BLOCK_ELEMENTS}"
                    raise RunError.at(op, f"this block has {elements} elements; {limit}")
        self._sizes[scope], self._least[scope] = size, size + nested
        return size + nested

    def _check(self, op: Operation, steps: int) -> None:
        if steps > self._most:
            raise StepsError.at(
                op, f"the run needs at least {steps} steps; the interpreter's limit is {self._most}"
            )
