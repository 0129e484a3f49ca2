"""Pipes between cores, and tt-lang's ops that say which cores use them."""

from __future__ import annotations

from itertools import product
from typing import NamedTuple, TypeAlias, cast

from xdsl.dialects.builtin import I64, IntegerAttr, StringAttr, UnitAttr, i1
from xdsl.ir import Attribute, Block, Data, Operation, Region, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, NoTerminator, Pure
from xdsl.utils.exceptions import VerifyException

Core: TypeAlias = tuple[int, int]
"""A column and a row."""


class Rectangle(NamedTuple):
    """Of cores, both corners included."""

    first: Core
    last: Core

    @property
    def cores(self) -> list[Core]:
        """Row by row."""
        columns, rows = (range(low, high + 1) for low, high in zip(*self, strict=True))
        return [(x, y) for y, x in product(rows, columns)]

    def __str__(self) -> str:
        return f"core {self.first}" if self.first == self.last else f"cores {self.first} to {self.last}"


class Pipe(NamedTuple):
    source: Core
    to: Rectangle
    net: int

    @property
    def sender(self) -> Rectangle:
        return Rectangle(self.source, self.source)

    def __str__(self) -> str:
        return "src({}, {}) dst({}, {}) to({}, {}) net {}".format(*self.source, *sum(self.to, ()), self.net)


def parse_pipe(parser: AttrParser) -> Pipe:
    def number() -> int:
        return parser.parse_integer(allow_boolean=False, allow_negative=False)

    def core(keyword: str) -> Core:
        parser.parse_keyword(keyword)
        with parser.in_parens():
            column = number()
            parser.parse_punctuation(",")
            return column, number()

    source, first, last = map(core, ("src", "dst", "to"))
    parser.parse_keyword("net")
    return Pipe(source, Rectangle(first, last), number())


