"""Builds the ttkernel ops of one thread."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, UnknownLoc, f32, i1
from xdsl.ir import Block, Operation, Region, SSAValue

from ttl_compiler.formats import DType
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scalars import wrapped
from ttl_compiler.passes.rewrites.traps import trap
from ttl_compiler.targets.ttmetal import dialect as ttkernel

_INDEX = IndexType()
_NO_FLAGS = arith.IntegerOverflowAttr("none")


@dataclass(frozen=True)
class Index:
    """A constant plus multiples of values. It costs no ops until it is used."""

    constant: int = 0
    terms: tuple[tuple[SSAValue, int], ...] = ()

    @staticmethod
    def of(value: Operand) -> Index:
        if isinstance(value, Index):
            return value
        if isinstance(value, int):
            return Index(value)
        op = value.owner
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            return Index(op.value.value.data)
        return Index(0, ((value, 1),))

    def __add__(self, other: Operand) -> Index:
        other = Index.of(other)
        return Index(self.constant + other.constant, self.terms + other.terms)

    def __mul__(self, factor: int) -> Index:
        return Index(self.constant * factor, tuple((value, n * factor) for value, n in self.terms if factor))


Operand: TypeAlias = SSAValue | Index | int


def dot(coordinates: Sequence[Index], strides: Sequence[int]) -> Index:
    pairs = list(zip(coordinates, strides, strict=False))
    terms = [(value, n * stride) for c, stride in pairs if stride for value, n in c.terms]
    return Index(sum([c.constant * stride for c, stride in pairs]), tuple(terms))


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


class Kernel:
    """Ops go to `block`. Buffers, constants and what is set up once go to the top of the function."""

    def __init__(self, source: Operation, free_indices: Iterator[int]) -> None:
        self.source = source
        """The op whose location new ops get."""
        self.block = self.body = Block()
        self.setup = Block()
        self._declarations = Block()
        self._constants: dict[str | int, SSAValue] = {}
        self._free_indices = free_indices

    def finish(self) -> Region:
        """The body of the function."""
        for part in (self.setup, self._declarations):
            for op in list(reversed(part.ops)):
                op.detach()
                Builder.at_start(self.block, op).add(op)
        return Region(self.block)

    @contextmanager
    def inside(self, block: Block) -> Generator[Block]:
        outer, self.block = self.block, block
        yield block
        self.block = outer

    def add(self, op: Operation) -> Operation:
        if isinstance(op.location, UnknownLoc):
            op.location = self.source.location
        self.block.add_op(op)
        return op

    def value(self, op: Operation, name: str | None = None) -> SSAValue:
        result = self.add(op).results[0]
        if name:
            result.name_hint = name
        return result

    def declare(self, op: Operation, name: str | None = None) -> SSAValue:
        with self.inside(self._declarations):
            return self.value(op, name)

    def scratch(self, role: str, tiles: int, dtype: DType, *, direct: bool) -> SSAValue:
        """A new buffer of one block."""
        name = f"{role}_buf"
        return self.declare(
            ttkernel.BufferOp(name, next(self._free_indices), tiles, dtype, direct=direct, scratch=tiles),
            name,
        )

    def constant(self, number: bool | int | float) -> SSAValue:
        key = number if type(number) is int else repr(number)
        if key not in self._constants:
            if isinstance(number, float):
                literal = FloatAttr(number, f32)
            else:
                kind = i1 if isinstance(number, bool) else _INDEX
                literal = IntegerAttr(wrapped(number, kind), kind)
            op = arith.ConstantOp.create(properties={"value": literal}, result_types=[literal.type])
            self._constants[key] = self.declare(op)
        return self._constants[key]

    def arithmetic(
        self, kind: type[Operation], left: Operand, right: Operand, name: str | None = None
    ) -> SSAValue:
        op = kind.create(operands=[self.index(left), self.index(right)], result_types=[_INDEX])
        if kind in (arith.AddiOp, arith.SubiOp, arith.MuliOp):
            op.properties["overflowFlags"] = _NO_FLAGS
        return self.value(op, name)

    def index(self, operand: Operand, name: str | None = None) -> SSAValue:
        """`operand` as one value. `name` goes to it if it has to be computed."""
        if isinstance(operand, SSAValue):
            return operand
        if isinstance(operand, int):
            return self.constant(operand)
        index = Index.of(operand)
        terms = [v if factor == 1 else self.arithmetic(arith.MuliOp, v, factor) for v, factor in index.terms]
        if index.constant or not terms:
            terms.append(self.constant(index.constant))
        total = terms[0]
        for term in terms[1:]:
            total = self.arithmetic(arith.AddiOp, total, term)
        if name and index.terms and total is not index.terms[0][0]:
            total.name_hint = name
        return total

    def call(self, function: str, *operands: Operand, template: str = "") -> Operation:
        return self.add(ttkernel.CALLS[function].of([self.index(operand) for operand in operands], template))

    def ask(self, function: str, *operands: Operand, name: str) -> SSAValue:
        """A call that has a result."""
        result = self.call(function, *operands).results[0]
        result.name_hint = name
        return result

    def trap_if(self, condition: SSAValue, what: str, op: Operation) -> None:
        with self.inside(Block()) as body:
            self.add(trap(what, op))
            self.add(scf.YieldOp())
        self.add(scf.IfOp(condition, [], Region(body)))

    @contextmanager
    def loop(self, stop: Operand, name: str, step: int = 1) -> Generator[Index]:
        """Counts from 0. A loop that would run once is left out."""
        if isinstance(stop, int) and stop <= step:
            yield Index()
            return
        bounds = [self.index(bound) for bound in (0, stop, step)]
        with self.inside(Block(arg_types=[_INDEX])) as body:
            body.args[0].name_hint = name
            yield Index.of(body.args[0])
            self.add(scf.YieldOp.create())
        self.add(scf.ForOp.create(operands=bounds, regions=[Region(body)]))

    @contextmanager
    def loops(self, sizes: Sequence[Operand]) -> Generator[list[Index]]:
        """Visits every tile of a grid."""
        with ExitStack() as stack:
            yield [
                stack.enter_context(self.loop(*axis))
                for axis in zip(sizes, axis_names(len(sizes)), strict=False)
            ]
