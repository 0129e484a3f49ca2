"""Numbers blocks in acquire order, and passes each number wherever its block goes."""

from __future__ import annotations

from collections.abc import Collection, Generator, Iterable
from contextlib import contextmanager
from functools import reduce

from xdsl import ir
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, Region, SSAValue

from ttl_compiler.analysis.blocks import BlockName, End
from ttl_compiler.analysis.lifetimes import Lifetimes, Point
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scf import add_result, body_or_new_else, handing_over

_NO_BLOCK = 2**63 - 1
"""A name's number at an end, while it stands for something else. It comes after every block."""


class Numbering:
    """Walks a thread in order, and calls its hooks with `builder` at the place to add code.

    Two names stand for one block when their numbers are equal, which the emitted code can test.
    """

    def __init__(self, life: Lifetimes, ends: Collection[End]) -> None:
        self.life, self.uses, self.ends = life, life.uses, ends
        self.builder = Builder.at_start(life.uses.func.body.block, life.uses.func)
        self.zero, self.one, self._none = map(self.builder.integer, (0, 1, _NO_BLOCK))
        self.counters: dict[tuple[str, End], SSAValue] = {("acquired", end): self.zero for end in ends}
        """Integer variables, as they stand at `builder`. Loops and branches come to carry them."""
        self.live: dict[BlockName, dict[End, SSAValue]] = {}
        """The names in use, with their numbers."""

    def run(self) -> None:
        self._walk(self.uses.func.body, self.builder)

    def visit(self, op: Operation) -> None:
        """Called after each op but a loop, a branch or a yield. It may erase the op."""

    def forget(self, numbers: dict[End, SSAValue]) -> None:
        """Called where a name goes out of use."""

    def arithmetic(self, kind: type[arith.SignlessIntegerBinaryOperation], *values: SSAValue) -> SSAValue:
        return reduce(lambda a, b: self.builder.value(kind(a, b)), values)

    def compare(self, a: SSAValue, predicate: str, b: SSAValue) -> SSAValue:
        return self.builder.value(arith.CmpiOp(a, b, predicate))

    def add(self, counter: str, end: End, amount: int) -> None:
        total = self.arithmetic(arith.AddiOp, self.counters[counter, end], self.builder.integer(amount))
        self.counters[counter, end] = total

    def numbers_at(self, end: End) -> list[SSAValue]:
        return [numbers[end] for numbers in self.live.values() if end in numbers]

    def is_another(self, number: SSAValue, others: Iterable[SSAValue] = ()) -> SSAValue:
        """Whether `number` is that of a block, and of none of the `others`."""
        return self.arithmetic(arith.AndIOp, *(self.compare(number, "ne", n) for n in (self._none, *others)))

    @contextmanager
    def inside(self, body: ir.Block) -> Generator[list[SSAValue]]:
        """Builds a new block, which yields what is put in the list."""
        outer, yielded = self.builder, list[SSAValue]()
        self.builder = Builder.at_end(body, outer.source)
        yield yielded
        self.builder.add(scf.YieldOp(*yielded))
        self.builder = outer

    @contextmanager
    def when(self, condition: SSAValue) -> Generator[None]:
        with self.inside(block := ir.Block()):
            yield
        self.builder.add(scf.IfOp(condition, [], Region(block)))

    def _walk(self, region: Region, start: Builder) -> None:
        ops, self.builder = list(region.ops), start
        self._forget_at(region)
        for op in ops[:-1]:
            after = self.builder = Builder.after(op)
            if isinstance(op, scf.ForOp):
                self._loop(op)
            elif isinstance(op, scf.IfOp):
                self._branch(op)
            else:
                if isinstance(op, ttl.AcquireOp) and op.end in self.ends:
                    name = self.uses.block_of(op.block)
                    assert name is not None
                    self.live[name] = {op.end: self.counters["acquired", op.end]}
                    self.add("acquired", op.end, 1)
                self.visit(op)
            self.builder = after
            self._forget_at(op)

    def _forget_at(self, point: Point) -> None:
        for name in self.life.missing.get(point, ()):
            if name in self.live:
                self.builder.source = name.acquire
                self.forget(self.live.pop(name))

    def _passed(self, op: Operation) -> dict[tuple[BlockName, End], SSAValue]:
        """The numbers that a loop's entry or a yield passes on."""
        numbers = {
            (new, end): self.live.get(old, {}).get(end, self._none) if old else self._none
            for new, old in self.uses.passed(op).items()
            for end in new.ends
            if end in self.ends
        }
        self.live = {name: kept for name, kept in self.live.items() if name not in self.uses.moves(op)}
        return numbers

    def _receive(self, name: BlockName, end: End, number: SSAValue) -> None:
        self.live[name] = self.live.get(name, {}) | {end: number}

    def _loop(self, op: scf.ForOp) -> None:
        body, numbers = op.body.block, self._passed(op)
        last, results = handing_over(op)[-1], self.uses.results(op)
        outer, before = dict(self.live), self.counters
        for name, end in numbers:
            self._receive(name, end, body.insert_arg(IndexType(), len(body.args)))
        arguments = {key: body.insert_arg(IndexType(), len(body.args)) for key in before}
        self.counters = dict(arguments)
        self._walk(op.body, Builder.at_start(body, op))
        yielded = self._passed(last)
        self.live = outer
        for (name, end), number in numbers.items():
            self._receive(results[name], end, add_result(op, [number, yielded[name, end]]))
        for key, argument in arguments.items():
            if self.counters[key] is argument:
                argument.replace_all_uses_with(before[key])
                body.erase_arg(argument)
            else:
                before[key] = add_result(op, [before[key], self.counters[key]])
                argument.name_hint = before[key].name_hint = key[0]
        self.counters = before

    def _branch(self, op: scf.IfOp) -> None:
        outer, before = self.live, self.counters
        arms: list[tuple[dict[tuple[str, End], SSAValue], dict[tuple[BlockName, End], SSAValue]]] = []
        for region in op.regions:
            self.live, self.counters = dict(outer), dict(before)
            if region.blocks or not outer.keys().isdisjoint(self.life.missing.get(region, ())):
                self._walk(region, Builder.at_start(body_or_new_else(region), op))
            last = region.first_block and region.first_block.last_op
            arms.append((self.counters, self._passed(last) if last else {}))
        (first, numbers), (second, others) = arms
        self.live = {name: kept for name, kept in self.live.items() if name in outer}
        for (name, end), number in numbers.items():
            self._receive(name, end, add_result(op, [number, others[name, end]]))
        self.counters = {
            key: value if value is second[key] else add_result(op, [value, second[key]])
            for key, value in first.items()
        }
