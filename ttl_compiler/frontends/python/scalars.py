"""Numbers that are known only as the thread runs. Their operators build ops, and mean what Python's do."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from itertools import count
from typing import Any, TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, i1, i32, i64
from xdsl.ir import Operation, SSAValue

from ttl_compiler import floats
from ttl_compiler.analysis.ranges import EXACT, Range
from ttl_compiler.frontends.python.building import Raised, Signal, builder
from ttl_compiler.ir.folding import INDEX
from ttl_compiler.ir.linear import Index, Linear
from ttl_compiler.ir.scalars import predicate

LIMIT = (1 << 62) - 1
"""No integer is larger, so that a sum of two never wraps. The verifier proves it where ranges do not."""
SERIALS = count()
_PREDICATES = {"<": "slt", "<=": "sle", "==": "eq", "!=": "ne", ">": "sgt", ">=": "sge"}
"""Each is as far from one end as its opposite is from the other."""
_TOO_LARGE = "OverflowError: this integer needs more than the 62 bits that a thread has"
NOT_STATIC = "this needs a value that is known at compile time, and gets one that is not"


class NotStatic(Signal):
    """Something needs the Python value of a number. `value` is the integer that would settle it, if any."""

    def __init__(self, value: Int | None) -> None:
        self.value, self.site = value, builder().site


class Dynamic:
    """Anything of which the thread has a new one each time that it gets there."""

    __array_ufunc__ = None


@dataclass(eq=False, repr=False)
class Int(Dynamic):
    """An `int`, or a `bool` if the value is an `i1`."""

    value: SSAValue
    range: Range
    is_counter: bool = False
    """Whether it would be known, were some short loops unrolled."""
    form: Index | None = None
    """It as a sum of multiples of other values, so that `(i + 1) * 4 - i * 4` is plainly 4."""
    assumed: int | None = None
    """Its value in the arm of a branch on it."""
    source: Int | None = None
    """One of those that it was computed from."""
    serial: int = field(default_factory=SERIALS.__next__)

    @staticmethod
    def of(value: SSAValue, span: Range, *sources: Integer, form: Index | None = None) -> Int:
        source = next((source for source in sources if isinstance(source, Int)), None)
        return Int(value, span, is_counter(*sources), form, source=source)

    @property
    def is_bool(self) -> bool:
        return self.value.type == i1

    def __index__(self) -> int:
        if self.assumed is None:
            raise NotStatic(self)
        return int(self.assumed)

    def __bool__(self) -> bool:
        return bool(self.__index__())

    def __hash__(self) -> int:
        return hash(self.__index__())

    def __format__(self, spec: str) -> str:
        return format(bool(self) if self.is_bool else self.__index__(), spec)

    def __repr__(self) -> str:
        return format(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(int, name):
            raise AttributeError(f"'int' object has no attribute '{name}'")
        return getattr(self.__index__(), name)

    def __neg__(self) -> Any:
        return _integers("-", 0, self)

    def __pos__(self) -> Any:
        return _integers("+", self, 0)

    def __invert__(self) -> Any:
        return _integers("-", -1, self)

    def __abs__(self) -> Any:
        return extreme("max", extreme("max", self, -self), 0)

    def __round__(self, digits: int | None = None) -> Any:
        return +self if digits is None or digits >= 0 else round(self.__index__(), digits)

    __floor__ = __ceil__ = __trunc__ = __pos__


@dataclass(eq=False, repr=False)
class Float(Dynamic):
    """A `float`, as an f32. That serves for blocks, but what is decided by it needs Python's own value."""

    value: SSAValue
    exact: Callable[[], float] | None = None
    ratio: tuple[Integer, Integer] | None = None
    is_data: bool = False
    """It comes from an element of a block, so the f32 is all that there is to it."""

    def __float__(self) -> float:
        if self.exact is None:
            raise NotStatic(None)
        return self.exact()

    def __bool__(self) -> bool:
        return bool(float(self))

    def __hash__(self) -> int:
        return hash(float(self))

    def __format__(self, spec: str) -> str:
        return format(float(self), spec)

    def __repr__(self) -> str:
        return format(self)

    def __neg__(self) -> Any:
        return _floats("*", self, -1.0)

    def __pos__(self) -> Float:
        return self

    def __abs__(self) -> Any:
        if not self.is_data:
            return abs(float(self))
        chosen = arith.SelectOp((self > 0).value, self.value, _floats("-", 0.0, self).value)  # pyright: ignore
        return Float(builder().value(chosen), is_data=True)

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __floor__(self) -> Any:
        return _integers("//", *self.ratio) if self.ratio else math.floor(float(self))

    def __ceil__(self) -> Any:
        return -_integers("//", -self.ratio[0], self.ratio[1]) if self.ratio else math.ceil(float(self))

    def __trunc__(self) -> Any:
        if self.is_data:
            whole = builder().value(arith.FPToSIOp(self.value, i32))
            return Int(builder().value(arith.IndexCastOp(whole, INDEX)), Range.signed(32))
        if self.ratio and min(range_of(part).low for part in self.ratio) >= 0:
            return self.__floor__()
        return math.trunc(float(self))


