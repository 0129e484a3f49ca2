"""Rewrites a nest as a loop over batches for each stage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TypeAlias, cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import BATCHED
from ttl_compiler.ir.folding import FoldingBuilder, Int, named
from ttl_compiler.ir.linear import index_of, parts
from ttl_compiler.ir.scalars import integer_constant
from ttl_compiler.ir.scf import yielded
from ttl_compiler.targets.ttmetal.batching.nests import Level, Limit, Nest
from ttl_compiler.targets.ttmetal.batching.streams import Stages, Stream

_Body: TypeAlias = Callable[[SSAValue, Sequence[SSAValue]], Sequence[SSAValue]]


def rewrite(stream: Stream, stages: Stages) -> None:
    """Outer loops stay as they are if the inner ones make whole batches."""
    whole = (nest for nest in stream.nests if all(trips % stages[0] == 0 for trips in nest.all_trips))
    _Rewrite(stream, next(whole, stream.nest)).run(stages)
    for op in list(stream.thread.func.walk()):
        if isinstance(op, arith.ConstantOp) and op.result.first_use is None:
            Rewriter.erase_op(op)


class _Rewrite:
    def __init__(self, stream: Stream, nest: Nest) -> None:
        self._stream, self._nest, self._root = stream, nest, nest.levels[0].loop
        self._build = FoldingBuilder.before(self._root)
        self._hoisted: dict[SSAValue, SSAValue] = {}
        self._counts = [self._count(level) for level in nest.levels]

    def run(self, stages: Stages) -> None:
        build, total = self._build, self._counts[0]
        for count in self._counts[1:]:
            total = build.calculate(total, "*", count, "iterations")
        start = build.number(0)
        carried: Sequence[SSAValue] = self._root.iter_args
        for size in stages:
            stop = total
            if size != stages[-1]:
                stop = build.calculate(build.calculate(total, "/", size), "*", size, "batched")
            if index_of(stop) - index_of(start) == size:
                carried = self._batch(size, start, carried)
            else:
                name = "first" if size > 1 else "iteration"
                carried = self._loop(start, stop, size, name, carried, partial(self._batch, size))
            start = stop
        Rewriter.replace_op(self._root, [], carried)

    def _loop(
        self, start: Int, stop: Int, step: int, name: str, carried: Sequence[SSAValue], body: _Body
    ) -> Sequence[SSAValue]:
        with self._build.loop(start, stop, step, name, carried) as counter:
            if results := body(counter, counter.block.args[1:]):
                self._build.add(scf.YieldOp(*results))
        return cast(Operation, counter.block.parent_op()).results

    def _batch(self, size: int, first: SSAValue, carried: Sequence[SSAValue]) -> Sequence[SSAValue]:
        def body(offset: SSAValue, arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
            return self._iteration(self._build.calculate(first, "+", offset), arguments, marked=True)

        if size == 1:
            return self._iteration(first, carried, marked=False)
        return self._loop(0, size, 1, "iteration", carried, body)

    def _iteration(self, number: SSAValue, carried: Sequence[SSAValue], *, marked: bool) -> list[SSAValue]:
        """Copies the nest's ops for its iteration `number`, and gives what that yields."""
        build, shell = self._build, self._nest.shell
        values = dict[SSAValue, SSAValue](zip(self._root.body.block.args[1:], carried, strict=True))
        numbers: dict[Operation, SSAValue] = {}
        for level, count in zip(self._nest.levels[:0:-1], self._counts[:0:-1], strict=True):
            numbers[level.loop] = build.calculate(number, "%", count)
            number = build.calculate(number, "/", count)
        numbers[self._root] = number
        for holder, inner in zip(shell, (*shell[1:], None), strict=True):
            if isinstance(holder, scf.ForOp):
                counter, start = holder.body.block.args[0], values.get(holder.lb, holder.lb)
                offset = build.calculate(numbers[holder], "*", integer_constant(holder.step) or 1)
                values[counter] = build.calculate(start, "+", offset, counter.name_hint)
            for op in holder.regions[0].block.ops:
                if op is inner or isinstance(op, scf.YieldOp):
                    break
                copy = build.add(op.clone(values))
                if marked and (op in self._stream.calls or isinstance(op, ttl.TransferWaitOp)):
                    copy.attributes[BATCHED] = UnitAttr()
        return [values.get(value, value) for value in yielded(self._stream.body)]

    def _count(self, level: Level) -> SSAValue:
        build, counts = self._build, {max(count, 0) for count in level.counts.values()}
        if len(counts) == 1:
            return build.number(counts.pop())
        count = reduce(lambda a, b: build.calculate(a, "min", b), map(self._limit, level.limits))
        return named(build.calculate(count, "max", 0) if min(level.counts.values()) < 0 else count, "count")

    def _limit(self, limit: Limit) -> SSAValue:
        build, (constant, terms) = self._build, parts(limit.room)
        total = build.number(constant)
        for value, factor in sorted(terms.items(), key=lambda term: term[1] < 0):
            if not isinstance((value := self._hoist(value)).type, IndexType):
                value = build.value(arith.IndexCastOp(value, IndexType()))
            total = build.calculate(
                total, "+" if factor > 0 else "-", build.calculate(value, "*", abs(factor))
            )
        return build.calculate(total, "ceil/", limit.divisor)

    def _hoist(self, value: SSAValue) -> SSAValue:
        """`value`, before the nest."""
        op = value.owner
        if value not in self._hoisted and isinstance(op, Operation) and self._root.is_ancestor(op):
            for operand in op.operands:
                self._hoist(operand)
            self._build.add(op.clone(self._hoisted))
        return self._hoisted.get(value, value)
