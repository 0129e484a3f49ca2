"""Works round the places where tt-metal's SFPU routines are wrong."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.fits import ERFC
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttkernel import api
from ttl_compiler.passes._builder import Builder
from ttl_compiler.passes._elementwise.formulas import polynomial
from ttl_compiler.passes._elementwise.graph import Graph, Node, where
from ttl_compiler.passes._tensix.ops import fill_value, kind_of
from ttl_compiler.passes._tensix.precision import STORES, Precision
from ttl_compiler.passes._tensix.scratch import compute_thread

_HUGE = 2.0**127
"""The SFPU's reciprocal of this is 0, as that of infinity is."""
_LOSE_NAN = frozenset({"recip", "sigmoid", "erf", "relu", "max", "min"})
_NEVER_MINUS_ZERO = frozenset(
    {"add", "sub", "mul", "mul_unary_const", "abs", "square", "relu", "exp", "exp2"}
)


@dataclass(frozen=True)
class RefineFunctions(ModulePass):
    """Works round the places where tt-metal's SFPU routines are wrong.

    x / y              =>   x / clamp(y), since a quotient by infinity is NaN
    sqrt(x), sign(x)   =>   of x + 0, since they and a dividend take -0 for a negative number
    sin(x), cos(x)     =>   clamped to 1, which they may pass, if a user could tell
    f32 asin, acos     =>   by atan, since they are off by 5e-6
    f32 gelu           =>   by erfc, since 1 + erf cancels
    f32 hardsigmoid    =>   clamp(x + 3) / 6, since x / 6 + 1 / 2 cancels
    f32 max, relu, ..  =>   select(x != x, x, ..), since they lose a NaN
    """

    name = "ttl-refine-functions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        thread = compute_thread(op)
        if thread is None:
            return
        precision, numbers = Precision(thread, fast_math=False), set[SSAValue]()
        formulas: dict[ttl.ElementwiseOp, Callable[..., Node]] = {}
        for old in (o for o in thread.walk() if isinstance(o, ttl.ArithmeticOp)):
            if _is_never_nan(old, numbers):
                numbers.add(old.result)
            elif isinstance(old, ttl.ElementwiseOp) and (formula := _formula(old, numbers, precision)):
                formulas[old] = formula
        for old, formula in formulas.items():
            _rewrite(old, formula)


def _is_never_nan(op: ttl.ArithmeticOp, numbers: set[SSAValue]) -> bool:
    if isinstance(op, ttl.FillOp):
        return not math.isnan(fill_value(op))
    return kind_of(op) in api.COMPARISONS or (
        kind_of(op) in ("max", "min") and numbers.issuperset(op.operands)
    )


def _may_be_minus_zero(value: SSAValue) -> bool:
    """A bf16 -0 becomes +0 as it is unpacked."""
    op = value.owner
    if isinstance(op, ttl.FillOp):
        return str(fill_value(op)) == "-0.0"
    return (
        kind_of(op) not in _NEVER_MINUS_ZERO
        if isinstance(op, ttl.ArithmeticOp)
        else ttl.dtype_of(value) == "f32"
    )


def _formula(
    op: ttl.ElementwiseOp, numbers: set[SSAValue], precision: Precision
) -> Callable[..., Node] | None:
    kind, last = op.kind, op.operands[-1].owner
    is_f32 = ttl.dtype_of(op.result) == "f32"

    def keeping_nan(result: Node, *operands: Node) -> Node:
        for operand in operands:
            if is_f32 and op.operands[int(operand.number)] not in numbers:
                result = where(operand.differs(operand), operand, result)
        return result

    def plus_zero(x: Node) -> Node:
        return x + 0 if _may_be_minus_zero(op.operands[0]) else x

    if kind == "div" and not (isinstance(last, ttl.FillOp) and 0 < abs(fill_value(last)) < math.inf):
        return lambda x, y: keeping_nan(plus_zero(x) / keeping_nan(_clamped(y, -_HUGE, _HUGE), y), x)
    if kind in ("sqrt", "rsqrt") and _may_be_minus_zero(op.operands[0]):
        return lambda x: plus_zero(x).apply(kind)
    if kind == "sign" and (is_f32 or _may_be_minus_zero(op.operands[0])):
        return lambda x: keeping_nan(plus_zero(x).apply(kind), x)
    if kind in ("sin", "cos") and precision.needed(op.result) >= STORES["f32"]:
        return lambda x: _bounded(x.apply(kind))
    if is_f32 and kind in _LOSE_NAN:
        return lambda x, *rest: keeping_nan(x.apply(kind, *rest), x, *rest)
    if is_f32 and kind == "hardsigmoid":
        return lambda x: keeping_nan(_clamped(x + 3, 0, 6) * (1 / 6), x)
    return {"asin": _asin, "acos": _acos, "gelu": _gelu}.get(kind) if is_f32 else None


def _clamped(x: Node, low: float, high: float) -> Node:
    return x.apply("min", high).apply("max", low)


def _bounded(x: Node) -> Node:
    return where(x.differs(x), x, _clamped(x, -1, 1))


def _asin(x: Node) -> Node:
    return (x / ((1 - x) * (x + 1)).apply("sqrt")).apply("atan")


def _acos(x: Node) -> Node:
    return ((1 - x) / (x + 1)).apply("sqrt").apply("atan") * 2


def _gelu(x: Node) -> Node:
    """The exponent -x^2 / 2 is split into an exact part and a small one."""
    size = abs(x).apply("min", 15)
    t = math.sqrt(8) / (size + math.sqrt(8))
    high = size + 1.5 * 2**15 - 1.5 * 2**15
    tail = polynomial(t - 0.5, [c / 2 for c in ERFC]) * t * size
    tail = tail * ((high - size) * (high + size) * 0.5).apply("exp") * (high * high * -0.5).apply("exp")
    return where(x < 0, x * 0, x) - tail


def _rewrite(op: ttl.ElementwiseOp, formula: Callable[..., Node]) -> None:
    graph, builder, block = Graph(op), Builder.before(op), ttl.tensor_type(op.result)
    values = {
        graph.node("argument", ttl.dtype_of(value), number=n): value for n, value in enumerate(op.operands)
    }
    result = formula(*values)
    for node in graph.needed_for([result]):
        if node not in values:
            values[node] = builder.value(node.op([values[operand] for operand in node.operands], block))
    values[result].name_hint = op.result.name_hint
    Rewriter.replace_op(op, [], [values[result]])
