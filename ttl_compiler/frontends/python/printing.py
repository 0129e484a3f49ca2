"""`print` in a thread, and the f-strings that it may be given."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.debugging import escaped
from ttl_compiler.frontends.python.blocks import Block
from ttl_compiler.frontends.python.building import ThreadBuilder
from ttl_compiler.frontends.python.merging import is_dynamic
from ttl_compiler.frontends.python.scalars import Dynamic, Float, Int, known
from ttl_compiler.frontends.python.tensors import Slice, Tensor
from ttl_compiler.integers import row_major


@dataclass(eq=False, repr=False)
class Text(Dynamic):
    """A string with numbers in it that are known only at run time. It serves only to be printed."""

    parts: tuple[str | Int | Float, ...]

    def __add__(self, other: str | Text) -> str | Text:
        return text_of((self, other))

    def __radd__(self, other: str) -> str | Text:
        return text_of((other, self))

    def __str__(self) -> str:
        return "".join(map(format, self.parts))

    def __eq__(self, other: object) -> bool:
        return str(self) == other

    def __hash__(self) -> int:
        return hash(str(self))

    @property
    def outline(self) -> str:
        return "".join(part if isinstance(part, str) else "..." for part in self.parts)


def text_of(values: Iterable[Any]) -> str | Text:
    """The values as `print` shows them, with nothing between."""
    parts = tuple(part for value in values for part in _parts(known(value), str))
    return Text(parts) if any(map(is_dynamic, parts)) else "".join(map(str, parts))


def _parts(value: Any, show: Any) -> Sequence[Any]:
    if isinstance(value, Text):
        return value.parts
    if isinstance(value, Float) or (isinstance(value, Int) and not value.is_bool):
        return [value]
    if isinstance(value, tuple | list) and is_dynamic(value):
        opening, closing = "[]" if type(value) is list else ("(", ",)" if len(value) == 1 else ")")
        return [
            opening,
            *[part for item in value for part in (", ", *_parts(known(item), repr))][1:],
            closing,
        ]
    return [show(value)]


def print_values(
    build: ThreadBuilder,
    values: Sequence[Any],
    sep: str | None = " ",
    end: str | None = "\n",
    file: object = None,
    flush: bool = False,
    num_pages: int = 1,
    thread: str | None = None,
    label: str = "",
    _dump_dst_registers: bool = False,
) -> None:
    """A block, a slice or a tensor is followed by tiles of its own, on lines of their own."""
    if _dump_dst_registers:
        build.remark("DST is not printed: what it holds between two stores is the compiler's own choice")
    values = [*filter(None, [label]), *values]
    shown = [
        f"<block shape={value.shape}>"
        if isinstance(value, Block)
        else f"<slice of {value.tensor.name}>"
        if isinstance(value, Slice)
        else value
        for value in values
    ]
    spaced = [part for value in shown for part in (" " if sep is None else sep, value)][1:]
    text = text_of([*spaced, "\n" if end is None else end])
    parts = text.parts if isinstance(text, Text) else (text,)
    fmt = "".join(escaped(part.replace("\0", "\\0")) if isinstance(part, str) else "{}" for part in parts)
    build.add(ttl.PrintfOp(fmt, [part.value for part in parts if not isinstance(part, str)]))
    for value in values:
        if isinstance(value, Block):
            build.add(ttl.PrintTileOp(value.value))
        elif isinstance(value, Tensor | Slice) and not build.is_compute:
            for tile in _tiles(value, num_pages):
                build.add(ttl.PrintTileOp(tile.view((1, 1))))


def _tiles(shown: Tensor | Slice, pages: int) -> Iterable[Slice]:
    if isinstance(shown, Slice):
        return [Slice(shown.tensor, shown.starts, (1,) * len(shown.starts))]
    axes = list(zip(row_major(shown.tiles), shown.tiles, strict=True))
    places = (
        tuple(page // stride % size for stride, size in axes)
        for page in range(min(pages, math.prod(shown.tiles)))
    )
    return (Slice(shown, place, (1,) * len(place)) for place in places)
