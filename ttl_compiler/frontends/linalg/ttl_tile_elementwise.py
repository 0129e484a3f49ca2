"""Turns a plain elementwise function into a flat kernel."""

from __future__ import annotations

import bisect
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, i64
from xdsl.passes import ModulePass

from ttl_compiler.analysis.program import thread_functions
from ttl_compiler.analysis.tiling import MAX_LENGTH, UB_BLOCK_BYTES
from ttl_compiler.diagnostics import error, plural, warn
from ttl_compiler.dialects import ttl
from ttl_compiler.limits import MAX_CORES
from ttl_compiler.targets.ttmetal.chips import ascend_chip
from ttl_compiler.targets.ttmetal.limits import chip_for
from ttl_compiler.tensors import ELEMENT_BYTES, TILE_ELEMENTS

if TYPE_CHECKING:
    from ttl_compiler.frontends.linalg.threads import Kernel

_TENSIX_GRID = (8, 7)
"""The workers of a Wormhole with two rows harvested and a row for dispatch (core_descriptors/*.yaml)."""
_TENSIX_BLOCK_TILES = 4
"""The f32 tiles that DST holds while it is double-buffered."""
_GM_LINE_UNITS = 16
"""An AICore's copies are fastest in multiples of 512 bytes."""


@dataclass(frozen=True)
class _Split:
    grid: tuple[int, int]
    align: int
    tile_length: int


