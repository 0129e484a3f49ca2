"""Decides whether the cube pays, and which blocks it moves from and to their tensors by itself."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Set
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.footprints import copies_by_tensor
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program, Thread, unproven
from ttl_compiler.analysis.protocol.slices import contended_tensors
from ttl_compiler.dialects import ttl
from ttl_compiler.integers import ceil_div
from ttl_compiler.ir.scalars import constant
from ttl_compiler.ir.scf import constant_trips, loops_around
from ttl_compiler.ir.strided import has_plain_rows
from ttl_compiler.targets.ascendc.chips import AscendChip
from ttl_compiler.targets.ascendc.cube.sums import Sum, find_sums
from ttl_compiler.targets.ascendc.planning.queues import pushed_out_of_order

_VECTOR_PRODUCT, _VECTOR_TILE, _CUBE_PRODUCT, _HAND_OVER = 5400, 60, 100, 2500
"""Modelled cycles: for the product of two tiles, for another op or a copy on one, and for a round trip."""


def prefers_cube(program: Program, chip: AscendChip) -> bool:
    """A mixed kernel takes the cores of the grid in rounds of as many as the chip has cube cores."""
    vector = cube = 0
    for op in program.module.walk():
        if isinstance(op, ttl.ArithmeticOp | ttl.CopyOp):
            times = math.prod(constant_trips(loop) or 1 for loop in loops_around(op))
            tiles = times * math.prod(
                (op.moved if isinstance(op, ttl.CopyOp) else ttl.tensor_type(op.result)).get_shape()
            )
            if isinstance(op, ttl.MatmulOp):
                products = tiles * ttl.shape_of(op.lhs)[-1]
                vector, cube = (
                    vector + products * _VECTOR_PRODUCT,
                    cube + products * _CUBE_PRODUCT + times * _HAND_OVER,
                )
            else:
                vector, cube = vector + tiles * _VECTOR_TILE, cube + tiles * _VECTOR_TILE
    return cube * ceil_div(program.cores, chip.cube_cores) < vector * ceil_div(
        program.cores, chip.vector_cores
    )


class Ending(NamedTuple):
    """How a sum goes straight to its tensor."""

    store: ttl.StoreOp
    has_relu: bool


class Plan(NamedTuple):
    sums: list[Sum]
    inputs: set[int]
    """The buffers whose blocks the cube reads from their tensors."""
    endings: dict[Sum, Ending]

    @property
    def outputs(self) -> set[int]:
        return {_buffer_of(ending.store) for ending in self.endings.values()}


def direct_buffers(program: Program) -> list[int]:
    """Each block of these is one copy, from a tensor that nothing writes or to one that nothing reads."""
    copies = copies_by_tensor(program)
    fits: dict[int, bool] = defaultdict(lambda: True)
    for thread in (thread for thread in program.threads if not thread.is_compute):
        life = Lifetimes.of(thread.func)
        fits |= dict.fromkeys(pushed_out_of_order(thread.func, life), False)
        is_steered = thread.is_steered
        for block in life.uses.blocks:
            copy, buffer = block.value.get_user_of_unique_use(), program.buffers[block.buffer]
            other = buffer.consumer if block.side == "producer" else buffer.producer
            if (
                is_steered
                or block.is_carried
                or not (other and other.is_compute and isinstance(copy, ttl.CopyOp) and copy.slice)
                or not _is_matrix(copy.slice)
            ):
                fits[block.buffer] = False
                continue
            tensor = thread.tensor_of(copy.slice.tensor)
            is_alone = all(
                isinstance(end := each.source.owner, ttl.WaitOp) and end.buffer == block.buffer
                for each in copies[tensor]
            )
            fits[block.buffer] &= (
                copy.parent is block.scope
                and all(isinstance(use.operation, ttl.TransferWaitOp) for use in copy.transfer.uses)
                and (
                    is_alone and not contended_tensors(program)
                    if copy.is_write
                    else program.tensors[tensor].access == "read"
                )
            )
    return [] if unproven(program.module) else [index for index, fit in fits.items() if fit]


def _is_matrix(view: ttl.SliceOp) -> bool:
    return not isinstance(view, ttl.StridedSliceOp) or (
        has_plain_rows(view) and constant(view.first_row) == constant(view.first_column) == 0
    )


def plan(compute: Thread, direct: Set[int]) -> Plan:
    sums = find_sums(compute.func, direct)
    inputs = {operand.buffer for each in sums for term in each.terms for operand in term.operands}
    endings = {
        each: ending for each in sums if (ending := _ending(each.root)) and _buffer_of(ending.store) in direct
    }
    stored = {ending.store.block for ending in endings.values()}
    reserves = (op for op in compute.func.walk() if isinstance(op, ttl.ReserveOp))
    mixed = {op.buffer for op in reserves if op.block not in stored}
    mixed |= pushed_out_of_order(compute.func, Lifetimes.of(compute.func))
    endings = {each: ending for each, ending in endings.items() if _buffer_of(ending.store) not in mixed}
    return Plan(sums, {index for index in direct if index in inputs}, endings)


def _ending(root: SSAValue) -> Ending | None:
    """ReLU commutes with rounding, and the store rounds as the casts do if each is to its type or to f32."""
    chain = list(_chain(root))
    *steps, store = chain or [None]
    casts = [op for op in steps if isinstance(op, ttl.TypecastOp)]
    if not isinstance(store, ttl.StoreOp) or not store.block.has_one_use():
        return None
    if any(ttl.dtype_of(op.result) not in ("f32", ttl.dtype_of(store.block)) for op in casts):
        return None
    reserve = store.block.owner
    if not isinstance(reserve, ttl.ReserveOp) or any(
        op.parent is not root.owner.parent for op in (*filter(None, chain), reserve)
    ):
        return None
    return Ending(store, len(steps) > len(casts))


def _chain(value: SSAValue) -> Iterator[Operation | None]:
    yield (user := value.get_user_of_unique_use())
    if isinstance(user, ttl.TypecastOp | ttl.UNARY["relu"]):
        yield from _chain(user.result)


def _buffer_of(store: ttl.StoreOp) -> int:
    assert isinstance(store.block.owner, ttl.ReserveOp)
    return store.block.owner.buffer
