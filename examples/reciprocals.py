"""A pass of your own. Run it with `ttl-opt FILE --load-pass-plugin reciprocals.py --reciprocals`."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ttl_compiler import Builder, remark
from ttl_compiler.dialects import ttl


class Reciprocals(ModulePass):
    """Turn x / y into x * (1 / y)."""

    name = "reciprocals"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for division in [found for found in op.walk() if isinstance(found, ttl.BINARY["div"])]:
            build = Builder.before(division)  # New ops get the division's source location.
            inverse = build.value(ttl.UNARY["recip"](division.rhs), "inverse")
            product = build.value(ttl.BINARY["mul"](division.lhs, inverse))
            remark(division, "this division is now a multiplication")
            Rewriter.replace_op(division, [], [product])
