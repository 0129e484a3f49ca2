"""xDSL's `linalg`, with its loops in every form that MLIR prints.

As in MLIR, each of them has a body over single elements, which the short forms imply. So whoever
can read a `linalg.generic` can read them all, through `LOOP_OPS`.
"""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Self, cast

from xdsl.context import Context
from xdsl.dialects import linalg
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    ArrayAttr,
    DenseArrayBase,
    DenseIntElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    ShapedType,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.dialects.linalg import ops
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.ir import Attribute, Block, Data, Dialect, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler._xdsl.contractions import CONTRACTIONS, loops_of, maps_of
from ttl_compiler.formats import FLOATS, listed

_MATH = "exp log ceil floor round sqrt rsqrt tanh erf sin cos tan acos acosh asin asinh atan atanh"
_SCALAR_OPS = {
    **{name: (f"math.{name}", 1) for name in (*_MATH.split(), "log10", "log1p", "log2")},
    **{name: (f"arith.{name}f", 2) for name in ("add", "sub", "mul", "div")},
    **dict.fromkeys(("max", "max_signed", "max_unsigned"), ("arith.maximumf", 2)),
    **dict.fromkeys(("min", "min_signed", "min_unsigned"), ("arith.minimumf", 2)),
    **dict.fromkeys(("copy", "fill"), ("", 1)),
    "abs": ("math.absf", 1),
    "negf": ("arith.negf", 1),
    "reciprocal": ("arith.divf", 1),
    "square": ("arith.mulf", 1),
    "powf": ("math.powf", 2),
    "select": ("arith.select", 3),
    **{
        name: ("arith.maximumf" if "max" in name else "arith.addf", 2)
        for name in CONTRACTIONS
        if "pool" in name
    },
}
"""Each function of a named op: the op in its body, and how many inputs it takes."""

_ON_INTEGERS = {
    "": "",
    **{f"arith.{name}f": f"arith.{name}i" for name in ("add", "sub", "mul")},
    "arith.divf": "arith.divsi",
    "arith.maximumf": "arith.maxsi",
    "arith.minimumf": "arith.minsi",
}

_NAMED = """
    exp log abs ceil floor negf reciprocal round sqrt rsqrt square tanh erf add sub mul div max min powf
    select copy fill elementwise elemwise_unary elemwise_binary
"""


class _Keyword(Data[str]):
    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parser.parse_identifier()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


_KEYWORDS = {
    name: irdl_attr_definition(cast("type[_Keyword]", type(name, (_Keyword,), {"name": f"linalg.{name}"})))
    for name in ("elementwise_kind", "unary_fn", "binary_fn", "type_fn")
}


def _parse_operands(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    start = parser.pos
    if not parser.parse_optional_keyword(keyword):
        return ()
    with parser.in_parens():
        values = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return parser.resolve_operands(values, types, start)


def _parse_argument(parser: Parser) -> Parser.Argument:
    argument = parser.parse_argument()
    parser.parse_optional_location()
    return argument


def _parse_body(parser: Parser) -> Region:
    return parser.parse_region(
        parser.parse_comma_separated_list(parser.Delimiter.PAREN, partial(_parse_argument, parser))
    )


def _print_body(printer: Printer, body: Region) -> None:
    printer.print_string(" ")
    with printer.in_parens():
        printer.print_list(body.block.args, printer.print_block_argument)
    printer.print_string(" ")
    printer.print_region(body, print_entry_block_args=False)


def _parse_results(parser: Parser) -> Sequence[Attribute]:
    if not parser.parse_optional_punctuation("->"):
        return []
    listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return [parser.parse_type()] if listed is None else listed


def _print_operands(printer: Printer, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]) -> None:
    for keyword, values in ("ins", inputs), ("outs", outputs):
        if values:
            printer.print_string(f" {keyword}")
            with printer.in_parens():
                printer.print_list(values, printer.print_operand)
                printer.print_string(" : ")
                printer.print_list((value.type for value in values), printer.print_attribute)


def _identity_maps(operands: Sequence[SSAValue]) -> ArrayAttr[AffineMapAttr]:
    """The identity for each operand; one without axes is read by every iteration."""
    ranks = [value.type.get_num_dims() if isinstance(value.type, ShapedType) else 0 for value in operands]
    maps = (AffineMap.identity(ranks[-1]) if rank else AffineMap(ranks[-1], 0, ()) for rank in ranks)
    return ArrayAttr(map(AffineMapAttr, maps))


def _maps(rank: int, *axes: Sequence[int]) -> ArrayAttr[AffineMapAttr]:
    return ArrayAttr(AffineMapAttr(AffineMap(rank, 0, tuple(map(AffineDimExpr, own)))) for own in axes)


