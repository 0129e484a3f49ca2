"""The value of an expression of an `affine_map`, in any kind of number."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)


def _plain(kind: str, left: Any, right: Any) -> Any:
    if kind == "CeilDiv":
        return -(-left // right)
    return (
        left + right
        if kind == "Add"
        else left * right
        if kind == "Mul"
        else divmod(left, right)[kind == "Mod"]
    )


def affine_value(
    expression: AffineExpr,
    dims: Sequence[Any],
    symbols: Sequence[Any] = (),
    apply: Callable[[str, Any, Any], Any] = _plain,
) -> Any:
    """`apply` takes `Add`, `Mul`, `Mod`, `FloorDiv` or `CeilDiv`. By default it uses Python's operators."""
    if isinstance(expression, AffineBinaryOpExpr):
        left, right = (affine_value(side, dims, symbols, apply) for side in (expression.lhs, expression.rhs))
        return apply(expression.kind.name, left, right)
    if isinstance(expression, AffineConstantExpr):
        return expression.value
    assert isinstance(expression, AffineDimExpr | AffineSymExpr)
    return (dims if isinstance(expression, AffineDimExpr) else symbols)[expression.position]
