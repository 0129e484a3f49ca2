"""C++ expressions that know their precedence and type."""

import math
import struct
from enum import IntEnum
from typing import NamedTuple

from ttl_compiler.analysis.ranges import Range

INTEGER_TYPES = {
    "uint32_t": Range.unsigned(32),
    "int32_t": Range.signed(32),
    "int64_t": Range.signed(64),
    "uint64_t": Range.unsigned(64),
}


class Level(IntEnum):
    """How tightly an expression binds."""

    CHOICE = 0
    LOGIC = 1
    COMPARISON = 2
    BITS = 3
    SUM = 4
    PRODUCT = 5
    UNARY = 6
    ATOM = 7


_LEVELS = {
    symbol: level
    for level, symbols in {
        Level.LOGIC: "&& ||",
        Level.COMPARISON: "== != < <= > >=",
        Level.BITS: "& | ^ << >>",
        Level.SUM: "+ -",
        Level.PRODUCT: "* / %",
    }.items()
    for symbol in symbols.split()
}


class Expr(NamedTuple):
    text: str
    type: str
    level: Level = Level.ATOM
    size: int = 0
    """How many operators it holds."""
    number: int | None = None
    """The value of an integer literal."""

    def __str__(self) -> str:
        return self.text

    def at(self, level: int) -> str:
        """The text, bracketed unless it binds at least as tightly as `level`."""
        return self.text if self.level >= level else f"({self.text})"


def integer_type(*ranges: Range) -> str:
    """The first type that holds every one of `ranges`. Sums that none holds wrap in `uint64_t`."""
    return next((name for name, held in INTEGER_TYPES.items() if all(map(held.holds, ranges))), "uint64_t")


def integer(number: int) -> Expr:
    type = "int32_t" if abs(number) < 1 << 31 else "int64_t"
    if number == -(1 << 63):
        return Expr("INT64_MIN", type, number=number)
    return Expr(str(number), type, Level.UNARY if number < 0 else Level.ATOM, number=number)


def floating(number: float, type: str = "float") -> Expr:
    """The shortest literal that gives `number` in a `float` or a `double`."""
    suffix = "f" if type == "float" else ""
    if math.isnan(number):
        text = f'__builtin_nan{suffix}("")'
    elif math.isinf(number):
        text = f"__builtin_inf{suffix}()"
    else:
        text = repr(_shortest(abs(number)) if suffix else abs(number)) + suffix
    return Expr(f"-{text}", type, Level.UNARY) if math.copysign(1, number) < 0 else Expr(text, type)


def _shortest(number: float) -> float:
    bits = struct.pack("f", number)
    shorter = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return next(short for short in shorter if struct.pack("f", short) == bits)


def cast(operand: Expr, type: str) -> Expr:
    if operand.type == type:
        return operand
    return Expr(f"static_cast<{type}>({operand})", type, size=operand.size + 1)


def call(function: str, type: str, *arguments: Expr) -> Expr:
    text = f"{function}({', '.join(map(str, arguments))})"
    return Expr(text, type, size=1 + sum(argument.size for argument in arguments))


def unary(symbol: str, operand: Expr) -> Expr:
    type = "bool" if symbol == "!" else operand.type
    return Expr(symbol + operand.at(Level.ATOM), type, Level.UNARY, operand.size + 1)


def binary(left: Expr, symbol: str, right: Expr, type: str) -> Expr:
    """Operands of bitwise and logical operators get the brackets that compilers ask for."""
    level = _LEVELS[symbol]
    if level in (Level.SUM, Level.PRODUCT):
        lowest = level, level + 1
    elif level is Level.LOGIC:
        lowest = Level.COMPARISON, Level.COMPARISON
    else:
        lowest = (Level.SUM, Level.SUM) if level is Level.COMPARISON else (Level.UNARY, Level.UNARY)
    text = f"{left.at(lowest[0])} {symbol} {right.at(lowest[1])}"
    return Expr(text, type, level, left.size + right.size + 1)


def choice(condition: Expr, chosen: Expr, other: Expr) -> Expr:
    parts = condition, chosen, other
    text = "{} ? {} : {}".format(*(part.at(Level.LOGIC) for part in parts))
    return Expr(text, common_type(chosen, other), Level.CHOICE, 1 + sum(part.size for part in parts))


def common_type(*operands: Expr) -> str:
    """The type in which C++ works on `operands`."""
    types = {operand.type for operand in operands}
    return next((t for t in ("uint64_t", "int64_t", "uint32_t", "int32_t") if t in types), operands[0].type)


def promote(operands: list[Expr], *ranges: Range) -> list[Expr]:
    """Cast as few of `operands` as it takes for C++ to work on them in a type that holds `ranges`."""
    operands = [cast(operand, "int32_t") if operand.type == "bool" else operand for operand in operands]
    type = common_type(*operands)
    if not all(map(INTEGER_TYPES[type].holds, ranges)):
        type = integer_type(*ranges)

    def converts_quietly(operand: Expr) -> bool:
        if operand.number is not None:
            return INTEGER_TYPES[type].holds(Range.around(operand.number))
        return INTEGER_TYPES[type].holds(INTEGER_TYPES[operand.type])

    operands = [operand if converts_quietly(operand) else cast(operand, type) for operand in operands]
    if common_type(*operands) != type:
        operands[0] = cast(operands[0], type)
    return operands
