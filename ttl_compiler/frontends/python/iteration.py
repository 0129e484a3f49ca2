"""Goes through any iterable: as a loop at run time where that can be, and else item by item."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from ttl_compiler.frontends.python.loops import Count
from ttl_compiler.frontends.python.native import Native
from ttl_compiler.frontends.python.scalars import Int

Body: TypeAlias = Callable[[Any], object]

_END = object()


class Stream(Iterator[Any]):
    """An iterator whose own loops can run at run time, if it is asked to `push` its items into a body."""

    def __init__(self, push: Callable[[Body], object], pull: Callable[[], Iterator[Any]]) -> None:
        self.push: Callable[[Body], object] | None = push
        self._pull, self._items = pull, None

    def __next__(self) -> Any:
        if self._items is None:
            if self.push is None:
                raise TypeError("a loop has taken from this iterator already: make a new one")
            self._items, self.push = self._pull(), None
        return next(self._items)


class Iteration(Native):
    def each(self, items: Any, body: Body, *, unroll: bool = False) -> None:
        self.split(items, lambda option: self._each(option, body, unroll))

    def _each(self, items: Any, body: Body, unroll: bool) -> None:
        if isinstance(items, range | Count):
            return self.count(Count(items.start, items.stop, items.step), body, unroll=unroll)
        if isinstance(items, Stream) and (push := items.push):
            self.check_local(items)
            items.push = None
            push(body)
            return
        site, iterator = self.build.site, self.invoke(iter, items)
        while (left := self.has_left()) is not True:
            self.build.site, effects = site, self.build.effects
            self.build.spend()
            if (item := self.apply(next, iterator, _END)) is _END:
                break
            if isinstance(left, Int) and self.build.effects != effects:
                raise self.build.error(
                    "this iterator works on blocks, so the loop cannot be left at run time"
                )
            self.unless_left(lambda item=item: body(item))

    def listed(self, items: Any) -> list[Any]:
        found: list[Any] = self.own([])
        self.each(items, lambda item: self.append(found, item), unroll=True)
        return found

    def append(self, found: list[Any], item: Any) -> None:
        """To a list that is being made."""
        if not self.is_local(found):
            raise self.build.error("the size of this list would depend on the path that a core takes")
        found.append(item)