Integer: TypeAlias = Int | int


def known(value: Any) -> Any:
    """The same as `plain`, and also for an integer that a branch has settled."""
    if isinstance(value, Int) and value.assumed is not None:
        return bool(value) if value.is_bool else value.assumed
    return plain(value)


def plain(value: Any) -> Any:
    """`value`, as Python's own number if it is one of NumPy's."""
    is_numpy = type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()
    return value.item() if is_numpy else value


def range_of(value: Integer) -> Range:
    return value.range if isinstance(value, Int) else Range(value, value)


def is_bool(value: object) -> bool:
    return value.is_bool if isinstance(value, Int) else isinstance(value, bool)


def is_counter(*values: object) -> bool:
    return all(value.is_counter for value in values if isinstance(value, Int))


def index(value: Integer) -> SSAValue:
    build = builder()
    if isinstance(value, Int):
        return build.choose(value.value, 1, 0) if value.is_bool else value.value
    if abs(value) > LIMIT:
        raise Raised(build.site, _TOO_LARGE)
    return build.number(int(value))


def condition(value: Integer) -> SSAValue:
    """Of a `bool`."""
    return value.value if isinstance(value, Int) else builder().number(int(value), i1)


def single(value: Float | Integer | float) -> SSAValue:
    """As an f32."""
    build = builder()
    if isinstance(value, Int):
        return build.value(arith.SIToFPOp(build.value(arith.IndexCastOp(index(value), i64)), f32))
    return value.value if isinstance(value, Float) else build.number(floats.nearest(value, "f32"), f32)


def require(holds: Integer, text: str) -> None:
    """Python raises unless `holds`, which is a `bool`."""
    raised = Raised(builder().site, text)
    if isinstance(holds, Int):
        builder().fail(raised, unless=holds.value)
    elif not holds:
        raise raised


def _form(value: Integer) -> Index:
    return int(value) if isinstance(value, int) else value.form or Linear(0, {index(value): 1})


def _unique(op: Operation) -> SSAValue:
    return builder().unique(op)[0]


def _made(make: Callable[[], SSAValue], span: Range, *sources: Integer, form: Index | None = None) -> Integer:
    if isinstance(form, int) or span.low == span.high:
        return form if isinstance(form, int) else span.low
    result = Int.of(make(), span, *sources, form=form)
    if span.magnitude > LIMIT:
        require(both(compare(">=", result, -LIMIT), compare("<=", result, LIMIT)), _TOO_LARGE)
        result.range = Range(max(span.low, -LIMIT), min(span.high, LIMIT))
    return result


