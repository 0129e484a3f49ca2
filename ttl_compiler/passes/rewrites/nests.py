"""Builds the trip counts of a nest, and copies of its iterations, just before it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.nests import Level, Limit, Nest
from ttl_compiler.ir.folding import FoldingBuilder, named
from ttl_compiler.ir.linear import parts
from ttl_compiler.ir.scalars import integer_constant


class NestCopier:
    def __init__(self, nest: Nest) -> None:
        self._nest, self.root = nest, nest.levels[0].loop
        self.build = FoldingBuilder.before(self.root)
        self._hoisted: dict[SSAValue, SSAValue] = {}
        self.counts = [self._count(level) for level in nest.levels]
        """The trips of each level."""

    def iteration(
        self, numbers: Sequence[SSAValue], values: dict[SSAValue, SSAValue]
    ) -> dict[Operation, Operation]:
        """Copies the nest's ops for the trip of each level that `numbers` gives. `values` gains theirs."""
        build, shell = self.build, self._nest.shell
        trips, copies = iter(numbers), dict[Operation, Operation]()
        for holder, inner in zip(shell, (*shell[1:], None), strict=True):
            if isinstance(holder, scf.ForOp):
                counter, start = holder.body.block.args[0], values.get(holder.lb, holder.lb)
                offset = build.calculate(next(trips), "*", integer_constant(holder.step) or 1)
                values[counter] = build.calculate(start, "+", offset, counter.name_hint)
            for op in holder.regions[0].block.ops:
                if op is inner or isinstance(op, scf.YieldOp):
                    break
                copies[op] = build.add(op.clone(values))
        return copies

    def _count(self, level: Level) -> SSAValue:
        build, counts = self.build, {max(count, 0) for count in level.counts.values()}
        if len(counts) == 1:
            return build.number(counts.pop())
        count = reduce(lambda a, b: build.calculate(a, "min", b), map(self._limit, level.limits))
        return named(build.calculate(count, "max", 0) if min(level.counts.values()) < 0 else count, "count")

    def _limit(self, limit: Limit) -> SSAValue:
        build, (constant, terms) = self.build, parts(limit.room)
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
        if value not in self._hoisted and isinstance(op, Operation) and self.root.is_ancestor(op):
            for operand in op.operands:
                self._hoist(operand)
            self.build.add(op.clone(self._hoisted))
        return self._hoisted.get(value, value)