@dataclass(frozen=True)
class TileElementwise(ModulePass):
    """Turn an elementwise function into a reader, a compute thread and a writer that share out its elements.

    %sum = arith.addf %x, %y    =>    %start, %length = ttl.core_span
    return %sum                       scf.for %done = 0 to %length step TILE {
                                        wait for a tile of x and of y; ttl.add; store it
                                      }

    `cores` and `ub-blocks` (32-byte blocks in a tile) override what the chip suggests, and `length` fixes
    the element count. `fast-math` takes cheaper formulas. A module that has threads is left alone.
    """

    name = "ttl-tile-elementwise"

    target: str = "ascendc"
    chip: str | None = None
    cores: int | None = None
    ub_blocks: int | None = None
    length: int | None = None
    fast_math: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if thread_functions(op):
            return
        # These bring in linalg and math, which a kernel of threads should not wait for.
        from ttl_compiler.analysis.elementwise import plain_function, signature
        from ttl_compiler.analysis.sizes import Sizes
        from ttl_compiler.frontends.linalg.threads import Kernel
        from ttl_compiler.frontends.linalg.tracing import trace

        if (function := plain_function(op)) is None:
            return
        if self.target not in ("ascendc", "ttmetal"):
            raise error(function, f"the target is '{self.target}', but must be ascendc or ttmetal")
        if self.cores is not None and not 1 <= self.cores <= MAX_CORES:
            raise error(function, f"the core count is {self.cores}, but must be 1 to {MAX_CORES}")
        tensors = signature(op)
        length = self._length(function, tensors[-1].shape)
        if Sizes(function, tensors[-1].shape).matter:
            tensors = tuple(replace(spec, shape=_with_length(spec.shape, length)) for spec in tensors)
        kernel = Kernel(function, tensors, trace(function, tensors[-1].shape, fast_math=self.fast_math))
        choose = self._aicore_split if self.target == "ascendc" else self._tensix_split
        flat = _module(kernel, choose(kernel, length), length)
        op.attributes |= flat.attributes
        op.body.block.erase_op(function)
        op.body.block.add_ops([flat.body.block.detach_op(thread) for thread in list(flat.ops)])

    def _length(self, function: func.FuncOp, shape: tuple[int | None, ...]) -> int | None:
        fixed = math.prod(size for size in shape if size is not None)
        is_open = None in shape and fixed > 0
        length = self.length if is_open or self.length is not None else fixed
        if length is not None and not 0 <= length <= MAX_LENGTH:
            raise error(function, f"the length is {length}, but must be from 0 to 2^60")
        if length is not None and (length % fixed if is_open else length != fixed):
            has = f"a multiple of {fixed} elements" if is_open else plural(fixed, "element")
            raise error(function, f"the length is {length}, but the tensors have {has}")
        return length

    def _aicore_split(self, kernel: Kernel, length: int | None) -> _Split:
        from ttl_compiler.targets.ascendc.planning.ub import flat_bytes

        chip = ascend_chip(self.chip)
        cores = self.cores or chip.vector_cores
        if cores > chip.vector_cores:
            warn(
                kernel.function,
                f"{chip.name} has {chip.vector_cores} vector cores, so {cores} will take turns",
            )
        align = UB_BLOCK_BYTES // min(ELEMENT_BYTES[spec.dtype] for spec in kernel.tensors if spec.shape)
        probe = _module(kernel, _Split((cores, 1), align, align), length)

        def ub_bytes(units: int) -> int:
            return flat_bytes(probe, units * align, fast_math=self.fast_math)

        if (units := self.ub_blocks) is None:
            most = chip.ub_bytes // UB_BLOCK_BYTES // (2 * len(kernel.results))
            choices = [*range(1, _GM_LINE_UNITS), *range(_GM_LINE_UNITS, most + 1, _GM_LINE_UNITS)]
            units = choices[max(0, bisect.bisect_right(choices, chip.ub_bytes, key=ub_bytes) - 1)]
            if length is not None:
                units = max(1, min(units, -(-length // (align * cores))))
        elif units < 1:
            raise error(kernel.function, f"a tile has {units} UB blocks, but must have at least 1")
        if (needed := ub_bytes(units)) > chip.ub_bytes:
            raise error(
                kernel.function,
                f"tiles of {plural(units, 'UB block')} ({units * align} elements) need {needed} bytes of UB "
                f"for their buffers and scratch, but {chip.name} has {chip.ub_bytes} bytes",
            )
        return _Split((cores, 1), align, units * align)

    def _tensix_split(self, kernel: Kernel, length: int | None) -> _Split:
        function, module = kernel.function, kernel.function.parent_op()
        assert isinstance(module, ModuleOp)
        chip = chip_for(module, self.chip)
        if self.ub_blocks is not None:
            raise error(function, "UB blocks size the tiles of an AICore, and mean nothing for ttmetal")
        if any(spec.dtype == "f16" and spec.shape for spec in kernel.tensors):
            raise error(function, "f16 is not supported for ttmetal, as ttnn has no such tensors: use bf16")
        for node in kernel.results[0].graph.needed_for(kernel.results):
            if node.dtype == "f16":
                raise error(node.source, "f16 is not supported for ttmetal: compute in bf16 or f32")
        tiles = MAX_LENGTH if length is None else max(1, -(-length // TILE_ELEMENTS))
        if self.cores is None:
            columns = min(_TENSIX_GRID[0], tiles)
            grid = columns, min(_TENSIX_GRID[1], -(-tiles // columns))
        else:
            grids = [(x, self.cores // x) for x in range(chip.grid[0], 0, -1) if self.cores % x == 0]
            if (grid := grids[0])[1] > chip.grid[1]:
                limit = f"{chip.grid[0]}x{chip.grid[1]}"
                raise error(
                    function, f"{self.cores} cores make no rectangle within {chip.name}'s {limit} grid"
                )
        block = min(_TENSIX_BLOCK_TILES, -(-tiles // math.prod(grid)))
        return _Split(grid, TILE_ELEMENTS, block * TILE_ELEMENTS)


def _with_length(shape: tuple[int | None, ...], length: int | None) -> tuple[int | None, ...]:
    """The length fixes a size that is the only open one. The kernel then takes no other."""
    fixed = math.prod(size for size in shape if size is not None)
    if length is None or shape.count(None) != 1 or not fixed:
        return shape
    return tuple(length // fixed if size is None else size for size in shape)


def _module(kernel: Kernel, split: _Split, length: int | None) -> ModuleOp:
    flat = ttl.FlatAttr.of(kernel.function.sym_name.data, split.align, split.tile_length, length)
    grid = ArrayAttr(IntegerAttr(size, i64) for size in split.grid)
    return ModuleOp([*kernel.threads(split.tile_length)], {"ttl.launch_grid": grid, "ttl.flat": flat})