@irdl_attr_definition
class PipeType(Data[Pipe], TypeAttribute):
    """`!ttl.pipe<src(1, 0) dst(0, 0) to(2, 1) net 0>`. Equal types are one pipe."""

    name = "ttl.pipe"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Pipe:
        with parser.in_angle_brackets():
            return parse_pipe(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


def _parse_type(parser: Parser) -> Attribute:
    parser.parse_punctuation(":")
    if not parser.parse_optional_punctuation("<"):
        return parser.parse_type()
    pipe = parse_pipe(parser)
    parser.parse_punctuation(">")
    return PipeType(pipe)


_CORNERS = ("srcX", "srcY", "dstStartX", "dstStartY", "dstEndX", "dstEndY", "pipeNetId")


@irdl_op_definition
class CreatePipeOp(IRDLOperation):
    """Names a pipe from one core to a rectangle of cores, both corners included. It stores nothing.

    %p = ttl.create_pipe src(1, 0) dst(0, 0) to(2, 1) net 0 {pipeNetName = "rows"} : P
    """

    name = "ttl.create_pipe"
    result = result_def(PipeType)
    net_name = opt_prop_def(StringAttr, prop_name="pipeNetName")
    is_collective = opt_prop_def(IntegerAttr | UnitAttr, prop_name="isCollective")
    # tt-lang's generic form repeats the type in these.
    srcX, srcY, dstStartX, dstStartY, dstEndX, dstEndY, pipeNetId = (
        opt_prop_def(IntegerAttr) for _ in _CORNERS
    )
    traits = traits_def(Pure())

    def __init__(self, pipe: Pipe, net_name: str | None = None) -> None:
        named = StringAttr(net_name) if net_name else None
        super().__init__(properties={"pipeNetName": named}, result_types=[PipeType(pipe)])

    @property
    def pipe(self) -> Pipe:
        return self.result.type.data

    @classmethod
    def parse(cls, parser: Parser) -> CreatePipeOp:
        start, op, given = parser.pos, cls(parse_pipe(parser)), parser.parse_optional_attr_dict()
        for key, value in given.items():
            (op.properties if key in ("pipeNetName", "isCollective") else op.attributes)[key] = value
        if (written := _parse_type(parser)) != op.result.type:
            parser.raise_error(f"the type is {written}, but the op says {op.pipe}", start)
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.pipe}")
        printer.print_op_attributes(self.properties | self.attributes, reserved_attr_names=_CORNERS)
        printer.print_string(f" : <{self.pipe}>")

    def verify_(self) -> None:
        if not self.pipe.to.cores:
            raise VerifyException(f"{self.pipe.to} are no rectangle: the smaller corner comes first")


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends the region of a guard or a scope, in the generic form.

    ttl.yield
    """

    name = "ttl.yield"
    traits = traits_def(IsTerminator())
    assembly_format = "attr-dict"


class ScopeOp(IRDLOperation):
    body = region_def()
    traits = traits_def(NoTerminator())

    @property
    def inner_ops(self) -> list[Operation]:
        return [op for body in self.body.blocks for op in body.ops if not isinstance(op, YieldOp)]

    def verify_(self) -> None:
        if len(self.body.blocks) > 1 or any(body.args for body in self.body.blocks):
            raise VerifyException("its region must be one block with no arguments")


def _parse_body(parser: Parser) -> Region:
    body = parser.parse_region()
    return body if body.blocks else Region(Block())


class GuardOp(ScopeOp):
    pipe = operand_def(PipeType)

    @property
    def cores(self) -> Rectangle:
        pipe = cast(PipeType, self.pipe.type).data
        return pipe.sender if isinstance(self, IfSourceOp) else pipe.to

    @classmethod
    def parse(cls, parser: Parser) -> GuardOp:
        pipe = parser.resolve_operand(parser.parse_unresolved_operand(), _parse_type(parser))
        return cls.create(operands=[pipe], regions=[_parse_body(parser)])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.pipe)
        printer.print_string(f" : <{cast(PipeType, self.pipe.type).data}> ")
        printer.print_region(self.body)


@irdl_op_definition
class IfSourceOp(GuardOp):
    """Runs its region on the pipe's source only.

    ttl.if_src %p : P { ... }
    """

    name = "ttl.if_src"


@irdl_op_definition
class IfDestinationOp(GuardOp):
    """Runs its region on the pipe's destinations only.

    ttl.if_dst %p : P { ... }
    """

    name = "ttl.if_dst"


@irdl_op_definition
class NetScopeOp(ScopeOp):
    """Runs its region on every core.

    ttl.pipenet_scope attributes {ttl.pipe_net_ids = [0], ttl.pipe_net_roles = [1]} { ... }
    """

    name = "ttl.pipenet_scope"

    @classmethod
    def parse(cls, parser: Parser) -> NetScopeOp:
        given = parser.parse_optional_attr_dict_with_keyword()
        return cls.create(attributes=dict(given.data) if given else {}, regions=[_parse_body(parser)])

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body)


class RoleOp(IRDLOperation):
    net = prop_def(IntegerAttr[I64], prop_name="pipe_net_id")
    result = result_def(i1)
    traits = traits_def(Pure())
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "attr-dict"


@irdl_op_definition
class IsSourceOp(RoleOp):
    """Whether this core is the source of a pipe of a net, which is all the module's pipes with that number.

    %0 = ttl.is_src {pipe_net_id = 0 : i64}
    """

    name = "ttl.is_src"


@irdl_op_definition
class IsDestinationOp(RoleOp):
    """Whether it is a destination of one.

    %0 = ttl.is_dst {pipe_net_id = 0 : i64}
    """

    name = "ttl.is_dst"


@irdl_op_definition
class IsActiveOp(RoleOp):
    """Whether it is either.

    %0 = ttl.is_active {pipe_net_id = 0 : i64}
    """

    name = "ttl.is_active"


PIPE_OPS = (
    CreatePipeOp,
    IfSourceOp,
    IfDestinationOp,
    NetScopeOp,
    YieldOp,
    IsSourceOp,
    IsDestinationOp,
    IsActiveOp,
)
