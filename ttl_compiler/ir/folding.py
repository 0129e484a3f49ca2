"""A builder that folds scalars and makes each one once, so that equal scalars are the same value."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.traits import Pure

from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.linear import Index
from ttl_compiler.ir.scalars import SCALAR_OPS, Number, UndefinedError, constant, constant_op, evaluate

Int: TypeAlias = Index | SSAValue

INDEX = IndexType()
_OPERATORS: dict[str, type[arith.SignlessIntegerBinaryOperation]] = {
    "+": arith.AddiOp,
    "-": arith.SubiOp,
    "*": arith.MuliOp,
    "/": arith.DivSIOp,
    "ceil/": arith.CeilDivSIOp,
    "%": arith.RemSIOp,
    "min": arith.MinSIOp,
    "max": arith.MaxSIOp,
}
_NEUTRAL = {"arith.addi": 0, "arith.subi": 0, "arith.muli": 1, "arith.divsi": 1, "arith.ceildivsi": 1}
_NO_FLAGS = arith.IntegerOverflowAttr("none")
_COMMUTATIVE = ("arith.addi", "arith.muli")


class FoldingBuilder(Builder):
    """Its arithmetic is on `index`."""

    def __init__(self, point: InsertPoint, source: Operation) -> None:
        super().__init__(point, source)
        self._known: dict[object, Sequence[SSAValue]] = {}

    @contextmanager
    def within(self, body: Block) -> Generator[Block]:
        outer, known = self.point, len(self._known)
        self.point = InsertPoint.at_end(body)
        yield body
        self.point = outer
        while len(self._known) > known:
            self._known.popitem()

    def make(
        self,
        kind: type[Operation],
        *operands: Int,
        result: Attribute | None = None,
        **properties: Attribute | None,
    ) -> Operation:
        return self.add(self._create(kind, operands, result, properties))

    def pure(
        self, kind: type[Operation], *operands: Int, result: Attribute, **properties: Attribute
    ) -> SSAValue:
        return self.unique(self._create(kind, operands, result, properties))[0]

    def unique(self, op: Operation) -> Sequence[SSAValue]:
        """The results of `op`, which has no effects, or of an equal op that is in scope."""
        key = op.name, tuple(op.operands), tuple(op.properties.items()), tuple(op.result_types)
        if key in self._known:
            op.drop_all_references()
        else:
            self._known[key] = self.add(op).results
        return self._known[key]

    def number(self, number: Number, type: Attribute = INDEX) -> SSAValue:
        key = repr(number), type
        if key not in self._known:
            self._known[key] = self.add(constant_op(number, type)).results
        return self._known[key][0]

    def operand(self, value: Int, name: str | None = None) -> SSAValue:
        """`value` as one SSA value. `name` goes to it if it has to be computed."""
        if isinstance(value, SSAValue):
            return value
        if isinstance(value, int):
            return self.number(value)
        first, *terms = [term if n == 1 else self.calculate(term, "*", n) for term, n in value.terms.items()]
        total = first
        for term in (*terms, value.constant) if value.constant else terms:
            total = self.calculate(total, "+", term)
        return total if total in value.terms else named(total, name)

    def calculate(self, left: Int, symbol: str, right: Int, name: str | None = None) -> SSAValue:
        flags = {"overflowFlags": _NO_FLAGS} if symbol in ("+", "-", "*") else {}
        return named(self._fold(self._create(_OPERATORS[symbol], (left, right), INDEX, flags)), name)

    def less(self, left: Int, right: Int) -> SSAValue:
        return self._fold(arith.CmpiOp(self.operand(left), self.operand(right), "slt"))

    def choose(self, condition: SSAValue, chosen: Int, other: Int) -> SSAValue:
        if (known := constant(condition)) is not None:
            return self.operand(chosen if known else other)
        return self._fold(arith.SelectOp(condition, self.operand(chosen), self.operand(other)))

    def scalar(self, op: Operation, operands: Sequence[SSAValue]) -> SSAValue:
        """What one of `SCALAR_OPS` gives for other operands."""
        if isinstance(op, arith.ConstantOp):
            return self.number(evaluate(op, ()), op.result.type)
        copy = op.create(operands=operands, result_types=op.result_types, properties=dict(op.properties))
        return named(self._fold(copy), op.results[0].name_hint)

    @contextmanager
    def loop(
        self, start: Int, stop: Int, step: Int, name: str, carried: Sequence[SSAValue] = ()
    ) -> Generator[BlockArgument]:
        """A loop round what the `with` block builds. Gives its counter. The caller yields what it carries."""
        types = [value.type for value in carried]
        operands, body = [*map(self.operand, (start, stop, step)), *carried], Block(arg_types=[INDEX, *types])
        body.args[0].name_hint = name
        self.add(scf.ForOp.create(operands=operands, result_types=types, regions=[Region(body)]))
        with self.within(body):
            yield body.args[0]
            if not carried:
                self.add(scf.YieldOp.create())

    @contextmanager
    def branch(self, condition: SSAValue) -> Generator[None]:
        """Makes what the `with` block builds depend on `condition`."""
        body = Block()
        self.add(scf.IfOp(condition, (), Region(body)))
        with self.within(body):
            yield
            self.make(scf.YieldOp)

    def _create(
        self,
        kind: type[Operation],
        operands: Sequence[Int],
        result: Attribute | None,
        properties: Mapping[str, Attribute | None],
    ) -> Operation:
        return kind.create(
            operands=[self.operand(operand) for operand in operands],
            result_types=() if result is None else (result,),
            properties={key: value for key, value in properties.items() if value is not None},
        )

    def _fold(self, op: Operation) -> SSAValue:
        simpler = self._simplify(op)
        if simpler is None:
            return self.unique(op)[0]
        op.drop_all_references()
        return simpler

    def _simplify(self, op: Operation) -> SSAValue | None:
        known, type = [constant(operand) for operand in op.operands], op.results[0].type
        if None not in known:
            with suppress(UndefinedError):
                return self.number(evaluate(op, [number for number in known if number is not None]), type)
        inner = op.operands[0].owner
        if isinstance(op, arith.IndexCastOp) and isinstance(inner, Operation) and type == INDEX:
            return self._as_index(op.input)
        if isinstance(op, arith.RemSIOp) and known[1] == 1:
            return self.number(0, type)
        if op.name not in _NEUTRAL:
            return None
        (left, right), (first, second) = op.operands, known
        if op.name in _COMMUTATIVE and first is not None:
            left, second, inner = right, first, right.owner
        if second == _NEUTRAL[op.name]:
            return left
        if (
            isinstance(op, arith.MuliOp)
            and isinstance(inner, arith.MuliOp)
            and type == INDEX
            and second is not None
        ):
            for factor, rest in (inner.operands, inner.operands[::-1]):
                if (number := constant(factor)) is not None:
                    return self.calculate(rest, "*", self.calculate(int(number), "*", int(second)))
        return None

    def _as_index(self, value: SSAValue) -> SSAValue | None:
        """tt-lang casts an index to i64 for each step of arithmetic. This undoes one step."""
        op = value.owner
        if value.type != i64 or not isinstance(op, Operation):
            return None
        if isinstance(op, arith.IndexCastOp):
            return op.input
        symbol = next((symbol for symbol, kind in _OPERATORS.items() if isinstance(op, kind)), None)
        if symbol is None:
            return None
        left, right = (self._plain_index(operand) for operand in op.operands)
        return None if left is None or right is None else self.calculate(left, symbol, right)

    def _plain_index(self, value: SSAValue) -> Int | None:
        if (number := constant(value)) is not None:
            return int(number)
        return value.owner.input if isinstance(value.owner, arith.IndexCastOp) else None


def erase_unused(root: Operation) -> None:
    """Erases the scalars and other pure ops that nothing uses."""
    for op in reversed(list(root.walk())):
        is_pure = not op.regions and bool(op.results) and (op.name in SCALAR_OPS or op.has_trait(Pure))
        if is_pure and op.parent and all(result.first_use is None for result in op.results):
            op.parent.erase_op(op)


def named(value: SSAValue, name: str | None) -> SSAValue:
    """Gives `value` a name, unless it has one or is a constant."""
    if name and value.name_hint is None and constant(value) is None:
        value.name_hint = name
    return value
