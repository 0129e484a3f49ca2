"""One element in the body of a `linalg.generic`, with PyTorch's types and Python's operators."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from xdsl.dialects import arith, builtin
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ttl_compiler.ir.text import make_context

DTYPES = {
    torch.bfloat16: "bf16",
    torch.float16: "f16",
    torch.float32: "f32",
    torch.float64: "f32",
    torch.bool: "bool",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
}
"""No chip has `f64`."""

_RELATIONS = {sympy.Eq: "eq", sympy.Ne: "ne", sympy.Lt: "lt", sympy.Le: "le", sympy.Gt: "gt", sympy.Ge: "ge"}


class UnsupportedError(Exception):
    """An op that we lack. Its text, if any, completes "aten.NAME is not supported"."""


def element_of(dtype: torch.dtype) -> Any:
    if dtype not in DTYPES:
        raise UnsupportedError(f"on {dtype}")
    if dtype.is_floating_point:
        return getattr(builtin, DTYPES[dtype])
    return IntegerType(1 if dtype == torch.bool else 8 * dtype.itemsize)


def widened(dtype: torch.dtype) -> torch.dtype:
    """What PyTorch computes in."""
    return torch.float32 if dtype.is_floating_point else dtype


def rounded(number: float, dtype: torch.dtype) -> Any:
    if dtype.is_floating_point:
        return torch.tensor(number, dtype=torch.float64).to(dtype).item()
    half = 1 << 8 * dtype.itemsize - 1
    return int(number != 0) if dtype == torch.bool else (int(number) + half) % (2 * half) - half


class Scalars:
    """Adds ops to `block`. Constants and sizes go to the function's own block, once each."""

    def __init__(self) -> None:
        self.entry = self.block = Block()
        self.location: Any = builtin.UnknownLoc()
        self.symbols: dict[sympy.Symbol, Scalar] = {}
        self._known: dict[tuple[str, torch.dtype], Scalar] = {}
        self._context = make_context()

    def add(self, op: Operation, block: Block | None = None) -> Any:
        """Gives its first result."""
        op.location = self.location
        (block or self.block).add_op(op)
        return next(iter(op.results), None)

    def create(self, name: str, type: Attribute, *operands: SSAValue, **properties: Attribute) -> SSAValue:
        if name == "arith.cmpf":
            properties["fastmath"] = arith.FastMathFlagsAttr("none")
        kind = self._context.get_op(name)
        return self.add(kind.create(operands=operands, result_types=[type], properties=properties))

    def outside(self, make: Callable[[], Any]) -> Any:
        body, self.block = self.block, self.entry
        try:
            return make()
        finally:
            self.block = body

    def scalar(self, value: Any, dtype: torch.dtype) -> Scalar:
        """Of an element, a number or a formula of the sizes."""
        if isinstance(value, Scalar):
            return value.to(dtype)
        if isinstance(value, complex):
            raise UnsupportedError("on complex numbers")
        if (key := (repr(value), dtype)) not in self._known:
            self._known[key] = self.outside(lambda: self._make(value, dtype))
        return self._known[key]

    def _make(self, value: Any, dtype: torch.dtype) -> Scalar:
        if isinstance(value, sympy.Basic) and value.free_symbols:
            return self._formula(value).to(dtype)
        number, element = rounded(plain(value), dtype), element_of(dtype)
        attribute = FloatAttr(number, element) if dtype.is_floating_point else IntegerAttr(number, element)
        return Scalar(self, self.add(arith.ConstantOp(attribute)), dtype)

    def _formula(self, formula: Any) -> Scalar:
        if formula in self.symbols:
            return self.symbols[formula]
        name = _RELATIONS.get(type(formula), type(formula).__name__)
        is_real = not all(part.is_integer for part in formula.args) or "TrueDiv" in name or "sqrt" in name
        dtype = torch.bool if name in ("And", "Or", "Not") else torch.float32 if is_real else torch.int64
        if name in ("Pow", "PowByNatural") and formula.args[1].is_Integer and formula.args[1] > 0:
            return math.prod([self.scalar(formula.args[0], dtype)] * int(formula.args[1]))  # pyright: ignore
        if name not in _FORMULAS and name not in _RELATIONS.values():
            raise UnsupportedError(f"with the size {formula}")
        first, *rest = (self.scalar(part, torch.float32 if "Pow" in name else dtype) for part in formula.args)
        if name not in _FORMULAS:
            return first.compare(name, *rest)
        for other in rest:
            first = _FORMULAS[name](first, other)
        return first if rest else _FORMULAS[name](first)


