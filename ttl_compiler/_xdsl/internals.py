"""What passes and analyses need of xDSL's private fields."""

# pyright: reportPrivateUsage=false

from collections.abc import Hashable
from typing import Any

from xdsl.ir import Attribute, Operation, SSAValue

from ttl_compiler.dialects.ttl import BindOp


def set_type(value: SSAValue, type: Attribute) -> None:
    """xDSL would make a new value, which ends every analysis that knows the old one."""
    value._type = type


def analyses_of(function: Operation) -> dict[Hashable, Any]:
    """A store that is emptied whenever the order, operands or properties of the function's ops change.

    The depths of buffers do not count as a change.
    """
    state = [
        (op, op._operands, op.results, *op.properties.items()) if type(op) is not BindOp else (op, op.index)
        for body in function.regions[0].blocks
        for op in body.walk()
    ]
    known: tuple[object, dict[Hashable, Any]] | None = vars(function).get("_analyses")
    if known is None or known[0] != state:
        known = vars(function)["_analyses"] = state, dict[Hashable, Any]()
    return known[1]
