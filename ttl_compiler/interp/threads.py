"""What a thread does to data: arithmetic, stores and copies."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ttl_compiler.analysis.program import Thread
from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import RunError, error, note
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.pipes import Pipe
from ttl_compiler.dialects.ttl.types import element_shape, in_elements
from ttl_compiler.interp import arithmetic
from ttl_compiler.interp.buffers import EndlessPool, Hold
from ttl_compiler.interp.control import Control, Core
from ttl_compiler.interp.memory import Memory, Slice, Strided
from ttl_compiler.interp.names import End, Names
from ttl_compiler.ir import scalars
from ttl_compiler.ir.names import buffer_name
from ttl_compiler.tensors import TILE_SIDE


class ThreadRun(Control):
    """A computed block is an array, and a tensor is its global index. A copy moves its data at once."""

    def __init__(
        self, core: Core, thread: Thread, names: Names, memory: Memory, arrays: Sequence[Array]
    ) -> None:
        self._arguments = [
            arrays[index].item() if scalars.is_scalar(argument.type) else index
            for argument, index in zip(thread.func.args, thread.tensors, strict=True)
        ]
        super().__init__(core, thread, names, self._arguments)
        self._memory = memory

    def release_implicitly(self) -> bool:
        """Releases the dead blocks that no pop or push is going to end, and says whether there were any."""
        return self.releases.release_dead(
            lambda hold: hold.end not in self.names.released or (hold.end, hold.number) not in self._explicit
        )

    @cached_property
    def _explicit(self) -> set[tuple[End, int]]:
        """The blocks that wait for an explicit release, from a run of the thread alone and without data."""
        pools = {index: EndlessPool(index, pool.type) for index, pool in self.core.pools.items()}
        core = replace(self.core, pools=pools, budget=copy(self.core.budget), pipes=None)
        alone = Control(core, self.thread, self.names, self._arguments)
        ended = alone.releases.explicit = set[tuple[End, int]]()
        with suppress(RunError):  # The real run reports it, if it gets that far.
            next(alone.start(), None)
        return {(end, number) for end, number in ended if end not in alone.releases.conditional}

    def compute(self, op: Operation, operands: Sequence[Any]) -> object:
        """Ops with no case here, such as signposts, do nothing."""
        match op:
            case ttl.SplatOp():
                return arithmetic.filled(op.result, operands[0])
            case ttl.ArithmeticOp():
                return arithmetic.compute(op, [self.contents(op, operand) for operand in operands])
            case ttl.TensorSliceOp():
                return Slice(operands[0], operands[1:], op.extent, ttl.tensor_type(op.result).element_type)
            case ttl.StridedSliceOp():
                return Strided.of(op, operands)
            case ttl.IotaOp():
                sizes, contents = (
                    element_shape(op.block),
                    np.full(element_shape(op.block), np.nan, np.float32),
                )
                axis = op.axis.value.data
                (contents if axis else contents.T)[0] = np.arange(sizes[axis])
                _reserved(op, operands[0]).slot.contents = contents
            case ttl.FlatSliceOp():
                return Slice(
                    operands[0], operands[1:2], operands[2:], ttl.tensor_type(op.result).element_type
                )
            case ttl.StoreOp():
                stored, slot = self.contents(op, operands[0]), _reserved(op, operands[1]).slot
                if op.accumulate is not None and slot.contents is not None:
                    stored = stored + slot.contents
                slot.contents = arithmetic.rounded(stored, ttl.dtype_of(op.block))
            case ttl.ElementOp():
                return self._element(op, operands[0], tuple(operands[1 : 1 + len(op.indices)]), operands[-1])
            case ttl.CopyOp(pipe=Pipe()):
                _ = _reserved(op, operands[1]) if op.fills else self.contents(op, operands[0])
            case ttl.CopyOp():
                self._move_data(op, *operands)
            case ttl.PrintfOp():
                shown = (f"{value:g}" if isinstance(value, float) else value for value in operands)
                self.core.write(op.fmt.data.format(*shown))
            case ttl.PrintTileOp():
                self._print_tile(op, operands[0])
            case ttl.PrintOp():
                self._print(op, operands)
            case _:
                pass

    def contents(self, op: Operation, hold: Hold | Array | tuple[Hold, ...]) -> Array:
        if isinstance(hold, tuple):
            raise error(op, "a coalesced acquire can only be cut into its blocks, at constant offsets")
        if not isinstance(hold, Hold):
            return hold
        if hold.slot.contents is None:
            message = f"this reads a block of {buffer_name(op, hold.pool.index)} that was never written"
            raise error(op, message, note(hold.acquire, "acquired here"))
        return hold.slot.contents

    def _element(self, op: ttl.ElementOp, hold: Hold, place: tuple[int, ...], value: float) -> float | None:
        for axis, (index, size) in enumerate(zip(place, op.sizes, strict=True)):
            if not 0 <= index < size:
                raise error(op, f"index {index} is out of bounds: axis {axis} has {size} elements")
        if isinstance(op, ttl.ElementReadOp):
            return float(self.contents(op, hold)[place])
        old = hold.slot.contents
        hold.slot.contents = np.full(op.sizes, np.nan, np.float32) if old is None else old.copy()
        hold.slot.contents[place] = value
        return None

    def _print(self, op: ttl.PrintOp, operands: Sequence[Any]) -> None:
        """tt-lang's print holds no block, so it shows one only if a later use does."""
        if line := op.line():
            self.compute(line, operands[: len(line.arguments)])
            line.drop_all_references()
        hold = next(iter(operands), None) if op.mode.data == "tile" else None
        if isinstance(hold, Hold) and hold.side == "consumer" and hold.slot.contents is not None:
            self._print_tile(op, hold)

    def _print_tile(self, op: Operation, shown: Any) -> None:
        values = self._memory.view(shown, op) if isinstance(shown, Slice) else self.contents(op, shown)
        for row in values.reshape(-1, values.shape[-1])[:TILE_SIDE, :TILE_SIDE].tolist():
            self.core.write(
                " ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in row) + "\n"
            )

    def _move_data(self, op: ttl.CopyOp, source: Any, target: Any) -> None:
        if (view := op.slice) is None:
            _reserved(op, target).slot.contents = self.contents(op, source)
            return
        if isinstance(view, ttl.StridedSliceOp):
            if op.is_write:
                self._memory.scatter(target, self.contents(op, source), view)
            else:
                _reserved(op, target).slot.contents = self._memory.gather(source, view)
            return
        part = self._memory.view(target if op.is_write else source, view)
        shape = self.contents(op, source).shape if op.is_write else _reserved(op, target).pool.type.shape
        if not isinstance(view, ttl.FlatSliceOp):
            shape = (
                shape if op.is_write else in_elements(shape, ttl.tensor_type(view.results[0]).element_type)
            )
        elif part.size > (size := int(np.prod(shape))):
            raise error(op, f"this copies {part.size} elements, but a block has {size}")
        if op.is_write:
            part[...] = self.contents(op, source).reshape(-1)[: part.size].reshape(part.shape)
            return
        if not isinstance(view, ttl.FlatSliceOp):
            target.slot.contents = part.reshape(shape).copy()
            return
        # What a short copy leaves of its block is NaN, so that it shows if it is ever used.
        contents = np.full(shape, np.nan, np.float32)
        contents.reshape(-1)[: part.size] = part.reshape(-1)
        target.slot.contents = contents


def _reserved(op: Operation, block: object) -> Hold:
    if not isinstance(block, Hold) or block.side != "producer":
        raise error(op, f"the target of {op.name} must be a reserved block")
    return block
