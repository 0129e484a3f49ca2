"""The shape of every tensor of a plain function, and the integers that it computes from them.

Each `?` of an argument starts as an unknown of its own. What the ops and the asserts need of them replaces
one unknown by a form of the others: `m = n`, `n = 4k` for a multiple, or `n = k + 1` for a least size. The
function is then read again.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, IndexType, IntegerType, TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.utils.hints import isa

from ttl_compiler.diagnostics import CompileError, error
from ttl_compiler.ir import scalars
from ttl_compiler.ir.affine import affine_value
from ttl_compiler.ir.linear import Linear, linear, parts
from ttl_compiler.ir.loops import Loops, Mixed, kept_axes, mixed, sources, window
from ttl_compiler.ir.polynomials import (
    Size,
    as_line,
    factors,
    is_at_least,
    quotient,
    substituted,
    times,
    unknown,
    unknowns,
    volume,
)
from ttl_compiler.limits import MAX_OPEN_SIZE, MAX_RANK

_MOST_TERMS = 16
_DIVISIONS = ("divsi", "divui", "floordivsi", "ceildivsi", "remsi", "remui")


class OpenSizeError(CompileError):
    """The function can be compiled only for sizes that are given."""

    @classmethod
    def of(cls, op: Operation, problem: str) -> CompileError:
        return cls.at(op, f"{problem}: fix the sizes in the types, or give them with --tensor")


class _LearnedError(Exception):
    pass


class Sizes:
    """`given` has the shapes of some arguments. With `is_elementwise`, all tensors but constants have one."""

    def __init__(
        self, function: func.FuncOp, given: Mapping[int, Sequence[int]] = {}, *, is_elementwise: bool = False
    ) -> None:
        self._function, self._numbers, self._is_elementwise = function, count(), is_elementwise
        self.reasons: dict[str, Operation] = {}
        """For each way in which the open sizes are limited, other than by being equal."""
        self.most = MAX_OPEN_SIZE
        self._arguments = {
            value: tuple(
                (given[value.index][axis] if value.index in given else unknown(next(self._numbers)))
                if size == DYNAMIC_INDEX
                else size
                for axis, size in enumerate(_declared(value))
            )
            for value in function.args
        }
        self._read()

    @property
    def open(self) -> set[int]:
        """The unknowns that are left."""
        return {number for shape in self._arguments.values() for size in shape for number in unknowns(size)}

    def tie(self) -> None:
        """Takes the open sizes of the arguments that are free of each other to be equal."""
        while len(self.open) > 1:
            first, *others = (size for shape in self._arguments.values() for size in shape if unknowns(size))
            with suppress(_LearnedError):
                self._equate(
                    self._function, [first], [next(x for x in others if unknowns(x) != unknowns(first))]
                )
            self._read()

    def shape(self, value: SSAValue) -> tuple[Size, ...]:
        return self._shapes.get(value, ())

    def extents(self, op: Operation) -> tuple[Size, ...]:
        """Of the dimensions of a `linalg` op."""
        return self._extents[op]

    def __contains__(self, value: SSAValue) -> bool:
        """Whether it is an integer that depends on nothing but constants and sizes."""
        return value in self._integers

    def integer(self, value: Mixed) -> Size | None:
        """What such an integer is, if its form can be told. An `i1` is 0 or 1."""
        return value if isinstance(value, int) else self._integers.get(value)

    def limit(self, op: Operation, size: Size, most: int, reason: str) -> None:
        """A launch must keep `size` within `most`."""
        line = as_line(size)
        if line is None or len(self.open) > 1 or line[1] > most:
            raise OpenSizeError.of(op, reason)
        self.most, self.reasons[reason] = min(self.most, (most - line[1]) // line[0]), op

    def _read(self) -> None:
        while True:
            self._shapes: dict[SSAValue, tuple[Size, ...]] = {**self._arguments}
            self._extents: dict[Operation, tuple[Size, ...]] = {}
            self._integers: dict[SSAValue, Size | None] = {}
            self.most = MAX_OPEN_SIZE
            try:
                for op in self._function.body.block.ops:
                    self._op(op)
                return
            except _LearnedError:
                pass

    def _bind(self, values: Mapping[int, Size]) -> None:
        self._arguments = {
            value: tuple(substituted(size, values) for size in shape)
            for value, shape in self._arguments.items()
        }

    def _learn(self, op: Operation, values: Mapping[int, Size], reason: str | None = None) -> _LearnedError:
        self._bind(values)
        self.reasons |= {reason: op} if reason else {}
        return _LearnedError()

    def _op(self, op: Operation) -> None:
        for inner in op.walk():
            self._scalar(inner)
        if isinstance(op, func.ReturnOp) and self._is_elementwise:
            self._alike(op, [*self._function.args, *op.operands])
        if not any(isinstance(type, TensorType) for type in op.result_types):
            return
        for result, shape in zip(op.results, self._shapes_of(op), strict=True):
            if len(shape) > MAX_RANK:
                raise error(op, f"this tensor has rank {len(shape)}; the limit is {MAX_RANK}")
            declared = (
                new if old == DYNAMIC_INDEX else old
                for old, new in zip(_declared(result), shape, strict=False)
            )
            self._equate(op, shape, (*declared, *_declared(result)[len(shape) :]))
            self._shapes[result] = shape

    def _scalar(self, op: Operation) -> None:
        is_integer = len(op.results) == 1 and isa(op.results[0].type, IndexType | IntegerType)
        if isinstance(op, tensor.DimOp):
            shape, axis = self.shape(op.source), self.integer(op.index)
            if not isinstance(axis, int) or not 0 <= axis < len(shape):
                raise error(
                    op, f"the axis of this tensor.dim must be a constant below the rank, {len(shape)}"
                )
            self._integers[op.result] = shape[axis]
        elif op.name == "cf.assert" and not tests_elements(op):
            if op.operands[0] not in self:
                raise error(op, "outside a linalg body, a cf.assert may test only sizes and constants")
            self._require(op, op.operands[0], str(op.get_attr_or_prop("msg")))
        elif (
            is_integer
            and op.name in (*scalars.SCALAR_OPS, "affine.apply")
            and all(v in self for v in op.operands)
        ):
            self._integers[op.results[0]] = self._evaluate(op)

    def _shapes_of(self, op: Operation) -> Sequence[tuple[Size, ...]]:
        first = self.shape(op.operands[0]) if op.operands else ()
        match op:
            case _ if loops := Loops.of(op):
                self._loops(loops)
                return [self.shape(value) for value in op.operands[loops.first_out :]]
            case tensor.EmptyOp():
                return [self._settled(op, mixed(_declared(op.tensor), op.dynamic_sizes))]
            case tensor.SplatOp():
                return [self._settled(op, mixed(_declared(op.result), op.dynamicSizes))]
            case tensor.CollapseShapeOp():
                return [tuple(volume(first[axis.value.data] for axis in group) for group in op.reassociation)]
            case tensor.ExpandShapeOp():
                shape = self._settled(op, mixed(op.static_output_shape, op.dynamic_output_shape))
                groups = (volume(shape[axis.value.data] for axis in group) for group in op.reassociation)
                self._equate(op, first, tuple(groups))
                return [shape]
            case tensor.ReshapeOp() if isinstance(op.shape.owner, tensor.FromElementsOp):
                shape = self._settled(op, op.shape.owner.elements)
                self._equate(op, (volume(first),), (volume(shape),))
                return [shape]
            case tensor.ReshapeOp() if DYNAMIC_INDEX not in _declared(op.result):
                self._equate(op, (volume(first),), (volume(_declared(op.result)),))
                return [_declared(op.result)]
            case tensor.ExtractSliceOp():
                sizes = self._window(op, first)
                return [tuple(sizes[axis] for axis in kept_axes(op))]
            case tensor.InsertSliceOp():
                sizes = self._window(op, self.shape(op.dest))
                self._equate(op, first, tuple(sizes[axis] for axis in kept_axes(op)))
                return [self.shape(op.dest)]
            case tensor.PadOp():
                low, high = (
                    self._settled(op, mixed(*side))
                    for side in ((op.static_low, op.low), (op.static_high, op.high))
                )
                padded = tuple(a + b + c for a, b, c in zip(low, first, high, strict=True))
                for size in padded:
                    self._at_least(op, size, 0, "a size of this tensor.pad is negative")
                return [padded]
            case tensor.ConcatOp():
                axis, shapes = op.dim.value.data, [*map(self.shape, op.operands)]
                for shape in shapes:
                    self._equate(op, (*shape[:axis], first[axis], *shape[axis + 1 :]), first)
                return [(*first[:axis], sum(shape[axis] for shape in shapes), *first[axis + 1 :])]
            case arith.ConstantOp() | tensor.FromElementsOp():
                return [_declared(op.result)]
            case _ if isinstance(op, tensor.CastOp) or op.dialect_name() in ("arith", "math"):
                return [self._alike(op, op.operands)] * len(op.results)
            case _:
                raise error(op, f"{op.name} is not supported in a tensor program")

    def _alike(self, op: Operation, values: Sequence[SSAValue]) -> tuple[Size, ...]:
        first, *others = [shape for shape in map(self.shape, values) if shape] or [()]
        for other in others:
            self._equate(op, other, first)
        return first

    def _loops(self, loops: Loops) -> None:
        loops.check()
        op, extents = loops.op, dict[int, Size]()
        axes = [
            axis
            for value, each in zip(op.operands, loops.maps, strict=True)
            for axis in zip(each.results, self.shape(value), strict=True)
        ]
        for index, size in axes:
            if isinstance(index, AffineDimExpr):
                self._equate(op, (size,), (extents.setdefault(index.position, size),))
        if len(extents) < loops.maps[0].num_dims:
            raise error(op, f"no operand of this {op.name} gives the extent of one of its loops")
        self._extents[op] = tuple(extents[dim] for dim in range(len(extents)))
        for index, size in axes:
            if not isinstance(index, AffineDimExpr) and 0 not in extents.values():
                corners = ([0] * len(extents), [size - 1 for size in self._extents[op]])
                for end in (affine_value(index, corner, (), self._affine) for corner in corners):
                    if end is not None:
                        self._at_least(op, end, 0, "an index of this op leaves its tensor")
                        self._at_least(op, size - 1, end, "an index of this op leaves its tensor")
        for inner in loops.body.ops:
            if isinstance(inner, tensor.ExtractOp):
                for size, index in zip(self.shape(inner.tensor), inner.indices, strict=True):
                    if (dim := own_dimension(index)) is not None and not isinstance(size, int):
                        self._equate(inner, (size,), (extents[dim],))

    def _window(
        self, op: tensor.ExtractSliceOp | tensor.InsertSliceOp, whole: Sequence[Size]
    ) -> Sequence[Size]:
        offsets, sizes, strides = (self._settled(op, each) for each in window(op))
        for offset, size, stride, room in zip(offsets, sizes, strides, whole, strict=True):
            for end in (offset, offset + times(size - 1, stride)) if size != 0 else ():
                self._at_least(op, end + (not isinstance(size, int)), 0, "this slice leaves its tensor")
                self._at_least(op, room - isinstance(size, int), end, "this slice leaves its tensor")
            if stride == 1:
                self._at_least(op, room, offset + size, "this slice leaves its tensor")
        return sizes

    def _settled(self, op: Operation, values: Sequence[Mixed]) -> tuple[Size, ...]:
        """A choice that depends on an open size is made as it is for a large one."""
        found: list[Size] = []
        for value in values:
            if not isinstance(value, int) and value not in self:
                raise error(op, f"a size of this {op.name} depends on more than the sizes of the arguments")
            if (size := self.integer(value)) is None:
                assert isinstance(value, SSAValue)
                self.assume(value)
                raise OpenSizeError.of(op, f"a size of this {op.name} is too intricate to leave open")
            if not isinstance(op, tensor.ExtractSliceOp | tensor.InsertSliceOp | tensor.PadOp):
                self._at_least(op, size, 0, f"a size of this {op.name} is negative")
            found.append(size)
        return tuple(found)

    def assume(self, value: SSAValue) -> None:
        """Learns what decides the first op on the way to `value` that has no form."""
        op = value.owner
        assert isinstance(op, Operation)
        operands = [self._integers[operand] for operand in op.operands]
        if None in operands:
            return self.assume(op.operands[operands.index(None)])
        a, b = (size for size in (operands[0], operands[-1]) if size is not None)
        name = op.name.removeprefix("arith.")
        if name in _DIVISIONS and isinstance(b, int) and b > 0 and (line := as_line(a)):
            wanted = (b - 1) * (line[1] == b - 1) if name[0] != "r" else 0
            self._multiple(op, a - wanted, b, f"this size must be a multiple of {b}")
        elif (isinstance(op, arith.CmpiOp) or name[:3] in ("min", "max")) and (line := as_line(a - b)):
            a, b = (a, b) if line[0] > 0 else (b, a)
            self._at_least(op, a, b, "this op is compiled for a size above its bound")
            self._at_least(op, a, b + 1, "this op is compiled for a size above its bound")

    def _multiple(self, op: Operation, size: Size, divisor: int, reason: str) -> None:
        factor, offset = as_line(size) or (0, 1)
        step = divisor // math.gcd(factor, divisor)
        first = next((n for n in range(min(step, 4096)) if (factor * n + offset) % divisor == 0), None)
        if first is not None and step > 1:
            raise self._learn(op, {min(unknowns(size)): unknown(next(self._numbers)) * step + first}, reason)

    def _at_least(self, op: Operation, a: Size, b: Size, reason: str) -> None:
        if is_at_least(a, b):
            return
        if is_at_least(b, a + 1):
            raise error(op, reason)
        if (line := as_line(a - b)) is None:
            raise OpenSizeError.of(op, f"for some sizes, {reason}")
        if line[0] > 0:
            least = unknown(next(self._numbers)) - line[1] // line[0]
            raise self._learn(op, {min(unknowns(a - b)): least}, reason)
        self.limit(op, b - a, 0, reason)

    def _equate(self, op: Operation, a: Sequence[Size], b: Sequence[Size], reason: str | None = None) -> None:
        for difference in [x - y for x, y in zip(a, b, strict=True)] if len(a) == len(b) else [1]:
            if is_at_least(difference, 1) or is_at_least(-1, difference):
                found, wanted = ("x".join(map(_spelled, shape)) for shape in (a, b))
                what = "size" if len(a) == len(b) == 1 else "tensor of shape"
                raise error(op, reason or f"this {op.name} has a {what} {found} where it needs {wanted}")
            if isinstance(difference, int):
                continue
            for term, factor in difference.terms.items():
                value = quotient(Linear(0, {term: factor}) - difference, factor)
                if (
                    len(term) == 1
                    and value is not None
                    and is_at_least(value, 0)
                    and term[0] not in unknowns(value)
                ):
                    raise self._learn(op, {term[0]: value})
            raise OpenSizeError.of(op, reason or f"the sizes of this {op.name} agree only for some values")

    def _require(self, at: Operation, condition: SSAValue, text: str) -> None:
        holds, op = self._integers[condition], condition.owner
        if holds == 0:
            raise error(at, f"this assert fails: {text}")
        if holds is not None:
            return
        reason, sides = f"this assert fails: {text}", [*map(self._integers.get, getattr(op, "operands", ()))]
        if isinstance(op, arith.AndIOp):
            for side in op.operands:
                self._require(at, side, text)
            return
        if isinstance(op, arith.OrIOp):
            return self._require(at, op.operands[sides[0] == 0], text)
        if isinstance(op, arith.CmpiOp) and None not in sides:
            (a, b), name = (side for side in sides if side is not None), scalars.predicate(op)[-2:]
            if name == "eq":
                return self._equate(at, (a,), (b,), reason)
            if name != "ne":
                return self._at_least(
                    at, *((a, b + (name == "gt")) if name[0] == "g" else (b, a + (name == "lt"))), reason
                )
        self.assume(condition)
        raise OpenSizeError.of(at, f"this assert may fail, and a launch cannot check it: {text}")

    def _affine(self, kind: str, a: Any, b: Any) -> Size | None:
        name = {
            "Add": "addi",
            "Mul": "muli",
            "Mod": "remsi",
            "FloorDiv": "floordivsi",
            "CeilDiv": "ceildivsi",
        }[kind]
        if isinstance(a, int) and isinstance(b, int) and b and kind not in ("Add", "Mul"):
            return a % b if kind == "Mod" else a // b if kind == "FloorDiv" else -(-a // b)
        return None if a is None or b is None else _arithmetic(name, a, b)

    def _evaluate(self, op: Operation) -> Size | None:
        operands = [self._integers[value] for value in op.operands]
        if isinstance(applied := op.get_attr_or_prop("map"), AffineMapAttr):
            dims = applied.data.num_dims
            return affine_value(applied.data.results[0], operands[:dims], operands[dims:], self._affine)
        numbers = [operand if isinstance(operand, int) else None for operand in operands]
        if None not in numbers:
            try:
                return int(scalars.evaluate(op, [number or 0 for number in numbers]))
            except scalars.UndefinedError as problem:
                raise error(op, str(problem)) from None
        bits = scalars.width(op.results[0].type)
        if isinstance(op, arith.SelectOp):
            is_decided = numbers[0] is not None or operands[1] == operands[2]
            return operands[1 if numbers[0] else 2] if is_decided else None
        if bits == 1 and (decisive := {"arith.andi": 0, "arith.ori": 1}.get(op.name)) is not None:
            return decisive if decisive in numbers else None
        known = [operand for operand in operands if operand is not None]
        if len(known) < len(operands):
            return None
        if isinstance(op, arith.CmpiOp):
            return compare(scalars.predicate(op), *known)
        return _arithmetic(op.name.removeprefix("arith."), known[0], known[-1]) if bits >= 32 else None


def tests_elements(op: Operation) -> bool:
    """Whether it is an assert in a `linalg` body, as torch-mlir puts before a reciprocal."""
    loops = Loops.of(parent) if op.name == "cf.assert" and (parent := op.parent_op()) else None
    return loops is not None and not sources(loops.body, op.operands).isdisjoint(loops.body.args)


def own_dimension(index: SSAValue) -> int | None:
    """The loop whose counter `index` is, in torch-mlir's `select(size == 1, 0, index)` for a broadcast."""
    op = index.owner
    if not isinstance(op, arith.SelectOp) or not isinstance(test := op.cond.owner, arith.CmpiOp):
        return None
    is_guard = (scalars.predicate(test), scalars.constant(test.rhs), scalars.constant(op.lhs)) == ("eq", 1, 0)
    dim = getattr(op.rhs.owner, "dim", None) if getattr(op.rhs.owner, "name", "") == "linalg.index" else None
    return dim.value.data if is_guard and dim is not None else None