def _integers(symbol: str, a: Integer, b: Integer) -> Any:
    a, b, build = known(a), known(b), builder()
    if not isinstance(a, Int) and not isinstance(b, Int):
        return OPERATORS[symbol](a, b)
    left, right = range_of(a), range_of(b)

    def calculated(symbol: str = symbol) -> SSAValue:
        return build.calculate(index(a), symbol, index(b))

    match symbol:
        case "+":
            return _made(calculated, EXACT["arith.addi"](left, right), a, b, form=_form(a) + _form(b))
        case "-":
            return _made(calculated, EXACT["arith.subi"](left, right), a, b, form=_form(a) - _form(b))
        case "*":
            span = EXACT["arith.muli"](left, right)
            if span.magnitude > LIMIT:
                small, large = sorted((a, b), key=lambda side: range_of(side).magnitude)
                room = _integers("//", LIMIT, extreme("max", abs(small), 1))
                require(compare("<=", abs(large), room), _TOO_LARGE)
                span = Range(max(span.low, -LIMIT), min(span.high, LIMIT))
            form = _form(b) * a if isinstance(a, int) else _form(a) * b if isinstance(b, int) else None
            return _made(calculated, span, a, b, form=form)
        case "//" | "%":
            return _divided(symbol, a, b)
        case "divmod":
            return _divided("//", a, b), _divided("%", a, b)
        case "<<" | ">>":
            return _shifted(symbol, a, b)
        case "**":
            if isinstance(a, int) and a > 0 and not a & a - 1 and right.low >= 0:
                return _shifted("<<", 1, _integers("*", b, a.bit_length() - 1))
            if (exponent := operator.index(b)) < 0 or exponent > 62:
                return operator.index(a) ** exponent
            return reduce(OPERATORS["*"], [a] * exponent, 1)
        case _:
            kind = {"&": arith.AndIOp, "|": arith.OrIOp, "^": arith.XOrIOp}[symbol]
            if is_bool(a) and is_bool(b):
                return Int.of(_unique(kind(condition(a), condition(b))), Range(0, 1), a, b)
            return _made(lambda: _unique(kind(index(a), index(b))), EXACT[kind.name](left, right), a, b)


