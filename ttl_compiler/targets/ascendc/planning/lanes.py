"""Elementwise arithmetic as vector calls: the moves that every formula is made of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias, cast

from ttl_compiler.formats import INTEGERS, DType
from ttl_compiler.integers import round_up
from ttl_compiler.targets.ascendc.dialect import FUNCTIONS, REPEAT_BYTES
from ttl_compiler.targets.ascendc.planning.calls import Area, Call, Index, Loop, Scalar, Steps, View

Operand: TypeAlias = View | Scalar | float

FLOATS_PER_REPEAT = REPEAT_BYTES // 4
_WITH_SCALAR = {"Add": "Adds", "Mul": "Muls", "Max": "Maxs", "Min": "Mins"}
_NOUNS = {"Add": "sum", "Sub": "difference", "Mul": "product", "Div": "quotient", "Duplicate": "constant"}


class Temporary(Area):
    """An area that lives within one evaluation."""


class _Bits(Temporary):
    """The bits of a comparison, which stand for ones and zeros."""


class _Complement(_Bits):
    """The bits of a comparison that are 0 where it holds."""


def temporary(name: str, dtype: DType, length: int) -> View:
    """Whole repeats, because `Compare` skips a part of one."""
    return Temporary(name, dtype, round_up(length, FLOATS_PER_REPEAT)).view


@dataclass
class Lanes:
    """Appends calls over `count` elements to `steps`. Operands hold `length`, and results are `dtype`."""

    steps: Steps
    length: int
    count: Index
    dtype: DType = "f32"
    widened: dict[View, View] = field(default_factory=dict[View, View])

    def call(self, function: str, *operands: View | Scalar, mode: str | None = None) -> View:
        """A function whose last parameter is the count, into a new temporary."""
        noun = _NOUNS.get(function) or _NOUNS.get(function[:-1]) or f"{function.lower()}_result"
        result = temporary(noun, self.dtype, self.length)
        self.call_into(function, result, *operands, mode=mode)
        return result

    def call_into(self, function: str, *operands: View | Scalar, mode: str | None = None) -> None:
        """The same with the destinations given."""
        if factor := FUNCTIONS[function].temporaries:
            size = 4 * round_up(self.length, FLOATS_PER_REPEAT)
            operands = (*operands, temporary(f"{function.lower()}_work", "u8", factor * size))
        self.steps.append(Call(function, (*operands, self.count), mode))

    def tensor(self, operand: Operand) -> View:
        """`operand` as elements of `dtype`."""
        if not isinstance(operand, View):
            return self.call("Duplicate", _scalar(operand))
        if operand.dtype == self.dtype:
            return operand
        if operand not in self.widened:
            bits = isinstance(operand.base, _Bits)
            self.widened[operand] = (
                self.select(operand, 1.0, 0.0) if bits else self._cast(operand, self.dtype)
            )
        return self.widened[operand]

    def converted(self, operand: Operand, dtype: DType) -> View:
        """`operand` as elements of any `dtype`. Nothing converts between the 16-bit types directly."""
        if isinstance(operand, View) and operand.dtype == dtype and not isinstance(operand.base, _Bits):
            return operand
        wide = self.tensor(operand)
        return wide if dtype == wide.dtype else self._cast(wide, dtype)

    def write(self, target: View, operand: Operand) -> None:
        """Puts `operand` in `target`, by redirecting the call that makes it where that is allowed."""
        is_constant = isinstance(operand, Scalar) and isinstance(operand.value, float)
        if isinstance(operand, Scalar) and (target.dtype == "f32" or (is_constant and target.dtype != "u8")):
            self.steps.append(Call("Duplicate", (target, operand, self.count)))
            return
        result = self.converted(operand, target.dtype)
        last = self.steps[-1] if self.steps else None
        steps = last.body if isinstance(last, Loop) and len(last.body) == 1 else self.steps
        call = steps[-1] if steps else None
        if (
            isinstance(result.base, Temporary)
            and isinstance(call, Call)
            and _only_makes(call, result, target, in_parts=steps is not self.steps)
        ):
            made = cast(View, call.operands[0])
            steps[-1] = call._replace(
                operands=(target if made == result else target.at(made.start), *call.operands[1:])
            )
        elif result != target:
            self.steps.append(Call("DataCopy", (target, result, self.length)))

    def unary(self, function: str, x: Operand, mode: str | None = None) -> View:
        return self.call(function, self.tensor(x), mode=mode)

    def binary(self, function: str, x: Operand, y: Operand) -> View:
        if function in _WITH_SCALAR and not (isinstance(x, View) and isinstance(y, View)):
            x, y = (x, y) if isinstance(x, View) else (y, x)
            assert not isinstance(y, View)
            return self.call(_WITH_SCALAR[function], self.tensor(x), _scalar(y))
        if function == "Sub" and not isinstance(y, View) and isinstance(known := _scalar(y).value, float):
            return self.add(x, -known)
        return self.call(function, self.tensor(x), self.tensor(y))

    def add(self, x: Operand, y: Operand) -> View:
        return self.binary("Add", x, y)

    def sub(self, x: Operand, y: Operand) -> View:
        return self.binary("Sub", x, y)

    def mul(self, x: Operand, y: Operand) -> View:
        return self.binary("Mul", x, y)

    def div(self, x: Operand, y: Operand) -> View:
        return self.binary("Div", x, y)

    def compare(self, relation: str, x: Operand, y: Operand) -> View:
        """One bit per element. The unit's `NE` is false for a NaN, so `EQ` stands in for it."""
        count = round_up(self.length, FLOATS_PER_REPEAT)
        kind, relation = (_Complement, "EQ") if relation == "NE" else (_Bits, relation)
        bits, left = kind("mask", "u8", count // 8).view, self._padded(x)
        function, right = (
            ("Compare", self._padded(y)) if isinstance(y, View) else ("CompareScalar", _scalar(y))
        )
        self.steps.append(Call(function, (bits, left, right, count), f"CMPMODE::{relation}"))
        return bits

    def select(self, mask: Operand, chosen: Operand, other: Operand) -> View:
        bits = (
            mask if isinstance(mask, View) and isinstance(mask.base, _Bits) else self.compare("NE", mask, 0.0)
        )
        if isinstance(bits.base, _Complement):
            chosen, other = other, chosen
        first = self.tensor(chosen)
        second = self.tensor(other) if isinstance(other, View) else _scalar(other)
        kind = "TENSOR" if isinstance(second, View) else "SCALAR"
        return self.call("Select", bits, first, second, mode=f"SELMODE::VSEL_TENSOR_{kind}_MODE")

    def _cast(self, source: View, dtype: DType) -> View:
        """Bytes convert only to and from `half`. Cutting to that keeps the whole part of any byte."""
        if dtype == "f32" and source.dtype == "u8":
            source = self._cast_by("NONE", source, "f16")
        elif dtype == "u8":
            source = self._cast_by("TRUNC", source, "f16")
        is_exact = dtype == "f32" and source.dtype != "i32"
        return self._cast_by("TRUNC" if dtype in INTEGERS else "NONE" if is_exact else "RINT", source, dtype)

    def _cast_by(self, mode: str, source: View, dtype: DType) -> View:
        name = source.base.name if isinstance(source.base, Area) else source.base.name_hint or "block"
        result = temporary(f"{name.removesuffix('_block')}_{dtype}", dtype, self.length)
        self.steps.append(Call("Cast", (result, source, self.count), f"RoundMode::CAST_{mode}"))
        return result

    def _padded(self, operand: Operand) -> View:
        """`operand` in memory that reaches to the end of a repeat."""
        view = self.tensor(operand)
        if isinstance(view.base, Temporary) or self.length % FLOATS_PER_REPEAT == 0:
            return view
        copy = temporary("padded", view.dtype, self.length)
        self.steps.append(Call("DataCopy", (copy, view, self.length)))
        return copy


def _scalar(operand: Scalar | float) -> Scalar:
    return operand if isinstance(operand, Scalar) else Scalar(operand)


def _only_makes(call: Call, result: View, target: View, *, in_parts: bool) -> bool:
    """Whether `call` makes all of `result` from nothing of it, and could make `target` instead.

    It does so `in_parts` if it is a loop's body.
    """
    made, *rest = call.operands
    bases = [operand.base for operand in rest if isinstance(operand, View)]
    if in_parts and call.function.endswith(".repeats") and isinstance(made, View):
        made = made._replace(start=0)
    elif in_parts:
        return False
    if made != result or result.base in bases or call.function.startswith("WholeReduce"):
        return False
    return FUNCTIONS[call.function].in_place or target.base not in bases
