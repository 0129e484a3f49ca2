"""How a Python value passes out of a branch or round a loop.

A *form* covers the values of every path: it says which SSA values stand for one, and builds it from those.
"""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from functools import reduce
from typing import Any, NoReturn, cast

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Operation, SSAValue

from ttl_compiler.analysis.ranges import Range
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import RECEIPT
from ttl_compiler.formats import DType
from ttl_compiler.frontends.python import scalars
from ttl_compiler.frontends.python.blocks import Block, filled, tiles_of
from ttl_compiler.frontends.python.buffers import Transfer
from ttl_compiler.frontends.python.building import builder
from ttl_compiler.frontends.python.scalars import LIMIT, Dynamic, Float, Int, NotStatic, plain
from ttl_compiler.frontends.python.tensors import tile_type

UNSET: Any = object()
"""What a path gives for a value that is never read after it."""


@dataclass(eq=False, repr=False)
class Choice(Dynamic):
    """One of several values that no single SSA value can stand for. What is done with it becomes a branch."""

    selector: Int
    options: Sequence[Any]
    split: Callable[[Choice, Callable[[Any], Any]], Any]

    def release(self, block: Block) -> None:
        """As the buffer of a block."""
        self.split(self, lambda buffer: replace(block, buffer=buffer).__exit__(None))

    def __bool__(self) -> NoReturn:
        raise NotStatic(None)

    def __eq__(self, other: object) -> NoReturn:
        raise NotStatic(None)

    __hash__ = __repr__ = __bool__  # pyright: ignore[reportAssignmentType]


class NoBlockOp(Operation):
    """Stands for a held block on a path that has none. It is an error unless it is dead."""

    name = "ttl.no_block"
    traits = ttl.CoreXOp.traits


@dataclass
class Results:
    """The SSA values that a form takes its parts from."""

    values: Iterator[SSAValue]
    split: Callable[[Choice, Callable[[Any], Any]], Any]
    is_counter: bool = False


class Form(ABC):
    @abstractmethod
    def operands(self, value: Any) -> list[SSAValue]:
        """`value` is one that it covers, or UNSET."""

    @abstractmethod
    def build(self, results: Results) -> Any: ...

    @abstractmethod
    def covering(self, value: Any) -> Form | None:
        """This form, grown to cover `value`. None if that is of another kind."""

    def opened(self) -> Form:
        """The same for a value that only some paths have, and of which nothing is in scope afterwards."""
        return self

    def widened(self, before: Form) -> Form:
        """With room for any number of iterations, where it has grown from `before`."""
        return self

    @property
    def lacks_blocks(self) -> bool:
        """Whether some paths have a block where others have none."""
        return False


@dataclass(eq=False)
class Same(Form):
    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and is_same(self.value, other.value)

    def operands(self, value: Any) -> list[SSAValue]:
        return []

    def build(self, results: Results) -> Any:
        return self.value

    def covering(self, value: Any) -> Form | None:
        if is_same(self.value, value):
            return self
        expanded = self.expanded()
        return None if expanded is self else expanded.covering(value)

    def opened(self) -> Form:
        expanded = self if isinstance(self.value, int | float) else self.expanded()
        return self if expanded is self else expanded.opened()

    def expanded(self) -> Form:
        match value := plain(self.value):
            case Int() | int():
                return _Integer(scalars.range_of(value), scalars.is_bool(value))
            case Float() | float():
                return _Real(isinstance(value, Float) and value.is_data)
            case Block():
                dtype = None if value.is_loose else value.format
                return _Tiles(value.shape, dtype, value.is_reserved, Same(value.buffer))
            case Transfer():
                return _Handle(value.handle.type if value.handle else None)
            case Choice():
                return _Union([Same(option).opened() for option in value.options])
            case _:
                return _Record(found[0], [*map(Same, found[1])], value) if (found := parts(value)) else self


def is_same(a: Any, b: Any) -> bool:
    if type(a) is not type(b) or a is b:
        return a is b
    if type(a).__name__ == "method":
        return a.__func__ is b.__func__ and a.__self__ is b.__self__
    return isinstance(a, int | float | str | range) and repr(a) == repr(b)