def _spelled(size: Size) -> str:
    if isinstance(size, int):
        return str(size)
    factor, offset = as_line(size) or (1, 0)
    return "?" if (factor, offset) == (1, 0) else f"({'' if factor == 1 else f'{factor}*'}?{offset:+})"


def _declared(value: SSAValue) -> tuple[int, ...]:
    return value.type.get_shape() if isa(value.type, TensorType) else ()


def _small(value: Size) -> Size | None:
    """None where it grows so that it might overflow, or take long to work with."""
    terms = factors(value)
    is_small = all(len(term) <= _MOST_TERMS and abs(factor) < 1 << 31 for term, factor in terms.items())
    return value if isinstance(value, int) or (is_small and len(terms) <= _MOST_TERMS) else None


def compare(predicate: str, a: Size, b: Size) -> int | None:
    """An `arith.cmpi`, where all sizes give one answer. None is as large as 2^62."""
    if predicate[0] == "u" and not (is_at_least(a, 0) and is_at_least(b, 0)):
        return None
    a, b = (0 if isinstance(other, int) and abs(other) >> 62 else own for own, other in ((a, b), (b, a)))
    differ = is_at_least(a, b + 1) or is_at_least(b, a + 1)
    ruled_out = {-1: is_at_least(a, b), 0: differ, 1: is_at_least(b, a)}
    outcomes = {getattr(operator, predicate[-2:])(sign, 0) for sign, out in ruled_out.items() if not out}
    return int(outcomes.pop()) if len(outcomes) == 1 else None


def _arithmetic(name: str, a: Size, b: Size) -> Size | None:
    if name in ("index_cast", "extsi", "trunci"):
        return a
    if name in ("addi", "subi", "muli"):
        return _small(a + b if name == "addi" else a - b if name == "subi" else times(a, b))
    if name in ("maxsi", "minsi"):
        above, below = compare("sge", a, b), compare("sle", a, b)
        return (a if bool(above) == (name == "maxsi") else b) if above or below else None
    if name not in _DIVISIONS:
        return None
    if (whole := quotient(a, b)) is not None:
        return 0 if name[0] == "r" else whole
    constant, terms = parts(a)
    if not isinstance(b, int) or b < 1 or not is_at_least(a, 0) or any(n % b for n in terms.values()):
        return None
    if name[0] == "r":
        return constant % b
    return linear((constant + (b - 1) * (name[0] == "c")) // b, {term: n // b for term, n in terms.items()})
