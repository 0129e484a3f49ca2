"""Calls of code that is not compiled: Python's own, libraries', and the language's functions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

from ttl_compiler.diagnostics import Error
from ttl_compiler.frontends.python.building import Raised
from ttl_compiler.frontends.python.flow import CONTAINERS, Binding, Contents
from ttl_compiler.frontends.python.loops import Loops
from ttl_compiler.frontends.python.merging import Choice
from ttl_compiler.frontends.python.scalars import (
    NOT_STATIC,
    SERIALS,
    Float,
    Int,
    Integer,
    NotStatic,
    compare,
    known,
)

_MOST_CASES = 1024
_VALUE_ERRORS = (LookupError, ArithmeticError, AssertionError, UnboundLocalError)
"""A guard may keep these from ever being raised. The others are mistakes wherever they stand."""


class Native(Loops):
    def raised(self, problem: BaseException, *, is_meant: bool = False) -> BaseException:
        """What to raise where Python would raise `problem`."""
        text = ": ".join(filter(None, (type(problem).__name__, str(problem))))
        may_not_run = is_meant or self.open_cases or isinstance(problem, _VALUE_ERRORS)
        return Raised(self.build.site, text) if may_not_run else self.build.error(text)

    def apply(self, function: Callable[..., Any], *arguments: Any, most: int = _MOST_CASES) -> Any:
        """Calls a function that changes nothing. If it needs an integer's value, that becomes a branch."""
        for place, argument in enumerate(arguments):
            if isinstance(argument, Choice):
                before, after = arguments[:place], arguments[place + 1 :]
                return self.split(argument, lambda option: self.apply(function, *before, option, *after))  # noqa: B023
        site, serial, state = self.build.site, next(SERIALS), (self.build.effects, self.assignments)
        try:
            return function(*arguments)
        except NotStatic as problem:
            value = problem.value
        except Error:
            raise
        except Exception as problem:
            raise self.raised(problem) from None
        finally:
            self.build.site = site
        while value is not None and value.serial > serial:
            value = value.source
        can_repeat = state == (self.build.effects, self.assignments) and not any(map(_is_iterator, arguments))
        if value is None or value.is_counter or value.range.high - value.range.low >= most or not can_repeat:
            raise self.build.error(NOT_STATIC)

        def case(number: int) -> Any:
            value.assumed = number
            try:
                return self.apply(function, *arguments, most=most)
            finally:
                value.assumed = None

        return self.cases(value, range(value.range.low, value.range.high + 1), case)

    def invoke(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """The same for one that may change the containers that it is given, or take from iterators."""

        def watched(function: Any, *given: Any) -> Any:
            involved = getattr(function, "__self__", None), *given
            for thing in filter(_is_iterator, involved):
                self.check_local(thing)
            watched = [Contents(thing, 0) for thing in involved if isinstance(thing, CONTAINERS)]
            before = [contents.binding for contents in watched]
            try:
                result = function(
                    *given[: len(arguments)], **dict(zip(keywords, given[len(arguments) :], strict=True))
                )
            finally:
                for contents, old in zip(watched, before, strict=True):
                    self._record(contents, old)
            is_new = isinstance(function, type) or getattr(function, "__name__", "") in _MAKERS
            return self.own(result) if is_new or _is_iterator(result) else result

        return self.apply(watched, function, *arguments, *keywords.values())

    def check_local(self, iterator: object) -> None:
        if not self.is_local(iterator):
            raise self.build.error("this iterator comes from outside the loop or branch that takes from it")

    def _record(self, contents: Contents, old: Binding) -> None:
        new, key = contents.binding.value, id(contents.container)
        sides = [[*side, *side.values()] if isinstance(side, dict) else side for side in (old.value, new)]
        if list(map(id, sides[0])) == list(map(id, sides[1])):
            return
        if key in self.owned and key not in self.frozen:
            self.changes(self.owned[key][1], old)
            return
        contents.binding = old
        why = (
            "is another one on other paths"
            if key in self.owned or key in self.frozen
            else "the thread has not made"
        )
        raise self.build.error(f"this changes an object that {why}: make a new one in its place")

    def truth(self, value: Any) -> Integer:
        if isinstance(value := known(value), Int):
            return value if value.is_bool else compare("!=", value, 0)
        if isinstance(value, Float) and value.is_data:
            return self.apply(operator.ne, value, 0)
        return self.split(value, self.truth) if isinstance(value, Choice) else self.apply(bool, value)


_MAKERS = ("sorted", "copy", "deepcopy", "replace", "split")


def _is_iterator(thing: object) -> bool:
    return isinstance(thing, Iterator)