class _Body:
    """Builds the body that a short form implies."""

    def __init__(self, context: Context, operands: Sequence[SSAValue]) -> None:
        self.context = context
        self.block = Block(arg_types=[element_type(value.type) for value in operands])
        *self.inputs, output = self.block.args
        self.type = output.type

    def add(self, name: str, operands: Sequence[SSAValue], **properties: Attribute) -> SSAValue:
        op = self.context.get_op(name).create(
            operands=operands, result_types=[self.type], properties=properties
        )
        self.block.add_op(op)
        return op.results[0]

    def convert(self, value: SSAValue, *, unsigned: bool) -> SSAValue:
        if value.type == self.type:
            return value
        if isa(value.type, IntegerType) and isa(self.type, IntegerType):
            widens = value.type.bitwidth < self.type.bitwidth
            return self.add(
                ("arith.extui" if unsigned else "arith.extsi") if widens else "arith.trunci", [value]
            )
        if not isinstance(value.type, AnyFloat) or not isinstance(self.type, AnyFloat):
            return self.add("arith.uitofp" if unsigned else "arith.sitofp", [value])
        if value.type.bitwidth == self.type.bitwidth:
            return self.add("arith.convertf", [value])
        return self.add("arith.extf" if value.type.bitwidth < self.type.bitwidth else "arith.truncf", [value])

    def finish(self, value: SSAValue) -> Region:
        self.block.add_op(ops.YieldOp(value))
        return Region(self.block)


