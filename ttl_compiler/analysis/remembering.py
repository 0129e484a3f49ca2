"""Keeps an analysis of a function for as long as the function stays as it is. xDSL has no such cache."""

# pyright: reportPrivateUsage=false

from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.ir import Operation

_Result = TypeVar("_Result")


def remembered(function: Operation, kind: type[_Result], analyse: Callable[[], _Result]) -> _Result:
    """The result of `analyse`, which may depend on the ops' order, operands and properties, and no more."""
    state = [
        (op, op._operands, op.results, *op.properties.items())
        for block in function.regions[0].blocks
        for op in block.walk()
    ]
    known: tuple[object, dict[type, Any]] | None = vars(function).get("_analyses")
    if known is None or known[0] != state:
        known = vars(function)["_analyses"] = state, dict[type, Any]()
    if kind not in known[1]:
        known[1][kind] = analyse()
    return known[1][kind]
