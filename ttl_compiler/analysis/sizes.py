"""The integers that a plain function computes from constants and from the sizes of its tensors."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TypeAlias

from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerType, TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from ttl_compiler.diagnostics import error
from ttl_compiler.ir import scalars
from ttl_compiler.ir.linear import Linear, linear, parts
from ttl_compiler.tensors import Shape

_Polynomial: TypeAlias = int | Linear[tuple[int, ...]]
"""Its unknowns are products of open sizes, which are named by their axes."""

_MOST_TERMS = 16


class Sizes:
    """Every tensor but a constant has `shape`. An open size is not negative, and is too small to overflow."""

    def __init__(self, function: func.FuncOp, shape: Shape) -> None:
        self._shape = shape
        self._values: dict[SSAValue, _Polynomial | None] = {}
        for op in function.body.walk():
            is_integer = len(op.results) == 1 and isa(op.results[0].type, IndexType | IntegerType)
            if isinstance(op, tensor.DimOp):
                self._values[op.result] = self._dim(op)
            elif is_integer and op.name in scalars.SCALAR_OPS and all(v in self for v in op.operands):
                self._values[op.results[0]] = self._evaluate(op)

    def __contains__(self, value: SSAValue) -> bool:
        return value in self._values

    @property
    def matter(self) -> bool:
        """Whether an assert or an element depends on an open size."""
        users = (use.operation for value in self._values if self.number(value) is None for use in value.uses)
        return any(
            not isinstance(op, tensor.EmptyOp | tensor.SplatOp) and not any(r in self for r in op.results)
            for op in users
        )

    def number(self, value: SSAValue) -> int | None:
        """What `value` is whatever the open sizes are. An `i1` is 0 or 1."""
        return _number(self._values.get(value))

    def axis(self, value: SSAValue) -> int | None:
        """The open axis whose size `value` is."""
        found = self._values.get(value)
        return next((axis for axis in range(len(self._shape)) if found == Linear(0, {(axis,): 1})), None)

    def fixed_by(self, condition: SSAValue) -> Iterator[tuple[int, int]]:
        """The axes that have one size if `condition` holds, each with that size."""
        op = condition.owner
        if isinstance(op, arith.AndIOp):
            yield from (found for side in op.operands for found in self.fixed_by(side))
        elif isinstance(op, arith.CmpiOp) and scalars.predicate(op) == "eq":
            for side, other in (op.lhs, op.rhs), (op.rhs, op.lhs):
                axis, size = self.axis(side), self.number(other)
                if axis is not None and size is not None and size >= 0:
                    yield axis, size

    def _dim(self, op: tensor.DimOp) -> _Polynomial:
        type, axis = op.source.type, self.number(op.index)
        sizes = type.get_shape() if isa(type, TensorType) else ()
        if axis is None or not 0 <= axis < len(sizes):
            raise error(op, f"the axis of this tensor.dim must be a constant below the rank, {len(sizes)}")
        size = self._shape[axis] if sizes[axis] == DYNAMIC_INDEX else sizes[axis]
        return Linear(0, {(axis,): 1}) if size is None else size

    def _evaluate(self, op: Operation) -> _Polynomial | None:
        operands = [self._values[value] for value in op.operands]
        numbers = [_number(operand) for operand in operands]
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
            return _compare(scalars.predicate(op), *known)
        return _arithmetic(op.name.removeprefix("arith."), known) if bits == 64 else None


def _number(value: _Polynomial | None) -> int | None:
    return value if isinstance(value, int) else None


def _factors(value: _Polynomial) -> dict[tuple[int, ...], int]:
    constant, terms = parts(value)
    return {(): constant, **terms}


def _is_at_least(a: _Polynomial, b: _Polynomial, margin: int = 0) -> bool:
    return min(_factors(a - b - margin).values()) >= 0


def _small(value: _Polynomial) -> _Polynomial | None:
    """None where it grows so that it might overflow, or take long to work with."""
    factors = _factors(value)
    is_small = all(len(term) <= _MOST_TERMS and abs(factor) < 1 << 31 for term, factor in factors.items())
    return value if is_small and len(factors) <= _MOST_TERMS else None


def _compare(predicate: str, a: _Polynomial, b: _Polynomial) -> _Polynomial | None:
    if predicate[0] == "u" and not (_is_at_least(a, 0) and _is_at_least(b, 0)):
        return None
    differ = _is_at_least(a, b, 1) or _is_at_least(b, a, 1)
    ruled_out = {-1: _is_at_least(a, b), 0: differ, 1: _is_at_least(b, a)}
    outcomes = {getattr(operator, predicate[-2:])(sign, 0) for sign, out in ruled_out.items() if not out}
    return int(outcomes.pop()) if len(outcomes) == 1 else None


def _arithmetic(name: str, operands: Sequence[_Polynomial]) -> _Polynomial | None:
    a, b = operands[0], operands[-1]
    if name == "index_cast":
        return a
    if name in ("addi", "subi"):
        return _small(a + b if name == "addi" else a - b)
    if name == "muli":
        terms = Counter[tuple[int, ...]]()
        for (left, m), (right, n) in product(_factors(a).items(), _factors(b).items()):
            terms[tuple(sorted(left + right))] += m * n
        return _small(linear(terms.pop(()), terms))
    if name in ("maxsi", "minsi") and (_is_at_least(a, b) or _is_at_least(b, a)):
        return a if _is_at_least(a, b) == (name == "maxsi") else b
    divisor = _number(b)
    if divisor and not any(factor % divisor for factor in _factors(a).values()):
        if name in ("divsi", "floordivsi", "ceildivsi"):
            return linear(parts(a)[0] // divisor, {term: n // divisor for term, n in parts(a)[1].items()})
        return 0 if name == "remsi" else None
    return None
