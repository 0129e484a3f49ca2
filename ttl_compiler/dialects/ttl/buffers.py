"""Ops that name a buffer, and acquire and release its blocks."""

from functools import lru_cache
from typing import Literal, TypeAlias, cast

from xdsl.dialects.builtin import I64, IndexType, IntegerAttr, TensorType, UnitAttr, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    TypeDirective,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.dialects.ttl.types import BufferType, tensor_type

Side: TypeAlias = Literal["producer", "consumer"]


@irdl_custom_directive
class Short(CustomDirective):
    """A buffer's type without its `!ttl.cb`, as MLIR prints a type that the op implies."""

    buffer: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        parsed = parser.parse_optional_type() or BufferType.new(BufferType.parse_parameters(parser))
        self.buffer.set(state, (parsed,))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        cast(BufferType, self.buffer.get(op)[0]).print_parameters(printer)


@lru_cache(maxsize=256)
def _count(value: int | None) -> IntegerAttr[I64] | None:
    return None if value is None else IntegerAttr(value, i64)


@irdl_op_definition
class BindOp(IRDLOperation):
    """Names a buffer of this core. Threads that bind one index share one buffer, which starts empty.

    %0 = ttl.bind_cb {cb_index = 1, block_count = 2} : <[2, 3], T, 2>
    """

    name = "ttl.bind_cb"
    cb_index = prop_def(IntegerAttr[IndexType])
    block_count = prop_def(IntegerAttr[I64])
    cb = result_def(BufferType)
    traits = traits_def(Pure())
    custom_directives = (Short,)
    assembly_format = (
        "` ` `{` `cb_index` `=` $cb_index `,` `block_count` `=` $block_count `}` attr-dict `:` "
        "custom<Short>(type($cb))"
    )

    def __init__(self, index: int, buffer: BufferType) -> None:
        properties = {"cb_index": IntegerAttr(index, IndexType()), "block_count": _count(buffer.block_count)}
        super().__init__(properties=properties, result_types=[buffer])

    @property
    def index(self) -> int:
        return self.cb_index.value.data

    def verify_(self) -> None:
        if self.index < 0:
            raise VerifyException(f"cb_index is {self.index}, but must not be negative")
        if (count := self.block_count.value.data) != self.cb.type.block_count:
            raise VerifyException(f"block_count is {count}, but the type says {self.cb.type.block_count}")


def buffer_index(cb: SSAValue) -> int:
    """The index that a buffer value was bound to."""
    if not isinstance(bind := cb.owner, BindOp):
        raise VerifyException("a buffer must come straight from ttl.bind_cb")
    return bind.index


class SyncOp(IRDLOperation):
    """An acquire or a release. It has no effect trait: dce would delete an unused read-only wait."""

    cb = operand_def(BufferType)
    num_tiles = opt_prop_def(IntegerAttr[I64])
    tile_offset = opt_prop_def(IntegerAttr[I64])
    irdl_options = (ParsePropInAttrDict(),)
    custom_directives = (Short,)

    @property
    def side(self) -> Side:
        return "producer" if isinstance(self, ReserveOp | PushOp) else "consumer"

    @property
    def buffer(self) -> int:
        """The buffer's index."""
        return self.end[0]

    @property
    def end(self) -> tuple[int, Side]:
        """The buffer's index, and which end of it this op works on."""
        # Every analysis asks this of every such op, so it is kept for as long as the operands stay.
        known: tuple[object, tuple[int, Side]] | None = getattr(self, "_end", None)
        if known is None or known[0] is not self._operands:
            known = self._operands, (buffer_index(self.cb), self.side)
            object.__setattr__(self, "_end", known)
        return known[1]

    @property
    def buffer_type(self) -> BufferType:
        return self.cb.type  # pyright: ignore[reportReturnType]

    @property
    def tiles(self) -> int:
        """`num_tiles`, or one block where it is absent."""
        return self.buffer_type.block_size if (count := self.num_tiles) is None else count.value.data

    @property
    def offset(self) -> int:
        """`tile_offset`, or 0 where it is absent."""
        return 0 if (count := self.tile_offset) is None else count.value.data

    @property
    def is_counted(self) -> bool:
        """Whether it has `num_tiles` or `tile_offset`, and so counts from the front of the FIFO."""
        return "num_tiles" in self.properties or "tile_offset" in self.properties

    def set_counts(self, num_tiles: int | None, tile_offset: int | None = None) -> None:
        for key, value in (("num_tiles", _count(num_tiles)), ("tile_offset", _count(tile_offset))):
            if value is None:
                self.properties.pop(key, None)
            else:
                self.properties[key] = value

    def verify_(self) -> None:
        buffer_index(self.cb)
        if not self.is_counted:
            return
        size = self.buffer_type.block_size
        for key, value in (("num_tiles", self.tiles), ("tile_offset", self.offset)):
            if value < 0 or value % size:
                raise VerifyException(f"{key} is {value}, but must count whole blocks of {size}")
        if self.tiles > (capacity := size * self.buffer_type.block_count):
            raise VerifyException(f"num_tiles is {self.tiles}, but block_count makes room for {capacity}")


