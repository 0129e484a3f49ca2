"""Builds the ttkernel ops of one thread."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ttl_compiler.formats import DType
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.folding import INDEX, FoldingBuilder, Int, named
from ttl_compiler.ir.linear import Index, index_of
from ttl_compiler.ir.scalars import Number, constant_op
from ttl_compiler.targets.ttmetal import dialect as ttkernel


class Axes(NamedTuple):
    """A grid of tiles, and for each of several walks over it how far an index moves with each axis."""

    sizes: list[int]
    strides: list[list[int]]

    @staticmethod
    def merged(shape: Sequence[int], walks: Sequence[Sequence[int]]) -> Axes:
        """With as few axes as serve every walk. A walk with no strides stands still."""
        sizes: list[int] = []
        columns: list[list[int]] = []
        for axis, size in enumerate(shape):
            column = [walk[axis] if walk else 0 for walk in walks]
            if size > 1 and columns and columns[-1] == [stride * size for stride in column]:
                sizes[-1], columns[-1] = sizes[-1] * size, column
            elif size > 1:
                sizes.append(size)
                columns.append(column)
        return Axes(sizes, [[column[walk] for column in columns] for walk in range(len(walks))])


def axis_names(rank: int) -> list[str]:
    return ["tile"] if rank < 2 else [*["plane"] * (rank - 2), "row", "column"]


class Kernel(FoldingBuilder):
    """Buffers, constants and what is set up once go to the top of the function."""

    def __init__(self, source: Operation, free_indices: Iterator[int]) -> None:
        self.body = Block()
        super().__init__(InsertPoint.at_end(self.body), source)
        self.setup = Block()
        self._declarations = Block()
        self._constants: dict[object, SSAValue] = {}
        self._free_indices = free_indices

    def finish(self) -> Region:
        """The body of the function."""
        for part in (self.setup, self._declarations):
            for op in list(reversed(part.ops)):
                op.detach()
                Builder.at_start(self.body, op).add(op)
        return Region(self.body)

    def declare(self, op: Operation, name: str | None = None) -> SSAValue:
        with self.within(self._declarations):
            return self.value(op, name)

    def scratch(
        self, role: str, tiles: int, dtype: DType, *, direct: bool, is_shared: bool = True
    ) -> SSAValue:
        """A new buffer of one block."""
        name, block = f"{role}_buf", tiles if is_shared else None
        return self.declare(
            ttkernel.BufferOp(name, next(self._free_indices), tiles, dtype, direct=direct, scratch=block),
            name,
        )

    def number(self, number: Number, type: Attribute = INDEX) -> SSAValue:
        key = number if type is INDEX else (repr(number), type)
        if key not in self._constants:
            self._constants[key] = self.declare(constant_op(number, type))
        return self._constants[key]

    def unique(self, op: Operation) -> Sequence[SSAValue]:
        """Nothing is shared: `setup` lies outside the scope that is being built."""
        return self.add(op).results

    def call(self, function: str, *operands: Int, template: str = "") -> Operation:
        return self.add(
            ttkernel.CALLS[function].of([self.operand(operand) for operand in operands], template)
        )

    def ask(self, function: str, *operands: Int, name: str) -> SSAValue:
        """A call that has a result."""
        return named(self.call(function, *operands).results[0], name)

    @contextmanager
    def count(self, stop: Int, name: str, step: int = 1) -> Generator[Index]:
        """A loop from 0. One that would run once is left out."""
        if isinstance(stop, int) and stop <= step:
            yield 0
        else:
            with self.loop(0, stop, step, name) as counter:
                yield index_of(counter)

    @contextmanager
    def loops(self, sizes: Sequence[Int]) -> Generator[list[Index]]:
        """Visits every tile of a grid."""
        with ExitStack() as stack:
            yield [
                stack.enter_context(self.count(*axis))
                for axis in zip(sizes, axis_names(len(sizes)), strict=False)
            ]
