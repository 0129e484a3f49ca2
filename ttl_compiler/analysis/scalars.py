"""The meaning of the scalar ops, on Python numbers. Integers are signed; an `i1` is 0 or 1."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Operation, OpResult, SSAValue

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


_SIGNED: dict[str, Callable[..., Number]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": _quotient,
    "arith.remsi": lambda a, b: a - b * _quotient(a, b),
    "arith.floordivsi": lambda a, b: a // _divisor(b),
    "arith.ceildivsi": lambda a, b: -(-a // _divisor(b)),
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.index_cast": int,
    "arith.extsi": int,
    "arith.trunci": int,
    "arith.select": lambda condition, a, b: a if condition else b,
    "arith.addf": operator.add,
    "arith.subf": operator.sub,
    "arith.mulf": operator.mul,
    "arith.divf": _float_quotient,
    "arith.negf": operator.neg,
    "arith.extf": float,
    "arith.truncf": float,
    "arith.sitofp": float,
    "arith.fptosi": _whole,
    "emitc.unary_minus": operator.neg,
    "emitc.unary_plus": operator.pos,
    "emitc.bitwise_not": operator.invert,
    "emitc.logical_not": operator.not_,
}
_UNSIGNED: dict[str, Callable[..., Number]] = {
    "arith.divui": lambda a, b: a // _divisor(b),
    "arith.remui": lambda a, b: a % _divisor(b),
    "arith.minui": min,
    "arith.maxui": max,
    "arith.shrui": operator.rshift,
    "arith.extui": int,
}
_SHIFTS = ("arith.shli", "arith.shrsi", "arith.shrui")

SCALAR_OPS = frozenset({"arith.constant", "arith.cmpi", "arith.cmpf", *_SIGNED, *_UNSIGNED})
"""The names of the ops that a thread may use on scalars."""


def is_scalar(type: Attribute) -> bool:
    return isinstance(type, IndexType | IntegerType | AnyFloat)


def width(type: Attribute) -> int:
    """The bits of an integer type; `index` has 64."""
    return type.width.data if isinstance(type, IntegerType) else 64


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
    if op.name in _UNSIGNED:
        result = _UNSIGNED[op.name](*(value % (1 << bits) for value in operands))
    else:
        result = _SIGNED[op.name](*(_signed(operands, bits) if op.name != "arith.select" else operands))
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
        try:
            return FloatAttr(float(value), type).value.data
        except OverflowError:
            return math.copysign(math.inf, value)
    bits = width(type)
    half = 1 << (bits - 1) if bits > 1 else 0
    return (int(value) + half) % (1 << bits) - half
