"""Lays out L1: the operands that stay there for all trips of a loop, and slots for those that stream."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import Pure

from ttl_compiler.formats import FORMATS
from ttl_compiler.ir.folding import FoldingBuilder, Int
from ttl_compiler.ir.scalars import SCALAR_OPS, integer_constant
from ttl_compiler.ir.scf import constant_trips
from ttl_compiler.targets.ascendc import dialect as ascendc

_L1_BYTES = 524288 - 256
_LINE_BYTES = 512
"""Of depth, in one slot."""
_LEAST_SLOTS, _MOST_SLOTS = 3, 5
_LEAST_SLOT_BYTES = 2 * ascendc.PART * 16 * 4
"""For the product of zeros that stands in for a sum with no terms."""
_LEAST_KEPT = 32768


class Slots(NamedTuple):
    number: int
    bytes: int


class _Kept(NamedTuple):
    """An operand that is the same in each trip of `loop`, for equal trips of the `inner` loops."""

    side: int
    loop: scf.ForOp
    inner: list[scf.ForOp]
    each: int
    """The bytes for one of those."""

    @property
    def trips(self) -> int:
        return math.prod(constant_trips(loop) or 0 for loop in self.inner)

    @property
    def bytes(self) -> int:
        return self.each * self.trips


def lay_out(body: Block) -> Slots:
    """Keeps the largest operands that leave enough slots. They lie after those."""
    products = [op for op in body.walk() if isinstance(op, ascendc.MmadOp)]
    candidates = [(op, each) for op in products for side in (0, 1) for each in _candidates(op, side)]
    kept: dict[ascendc.MmadOp, _Kept] = {}
    for op, each in sorted(candidates, key=lambda pair: -pair[1].bytes):
        if op not in kept and _slots(products, kept | {op: each}).number >= _LEAST_SLOTS:
            kept[op] = each
    slots = _slots(products, kept)
    start = slots.number * slots.bytes
    for op, each in kept.items():
        _keep(op, each, start, slots)
        start += each.bytes
    return slots


def _slots(products: list[ascendc.MmadOp], kept: Mapping[ascendc.MmadOp, _Kept]) -> Slots:
    def streamed(op: ascendc.MmadOp) -> int:
        sides = (side for side in (0, 1) if op not in kept or kept[op].side != side)
        return sum(_length(op, side) for side in sides) * min(_depth_bytes(op), _LINE_BYTES)

    size = max([_LEAST_SLOT_BYTES, *map(streamed, products)])
    return Slots(min(_MOST_SLOTS, (_L1_BYTES - sum(each.bytes for each in kept.values())) // size), size)


def _extent(op: ascendc.MmadOp, side: int) -> SSAValue:
    """The sum's rows for the left operand, and its columns for the right."""
    assert isinstance(op.sum.owner, ascendc.BeginSumOp)
    return op.sum.owner.operands[side]


def _length(op: ascendc.MmadOp, side: int) -> int:
    return integer_constant(_extent(op, side)) or ascendc.PART


def _depth_bytes(op: ascendc.MmadOp) -> int:
    assert isinstance(op.lhs.type, ascendc.MatrixType)
    return op.depth.value.data * FORMATS[op.lhs.type.dtype].bytes


def _candidates(op: ascendc.MmadOp, side: int) -> Iterator[_Kept]:
    inner, loop = list[scf.ForOp](), op.parent_op()
    while isinstance(loop, scf.ForOp):
        if _is_invariant([op.operands[1 + side], _extent(op, side)], loop, inner):
            kept = _Kept(side, loop, inner, _length(op, side) * _depth_bytes(op))
            yield from [kept] * (kept.bytes >= _LEAST_KEPT)
        if not constant_trips(loop):
            return
        inner, loop = [loop, *inner], loop.parent_op()


def _is_invariant(work: list[SSAValue], loop: scf.ForOp, inner: list[scf.ForOp]) -> bool:
    seen: set[SSAValue] = {each.body.block.args[0] for each in inner}
    while work:
        if (value := work.pop()) not in seen and loop.is_ancestor(op := value.owner):
            if not isinstance(op, Operation) or op is loop or op.regions:
                return False
            if op.name not in SCALAR_OPS and not op.has_trait(Pure):
                return False
            seen.add(value)
            work += op.operands
    return True


def _keep(op: ascendc.MmadOp, kept: _Kept, start: int, slots: Slots) -> None:
    build = FoldingBuilder.before(op)
    calculate = build.calculate

    def trip(loop: scf.ForOp) -> SSAValue:
        return calculate(calculate(loop.body.block.args[0], "-", loop.lb), "/", loop.step)

    number: Int = 0
    for loop in kept.inner:
        number = calculate(calculate(number, "*", constant_trips(loop) or 0), "+", trip(loop))
    op.operands = [*op.operands, calculate(calculate(number, "*", kept.each), "+", start), trip(kept.loop)]
    op.keeps = StringAttr(ascendc.SIDES[kept.side])
    # A load waits for the reads of as many lines ago as there are slots, and so for those of a long operand.
    if kept.trips * math.ceil(_depth_bytes(op) / _LINE_BYTES) < slots.number:
        FoldingBuilder.before(kept.loop).make(ascendc.SyncOp, event=StringAttr("MTE1_MTE2"))