def parts(value: Any) -> tuple[Hashable, Sequence[Any]] | None:
    """What kind of container `value` is, and what it holds."""
    kind: type[Any] = type(value)
    if issubclass(kind, tuple) or kind is list:
        return (kind, len(value)), value
    if kind is dict:
        return (kind, *value), [*value.values()]
    if kind is slice:
        return kind, (value.start, value.stop, value.step)
    fields = [*vars(value).values()] if is_dataclass(kind) and hasattr(value, "__dict__") else []
    is_plain = isinstance(value, Int | Float | Block | Transfer | Choice)
    return (
        (kind, fields)
        if not is_plain and ((isinstance(value, Dynamic) and fields) or any(map(is_dynamic, fields)))
        else None
    )


def is_dynamic(value: Any) -> bool:
    if isinstance(value, Int | Float | Block | Transfer | Choice):
        return True
    return any(map(is_dynamic, found[1])) if (found := parts(value)) else False


def joined(form: Form, value: Any) -> Form:
    """`form`, grown to cover `value` too."""
    if value is UNSET:
        return form.opened()
    if isinstance(form, Same) and form.value is UNSET:
        return Same(value).opened()
    return form.covering(plain(value)) or _Union([form.opened()]).covering(plain(value))


@dataclass
class _Integer(Form):
    range: Range
    is_bool: bool

    def operands(self, value: Any) -> list[SSAValue]:
        value = self.range.low if value is UNSET else plain(value)
        return [scalars.condition(value) if self.is_bool else scalars.index(value)]

    def build(self, results: Results) -> Any:
        return Int(next(results.values), self.range, results.is_counter)

    def covering(self, value: Any) -> Form | None:
        if not isinstance(value, Int | int):
            return _Real().covering(value)
        return _Integer(
            Range.around(*self.range, *scalars.range_of(value)), self.is_bool and scalars.is_bool(value)
        )

    def widened(self, before: Form) -> Form:
        is_kept = self.is_bool or self == before
        return self if is_kept else _Integer(Range(-LIMIT if self.range.low < 0 else 0, LIMIT), False)


@dataclass
class _Real(Form):
    is_data: bool = False

    def operands(self, value: Any) -> list[SSAValue]:
        return [scalars.single(0.0 if value is UNSET else plain(value))]

    def build(self, results: Results) -> Any:
        return Float(next(results.values), is_data=self.is_data)

    def covering(self, value: Any) -> Form | None:
        if isinstance(value, Float) and value.is_data:
            return _Real(True)
        return self if isinstance(value, Float | Int | float | int) else None


@dataclass
class _Tiles(Form):
    shape: tuple[int, ...]
    dtype: DType | None
    is_reserved: bool
    buffer: Form

    def operands(self, value: Any) -> list[SSAValue]:
        dtype = self.dtype or "f32"
        if value is not UNSET:
            return [value.to(dtype), *self.buffer.operands(value.buffer)]
        if builder().is_compute and not self.is_reserved:
            return [filled(0.0, self.shape, dtype).value, *self.buffer.operands(UNSET)]
        block = TensorType(tile_type(dtype, "the type"), tiles_of(self.shape))
        return [builder().value(NoBlockOp(result_types=[block])), *self.buffer.operands(UNSET)]

    def build(self, results: Results) -> Any:
        value = next(results.values)
        return Block(value, self.shape, self.buffer.build(results), self.is_reserved, self.dtype is None)

    def covering(self, value: Any) -> Form | None:
        if not isinstance(value, Block) or (value.shape, value.is_reserved) != (self.shape, self.is_reserved):
            return None
        dtype = self.dtype if value.is_loose else value.format
        if self.dtype not in (None, dtype):
            return None
        return _Tiles(self.shape, dtype, self.is_reserved, joined(self.buffer, value.buffer))

    def opened(self) -> Form:
        return replace(self, buffer=self.buffer.opened())


