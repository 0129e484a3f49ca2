"""What the passes over a plain function share: their options, and the sizes that they plan for."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.diagnostics import error, remark
from ttl_compiler.frontends.linalg.kernels import Planner, source_of
from ttl_compiler.ir.polynomials import as_line
from ttl_compiler.limits import MAX_CORES
from ttl_compiler.passes.base import Pass, named_target
from ttl_compiler.passes.manager import deep_recursion
from ttl_compiler.registry import DEFAULT_FLAT_TARGET
from ttl_compiler.target import Options

_USUAL_SIZE = 2048
"""What the longest open axis is tuned for, unless `length` says."""
_FRAMES_PER_OP = 12


@dataclass(frozen=True)
class FunctionPass(Pass):
    target: str = DEFAULT_FLAT_TARGET
    chip: str | None = None
    cores: int | None = None
    ub_blocks: int | None = None
    length: int | None = None
    fast_math: bool = False
    headroom: int = 1

    def options(self, function: func.FuncOp) -> Options:
        named_target(self.target, function)
        if self.cores is not None and not 1 <= self.cores <= MAX_CORES:
            raise error(function, f"the core count is {self.cores}, but must be 1 to {MAX_CORES}")
        if self.headroom < 1:
            raise error(function, f"headroom is {self.headroom}, but must be at least 1")
        return Options(
            self.target, self.chip, self.cores, self.ub_blocks, self.length, fast_math=self.fast_math
        )

    def planner(self, module: ModuleOp, function: func.FuncOp) -> Planner:
        machine = named_target(self.target, function).limits.machine(module, self.options(function))
        machine, sizes = machine._replace(memory=machine.memory // self.headroom), Sizes(function)
        if len(sizes.open) > 1:
            remark(
                function,
                f"this function has {len(sizes.open)} open sizes, and is compiled for all to be equal: "
                "give others with --tensor",
            )
            sizes.tie()
        lines = (as_line(size) for value in function.args for size in sizes.shape(value))
        usual = self.length or max(1, _USUAL_SIZE // max((line[0] for line in lines if line), default=1))
        return Planner(source_of(function, sizes, fast_math=self.fast_math), machine, usual)


def room_for(function: func.FuncOp) -> AbstractContextManager[None]:
    """An element is followed back by recursion, through as many ops as the function has."""
    return deep_recursion(_FRAMES_PER_OP * sum(1 for _ in function.walk()))
