"""Follows one element through an elementwise function."""

from collections.abc import Sequence

from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr, i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler._xdsl.linalg import LOOP_OPS
from ttl_compiler.analysis.elementwise import OPEN_SIZES, check_asserts
from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.diagnostics import error, note
from ttl_compiler.dialects import ttl
from ttl_compiler.formats import FLOATS, DType, listed
from ttl_compiler.frontends import formulas
from ttl_compiler.ir.expressions import Graph, Node, where
from ttl_compiler.ir.scalars import predicate
from ttl_compiler.tensors import Shape

_Value = Node | float | Operation
"""A node; a constant of a type that no chip has; or the op that gave something without elements."""

_CONVERSIONS = ("arith.extf", "arith.truncf", "arith.convertf", "arith.sitofp", "arith.uitofp")


def trace(function: func.FuncOp, shape: Shape, *, fast_math: bool = False) -> list[Node]:
    """The results of a function that `signature` accepts. Raises CompileError at an op with no TTL form."""
    sizes = Sizes(function, shape)
    check_asserts(function, sizes, is_final=True)
    tracer = _Tracer(Graph(function, fast_math=fast_math), sizes)
    arguments = [tracer.graph.node("argument", ttl.dtype_of(arg), number=arg.index) for arg in function.args]
    return tracer.body(function.body.block, arguments)


class _Tracer:
    def __init__(self, graph: Graph, sizes: Sizes) -> None:
        self.graph, self.sizes = graph, sizes
        self.values: dict[SSAValue, _Value] = {}

    def body(self, scope: Block, arguments: Sequence[_Value]) -> list[Node]:
        self.values.update(zip(scope.args, arguments, strict=False))
        *body, end = scope.ops
        for op in body:
            if isinstance(op, LOOP_OPS):
                results = self.body(op.body.block, [self.values[operand] for operand in op.operands])
                self.values.update(zip(op.results, results, strict=True))
            elif op.results:
                self.graph.source = op
                self.values[op.results[0]] = self.result(op)
        return [self.node(end, operand) for operand in end.operands]

    def result(self, op: Operation) -> _Value:
        if (number := self.sizes.number(op.results[0])) is not None:
            return self.graph.fill(number, "f32") if op.results[0].type == i1 else number
        if op.results[0] in self.sizes or isinstance(op, tensor.EmptyOp):
            return op
        if isinstance(op, tensor.SplatOp | tensor.CastOp):
            return self.values[op.operands[0]]
        if isinstance(op, arith.ConstantOp):
            return self.constant(op)
        if op.name in _CONVERSIONS:
            return self.convert(op)
        on_masks = op.name in formulas.MASKS and element_type(op.results[0].type) == i1
        if op.name in formulas.COMPOSED:
            wide = [self.node(op, operand).to("f32") for operand in op.operands[:1]]
            wide += [self.exponent(op, operand).to("f32") for operand in op.operands[1:]]
            return formulas.COMPOSED[op.name](*wide).to(_dtype(op))
        if not (on_masks or op.name in formulas.EXACT or isinstance(op, arith.CmpfOp | arith.SelectOp)):
            raise error(op, f"{op.name} is not supported in an elementwise function")
        operands = [self.node(op, operand) for operand in op.operands]
        if isinstance(op, arith.CmpfOp):
            return formulas.compare(predicate(op), *operands)
        if isinstance(op, arith.SelectOp):
            return where(*operands)
        return (formulas.MASKS if on_masks else formulas.EXACT)[op.name](*operands)

    def constant(self, op: arith.ConstantOp) -> _Value:
        if isa(op.value, DenseIntOrFPElementsAttr):
            number = next(op.value.iter_values(), 0)
        elif isa(op.value, FloatAttr | IntegerAttr):
            number = op.value.value.data
        else:
            return op
        if isinstance(number, tuple):
            return op
        element = element_type(op.result.type)
        if element == i1:
            return self.graph.fill(number != 0, "f32")
        return self.graph.fill(number, _dtype(op)) if element in ttl.FLOAT_TYPES.values() else number

    def convert(self, op: Operation) -> Node:
        value = self.values[op.operands[0]]
        if isinstance(value, float | int) and (value >= 0 or op.name != "arith.uitofp"):
            return self.graph.fill(value, _dtype(op))
        converted = self.node(op, op.operands[0]).to(_dtype(op))
        # A true `i1` is -1 as a signed integer.
        return 0 - converted if op.name == "arith.sitofp" else converted

    def exponent(self, op: Operation, operand: SSAValue) -> Node:
        value = self.values[operand]
        if op.name != "math.fpowi":
            return self.node(op, operand)
        if not isinstance(value, int) or abs(value) > 2**24:
            raise error(op, "the exponent of math.fpowi must be a constant of at most 2^24")
        return self.graph.fill(value, "f32")

    def node(self, op: Operation, operand: SSAValue) -> Node:
        value = self.values[operand]
        if isinstance(value, tensor.EmptyOp):
            raise error(
                op, f"{op.name} reads elements that nothing has written", note(value, "they come from here")
            )
        if isinstance(value, Operation) and value.results[0] in self.sizes:
            raise error(op, f"{op.name} computes on a size that is known only at launch: {OPEN_SIZES}")
        if not isinstance(value, Node):
            raise error(op, f"{op.name} is not supported on {operand.type}: only on {listed(FLOATS)}")
        return value


def _dtype(op: Operation) -> DType:
    element = element_type(op.results[0].type)
    if element not in ttl.FLOAT_TYPES.values():
        raise error(op, f"{op.name} is not supported on {element}: only on {listed(FLOATS)}")
    return ttl.dtype_of(element)