class GenericOp(ops.GenericOp):
    """Also reads a list of several results."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        traits = parser.parse_optional_attr_dict()
        if isa(iterators := traits.get("iterator_types"), ArrayAttr[StringAttr]):
            traits["iterator_types"] = ArrayAttr(IteratorTypeAttr(IteratorType(i.data)) for i in iterators)
        if not {"indexing_maps", "iterator_types"} <= traits.keys():
            parser.raise_error("linalg.generic needs indexing_maps and iterator_types", start)
        operands = _parse_operands(parser, "ins"), _parse_operands(parser, "outs")
        if parser.parse_optional_keyword("attrs"):
            parser.parse_punctuation("=")
            traits |= parser.parse_optional_attr_dict()
        body = parser.parse_region()
        properties = {key: traits.pop(key) for key in cls.get_irdl_definition().properties if key in traits}
        return cls.build(
            operands=operands,
            result_types=[_parse_results(parser)],
            properties=properties,
            attributes=traits,
            regions=[body],
        )


class NamedOp(LinalgStructuredOperation):
    """%sum = linalg.add ins(%x, %y : T, T) outs(%init : T) -> T"""

    kind = opt_prop_def(_KEYWORDS["elementwise_kind"])
    fun = opt_prop_def(Attribute)
    conversion = opt_prop_def(_KEYWORDS["type_fn"], prop_name="cast")
    indexing_maps = opt_prop_def(ArrayAttr[AffineMapAttr])
    strides = opt_prop_def(DenseIntElementsAttr)
    dilations = opt_prop_def(DenseIntElementsAttr)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def get_indexing_maps(self) -> ArrayAttr[AffineMapAttr]:
        if self.indexing_maps or (name := self.name.removeprefix("linalg.")) not in CONTRACTIONS:
            return self.indexing_maps or _identity_maps(self.operands)
        steps = ([*(given.get_values() if given else ())] or [1] for given in (self.strides, self.dilations))
        return ArrayAttr(map(AffineMapAttr, maps_of(name, *steps)))

    def get_iterator_types(self) -> ArrayAttr[IteratorTypeAttr]:
        name = self.name.removeprefix("linalg.")
        sums = len(loops_of(name)[1]) if name in CONTRACTIONS else 0
        kinds = [IteratorTypeAttr.parallel()] * (self.get_num_loops() - sums)
        return ArrayAttr(kinds + [IteratorTypeAttr.reduction()] * sums)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        found: dict[str, Attribute] = {}
        if cls.name == "linalg.elementwise" and not parser.parse_optional_keyword("kind"):
            kind = _KEYWORDS["elementwise_kind"]
            found["kind"] = kind(kind.parse_parameter(parser))
        elif cls.name == "linalg.elementwise":
            parser.parse_punctuation("=")
            found["kind"] = parser.parse_attribute()
        if parser.parse_optional_keyword("indexing_maps"):
            parser.parse_punctuation("=")
            found["indexing_maps"] = parser.parse_attribute()
        found |= parser.parse_optional_attr_dict()
        inputs, outputs = _parse_operands(parser, "ins"), _parse_operands(parser, "outs")
        found |= parser.parse_optional_attr_dict()
        properties = {key: found.pop(key) for key in cls.get_irdl_definition().properties if key in found}
        try:
            body = cls._implied_body(parser.ctx, inputs, outputs, properties)
        except VerifyException as problem:
            parser.raise_error(f"{cls.name}: {problem}", start)
        if "kind" in properties:
            properties.setdefault("indexing_maps", _identity_maps([*inputs, *outputs]))
        return cls.build(
            operands=[inputs, outputs],
            result_types=[_parse_results(parser)],
            properties=properties,
            attributes=found,
            regions=[body],
        )

    @classmethod
    def _implied_body(
        cls,
        context: Context,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        properties: dict[str, Attribute],
    ) -> Region:
        words = {key: value.data for key, value in properties.items() if isinstance(value, _Keyword)}
        function = words.get("kind") or words.get("fun") or cls.name.removeprefix("linalg.")
        if function not in _SCALAR_OPS and function not in CONTRACTIONS:
            raise VerifyException(f"the function '{function}' is not supported")
        name, arity = _SCALAR_OPS.get(function, ("arith.mulf", 2))
        if (len(inputs), len(outputs)) != (arity, 1):
            raise VerifyException(
                f"it has {len(inputs)} ins and {len(outputs)} outs, but needs {arity} and 1"
            )
        body = _Body(context, [*inputs, *outputs])
        if function == "select":
            return body.finish(body.add(name, body.inputs))
        if not isinstance(kind := body.type, AnyFloat):
            if name not in _ON_INTEGERS:
                raise VerifyException(f"elements of {body.type} are not supported: only {listed(FLOATS)} are")
            name = (
                _ON_INTEGERS[name].replace("s", "u") if function.endswith("unsigned") else _ON_INTEGERS[name]
            )
        values = [body.convert(value, unsigned=words.get("cast") == "cast_unsigned") for value in body.inputs]
        if function == "reciprocal" and isinstance(kind, AnyFloat):
            values.insert(0, body.add("arith.constant", [], value=FloatAttr(1.0, kind)))
        elif function == "square":
            values *= 2
        elif function.startswith("pooling"):
            values = [body.block.args[-1], values[0]]
        elif function in CONTRACTIONS:
            name, values = name.replace("mul", "add"), [body.block.args[-1], body.add(name, values)]
        return body.finish(body.add(name, values) if name else values[0])

    def print(self, printer: Printer) -> None:
        rest = {**self.attributes, **self.properties}
        del rest["operandSegmentSizes"]
        for key, prefix in ("kind", " kind="), ("indexing_maps", " indexing_maps = "):
            if key in rest:
                printer.print_string(prefix)
                printer.print_attribute(rest.pop(key))
        printer.print_op_attributes(rest)
        _print_operands(printer, self.inputs, self.outputs)
        if self.res:
            printer.print_string(" -> ")
            printer.print_attribute(self.res[0].type)


def _define_named(name: str) -> type[NamedOp]:
    fields = {"name": f"linalg.{name}", "__module__": __name__}
    return irdl_op_definition(cast("type[NamedOp]", type(f"{name.title()}Op", (NamedOp,), fields)))


@irdl_op_definition
class MapOp(IRDLOperation):
    """%sum = linalg.map { arith.addf } ins(%x, %y : T, T) outs(%init : T), or the same with a body after it.

    MLIR's versions differ on whether the body has an argument for `init`.
    """

    name = "linalg.map"
    inputs = var_operand_def(ShapedType)
    init = operand_def(ShapedType)
    res = var_result_def(TensorType)
    body = region_def("single_block")

    def get_indexing_maps(self) -> ArrayAttr[AffineMapAttr]:
        return _identity_maps(self.operands)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, properties = None, {}
        if parser.parse_optional_punctuation("{"):
            name, properties = parser.parse_identifier(), parser.parse_optional_attr_dict()
            parser.parse_punctuation("}")
        operands = [*_parse_operands(parser, "ins"), *(outputs := _parse_operands(parser, "outs"))]
        if len(outputs) != 1:
            parser.raise_error("linalg.map needs one of outs")
        attributes = parser.parse_optional_attr_dict()
        if name is None:
            region = _parse_body(parser)
        else:
            body = _Body(parser.ctx, operands)
            region = body.finish(body.add(name, body.inputs, **properties))
        results = [value.type for value in outputs if isa(value.type, TensorType)]
        return cls.create(operands=operands, result_types=results, attributes=attributes, regions=[region])

    def print(self, printer: Printer) -> None:
        _print_operands(printer, self.inputs, [self.init])
        printer.print_op_attributes(self.attributes)
        _print_body(printer, self.body)

    def verify_(self) -> None:
        elements = tuple(map(element_type, self.operand_types))
        if self.body.block.arg_types not in (elements, elements[:-1]):
            raise VerifyException("its body must take one element of each input")


class _AxesOp(IRDLOperation):
    """%t = linalg.transpose ins(%x : T) outs(%init : U) permutation = [1, 0], and the like."""

    tensors = var_operand_def(ShapedType)
    res = var_result_def(TensorType)
    body = region_def("single_block")
    KEY: ClassVar[str] = "dimensions"

    @property
    def axes(self) -> Sequence[int]:
        return cast("DenseArrayBase[IntegerType]", self.properties[self.KEY]).get_values()

    @property
    def rank(self) -> int:
        return max(cast(ShapedType, value.type).get_num_dims() for value in self.operands)

    @property
    def others(self) -> list[int]:
        return [axis for axis in range(self.rank) if axis not in self.axes]

    def get_indexing_maps(self) -> ArrayAttr[AffineMapAttr]:
        raise NotImplementedError

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, start = None, parser.pos
        if cls is ReduceOp and parser.parse_optional_punctuation("{"):
            name, _ = parser.parse_identifier(), parser.parse_optional_attr_dict()
            parser.parse_punctuation("}")
        operands = [*_parse_operands(parser, "ins"), *(outputs := _parse_operands(parser, "outs"))]
        if not outputs or len(operands) != 2 * len(outputs):
            parser.raise_error(f"{cls.name} needs as many ins as outs", start)
        parser.parse_keyword(cls.KEY)
        parser.parse_punctuation("=")
        axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        attributes = parser.parse_optional_attr_dict()
        if cls.name == "linalg.reduce" and name is None:
            region = _parse_body(parser)
        else:
            body = _Body(parser.ctx, operands)
            region = body.finish(body.add(name, body.block.args[::-1]) if name else body.inputs[0])
        return cls.create(
            operands=operands,
            result_types=[value.type for value in outputs if isa(value.type, TensorType)],
            properties={cls.KEY: DenseArrayBase.from_list(i64, axes)},
            attributes=attributes,
            regions=[region],
        )

    def print(self, printer: Printer) -> None:
        half = len(self.operands) // 2
        _print_operands(printer, self.operands[:half], self.operands[half:])
        printer.print_string(f" {self.KEY} = {list(self.axes)}")
        printer.print_op_attributes(self.attributes)
        if isinstance(self, ReduceOp):
            _print_body(printer, self.body)

    def verify_(self) -> None:
        if sorted([*self.axes, *self.others]) != [*range(self.rank)] or (
            self.others and self.KEY == "permutation"
        ):
            raise VerifyException(f"{list(self.axes)} does not suit tensors of rank {self.rank}")


@irdl_op_definition
class TransposeOp(_AxesOp):
    name = "linalg.transpose"
    KEY: ClassVar[str] = "permutation"
    permutation = prop_def(DenseArrayBase)

    def get_indexing_maps(self) -> ArrayAttr[AffineMapAttr]:
        return _maps(self.rank, [*map(self.axes.index, range(self.rank))], range(self.rank))


@irdl_op_definition
class BroadcastOp(_AxesOp):
    name = "linalg.broadcast"
    dimensions = prop_def(DenseArrayBase)

    def get_indexing_maps(self) -> ArrayAttr[AffineMapAttr]:
        return _maps(self.rank, self.others, range(self.rank))


@irdl_op_definition
class ReduceOp(_AxesOp):
    name = "linalg.reduce"
    dimensions = prop_def(DenseArrayBase)

    def get_indexing_maps(self) -> ArrayAttr[AffineMapAttr]:
        half = len(self.operands) // 2
        return _maps(self.rank, *[range(self.rank)] * half, *[self.others] * half)


LOOP_OPS = (ops.GenericOp, NamedOp, MapOp, _AxesOp)
"""Ops with `get_indexing_maps()`, and a `body` from an element of each operand to one of each result."""


class IndexOp(ops.IndexOp):
    """May stand in the body of any op that has loops."""

    def verify_(self) -> None:
        parent, dim = self.parent_op(), self.properties.get("dim")
        if (
            not isinstance(parent, LOOP_OPS)
            or not isa(dim, IntegerAttr)
            or self.result_types != (IndexType(),)
        ):
            raise VerifyException("it gives an index, and stands in the body of a linalg op")


_CHANGED = (
    IndexOp,
    GenericOp,
    MapOp,
    TransposeOp,
    BroadcastOp,
    ReduceOp,
    *map(_define_named, (*_NAMED.split(), *CONTRACTIONS)),
)
_OPS = {op.name: op for op in (*linalg.Linalg.operations, *_CHANGED)}
DIALECT = Dialect("linalg", list(_OPS.values()), [*linalg.Linalg.attributes, *_KEYWORDS.values()])
