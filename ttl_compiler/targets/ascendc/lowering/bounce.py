"""Lowers all but arithmetic on a block in the workspace. Its parts pass through UB.

No copy goes from GM to GM. The two halves of the bounce buffer take turns: a part comes in while the one
before it goes out. Whatever is built here ends with the pipe MTE2 having waited for its writes.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from ttl_compiler.formats import FORMATS
from ttl_compiler.integers import largest_divisor, row_major
from ttl_compiler.ir.folding import FoldingBuilder, Int
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.lowering.buffers import integer
from ttl_compiler.targets.ascendc.lowering.copies import Transfer, alone, clear, move_window, sync, view
from ttl_compiler.tensors import TILE_ELEMENTS, TILE_SIDE

BOUNCE = "bounce"


def is_far(block: SSAValue) -> bool:
    return isinstance(block.type, ascendc.GlobalType)


@dataclass(frozen=True)
class Bounce:
    build: FoldingBuilder
    bytes: int

    def tiles(
        self, transfer: Transfer, starts: Sequence[SSAValue], extent: Sequence[int], *, merge: bool
    ) -> None:
        """`Transfer.tiles`, a rectangle of tiles at a time."""
        build, block, most = self.build, transfer.block, self.half(transfer.block) // TILE_ELEMENTS
        across = largest_divisor(extent[-1], most)
        part = [*[1] * (len(extent) - 2), largest_divisor(extent[-2], most // across), across]
        counts = [size // each for size, each in zip(extent, part, strict=True)]
        rows, columns, pitch = part[-2] * TILE_SIDE, across * TILE_SIDE, extent[-1] * TILE_SIDE
        strides = [*(TILE_ELEMENTS * stride for stride in row_major(extent)[:-1]), TILE_SIDE]
        with self.parts(transfer, math.prod(counts)) as (number, near):
            corner: list[SSAValue] = []
            offset: Int = 0
            for axis, inner in enumerate(row_major(counts)):
                along = build.calculate(build.calculate(number, "/", inner), "%", counts[axis])
                along = build.calculate(along, "*", part[axis])
                corner.append(build.calculate(starts[axis], "+", along))
                offset = build.calculate(offset, "+", build.calculate(along, "*", strides[axis]))
            far, outer = view(build, block, offset), replace(transfer, block=near)
            if transfer.is_write:
                move_window(build, near, far, rows, columns, pitch, is_write=False)
                self.turn()
            outer.tiles(corner, part, ("MTE2", "MTE3"), merge=merge)
            if not transfer.is_write:
                self.turn()
                move_window(build, near, far, rows, columns, pitch, is_write=True)

    def flat(self, transfer: Transfer, offset: SSAValue, count: SSAValue) -> None:
        build, half = self.build, self.half(transfer.block)
        with self.parts(transfer, build.calculate(count, "ceil/", half)) as (number, near):
            start = build.calculate(number, "*", half)
            length = build.calculate(half, "min", build.calculate(count, "-", start))
            ends = (transfer.tensor, build.calculate(offset, "+", start)), (transfer.block, start)
            source, target = ends[::-1] if transfer.is_write else ends
            replace(transfer, tensor=source[0], block=near, is_write=False).flat(source[1], length)
            self.turn()
            replace(transfer, tensor=target[0], block=near, is_write=True).flat(target[1], length)

    def copy(self, source: SSAValue, target: SSAValue, length: int) -> None:
        """Between two blocks, of which one at least is in the workspace."""
        build = self.build
        with alone(build):
            if not is_far(source) or not is_far(target):
                build.make(ascendc.CopyOp, target, source, length)
                return
            with self._runs(source, length) as (start, count):
                build.make(ascendc.CopyOp, near := self._near(source), view(build, source, start), count)
                sync(build, "MTE2_MTE3")
                build.make(ascendc.CopyOp, view(build, target, start), near, count)
                sync(build, "MTE3_MTE2")

    def clear(self, block: SSAValue, length: int) -> None:
        build = self.build
        with alone(build):
            clear(build, near := self._near(block), min(length, self.half(block)))
            sync(build, "V_MTE3")
            with self._runs(block, length) as (start, count):
                build.make(ascendc.CopyOp, view(build, block, start), near, count)

    @contextmanager
    def window(
        self, block: SSAValue, start: Int, side: int, pitch: int, *, is_write: bool = False
    ) -> Generator[SSAValue]:
        """A square of elements in UB, for the scalar pipe to read or to write."""
        near, far = self._near(block), view(self.build, block, start)
        with alone(self.build):
            if not is_write:
                move_window(self.build, near, far, side, side, pitch, is_write=False)
            yield near
            if is_write:
                move_window(self.build, near, far, side, side, pitch, is_write=True)

    def half(self, block: SSAValue) -> int:
        """In elements."""
        assert isinstance(block.type, ascendc.TensorType)
        return self.bytes // 2 // FORMATS[block.type.dtype].bytes

    def _near(self, block: SSAValue) -> SSAValue:
        assert isinstance(block.type, ascendc.TensorType)
        place = {"member": StringAttr(BOUNCE), "offset": integer(0), "length": integer(2 * self.half(block))}
        near = self.build.make(ascendc.GetOp, result=ascendc.LocalType(block.type.element), **place).results[
            0
        ]
        near.name_hint = "passing"
        return near

    @contextmanager
    def _runs(self, block: SSAValue, length: int) -> Generator[tuple[SSAValue, SSAValue]]:
        build, half = self.build, self.half(block)
        with build.loop(0, length, half, "start") as start:
            yield start, build.calculate(half, "min", build.calculate(length, "-", start))

    @contextmanager
    def parts(self, transfer: Transfer, count: Int) -> Generator[tuple[Int, SSAValue]]:
        """Gives the number of a part, and its half."""
        build, both = self.build, self._near(transfer.block)
        if transfer.is_write:
            sync(build, "V_MTE2")
        with ExitStack() as loop:
            number = 0 if count == 1 else loop.enter_context(build.loop(0, count, 1, "part"))
            turn = build.calculate(number, "%", 2)
            yield number, view(build, both, build.calculate(turn, "*", self.half(both)))
        sync(build, "MTE3_MTE2")

    def turn(self) -> None:
        """Between a part's two copies. The next part waits only for the one before this to have left."""
        sync(self.build, "MTE3_MTE2")
        sync(self.build, "MTE2_MTE3")
