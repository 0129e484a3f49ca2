"""Keeps an analysis of a function for as long as the function stays as it is. xDSL has no such cache."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from xdsl.ir import Operation

from ttl_compiler._xdsl.internals import analyses_of

_Result = TypeVar("_Result")


def cached_analysis(function: Operation, kind: Hashable, analyse: Callable[[], _Result]) -> _Result:
    """What `analyse` gives. It may depend only on `kind` and on what `analyses_of` watches."""
    if kind not in (known := analyses_of(function)):
        known[kind] = analyse()
    return known[kind]
