from __future__ import annotations

import math
from dataclasses import dataclass, replace

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.elementwise import plain_function, signature
from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.analysis.tiling import MAX_LENGTH
from ttl_compiler.diagnostics import error, plural
from ttl_compiler.dialects import ttl
from ttl_compiler.frontends.linalg.threads import Kernel
from ttl_compiler.frontends.linalg.tracing import trace
from ttl_compiler.ir.threads import kernel_module
from ttl_compiler.limits import MAX_CORES
from ttl_compiler.passes.base import Pass, named_target
from ttl_compiler.registry import DEFAULT_FLAT_TARGET
from ttl_compiler.target import FlatFunction, Options, Split
from ttl_compiler.tensors import Shape


@dataclass(frozen=True)
class TileElementwise(Pass):
    """Turn an elementwise function into a reader, a compute thread and a writer that share out its elements.

    %sum = arith.addf %x, %y    =>    %start, %length = ttl.core_span
    return %sum                       scf.for %done = 0 to %length step TILE {
                                        wait for a tile of x and of y; ttl.add; store it
                                      }

    `cores` and `ub-blocks` (data blocks in a tile) override what the chip suggests, and `length` fixes
    the element count. `fast-math` takes cheaper formulas. A module that has threads is left alone.
    """

    name = "ttl-tile-elementwise"

    target: str = DEFAULT_FLAT_TARGET
    chip: str | None = None
    cores: int | None = None
    ub_blocks: int | None = None
    length: int | None = None
    fast_math: bool = False

    def run(self, module: ModuleOp) -> None:
        if (function := plain_function(module)) is None:
            return
        target = named_target(self.target, function)
        if self.cores is not None and not 1 <= self.cores <= MAX_CORES:
            raise error(function, f"the core count is {self.cores}, but must be 1 to {MAX_CORES}")
        tensors = signature(module)
        length = self._length(function, tensors[-1].shape)
        if Sizes(function, tensors[-1].shape).matter:
            tensors = tuple(replace(spec, shape=_with_length(spec.shape, length)) for spec in tensors)
        kernel = Kernel(function, tensors, trace(function, tensors[-1].shape, fast_math=self.fast_math))

        def tiled(split: Split) -> ModuleOp:
            mark = ttl.FlatAttr.of(function.sym_name.data, split.align, split.tile_length, length)
            return kernel_module([*kernel.threads(split.tile_length)], split.grid, mark)

        options = Options(self.target, self.chip, self.cores, self.ub_blocks, fast_math=self.fast_math)
        flat = tiled(
            target.limits.split(FlatFunction(function, tensors, kernel.results, length, tiled), options)
        )
        module.attributes |= flat.attributes
        module.body.block.erase_op(function)
        module.body.block.add_ops([flat.body.block.detach_op(thread) for thread in list(flat.ops)])

    def _length(self, function: func.FuncOp, shape: Shape) -> int | None:
        fixed = math.prod(size for size in shape if size is not None)
        is_open = None in shape and fixed > 0
        length = self.length if is_open or self.length is not None else fixed
        if length is not None and not 0 <= length <= MAX_LENGTH:
            raise error(function, f"the length is {length}, but must be from 0 to 2^60")
        if length is not None and (length % fixed if is_open else length != fixed):
            has = f"a multiple of {fixed} elements" if is_open else plural(fixed, "element")
            raise error(function, f"the length is {length}, but the tensors have {has}")
        return length


def _with_length(shape: Shape, length: int | None) -> Shape:
    """The length fixes a size that is the only open one. The kernel then takes no other."""
    fixed = math.prod(size for size in shape if size is not None)
    if length is None or shape.count(None) != 1 or not fixed:
        return shape
    return tuple(length // fixed if size is None else size for size in shape)