@dataclass
class _Handle(Form):
    type: Attribute | None

    def operands(self, value: Any) -> list[SSAValue]:
        if value is UNSET and self.type:
            return [builder().value(ttl.NoReceiveOp())]
        return [value.handle] if self.type else []

    def build(self, results: Results) -> Any:
        return Transfer(next(results.values) if self.type else None)

    def covering(self, value: Any) -> Form | None:
        if not isinstance(value, Transfer):
            return None
        return self if value.handle and value.handle.type == self.type else _Handle(None)

    def opened(self) -> Form:
        """A receive cannot be waited for early: its send may need what this thread does next."""
        return self if self.type == RECEIPT else _Handle(None)


@dataclass
class _Record(Form):
    kind: Hashable
    fields: list[Form]
    sample: Any = field(compare=False)

    def operands(self, value: Any) -> list[SSAValue]:
        given = found[1] if value is not UNSET and (found := parts(value)) else [UNSET] * len(self.fields)
        return [
            operand for form, part in zip(self.fields, given, strict=True) for operand in form.operands(part)
        ]

    def build(self, results: Results) -> Any:
        fields, kind = [form.build(results) for form in self.fields], cast(Any, type(self.sample))
        if kind is dict:
            return dict(zip(self.sample, fields, strict=True))
        if kind is slice or hasattr(kind, "_fields"):
            return kind(*fields)
        if issubclass(kind, tuple | list):
            return cast(Any, kind)(fields)
        made = copy.copy(self.sample)
        vars(made).update(zip(vars(made), fields, strict=True))
        return made

    def covering(self, value: Any) -> Form | None:
        if (found := parts(value)) is None or found[0] != self.kind:
            return None
        return replace(self, fields=[*map(joined, self.fields, found[1])])

    def opened(self) -> Form:
        return replace(self, fields=[form.opened() for form in self.fields])

    def widened(self, before: Form) -> Form:
        earlier = before.fields if isinstance(before, _Record) else [Same(UNSET)] * len(self.fields)
        return replace(
            self, fields=[form.widened(old) for form, old in zip(self.fields, earlier, strict=True)]
        )

    @property
    def lacks_blocks(self) -> bool:
        return any(form.lacks_blocks for form in self.fields)


@dataclass
class _Union(Form):
    """Its first value is the number of the option, and each option has values of its own."""

    options: list[Form]

    def _number(self, value: Any) -> int:
        return next(n for n, form in enumerate(self.options) if form.covering(plain(value)) is not None)

    def operands(self, value: Any) -> list[SSAValue]:
        given = [] if value is UNSET else value.options if isinstance(value, Choice) else [value]
        numbers = [*map(self._number, given)]
        selector: scalars.Integer = numbers[-1] if numbers else 0
        chosen = dict(zip(numbers, given, strict=True))
        if len(chosen) < len(given):
            raise NotStatic(None)
        for place, number in enumerate(numbers[:-1]):
            selector = scalars.select(scalars.compare("==", value.selector, place), number, selector)
        rest = (form.operands(chosen.get(number, UNSET)) for number, form in enumerate(self.options))
        return [scalars.index(selector), *(operand for operands in rest for operand in operands)]

    def build(self, results: Results) -> Any:
        selector = Int(next(results.values), Range(0, len(self.options) - 1), results.is_counter)
        return Choice(selector, [form.build(results) for form in self.options], results.split)

    def covering(self, value: Any) -> Form:
        if isinstance(value, Choice):
            return reduce(joined, value.options, cast(Form, self))
        for number, form in enumerate(self.options):
            if grown := form.covering(value):
                return _Union([*self.options[:number], grown.opened(), *self.options[number + 1 :]])
        return _Union([*self.options, Same(value).opened()])

    def widened(self, before: Form) -> Form:
        earlier = before.options if isinstance(before, _Union) else []
        earlier = [*earlier, *[Same(UNSET)] * (len(self.options) - len(earlier))]
        return _Union([form.widened(old) for form, old in zip(self.options, earlier, strict=True)])

    @property
    def lacks_blocks(self) -> bool:
        return any(isinstance(form, _Tiles | _Handle | _Record) for form in self.options)
