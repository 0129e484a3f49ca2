"""What the launch fixes for the whole compute thread: DST's width, the fidelity, and how f32 is unpacked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import NARROW, WIDE_DST
from ttl_compiler.formats import BLOCK_FLOATS
from ttl_compiler.ir.threads import wish
from ttl_compiler.targets.ttmetal.chips import TensixChip
from ttl_compiler.targets.ttmetal.dialect import api
from ttl_compiler.targets.ttmetal.planning import precision
from ttl_compiler.targets.ttmetal.planning.ops import (
    block_inputs,
    expression_of,
    held_block,
    is_short,
    is_view,
    kind_of,
    tile_axes,
)

_ROUND_TO_NEAREST = {"div", *(kind for kind, row in api.UNARY.items() if row.rounds_to_nearest)}
"""In a 16-bit DST. The SFPU's other ops truncate, and the FPU rounds a product once for each phase."""


class ComputeConfig:
    """Needs every value placed."""

    def __init__(self, thread: func.FuncOp, life: Lifetimes, *, fast_math: bool) -> None:
        self.precision = precision.Precision(thread, fast_math=fast_math)
        self.fast_math, self._life = fast_math, life
        self.wish = wish(thread, WIDE_DST)
        """Whether the user asks for a 32-bit DST, or for a 16-bit one."""
        self.is_narrow = NARROW in thread.attributes
        self._readers = [op for op in thread.walk() if isinstance(op, ttl.ArithmeticOp | ttl.StoreOp)]

    @cached_property
    def wide(self) -> bool:
        """Whether DST holds 32 bits. It holds 16 only if no value is rounded twice, or truncated."""
        return self.wish is True or self.needs_32_bits is not None

    @cached_property
    def needs_32_bits(self) -> Operation | None:
        return next((op for op in self._readers if not self._fits_16_bits(op)), None)

    def _fits_16_bits(self, op: ttl.ArithmeticOp | ttl.StoreOp) -> bool:
        if not all(map(is_short, block_inputs(op))):
            return False
        if isinstance(op, ttl.StoreOp) or self.precision.is_bf16(op.result):
            return True
        kind = kind_of(op)
        if kind in ("add", "sub"):
            rounds_well = all(map(held_block, op.operands))
        else:
            rounds_well = kind in _ROUND_TO_NEAREST or not precision.may_round(op)
        return rounds_well and self.precision.needed(op.result) <= precision.ONE_ROUNDING

    def fidelity(self, chip: TensixChip) -> str:
        """HiFi3 leaves out of a product only its last term, below 2^-11, and HiFi2 a bf16's last bit."""
        matmuls = [op for op in self._readers if isinstance(op, ttl.MatmulOp)]
        if not matmuls or not self.fast_math:
            return chip.best_fidelity(has_wide_matmul=bool(matmuls))
        sums = any(isinstance(op, ttl.ReduceOp) and op.kind == "sum" for op in self._readers)
        return "HiFi3" if sums or any(ttl.dtype_of(op.result) == "f32" for op in matmuls) else "HiFi2"

    def needs_fpu(self, op: Operation) -> bool:
        """Whether `op` is given to the FPU, whatever the bits that it loses."""
        spreads = isinstance(op, ttl.BroadcastOp) and bool(tile_axes(op))
        return isinstance(op, ttl.MatmulOp) or (self.fast_math and (spreads or isinstance(op, ttl.ReduceOp)))

    def _f32_reads(self) -> Iterator[tuple[Operation, SSAValue, SSAValue]]:
        """Each op that reads an f32 buffer, its operand, and the block that the operand is or views."""
        for op in self._readers:
            if not is_view(op):
                for operand in block_inputs(op):
                    if (block := held_block(operand)) and ttl.dtype_of(block) == "f32":
                        yield op, operand, block

    @cached_property
    def direct(self) -> set[int]:
        """The f32 buffers that are unpacked straight to DST, since some op needs more than the FPU keeps."""
        blocks = (
            self._life.block_of(block)
            for op, operand, block in self._f32_reads()
            if not self.needs_fpu(op) and self.precision.needed(operand) > precision.FPU
        )
        return {block.buffer for block in blocks if block}

    def is_direct(self, value: SSAValue) -> bool:
        """Whether `value` lies in such a buffer, which the FPU cannot read."""
        held = held_block(value)
        block = held and self._life.block_of(held)
        return block is not None and block.buffer in self.direct

    def is_only_spread(self, store: ttl.StoreOp) -> bool:
        """Whether all that reads a stored reduction is broadcasts, which never see the rest of its tiles."""
        reduce = next(op for op in expression_of(store) if isinstance(op, ttl.ReduceOp))
        users = self._readers_of[self._life.uses.used_by(store)[-1].buffer]
        # What lies beside a result would share its exponent.
        return (
            bool(users)
            and ttl.dtype_of(store.block) not in BLOCK_FLOATS
            and all(
                isinstance(user, ttl.BroadcastOp) and set(user.axes) >= set(reduce.axes) for user in users
            )
        )

    @cached_property
    def _readers_of(self) -> dict[int, list[Operation]]:
        """By buffer, through views."""
        found: dict[int, list[Operation]] = defaultdict(list)
        for block in (block for block in self._life.uses.blocks if block.side == "consumer"):
            for user in (use.operation for use in block.value.uses):
                found[block.buffer] += (
                    [use.operation for use in user.results[0].uses] if is_view(user) else [user]
                )
        return found

    def conflicts(self) -> list[tuple[Operation, SSAValue]]:
        """The ops that need the FPU, each with a block of its that the FPU cannot read."""
        return [(op, b) for op, _, b in self._f32_reads() if self.needs_fpu(op) and self.is_direct(b)]