def _divided(symbol: str, a: Integer, b: Integer) -> Integer:
    """`arith.divsi` and `remsi` round towards zero, so they serve only where nothing is negative."""
    build, left, right = builder(), range_of(a), range_of(b)
    require(compare("!=", b, 0), "ZeroDivisionError: integer division or modulo by zero")
    divisors = [n for n in (*right, -1, 1) if n and right.low <= n <= right.high]
    span = Range.around(*(n // divisor for n in left for divisor in divisors))
    if span.low == span.high:
        return span.low if symbol == "//" else _integers("-", a, _integers("*", b, span.low))
    remainders = Range(min(right.low + 1, 0), max(right.high - 1, 0))
    if min(left.low, right.low) >= 0:
        if symbol == "//":
            return _made(lambda: build.calculate(index(a), "/", index(b)), span, a, b)
        return _made(
            lambda: build.calculate(index(a), "%", index(b)), Range(0, min(left.high, remainders.high)), a, b
        )
    quotient = _unique(arith.FloorDivSIOp(index(a), index(b)))
    if symbol == "//":
        return _made(lambda: quotient, span, a, b)
    return _made(
        lambda: build.calculate(index(a), "-", build.calculate(quotient, "*", index(b))), remainders, a, b
    )


def _shifted(symbol: str, a: Integer, bits: Integer) -> Integer:
    require(compare(">=", bits, 0), "ValueError: negative shift count")
    if symbol == "<<":
        require(compare("<", bits, 62), _TOO_LARGE)
    bits = extreme("max", extreme("min", bits, 61 + (symbol == ">>")), 0)
    if symbol == ">>":
        span = Range.around(*(n >> shift for n in range_of(a) for shift in range_of(bits)))
        return _made(lambda: _unique(arith.ShRSIOp(index(a), index(bits))), span, a, bits)
    span = Range.around(*(1 << shift for shift in range_of(bits)))
    return _integers("*", a, _made(lambda: _unique(arith.ShLIOp(index(1), index(bits))), span, bits))


def extreme(symbol: str, a: Integer, b: Integer) -> Integer:
    """`min` or `max`."""
    a, b = known(a), known(b)
    if isinstance(keeps_first := _decided("<=" if symbol == "min" else ">=", a, b), bool):
        return a if keeps_first else b
    if _decided("<=" if symbol == "min" else ">=", b, a):
        return b
    span = EXACT[f"arith.{symbol}si"](range_of(a), range_of(b))
    return _made(lambda: builder().calculate(index(a), symbol, index(b)), span, a, b)


def _decided(symbol: str, a: Integer, b: Integer) -> bool | None:
    """The result of a comparison, if it is the same every time."""
    if isinstance(difference := _form(a) - _form(b), int):
        return OPERATORS[symbol](difference, 0)
    low, high = EXACT["arith.subi"](range_of(a), range_of(b))
    results = {OPERATORS[symbol](n, 0) for n in (low, high, min(max(low, 0), high))}
    return results.pop() if len(results) == 1 else None


def compare(symbol: str, a: Integer, b: Integer) -> Integer:
    a, b = known(a), known(b)
    if (result := _decided(symbol, a, b)) is not None:
        return result
    return Int.of(_unique(arith.CmpiOp(index(a), index(b), _PREDICATES[symbol])), Range(0, 1), a, b)


def both(a: Integer, b: Integer) -> Integer:
    """`and`, of two `bool`s that are there already."""
    return (a and b) if isinstance(a, int) else (b and a) if isinstance(b, int) else _integers("&", a, b)


def either(a: Integer, b: Integer) -> Integer:
    return (a or b) if isinstance(a, int) else (b or a) if isinstance(b, int) else _integers("|", a, b)


def negated(holds: Integer) -> Integer:
    if not isinstance(holds, Int):
        return not holds
    if isinstance(op := holds.value.owner, arith.CmpiOp):
        opposite = dict(zip(_PREDICATES.values(), reversed(_PREDICATES.values()), strict=True))[predicate(op)]
        return Int.of(_unique(arith.CmpiOp(op.lhs, op.rhs, opposite)), Range(0, 1), holds)
    return _integers("^", holds, True)


def select(holds: Integer, a: Integer, b: Integer) -> Integer:
    if not isinstance(holds, Int):
        return a if holds else b
    span = Range.around(*range_of(a), *range_of(b))
    return _made(lambda: builder().choose(holds.value, index(a), index(b)), span, holds, a, b)


def _floats(symbol: str, a: Any, b: Any) -> Any:
    def exact() -> Any:
        sides = (
            float(n) if isinstance(n, Float) else operator.index(n) if isinstance(n, Int) else n
            for n in (a, b)
        )
        return OPERATORS[symbol](*sides)

    kinds = {"+": arith.AddfOp, "-": arith.SubfOp, "*": arith.MulfOp, "/": arith.DivfOp}
    is_data = any(isinstance(side, Float) and side.is_data for side in (a, b))
    if is_data and symbol in _PREDICATES:
        name = "une" if symbol == "!=" else f"o{_PREDICATES[symbol][-2:]}"
        return Int(builder().value(arith.CmpfOp(single(a), single(b), name)), Range(0, 1))
    if symbol not in kinds or not any(isinstance(side, Dynamic) for side in (a, b)):
        return exact()
    if symbol == "/" and not isinstance(b, Float):
        require(compare("!=", b, 0) if isinstance(b, Int) else b != 0, "ZeroDivisionError: division by zero")
    ratio = (a, b) if symbol == "/" and isinstance(a, Integer) and isinstance(b, Integer) else None
    return Float(builder().value(kinds[symbol](single(a), single(b))), exact, ratio, is_data)


def _arithmetic(symbol: str, a: Any, b: Any) -> Any:
    a, b = known(a), known(b)
    if not isinstance(a, Int | Float | int | float) or not isinstance(b, Int | Float | int | float):
        return NotImplemented
    if symbol != "/" and isinstance(a, Integer) and isinstance(b, Integer):
        return (compare if symbol in _COMPARISONS else _integers)(symbol, a, b)
    return _floats(symbol, a, b)


_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_ARITHMETIC = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "truediv",
    "//": "floordiv",
    "%": "mod",
    "**": "pow",
    "<<": "lshift",
    ">>": "rshift",
    "&": "and",
    "|": "or",
    "^": "xor",
    "divmod": "divmod",
}
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    symbol: getattr(operator, f"__{name}__", divmod) for symbol, name in (_COMPARISONS | _ARITHMETIC).items()
}


def _define(symbol: str, name: str) -> None:
    def forward(self: object, other: object) -> Any:
        return _arithmetic(symbol, self, other)

    def reflected(self: object, other: object) -> Any:
        return _arithmetic(symbol, other, self)

    for kind in (Int, Float):
        setattr(kind, f"__{name}__", forward)
        if symbol in _ARITHMETIC:
            setattr(kind, f"__r{name}__", reflected)


for _row in (_COMPARISONS | _ARITHMETIC).items():
    _define(*_row)
