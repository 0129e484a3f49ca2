"""Intervals that hold every value an integer can take. Emitters choose their C++ types by them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation, SSAValue

from ttl_compiler.integers import ceil_div, trip_count
from ttl_compiler.ir.scalars import width
from ttl_compiler.ir.scf import bodies, yielded


class Range(NamedTuple):
    """Both ends belong to it."""

    low: int
    high: int

    @staticmethod
    def signed(bits: int) -> Range:
        return Range(-(1 << bits - 1), (1 << bits - 1) - 1)

    @staticmethod
    def unsigned(bits: int) -> Range:
        return Range(0, (1 << bits) - 1)

    @staticmethod
    def around(*values: int) -> Range:
        return Range(min(values), max(values))

    def holds(self, other: Range) -> bool:
        return self.low <= other.low and other.high <= self.high

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)


def type_range(bits: int) -> Range:
    """Values are kept as signed numbers, but an `i1` as 0 or 1."""
    return Range(0, 1) if bits == 1 else Range.signed(bits)


def reads_unsigned(op: Operation) -> bool:
    """Whether `op` takes its operands as unsigned. For `i1` that includes ops that do not care."""
    if isinstance(op, arith.CmpiOp):
        return op.predicate.value.data >= 6 or (op.predicate.value.data < 2 and _is_bool(op.lhs))
    if op.name in ("arith.andi", "arith.ori", "arith.xori") or op.name.startswith("emitc."):
        return _is_bool(op.operands[0])
    return op.name.endswith(("ui", "uitofp"))


def as_read(kept: Range, bits: int, unsigned: bool) -> Range:
    """The range of an operand as an op reads it."""
    if unsigned:
        return kept if kept.low >= 0 else Range.unsigned(bits)
    return Range(-kept.high, -kept.low) if bits == 1 else kept


def _is_bool(value: SSAValue) -> bool:
    return width(value.type) == 1


def _product(a: Range, b: Range) -> Range:
    return Range.around(*(x * y for x in a for y in b))


def _quotient(a: Range, b: Range) -> Range:
    if a.low >= 0 and b.low >= 0:
        return Range(a.low // max(b.high, 1), ceil_div(a.high, max(b.low, 1)))
    return Range(-a.magnitude, a.magnitude)


def _remainder(a: Range, b: Range) -> Range:
    bound = max(b.magnitude - 1, 0)
    return Range(max(min(a.low, 0), -bound), min(max(a.high, 0), bound))


def _bitwise(a: Range, b: Range) -> Range:
    bits = max(a.magnitude, b.magnitude).bit_length()
    return Range.unsigned(bits) if min(a.low, b.low) >= 0 else Range.signed(min(bits + 1, 64))


def _and(a: Range, b: Range) -> Range:
    masks = [side.high for side in (a, b) if side.low >= 0]
    return Range(0, min(masks)) if masks else _bitwise(a, b)


def _sum(a: Range, b: Range) -> Range:
    return Range(a.low + b.low, a.high + b.high)


_UNARY: dict[str, Callable[[Range], Range]] = {
    "arith.index_cast arith.extsi arith.extui arith.trunci emitc.unary_plus": lambda a: a,
    "emitc.unary_minus": lambda a: Range(-a.high, -a.low),
    "emitc.bitwise_not": lambda a: Range(~a.high, ~a.low),
}
_BINARY: dict[str, Callable[[Range, Range], Range]] = {
    "arith.addi": _sum,
    "arith.subi": lambda a, b: Range(a.low - b.high, a.high - b.low),
    "arith.muli": _product,
    "arith.divsi arith.divui arith.floordivsi arith.ceildivsi arith.ceildivui": _quotient,
    "arith.remsi arith.remui": _remainder,
    "arith.minsi arith.minui": lambda a, b: Range(*map(min, a, b)),
    "arith.maxsi arith.maxui": lambda a, b: Range(*map(max, a, b)),
    "arith.ori arith.xori": _bitwise,
    "arith.andi": _and,
    "arith.shli": lambda a, b: _product(a, Range(1, 1 << min(max(b.high, 0), 64))),
    "arith.shrsi arith.shrui": lambda a, _: Range.around(0, *a),
}
EXACT: dict[str, Callable[..., Range]] = {
    name: rule for names, rule in (*_UNARY.items(), *_BINARY.items()) for name in names.split()
}
"""By op: the range of its result before that wraps to the result's type."""


