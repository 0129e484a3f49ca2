"""Python's built-in functions, where they would otherwise need the value of a number or unroll a loop."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from ttl_compiler.frontends.python import scalars
from ttl_compiler.frontends.python.blocks import Block, binary
from ttl_compiler.frontends.python.flow import forced
from ttl_compiler.frontends.python.iteration import Body, Iteration, Stream
from ttl_compiler.frontends.python.loops import Count
from ttl_compiler.frontends.python.merging import Choice, is_dynamic
from ttl_compiler.frontends.python.printing import Text, print_values
from ttl_compiler.frontends.python.scalars import (
    OPERATORS,
    Float,
    Int,
    Integer,
    both,
    compare,
    either,
    extreme,
    known,
)

_NOTHING: Any = object()


def _range(_: Iteration, *bounds: Any) -> range | Count:
    if not any(isinstance(known(bound), Int) for bound in bounds):
        return range(*bounds)
    range(*(1 if isinstance(bound, Int) else _whole(bound) for bound in bounds))
    start, stop, step = (*(0, *bounds)[len(bounds) > 1 :], 1)[:3]
    scalars.require(compare("!=", step, 0), "ValueError: range() arg 3 must not be zero")
    return Count(*(+known(bound) for bound in (start, stop, step)))


def _whole(bound: Any) -> Any:
    return 0.5 if isinstance(bound, Float) else bound


def _size(items: Any) -> Integer:
    return items.size if isinstance(items, Count) else len(items)


def _item(flow: Iteration, items: Any, number: Any) -> Any:
    return (
        items.start + number * items.step
        if isinstance(items, Count | range)
        else subscript(flow, items, number)
    )


def subscript(
    flow: Iteration, items: Any, key: Any, action: Callable[..., Any] | None = None, *given: Any
) -> Any:
    """`items[key]`, or another `action` on that place. A sequence branches only on its own indices."""
    if isinstance(items, Choice):
        return flow.split(items, lambda option: subscript(flow, option, key, action, *given))
    if isinstance(key, Int) and isinstance(items, range):
        items = Count(items.start, items.stop, items.step)
    elif isinstance(key, Int) and isinstance(items, list | tuple | str) and not key.is_counter:
        size = len(items)
        text = f"IndexError: {type(items).__name__} index out of range"
        scalars.require(both(compare(">=", key, -size), compare("<", key, size)), text)
        key = extreme("min", extreme("max", key, -size), size - 1)
    if action:
        return flow.invoke(action, items, key, *given)
    found = flow.apply(operator.getitem, items, key)
    return flow.own(found) if isinstance(key, slice) and isinstance(items, list) else found


def _stream(
    flow: Iteration, push: Callable[[Body], object], function: Any, *given: Any, **keywords: Any
) -> Stream:
    return flow.own(Stream(push, lambda: function(*given, **keywords)))


def _zip(flow: Iteration, *given: Any, strict: bool = False) -> Any:
    is_counted = any(isinstance(items, Count) for items in given) or all(
        isinstance(items, range) for items in given
    )
    if (
        not given
        or not is_counted
        or not all(isinstance(items, Count | range | list | tuple) for items in given)
    ):
        return flow.invoke(zip, *given, strict=strict)

    def push(body: Body) -> None:
        sizes = [*map(_size, given)]
        for size in sizes if strict else ():
            scalars.require(
                compare("==", size, sizes[0]), "ValueError: the arguments of zip() differ in length"
            )
        shortest = Count(0, reduce(partial(extreme, "min"), sizes), 1)
        flow.count(shortest, lambda number: body(tuple(_item(flow, items, number) for items in given)))

    return _stream(flow, push, zip, *given, strict=strict)


def _enumerate(flow: Iteration, iterable: Any, start: Any = 0) -> Any:
    def push(body: Body) -> None:
        if isinstance(iterable, Count | range):
            return flow.count(
                Count(0, _size(iterable), 1), lambda n: body((start + n, _item(flow, iterable, n)))
            )
        counter = flow.cell(start)

        def numbered(item: Any) -> None:
            flow.store(counter, (number := flow.load(counter)) + 1)
            body((number, item))

        flow.each(iterable, numbered)

    return _stream(
        flow,
        push,
        lambda: zip(map(operator.add, itertools.count(), itertools.repeat(start)), iterable, strict=False),
    )


def _reversed(flow: Iteration, items: Any) -> Any:
    if not isinstance(items, Count | range):
        return flow.invoke(reversed, items)
    size: Any = _size(items)

    def push(body: Body) -> None:
        flow.count(Count(0, size, 1), lambda number: body(_item(flow, items, size - 1 - number)))

    return _stream(flow, push, lambda: reversed(list(items)))


def _product(flow: Iteration, *given: Any, repeat: int = 1) -> Any:
    axes = [items if isinstance(items, Count | range) else flow.listed(items) for items in given] * repeat

    def push(body: Body, chosen: tuple[Any, ...] = ()) -> object:
        if len(chosen) == len(axes):
            return body(chosen)
        return flow.each(axes[len(chosen)], lambda item: push(body, (*chosen, item)))

    return _stream(flow, push, itertools.product, *axes)


def _fold(flow: Iteration, items: Any, first: Any, step: Callable[[Any, Any], Any]) -> Any:
    total = flow.cell(first, "total")
    flow.each(items, lambda item: flow.store(total, step(flow.load(total), item)))
    return flow.load(total)


def _sum(flow: Iteration, items: Any, start: Any = 0) -> Any:
    return _fold(flow, items, start, partial(flow.apply, operator.add))


def _extreme(name: str, flow: Iteration, *given: Any, key: Any = None, default: Any = _NOTHING) -> Any:
    def better(best: Any, item: Any) -> Any:
        if best is _NOTHING:
            return item
        pair = known(best), known(item)
        if key is None and any(isinstance(side, Block) for side in pair):
            return binary(name, *pair)
        if key is None and all(isinstance(side, Int | int) for side in pair):
            return extreme(name, *pair)
        old, new = pair if key is None else map(key, pair)
        wins = flow.truth(flow.apply(operator.lt if name == "min" else operator.gt, new, old))
        return forced(flow.branch(wins, lambda: item, lambda: best))

    def checked(best: Any) -> Any:
        scalars.require(
            best is not _NOTHING or default is not _NOTHING, f"ValueError: {name}() of an empty sequence"
        )
        return default if best is _NOTHING else best

    return flow.split(
        _fold(flow, given if len(given) != 1 else given[0], _NOTHING, partial(flow.apply, better)), checked
    )


def _search(wanted: bool, flow: Iteration, items: Any) -> Any:
    """`any` and `all`, which stop at the first item that is as `wanted`."""
    with flow.leavable() as found:

        def look(item: Any) -> None:
            flow.branch(
                compare("==", flow.truth(item), wanted), lambda: flow.store(found, True), lambda: None
            )

        flow.each(items, look)
        return flow.load(found) if wanted else scalars.negated(flow.load(found))


def _int(_: Iteration, value: Any = 0, *base: Any) -> Any:
    return math.trunc(value) if isinstance(value, Int | Float) and not base else int(value, *base)


def _float(_: Iteration, value: Any = 0.0) -> Any:
    return OPERATORS["*"](value, 1.0) if isinstance(value, Int | Float) else float(value)


def _print(flow: Iteration, *values: Any, **options: Any) -> None:
    for place, value in enumerate(values):
        if isinstance(value, Text) and any(isinstance(part, Choice) for part in value.parts):
            before, after = values[:place], values[place + 1 :]

            def settled(*parts: Any) -> None:
                _print(flow, *before, Text(parts), *after, **options)  # noqa: B023

            return flow.apply(settled, *value.parts)
    print_values(flow.build, values, **options)


def _stand_in(value: Any) -> Any:
    """A value of the type that `value` has in Python."""
    if isinstance(value, Int):
        return False if value.is_bool else 0
    return 0.0 if isinstance(value, Float) else range(0) if isinstance(value, Count) else value


def equal(flow: Iteration, a: Any, b: Any) -> Integer:
    if isinstance(a, tuple | list) and type(a) is type(b) and (is_dynamic(a) or is_dynamic(b)):
        left: Sequence[Any] = a
        return len(left) == len(b) and reduce(both, map(partial(equal, flow), left, b), True)
    return flow.truth(flow.apply(operator.eq, a, b))


def identical(flow: Iteration, a: Any, b: Any) -> Integer:
    if any(isinstance(side, Int) for side in (a, b)):
        return type(_stand_in(a)) is type(_stand_in(b)) and compare("==", a, b)
    if a is not b and type(a) is type(b) and (isinstance(a, Block) or id(a) in flow.frozen):
        is_acquired = isinstance(a, Block) and all(hasattr(side.value.owner, "cb") for side in (a, b))
        if not is_acquired:
            raise TypeError("whether these are one object depends on the path that a core takes")
    return a is b


def contains(flow: Iteration, item: Any, items: Any) -> Integer:
    if isinstance(items, Count) or (isinstance(items, range) and isinstance(item, Int)):
        number, rest = divmod(OPERATORS["-"](item, items.start), items.step)
        return both(
            compare("==", rest, 0), both(compare(">=", number, 0), compare("<", number, _size(items)))
        )
    if isinstance(items, list | tuple | set | frozenset | dict) and (is_dynamic(item) or is_dynamic(items)):
        others: Sequence[Any] = list(items)
        return reduce(either, (other is item or equal(flow, other, item) for other in others), False)
    return flow.invoke(operator.contains, items, item)


STANDARD: dict[Any, Callable[..., Any]] = {
    range: _range,
    zip: _zip,
    enumerate: _enumerate,
    reversed: _reversed,
    itertools.product: _product,
    sum: _sum,
    min: partial(_extreme, "min"),
    max: partial(_extreme, "max"),
    any: partial(_search, True),
    all: partial(_search, False),
    int: _int,
    float: _float,
    print: _print,
    bool: lambda flow, value=False: flow.truth(value),
    len: lambda _, items: _size(items),
    list: lambda flow, items=(): flow.listed(items),
    tuple: lambda flow, items=(): tuple(flow.listed(items)),
    type: lambda _, value: type(_stand_in(value)),
    isinstance: lambda _, value, kinds: isinstance(_stand_in(value), kinds),
}
"""Each takes the thread's state first."""
