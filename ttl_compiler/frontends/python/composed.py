"""The functions of tt-lang's simulator that TTL has no op for, as formulas in f32."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from ttl_compiler.diagnostics import collect_diagnostics
from ttl_compiler.dialects import ttl
from ttl_compiler.formats import DType
from ttl_compiler.frontends.formulas import COMPOSED, EXACT
from ttl_compiler.frontends.python.building import builder
from ttl_compiler.ir.expressions import Graph, Node, where

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_nearest = EXACT["math.roundeven"]


def _modulo(x: Node, y: Node) -> Node:
    """With the divisor's sign, as Python's."""
    rest = COMPOSED["arith.remf"](x, y)
    return where(rest * y.apply("sign") < 0, rest + y, rest)


def _elu(x: Node, alpha: Node, scale: Node) -> Node:
    return where(x > 0, x, (x / scale).apply("expm1") * alpha)


def _softplus(x: Node, beta: Node, threshold: Node) -> Node:
    scaled = x * beta
    soft = scaled.apply("relu") + COMPOSED["math.log1p"]((-abs(scaled)).apply("exp"))
    return where(scaled > threshold, x, soft / beta)


_FORMULAS: dict[str, Callable[..., Node]] = COMPOSED | {
    "modulo": _modulo,
    "floor_divide": lambda x, y: _nearest((x - _modulo(x, y)) / y),
    "elu": _elu,
    "selu": lambda x: _elu(x, x.like(_SELU_ALPHA), x.like(1)) * _SELU_SCALE,
    "softplus": _softplus,
    "round": lambda x, scale: _nearest(x * scale) / scale,
    "round_to_tens": lambda x, unit: _nearest(x / unit) * unit,
}


def expanded(
    name: str, operands: Sequence[SSAValue], add: Callable[[Operation], SSAValue], dtype: DType
) -> SSAValue:
    """The formula of f32 blocks, as accurate as a result of `dtype` needs."""
    block = ttl.tensor_type(operands[0])
    graph = Graph(ttl.FillOp(0, TensorType(ttl.FLOAT_TYPES.get(dtype, ttl.FLOAT_TYPES["bf16"]), [1])))
    values: dict[Node, SSAValue] = {}
    arguments: list[Node] = []
    for number, operand in enumerate(operands):
        if isinstance(operand.owner, ttl.FillOp):
            arguments.append(graph.fill(operand.owner.value.value.data, "f32"))
        else:
            arguments.append(graph.node("argument", "f32", number=number))
            values[arguments[-1]] = operand
    with collect_diagnostics() as remarks:
        result = _FORMULAS[name](*arguments)
    for remark in remarks:
        builder().remark(remark.message.replace("arith.remf", "a remainder"))

    def value(node: Node) -> SSAValue:
        """A constant is made anew for each use, and so is never live for long."""
        return values.get(node) or add(node.op([], block))

    for node in graph.needed_for([result]):
        if node.operands:
            values[node] = add(node.op([*map(value, node.operands)], block))
    return value(result)
