"""Keeps an analysis of a function for as long as the function stays as it is. xDSL has no such cache."""

# pyright: reportPrivateUsage=false

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from xdsl.ir import Operation

from ttl_compiler.dialects.ttl import BindOp

_Result = TypeVar("_Result")


def remembered(function: Operation, kind: Hashable, analyse: Callable[[], _Result]) -> _Result:
    """What `analyse` gives. It may depend only on `kind` and the ops' order, operands and properties.

    The depths of buffers are not among those.
    """
    state = [
        (op, op._operands, op.results, *op.properties.items()) if type(op) is not BindOp else (op, op.index)
        for block in function.regions[0].blocks
        for op in block.walk()
    ]
    known: tuple[object, dict[Hashable, Any]] | None = vars(function).get("_analyses")
    if known is None or known[0] != state:
        known = vars(function)["_analyses"] = state, dict[Hashable, Any]()
    if kind not in known[1]:
        known[1][kind] = analyse()
    return known[1][kind]
