import math
from collections.abc import Container, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import NARROW
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.expressions import ERFC, Graph, Node, polynomial, where
from ttl_compiler.ir.threads import compute_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ttmetal.dialect import api
from ttl_compiler.targets.ttmetal.planning.ops import fill_value, kind_of
from ttl_compiler.targets.ttmetal.planning.precision import STORES, Precision

_HUGE = 2.0**127
"""The SFPU's reciprocal of this is 0, as that of infinity is."""
_LOSE_NAN = {"max", "min", *(kind for kind, row in api.UNARY.items() if row.loses_nan)}
_NEVER_MINUS_ZERO = frozenset(
    {"reduce_sum", "add", "sub", "mul", "mul_unary_const", "abs", "square", "relu", "exp", "exp2"}
)


@dataclass(frozen=True)
class RefineFunctions(Pass):
    """Works round the places where tt-metal's SFPU routines are wrong.

    x / y              =>   x / clamp(y), since a quotient by infinity is NaN
    sqrt(x), sign(x)   =>   of x + 0, since they and a dividend take -0 for a negative number
    sin(x), cos(x)     =>   clamped to 1, which they may pass, if a user could tell
    f32 asin, acos     =>   by atan, since they are off by 5e-6
    f32 gelu           =>   by erfc, since 1 + erf cancels
    f32 hardsigmoid    =>   clamp(x + 3) / 6, since x / 6 + 1 / 2 cancels
    f32 max, relu, ..  =>   select(x != x, x, ..), since they lose a NaN

    The last is left out in a `ttl.narrow` thread for a value that only reaches bf16, which has no NaN here.
    """

    name = "ttl-refine-functions"
    needs = (THREADS.or_skip,)

    def run(self, module: ModuleOp) -> None:
        if (thread := compute_thread(module)) is None:
            return
        precision, numbers = Precision(thread, fast_math=False), set[SSAValue]()
        for old in [o for o in thread.walk() if isinstance(o, ttl.ArithmeticOp)]:
            if _is_never_nan(old, numbers):
                numbers.add(old.result)
            elif isinstance(old, ttl.ElementwiseOp):
                graph, dtype = Graph(old), ttl.dtype_of(old.result)
                is_narrow = NARROW in thread.attributes and precision.needed(old.result) < STORES["f32"]
                values = {graph.node("argument", dtype, number=n): v for n, v in enumerate(old.operands)}
                if result := _refined(old, list(values), old.operands if is_narrow else numbers, precision):
                    _replace(old, result, values)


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
        return fill_value(op) == 0 and math.copysign(1, fill_value(op)) < 0
    return (
        kind_of(op) not in _NEVER_MINUS_ZERO
        if isinstance(op, ttl.ArithmeticOp)
        else ttl.dtype_of(value) == "f32"
    )


def _refined(
    op: ttl.ElementwiseOp, operands: Sequence[Node], unguarded: Container[SSAValue], precision: Precision
) -> Node | None:
    kind, x, y, last = op.kind, operands[0], operands[-1], op.operands[-1].owner
    is_f32 = x.dtype == "f32"
    unsigned_zero = x + 0 if _may_be_minus_zero(op.operands[0]) else x

    def keeping_nan(result: Node, *sources: Node) -> Node:
        for source in sources:
            if is_f32 and op.operands[int(source.number)] not in unguarded:
                result = where(source.differs(source), source, result)
        return result

    if kind == "div" and not (isinstance(last, ttl.FillOp) and 0 < abs(fill_value(last)) < math.inf):
        return keeping_nan(unsigned_zero / keeping_nan(_clamped(y, -_HUGE, _HUGE), y), x)
    if kind in ("sqrt", "rsqrt") and unsigned_zero is not x:
        return unsigned_zero.apply(kind)
    if kind == "sign" and (is_f32 or unsigned_zero is not x):
        return keeping_nan(unsigned_zero.apply(kind), x)
    if kind in ("sin", "cos") and precision.needed(op.result) >= STORES["f32"]:
        return _bounded(x.apply(kind))
    if is_f32 and kind in _LOSE_NAN:
        return keeping_nan(x.apply(kind, *operands[1:]), *operands)
    if is_f32 and kind == "hardsigmoid":
        return keeping_nan(_clamped(x + 3, 0, 6) * (1 / 6), x)
    formula = {"asin": _asin, "acos": _acos, "gelu": _gelu}.get(kind)
    return formula(x) if formula and is_f32 else None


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


def _replace(op: ttl.ElementwiseOp, result: Node, values: dict[Node, SSAValue]) -> None:
    builder, block = Builder.before(op), ttl.tensor_type(op.result)
    for node in result.graph.needed_for([result]):
        if node not in values:
            values[node] = builder.value(node.op([values[operand] for operand in node.operands], block))
    values[result].name_hint = op.result.name_hint
    Rewriter.replace_op(op, [], [values[result]])
