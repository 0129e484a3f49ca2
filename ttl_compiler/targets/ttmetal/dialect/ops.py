"""The ops: a few that declare things, and a call for each function of the API."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar, Self

from xdsl.dialects.builtin import I64, IndexType, IntegerAttr, StringAttr, UnitAttr, f32, i1, i64
from xdsl.ir import Attribute, Operation, OpTraits, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.debugging import FormattedOp
from ttl_compiler.formats import TILED, DType, listed
from ttl_compiler.targets.ttmetal.dialect.api import FUNCTIONS, Function
from ttl_compiler.tensors import tile_bytes


@irdl_attr_definition
class BufferType(ParametrizedAttribute, TypeAttribute):
    name = "ttkernel.cb"


@irdl_attr_definition
class AccessorType(ParametrizedAttribute, TypeAttribute):
    name = "ttkernel.accessor"


@irdl_attr_definition
class NocAddressType(ParametrizedAttribute, TypeAttribute):
    name = "ttkernel.noc_address"


@irdl_attr_definition
class PipeType(ParametrizedAttribute, TypeAttribute):
    name = "ttkernel.pipe"


@irdl_attr_definition
class CounterType(ParametrizedAttribute, TypeAttribute):
    name = "ttkernel.counter"


_TYPES: dict[str, Attribute] = {
    "b": BufferType(),
    "t": AccessorType(),
    "n": NocAddressType(),
    "p": PipeType(),
    "k": CounterType(),
    "i": IndexType(),
    "c": i1,
    "f": f32,
    "h": f32,
}


@irdl_op_definition
class BufferOp(IRDLOperation):
    """Names a circular buffer. Threads that give one index share it.

    %x_buf = ttkernel.buffer "x_buf" {index = 0 : i64, tiles = 4 : i64, dtype = "bf16"}
    """

    name = "ttkernel.buffer"
    label = prop_def(StringAttr)
    index = prop_def(IntegerAttr[I64])
    tiles = prop_def(IntegerAttr[I64])
    dtype = prop_def(StringAttr)
    direct = opt_prop_def(UnitAttr)
    """Its f32 tiles are unpacked straight to DST, with every bit. The FPU cannot read them."""
    scratch = opt_prop_def(IntegerAttr[I64])
    """The tiles of a block, for an intermediate that has no place of its own yet."""
    cb = result_def(BufferType)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$label attr-dict"

    def __init__(
        self, label: str, index: int, tiles: int, dtype: DType, *, direct: bool, scratch: int | None = None
    ) -> None:
        properties = {
            "label": StringAttr(label),
            "index": IntegerAttr(index, i64),
            "tiles": IntegerAttr(tiles, i64),
            "dtype": StringAttr(dtype),
            "direct": UnitAttr() if direct else None,
            "scratch": None if scratch is None else IntegerAttr(scratch, i64),
        }
        super().__init__(properties=properties, result_types=[BufferType()])

    @staticmethod
    def of(value: SSAValue) -> BufferOp:
        if not isinstance(value.owner, BufferOp):
            raise VerifyException("a buffer must come straight from ttkernel.buffer")
        return value.owner

    @property
    def format(self) -> tuple[DType, bool]:
        """What the unpacker must be set to: the type, and whether it is `direct`."""
        return self.dtype.data, self.direct is not None

    @property
    def bytes(self) -> int:
        return self.tiles.value.data * tile_bytes(self.format[0])

    def resize(self, tiles: int) -> None:
        """Makes a scratch buffer one block of `tiles`."""
        self.tiles = self.scratch = IntegerAttr(tiles, i64)

    def verify_(self) -> None:
        if self.dtype.data not in TILED:
            raise VerifyException(f"the dtype is {self.dtype.data}, but must be {listed(TILED, 'or')}")


@irdl_op_definition
class AccessorOp(IRDLOperation):
    """Addresses the pages of a tensor, which is given by its global index.

    %x = ttkernel.accessor "x" at %address {tensor = 0 : i64}
    """

    name = "ttkernel.accessor"
    label = prop_def(StringAttr)
    tensor = prop_def(IntegerAttr[I64])
    address = operand_def(IndexType)
    accessor = result_def(AccessorType)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$label `at` $address attr-dict"

    def __init__(self, label: str, tensor: int, address: SSAValue) -> None:
        properties = {"label": StringAttr(label), "tensor": IntegerAttr(tensor, i64)}
        super().__init__(operands=[address], properties=properties, result_types=[AccessorType()])


@irdl_op_definition
class PipeOp(IRDLOperation):
    """A pipe, with the first semaphore that counts its posts and the one that says that a block has arrived.

    With `multicast`, all destinations receive at one address, and share a semaphore on the source.

    %rows = ttkernel.pipe "rows" posts %c1 arrival %c2 {route = !ttl.pipe<...>, multicast}
    """

    name = "ttkernel.pipe"
    label = prop_def(StringAttr)
    route = prop_def(ttl.PipeType)
    multicast = opt_prop_def(UnitAttr)
    posts = operand_def(IndexType)
    arrival = operand_def(IndexType)
    pipe = result_def(PipeType)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$label `posts` $posts `arrival` $arrival attr-dict"

    def __init__(
        self, label: str, route: Attribute, posts: SSAValue, arrival: SSAValue, *, multicast: bool
    ) -> None:
        properties = {
            "label": StringAttr(label),
            "route": route,
            "multicast": UnitAttr() if multicast else None,
        }
        super().__init__(operands=[posts, arrival], properties=properties, result_types=[PipeType()])


@irdl_op_definition
class CounterOp(IRDLOperation):
    """A variable that starts at 0, for `take_turn` and `gather_element`.

    %sends = ttkernel.counter
    """

    name = "ttkernel.counter"
    counter = result_def(CounterType)
    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[CounterType()])


@irdl_op_definition
class FloatOp(IRDLOperation):
    """The float with these 32 bits.

    %alpha = ttkernel.float %bits
    """

    name = "ttkernel.float"
    bits = operand_def(IndexType)
    result = result_def(f32)
    assembly_format = "$bits attr-dict"

    def __init__(self, bits: SSAValue) -> None:
        super().__init__(operands=[bits], result_types=[f32])


@irdl_op_definition
class ZoneOp(IRDLOperation):
    """Opens or closes a zone of the device profiler. The zones of a block nest.

    ttkernel.zone "ttl_load" {is_end}
    """

    name = "ttkernel.zone"
    label = prop_def(StringAttr)
    is_end = opt_prop_def(UnitAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$label attr-dict"

    def __init__(self, label: str, *, is_end: bool) -> None:
        super().__init__(properties={"label": StringAttr(label), "is_end": UnitAttr() if is_end else None})


@irdl_op_definition
class PrintOp(FormattedOp):
    """`DPRINT`. The compute kernel runs on three processors, of which only the unpacker's prints.

    ttkernel.print "core {}\\n"(%0) : (index)
    """

    name = "ttkernel.print"


_template = lru_cache(maxsize=256)(StringAttr)


class CallOp(Operation):
    """A call of the function that gives the op its name. The table types it, so no types are written.

    ttkernel.add_tiles_bcast<"BroadcastType::ROW">(%a_buf, %b_buf, %i, %j, %slot)
    """

    function: ClassVar[Function]
    traits: ClassVar[OpTraits] = OpTraits(tuple)

    @classmethod
    def of(cls, operands: Sequence[SSAValue], template: str = "") -> Self:
        """With no `template`, the function gets its first."""
        template = template or cls.function.templates[0]
        return cls(
            operands=operands,
            result_types=[_TYPES[kind] for kind in cls.function.result],
            properties={"template": _template(template)} if template else {},
        )

    @property
    def template(self) -> str:
        found = self.properties.get("template")
        return found.data if isinstance(found, StringAttr) else ""

    @property
    def buffers(self) -> list[SSAValue]:
        return [value for value in self.operands if isinstance(value.type, BufferType)]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        template = ""
        if parser.parse_optional_punctuation("<"):
            template = parser.parse_str_literal()
            parser.parse_punctuation(">")
        named = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_unresolved_operand)
        types = [_TYPES[kind] for kind in cls.function.parameters]
        return cls.of(parser.resolve_operands(named, types, parser.pos), template)

    def print(self, printer: Printer) -> None:
        if self.template:
            printer.print_string(f'<"{self.template}">')
        with printer.in_parens():
            printer.print_list(self.operands, printer.print_ssa_value)

    def verify_(self) -> None:
        function = self.function
        for role, values, kinds in (
            ("operands", self.operands, function.parameters),
            ("results", self.results, function.result),
        ):
            wanted = [_TYPES[kind] for kind in kinds]
            if [value.type for value in values] != wanted:
                raise VerifyException(f"its {role} must be ({', '.join(map(str, wanted))})")
        if self.template not in function.templates:
            raise VerifyException(f'"{self.template}" is not one of its template arguments')
        for buffer in self.buffers:
            BufferOp.of(buffer)


CALLS: dict[str, type[CallOp]] = {
    name: type(name, (CallOp,), {"name": f"ttkernel.{name}", "function": function})
    for name, function in FUNCTIONS.items()
}


def is_call(op: Operation | None, *names: str) -> bool:
    return isinstance(op, CallOp) and op.function.name in names
