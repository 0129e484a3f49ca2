"""Rewrites a nest as a loop over batches for each stage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias, cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.nests import Nest
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import BATCHED
from ttl_compiler.ir.folding import Int
from ttl_compiler.ir.linear import index_of
from ttl_compiler.ir.scf import yielded
from ttl_compiler.passes.rewrites.nests import NestCopier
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
        self._stream, self._copier = stream, NestCopier(nest)
        self._root, self._build, self._counts = self._copier.root, self._copier.build, self._copier.counts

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
        build, numbers = self._build, list[SSAValue]()
        values = dict[SSAValue, SSAValue](zip(self._root.body.block.args[1:], carried, strict=True))
        for count in self._counts[:0:-1]:
            numbers.insert(0, build.calculate(number, "%", count))
            number = build.calculate(number, "/", count)
        for op, copy in self._copier.iteration([number, *numbers], values).items():
            if marked and (op in self._stream.calls or isinstance(op, ttl.TransferWaitOp)):
                copy.attributes[BATCHED] = UnitAttr()
        return [values.get(value, value) for value in yielded(self._stream.body)]