class Ranges:
    """The range of every integer in a block. `known` gives those of a target's own values, or None."""

    def __init__(self, body: Block, known: Callable[[SSAValue], Range | None] = lambda _: None) -> None:
        self._known = known
        self._ranges: dict[SSAValue, Range] = {}
        self._carries = False
        # The first walk bounds what each loop yields, and the second carries that into the loop.
        self._walk(body)
        if self._carries:
            self._walk(body)

    def __getitem__(self, value: SSAValue) -> Range:
        return self._ranges.get(value) or self._known(value) or type_range(width(value.type) or 64)

    def operand(self, op: Operation, value: SSAValue) -> Range:
        """The range of `value` as `op` reads it."""
        return as_read(self[value], width(value.type) or 64, reads_unsigned(op))

    def exact(self, op: Operation) -> Range:
        """The range of the result of an op of `EXACT`, before it wraps."""
        exact = EXACT[op.name](*(self.operand(op, value) for value in op.operands))
        if isinstance(op, arith.SubiOp) and _counts_up_to(op.rhs, op.lhs):
            return Range(max(exact.low, 1), max(exact.high, 1))
        return exact

    def reach(self, loop: scf.ForOp) -> Range:
        """All that the counter of `loop` is compared with, and the value that ends it."""
        start, stop, step = (self[bound] for bound in (loop.lb, loop.ub, loop.step))
        return Range.around(*start, *stop, stop.high - 1 + step.high)

    def _walk(self, body: Block) -> None:
        for op in (op for op in body.ops if op.results or op.regions):
            if isinstance(op, scf.ForOp):
                self._loop(op)
            elif isinstance(op, scf.IfOp):
                sides = bodies(op)
                for side in sides:
                    self._walk(side)
                for result, *values in zip(op.results, *map(yielded, sides), strict=True):
                    self._join(result, *values)
            elif isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
                number = op.value.value.data
                self._ranges[op.result] = Range.around(number & 1 if _is_bool(op.result) else number)
            elif isinstance(op, arith.SelectOp):
                self._join(op.result, op.lhs, op.rhs)
            elif op.name in EXACT:
                self._set(op.results[0], self.exact(op))

    def _loop(self, loop: scf.ForOp) -> None:
        counter, *carried = loop.body.block.args
        self._carries |= bool(carried)
        start, stop = self[loop.lb], self[loop.ub]
        self._ranges[counter] = Range(start.low, max(start.low, stop.high - 1))
        trips = trip_count(start.low, stop.high, max(self[loop.step].low, 1))
        for argument, first, last in zip(carried, loop.iter_args, yielded(loop.body.block), strict=True):
            if isinstance(last.owner, arith.AddiOp) and last.owner.lhs is argument:
                total = _product(self[last.owner.rhs], Range(0, trips))
                self._set(argument, _sum(self[first], total))
            else:
                self._join(argument, first, last)
        self._walk(loop.body.block)
        for result, argument in zip(loop.results, carried, strict=True):
            self._join(result, argument)

    def _join(self, value: SSAValue, *sources: SSAValue) -> None:
        self._set(value, Range.around(*(end for source in sources for end in self[source])))

    def _set(self, value: SSAValue, exact: Range) -> None:
        if bits := width(value.type):
            self._ranges[value] = exact if type_range(bits).holds(exact) else type_range(bits)


def _counts_up_to(counter: SSAValue, stop: SSAValue) -> bool:
    loop = counter.owner.parent_op()
    return isinstance(loop, scf.ForOp) and loop.body.block.args[0] is counter and loop.ub is stop