class AcquireOp(SyncOp):
    """Names the next block of a buffer."""

    block = result_def(TensorType)
    wraps = opt_prop_def(UnitAttr)
    """The block may lie past the ring's end, so its address is taken modulo the ring."""
    assembly_format = "$cb attr-dict `:` custom<Short>(type($cb)) `->` type($block)"

    def __init__(self, cb: SSAValue, num_tiles: int | None = None, tile_offset: int | None = None) -> None:
        super().__init__(
            operands=[cb],
            properties={"num_tiles": _count(num_tiles), "tile_offset": _count(tile_offset)},
            result_types=[cast(BufferType, cb.type).block_type()],
        )

    @property
    def is_wide(self) -> bool:
        """Whether this is tt-lang's coalesced form: one result for a row of blocks, cut up by slices."""
        return self.is_counted and tensor_type(self.block).get_shape() != self.buffer_type.shape

    def verify_(self) -> None:
        super().verify_()
        buffer, block = self.buffer_type, tensor_type(self.block)
        row = (*buffer.shape[:-1], buffer.shape[-1] * (self.tiles // buffer.block_size))
        if not buffer.holds(block) and (block != TensorType(buffer.element, row) or self.offset):
            raise VerifyException(f"the result is {block}, but a block is {buffer.block_type()}")
        if self.is_counted and 0 < self.tiles <= self.offset:
            raise VerifyException(f"the block at tile_offset {self.offset} is beyond num_tiles {self.tiles}")


class ReleaseOp(SyncOp):
    """Ends a held block, or with `num_tiles` the oldest ones."""

    assembly_format = "$cb attr-dict `:` custom<Short>(type($cb))"

    def __init__(self, cb: SSAValue, num_tiles: int | None = None) -> None:
        # IRDL's constructor would take several times as long, to check what the signature says already.
        Operation.__init__(self, operands=[cb])
        self.set_counts(num_tiles)

    def verify_(self) -> None:
        super().verify_()
        if self.offset:
            raise VerifyException(f"tile_offset is {self.offset}, but a release starts at the front")


@irdl_op_definition
class ReserveOp(AcquireOp):
    """Blocks until a slot is free, and gives it. Its contents are undefined.

    %1 = ttl.cb_reserve %0 : <[2, 3], T, 2> -> B
    """

    name = "ttl.cb_reserve"


@irdl_op_definition
class PushOp(ReleaseOp):
    """Hands a reserved block to the consumer, who gets blocks in reserve order.

    ttl.cb_push %0 : <[2, 3], T, 2>
    """

    name = "ttl.cb_push"


@irdl_op_definition
class WaitOp(AcquireOp):
    """Blocks until the next block has been pushed, and gives it.

    %1 = ttl.cb_wait %0 {num_tiles = 12 : i64, tile_offset = 6 : i64} : <[2, 3], T, 2> -> B
    """

    name = "ttl.cb_wait"


@irdl_op_definition
class PopOp(ReleaseOp):
    """Frees a waited block.

    ttl.cb_pop %0 {num_tiles = 12 : i64} : <[2, 3], T, 2>
    """

    name = "ttl.cb_pop"


ACQUIRES: dict[Side, type[AcquireOp]] = {"producer": ReserveOp, "consumer": WaitOp}
RELEASES: dict[Side, type[ReleaseOp]] = {"producer": PushOp, "consumer": PopOp}


@irdl_op_definition
class AttachOp(IRDLOperation):
    """The identity. tt-lang prints one after each acquire.

    %2 = ttl.attach_cb %1, %0 : (B, !ttl.cb<[2, 3], T, 2>) -> B
    """

    name = "ttl.attach_cb"
    block = operand_def(TensorType)
    cb = operand_def(BufferType)
    result = result_def(TensorType)
    traits = traits_def(Pure())
    assembly_format = "$block `,` $cb attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        given: Attribute = self.block.type
        if self.result.type != given:
            raise VerifyException(f"the result is {self.result.type}, but the block is {given}")
