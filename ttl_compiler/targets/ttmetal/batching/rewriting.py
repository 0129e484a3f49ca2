"""Rewrites a nest as a loop over batches for each stage."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, UnitAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import BATCHED
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scalars import integer_constant
from ttl_compiler.targets.ttmetal.batching.nests import Level, Limit, Nest
from ttl_compiler.targets.ttmetal.batching.streams import Stages, Stream

_Number: TypeAlias = SSAValue | int


def rewrite(stream: Stream, stages: Stages) -> None:
    """Outer loops stay as they are if the inner ones make whole batches."""
    whole = (nest for nest in stream.nests if all(trips % stages[0] == 0 for trips in nest.all_trips))
    _Rewrite(stream, next(whole, stream.nest)).run(stages)


class _Rewrite:
    def __init__(self, stream: Stream, nest: Nest) -> None:
        self._stream, self._nest, self._root = stream, nest, nest.levels[0].loop
        self._outer = _Arithmetic(Builder.before(self._root))
        self._hoisted: dict[SSAValue, SSAValue] = {}
        self._counts = [self._count(level) for level in nest.levels]

    def run(self, stages: Stages) -> None:
        outer = self._outer
        total = outer.named(reduce(outer.times, self._counts), "turns")
        start: _Number = 0
        carried: Sequence[SSAValue] = self._root.iter_args
        for size in stages:
            stop = total
            if size != stages[-1]:
                stop = outer.named(outer.times(outer.quotient(total, size), size), "batched")
            carried = self._stage(start, stop, size, carried)
            start = stop
        Rewriter.replace_op(self._root, [], carried)

    def _stage(
        self, start: _Number, stop: _Number, size: int, carried: Sequence[SSAValue]
    ) -> Sequence[SSAValue]:
        if isinstance(start, int) and stop == start + size:
            return self._batch(self._outer, start, size, carried)
        loop, inner = self._outer.loop(start, stop, size, "first" if size > 1 else "turn", carried)
        first, *arguments = loop.body.block.args
        inner.builder.add(scf.YieldOp(*self._batch(inner, first, size, arguments)))
        return loop.results

    def _batch(
        self, at: _Arithmetic, first: _Number, size: int, carried: Sequence[SSAValue]
    ) -> Sequence[SSAValue]:
        if size == 1:
            return self._turn(at, first, carried, marked=False)
        loop, inner = at.loop(0, size, 1, "turn", carried)
        turn, *arguments = loop.body.block.args
        inner.builder.add(scf.YieldOp(*self._turn(inner, inner.plus(first, turn), arguments, marked=True)))
        return loop.results

    def _turn(
        self, at: _Arithmetic, number: _Number, carried: Sequence[SSAValue], *, marked: bool
    ) -> list[SSAValue]:
        """Copies the nest's ops for its turn `number`, and gives what that yields."""
        values = dict[SSAValue, SSAValue](zip(self._root.body.block.args[1:], carried, strict=True))
        turns: dict[Operation, _Number] = {}
        for level, count in reversed(list(zip(self._nest.levels, self._counts, strict=True))):
            turns[level.loop] = number if level.loop is self._root else at.remainder(number, count)
            number = number if level.loop is self._root else at.quotient(number, count)
        shell = self._nest.shell
        for holder, inner in zip(shell, (*shell[1:], None), strict=True):
            if isinstance(holder, scf.ForOp):
                counter, start = holder.body.block.args[0], values.get(holder.lb, holder.lb)
                index = at.plus(start, at.times(turns[holder], integer_constant(holder.step) or 1))
                values[counter] = at.value(at.named(index, counter.name_hint))
            for op in holder.regions[0].block.ops:
                if op is inner or isinstance(op, scf.YieldOp):
                    break
                copy = at.builder.add(op.clone(values))
                if marked and (op in self._stream.calls or isinstance(op, ttl.TransferWaitOp)):
                    copy.attributes[BATCHED] = UnitAttr()
        end = self._stream.body.last_op
        return [values.get(value, value) for value in end.operands] if isinstance(end, scf.YieldOp) else []

    def _count(self, level: Level) -> _Number:
        counts = {max(count, 0) for count in level.counts.values()}
        if len(counts) == 1:
            return counts.pop()
        outer = self._outer
        count = reduce(outer.least, map(self._limit, level.limits))
        return outer.named(outer.greatest(count, 0) if min(level.counts.values()) < 0 else count, "count")

    def _limit(self, limit: Limit) -> _Number:
        outer = self._outer
        total: _Number = limit.constant
        for value, factor in sorted(limit.terms.items(), key=lambda term: term[1] < 0):
            term = outer.times(self._hoist(value), abs(factor))
            total = outer.plus(term, total) if factor > 0 else outer.minus(total, term)
        return outer.ceiling(total, limit.divisor)

    def _hoist(self, value: SSAValue) -> SSAValue:
        """`value` as an index, before the nest."""
        value = self._before(value)
        is_index = isinstance(value.type, IndexType)
        return value if is_index else self._outer.builder.value(arith.IndexCastOp(value, IndexType()))

    def _before(self, value: SSAValue) -> SSAValue:
        op = value.owner
        if value not in self._hoisted and isinstance(op, Operation) and self._root.is_ancestor(op):
            for operand in op.operands:
                self._before(operand)
            self._outer.builder.add(op.clone(self._hoisted))
        return self._hoisted.get(value, value)


