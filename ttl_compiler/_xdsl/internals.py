"""What passes and analyses need of xDSL's private fields."""

# pyright: reportPrivateUsage=false

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from xdsl.ir import Attribute, Operation, SSAValue

from ttl_compiler.dialects.ttl import BindOp

_Result = TypeVar("_Result")


def set_type(value: SSAValue, type: Attribute) -> None:
    """xDSL would make a new value, which ends every analysis that knows the old one."""
    value._type = type


def cached_analysis(function: Operation, kind: Hashable, analyse: Callable[[], _Result]) -> _Result:
    """What `analyse` gives, kept for as long as the function stays as it is. xDSL has no such cache.

    It may depend only on `kind` and the ops' order, operands and properties. Depths of buffers may change.
    """
    state = [
        (op, op._operands, op.results, *op.properties.items()) if type(op) is not BindOp else (op, op.index)
        for body in function.regions[0].blocks
        for op in body.walk()
    ]
    known: tuple[object, dict[Hashable, Any]] | None = vars(function).get("_analyses")
    if known is None or known[0] != state:
        known = vars(function)["_analyses"] = state, dict[Hashable, Any]()
    if kind not in known[1]:
        known[1][kind] = analyse()
    return known[1][kind]
