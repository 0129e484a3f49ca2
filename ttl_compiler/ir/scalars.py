"""The meaning of the scalar ops, on Python numbers. Integers are signed; an `i1` is 0 or 1."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from ttl_compiler import floats
from ttl_compiler.dialects import ttl
from ttl_compiler.integers import ceil_div

Number: TypeAlias = int | float


class UndefinedError(ArithmeticError):
    """The op has no result for these operands. The message says why."""


def _divisor(value: int) -> int:
    if value == 0:
        raise UndefinedError("division by zero")
    return value


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(_divisor(b)) * (1 if (a < 0) == (b < 0) else -1)


def _float_quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _whole(value: float) -> int:
    if not math.isfinite(value):
        raise UndefinedError(f"{value} has no integer value")
    return int(value)


_SIGNED: dict[str, Callable[[Any, Any], Number]] = {
    "arith.addi": lambda a, b: a + b,
    "arith.subi": lambda a, b: a - b,
    "arith.muli": lambda a, b: a * b,
    "arith.divsi": _quotient,
    "arith.remsi": lambda a, b: a - b * _quotient(a, b),
    "arith.floordivsi": lambda a, b: a // _divisor(b),
    "arith.ceildivsi": lambda a, b: ceil_div(a, _divisor(b)),
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.andi": lambda a, b: a & b,
    "arith.ori": lambda a, b: a | b,
    "arith.xori": lambda a, b: a ^ b,
    "arith.shli": lambda a, b: a << b,
    "arith.shrsi": lambda a, b: a >> b,
    "arith.addf": lambda a, b: a + b,
    "arith.subf": lambda a, b: a - b,
    "arith.mulf": lambda a, b: a * b,
    "arith.divf": _float_quotient,
}
_UNSIGNED: dict[str, Callable[[Any, Any], Number]] = {
    "arith.divui": lambda a, b: a // _divisor(b),
    "arith.remui": lambda a, b: a % _divisor(b),
    "arith.minui": min,
    "arith.maxui": max,
    "arith.shrui": lambda a, b: a >> b,
}
_UNARY: dict[str, Callable[[Any], Number]] = {
    "arith.index_cast": int,
    "arith.extsi": int,
    "arith.extui": int,
    "arith.trunci": int,
    "arith.negf": lambda a: -a,
    "arith.extf": float,
    "arith.truncf": float,
    "arith.sitofp": float,
    "arith.fptosi": _whole,
    "emitc.unary_minus": lambda a: -a,
    "emitc.unary_plus": lambda a: a,
    "emitc.bitwise_not": lambda a: ~a,
    "emitc.logical_not": lambda a: not a,
}
_SHIFTS = ("arith.shli", "arith.shrsi", "arith.shrui")

SCALAR_OPS = frozenset(
    {"arith.constant", "arith.cmpi", "arith.cmpf", "arith.select", *_SIGNED, *_UNSIGNED, *_UNARY}
)
"""The names of the ops that a thread may use on scalars."""


def is_scalar(type: Attribute) -> bool:
    return isinstance(type, IndexType | IntegerType | AnyFloat)


def width(type: Attribute) -> int:
    """The bits of an integer type; `index` has 64. Any other type has 0."""
    return type.bitwidth if isinstance(type, IntegerType) else 64 if isinstance(type, IndexType) else 0


def predicate(op: arith.CmpiOp | arith.CmpfOp) -> str:
    """`slt`, `oge` and so on."""
    names = arith.CMPI_COMPARISON_OPERATIONS if op.name == "arith.cmpi" else arith.CMPF_COMPARISON_OPERATIONS
    return names[op.predicate.value.data]


def constant(value: SSAValue) -> Number | None:
    """The number that `value` is, where an `arith.constant` defines it, perhaps behind index casts."""
    op = value.op if isinstance(value, OpResult) else None
    if isinstance(op, arith.IndexCastOp) and (inner := constant(op.input)) is not None:
        return evaluate(op, [inner])
    return evaluate(op, ()) if isinstance(op, arith.ConstantOp) and is_scalar(value.type) else None


def integer_constant(value: SSAValue) -> int | None:
    """The same, where it is an integer."""
    return number if isinstance(number := constant(value), int) else None


def evaluate(op: Operation, operands: Sequence[Number]) -> Number:
    """The result of one of `SCALAR_OPS`. Raises UndefinedError."""
    if isinstance(op, arith.ConstantOp):
        literal: Any = op.value
        assert isinstance(literal, IntegerAttr | FloatAttr)
        return _fit(literal.value.data, op.result.type)
    if isinstance(op, arith.CmpiOp | arith.CmpfOp):
        return int(_compare(op, *operands))
    bits = width(op.operands[0].type)
    if op.name in _SHIFTS and not 0 <= operands[1] < bits:
        raise UndefinedError(f"a shift by {operands[1]} bits")
    if op.name == "arith.select":
        return operands[1 if operands[0] else 2]
    unsigned = op.name in _UNSIGNED or op.name == "arith.extui"
    values = [value % (1 << bits) for value in operands] if unsigned else _signed(operands, bits)
    if op.name in _UNARY:
        result = _UNARY[op.name](values[0])
    else:
        result = (_UNSIGNED if unsigned else _SIGNED)[op.name](values[0], values[1])
    return _fit(result, op.results[0].type)


def _signed(operands: Sequence[Number], bits: int) -> Sequence[Number]:
    return [-value for value in operands] if bits == 1 else operands


def _compare(op: arith.CmpiOp | arith.CmpfOp, a: Number, b: Number) -> bool:
    name, bits = predicate(op), width(op.lhs.type)
    if isinstance(op, arith.CmpfOp):
        unordered = math.isnan(a) or math.isnan(b)
        if name in ("false", "true", "ord", "uno"):
            return {"false": False, "true": True, "ord": not unordered, "uno": unordered}[name]
        if unordered:
            return name[0] == "u"
    else:
        a, b = (a % (1 << bits), b % (1 << bits)) if name[0] == "u" else _signed((a, b), bits)
    return getattr(operator, name[-2:])(a, b)


def _fit(value: Number, type: Attribute) -> Number:
    if isinstance(type, AnyFloat):
        return floats.from_number(value, type).value.data
    return wrapped(int(value), type)


def wrapped(number: int, type: Attribute) -> int:
    """What is left of `number` in an integer of this type."""
    bits = width(type)
    half = 1 << (bits - 1) if bits > 1 else 0
    return (number + half) % (1 << bits) - half


class CoreConstants:
    """Evaluates the scalars that depend only on constants and, given a grid, on the core."""

    def __init__(self, grid: tuple[int, int] | None = None) -> None:
        self.cores = [(x, y) for y in range(grid[1]) for x in range(grid[0])] if grid else []
        self._known: dict[SSAValue, Sequence[Number] | None] = {}

    def of(self, value: SSAValue) -> Sequence[Number] | None:
        """Its number on each core. None unless every core has one, so it may be computed anywhere."""
        if value not in self._known:
            self._known[value] = self._evaluate(value.op) if isinstance(value, OpResult) else None
        return self._known[value]

    def _evaluate(self, op: Operation) -> Sequence[Number] | None:
        if isinstance(op, ttl.CoreXOp | ttl.CoreYOp):
            return [core[isinstance(op, ttl.CoreYOp)] for core in self.cores] or None
        operands = list(filter(None, map(self.of, op.operands))) if op.name in SCALAR_OPS else None
        if operands is None or len(operands) < len(op.operands):
            return None
        try:
            results = [evaluate(op, numbers) for numbers in zip(*operands, strict=True)]
        except UndefinedError:
            return None
        return results or [evaluate(op, ())] * max(len(self.cores), 1)


def folded(value: SSAValue) -> Number | None:
    """The number that `value` is, however much arithmetic on constants that takes."""
    return numbers[0] if (numbers := CoreConstants().of(value)) else None


def constant_op(number: Number, type: Attribute) -> arith.ConstantOp:
    if isinstance(type, AnyFloat):
        value = FloatAttr(float(number), type)
    else:
        value = IntegerAttr(wrapped(int(number), type), cast("IndexType | IntegerType", type))
    return arith.ConstantOp.create(properties={"value": value}, result_types=[type])