class _Arithmetic:
    """Index arithmetic that folds constants."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._made: set[_Number] = set()

    def value(self, number: _Number) -> SSAValue:
        return self.builder.integer(number) if isinstance(number, int) else number

    def named(self, number: _Number, name: str | None) -> _Number:
        if not isinstance(number, int) and number in self._made:
            number.name_hint = number.name_hint or name
        return number

    def plus(self, a: _Number, b: _Number) -> _Number:
        a, b = _folded(a), _folded(b)
        return b if a == 0 else a if b == 0 else self._binary(arith.AddiOp, a, b)

    def minus(self, a: _Number, b: _Number) -> _Number:
        return a if b == 0 else self._binary(arith.SubiOp, a, b)

    def times(self, a: _Number, b: _Number) -> _Number:
        return b if a == 1 else a if b == 1 else self._binary(arith.MuliOp, a, b)

    def quotient(self, a: _Number, b: _Number) -> _Number:
        return a if b == 1 else self._binary(arith.DivSIOp, a, b)

    def ceiling(self, a: _Number, b: int) -> _Number:
        return a if b == 1 else self._binary(arith.CeilDivSIOp, a, b)

    def remainder(self, a: _Number, b: _Number) -> _Number:
        return 0 if b == 1 else self._binary(arith.RemSIOp, a, b)

    def least(self, a: _Number, b: _Number) -> _Number:
        return self._binary(arith.MinSIOp, a, b)

    def greatest(self, a: _Number, b: _Number) -> _Number:
        return self._binary(arith.MaxSIOp, a, b)

    def loop(
        self, start: _Number, stop: _Number, step: int, name: str, carried: Sequence[SSAValue]
    ) -> tuple[scf.ForOp, _Arithmetic]:
        """A new loop, and the place inside it. Its yield is the caller's to add."""
        body = Block(arg_types=[IndexType(), *(value.type for value in carried)])
        body.args[0].name_hint = name
        loop = self.builder.add(
            scf.ForOp(self.value(start), self.value(stop), self.value(step), carried, body)
        )
        return loop, _Arithmetic(Builder.at_end(body, self.builder.source))

    def _binary(self, kind: type[arith.SignlessIntegerBinaryOperation], a: _Number, b: _Number) -> _Number:
        if isinstance(a, int) and isinstance(b, int):
            return _FOLDS[kind](a, b)
        result = self.builder.value(kind(self.value(a), self.value(b)))
        self._made.add(result)
        return result


_FOLDS: dict[type[Operation], Callable[[int, int], int]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.DivSIOp: lambda a, b: a // b,
    arith.CeilDivSIOp: lambda a, b: -(-a // b),
    arith.RemSIOp: operator.mod,
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
}
"""Only numbers that are not negative are divided towards zero."""


def _folded(number: _Number) -> _Number:
    known = None if isinstance(number, int) else integer_constant(number)
    return number if known is None else known