def plain(value: Any) -> Any:
    """A formula with no unknown, as a Python number."""
    if not isinstance(value, sympy.Basic) or value.free_symbols:
        return value
    number: Any = value
    return int(number) if number.is_Integer else float(number) if number.is_number else bool(number)


@dataclass(frozen=True, eq=False)
class Scalar:
    """The other operand of an operator is converted to this one's type."""

    scalars: Scalars
    value: SSAValue
    dtype: torch.dtype

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point

    def like(self, other: Any) -> Scalar:
        return self.scalars.scalar(other, self.dtype)

    def apply(self, name: str, *others: Any) -> Scalar:
        operands = (self.like(other).value for other in others)
        made = self.scalars.create(name, self.value.type, self.value, *operands)
        return Scalar(self.scalars, made, self.dtype)

    def math(self, name: str, *others: Any) -> Scalar:
        return self.apply(f"math.{name}", *others)

    def _arith(self, other: Any, real: str, whole: str, logical: str = "") -> Scalar:
        whole = whole.replace("?", "s" if self.dtype.is_signed else "u")
        name = real if self.is_float else logical if self.dtype == torch.bool and logical else whole
        return self.apply(f"arith.{name}", other)

    def to(self, dtype: torch.dtype) -> Scalar:
        old, new = element_of(self.dtype), element_of(dtype)
        if old == new:
            return Scalar(self.scalars, self.value, dtype)
        if dtype == torch.bool:
            return self.compare("ne", 0)
        if old.bitwidth == new.bitwidth and self.is_float and dtype.is_floating_point:
            return self.to(torch.float32).to(dtype)
        sign, is_wider = "s" if self.dtype.is_signed else "u", new.bitwidth > old.bitwidth
        if dtype.is_floating_point:
            name = ("extf" if is_wider else "truncf") if self.is_float else f"{sign}itofp"
        elif self.is_float:
            name = "fptoui" if dtype == torch.uint32 else "fptosi"
        else:
            name = f"ext{sign}i" if is_wider else "trunci"
        return Scalar(self.scalars, self.scalars.create(f"arith.{name}", new, self.value), dtype)

    @property
    def wide(self) -> Scalar:
        return self.to(widened(self.dtype))

    def compare(self, relation: str, other: Any) -> Scalar:
        if self.is_float:
            name, known = "arith.cmpf", arith.CMPF_COMPARISON_OPERATIONS
            prefix = "u" if relation == "ne" else "o"
        else:
            name, known = "arith.cmpi", arith.CMPI_COMPARISON_OPERATIONS
            prefix = "" if relation in ("eq", "ne") else "s" if self.dtype.is_signed else "u"
        predicate = IntegerAttr(known.index(prefix + relation), 64)
        made = self.scalars.create(name, builtin.i1, self.value, self.like(other).value, predicate=predicate)
        return Scalar(self.scalars, made, torch.bool)

    def equals(self, other: Any) -> Scalar:
        return self.compare("eq", other)

    @property
    def is_nan(self) -> Scalar:
        return self.compare("ne", self)

    def where(self, chosen: Any, otherwise: Any) -> Scalar:
        """One of the two is a Scalar, and gives the type."""
        typed = chosen if isinstance(chosen, Scalar) else otherwise
        sides = (typed.like(side).value for side in (chosen, otherwise))
        made = self.scalars.create("arith.select", typed.value.type, self.value, *sides)
        return Scalar(self.scalars, made, typed.dtype)

    def maximum(self, other: Any) -> Scalar:
        return self._arith(other, "maximumf", "max?i", "ori")

    def minimum(self, other: Any) -> Scalar:
        return self._arith(other, "minimumf", "min?i", "andi")

    def fmod(self, other: Any) -> Scalar:
        return self._arith(other, "remf", "rem?i")

    def __add__(self, other: Any) -> Scalar:
        return self._arith(other, "addf", "addi", "ori")

    def __sub__(self, other: Any) -> Scalar:
        return self._arith(other, "subf", "subi")

    def __mul__(self, other: Any) -> Scalar:
        return (
            self
            if isinstance(other, int | float) and other == 1
            else self._arith(other, "mulf", "muli", "andi")
        )

    def __truediv__(self, other: Any) -> Scalar:
        """Of integers, it rounds towards zero."""
        return self._arith(other, "divf", "div?i")

    def __floordiv__(self, other: Any) -> Scalar:
        if not self.is_float:
            return self.apply("arith.floordivsi" if self.dtype.is_signed else "arith.divui", other)
        divisor, rest = self.like(other), self.fmod(other)
        whole = ((self - rest) / divisor).math("roundeven") - self._is_past(rest, divisor)
        return divisor.equals(0).where(self / divisor, whole)

    def __mod__(self, other: Any) -> Scalar:
        rest = self.fmod(other)
        return self._is_past(rest, self.like(other)).where(rest + other, rest)

    @staticmethod
    def _is_past(rest: Scalar, divisor: Scalar) -> Scalar:
        return ((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0))

    def __rshift__(self, other: Any) -> Scalar:
        return self._arith(other, "", "shr?i")

    def __and__(self, other: Any) -> Scalar:
        return self.apply("arith.andi", other)

    def __or__(self, other: Any) -> Scalar:
        return self.apply("arith.ori", other)

    def __xor__(self, other: Any) -> Scalar:
        return self.apply("arith.xori", other)

    def __invert__(self) -> Scalar:
        return self ^ -1

    def __neg__(self) -> Scalar:
        return self.apply("arith.negf") if self.is_float else 0 - self

    def __abs__(self) -> Scalar:
        return self.math("absf" if self.is_float else "absi") if self.dtype.is_signed else self

    def __lt__(self, other: Any) -> Scalar:
        return self.compare("lt", other)

    def __le__(self, other: Any) -> Scalar:
        return self.compare("le", other)

    def __gt__(self, other: Any) -> Scalar:
        return self.compare("gt", other)

    def __ge__(self, other: Any) -> Scalar:
        return self.compare("ge", other)

    def __rsub__(self, other: Any) -> Scalar:
        return self.like(other) - self

    def __rtruediv__(self, other: Any) -> Scalar:
        return self.like(other) / self

    __radd__, __rmul__ = __add__, __mul__


_FORMULAS: dict[str, Callable[..., Scalar]] = {
    "Add": Scalar.__add__,
    "Mul": Scalar.__mul__,
    "Max": Scalar.maximum,
    "Min": Scalar.minimum,
    "And": Scalar.__and__,
    "Or": Scalar.__or__,
    "Not": Scalar.__invert__,
    "Mod": Scalar.fmod,
    "PythonMod": Scalar.__mod__,
    **dict.fromkeys(("FloorDiv", "CleanDiv"), Scalar.__floordiv__),
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), Scalar.__truediv__),
    **dict.fromkeys(("Pow", "FloatPow"), lambda a, b: a.math("powf", b)),
    "ToFloat": lambda a: a.to(torch.float32),
    "OpaqueUnaryFn_sqrt": lambda a: a.math("sqrt"),
}
"""By the names that SymPy and PyTorch give their functions."""
