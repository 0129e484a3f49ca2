"""The types and attributes of TTL, with the two that it borrows from `ttcore` and `ttkernel`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar, TypeAlias, cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, IntAttr, NoneAttr, StringAttr, TensorType
from xdsl.ir import Attribute, Data, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.formats import ELEMENTS, FLOATS, FORMATS, DType, listed
from ttl_compiler.integers import ceil_div
from ttl_compiler.limits import MAX_BLOCK_COUNT, MAX_RANK
from ttl_compiler.tensors import TILE_HEIGHTS, TILE_SIDE, Memory, Shape, TensorSpec, tile_bytes

Tensor: TypeAlias = TensorType[Attribute]

FLOAT_TYPES: dict[DType, Attribute] = {name: getattr(builtin, name) for name in FLOATS}
_DTYPES: dict[type[Attribute], DType] = {type(attr): name for name, attr in FLOAT_TYPES.items()}


@irdl_attr_definition
class PackedType(Data[DType], TypeAttribute):
    """`!ttcore.element<bfp8>`: a block float or an integer, which come only in tiles."""

    name = "ttcore.element"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> DType:
        with parser.in_angle_brackets():
            return parse_choice(parser, [name for name in ELEMENTS if name not in FLOATS])

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


ELEMENT_TYPES = {name: FLOAT_TYPES.get(name) or PackedType(name) for name in ELEMENTS}
_IN_TILE = {FORMATS[name].in_tile or name: name for name in ELEMENTS}
_size = lru_cache(maxsize=256)(IntAttr[int])


def _sizes(values: Sequence[int]) -> ArrayAttr[IntAttr]:
    return ArrayAttr(map(_size, values))


def _parse_sizes(parser: AttrParser) -> ArrayAttr[IntAttr]:
    return _sizes(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: _parse_size(parser)))


def _parse_size(parser: AttrParser) -> int:
    return parser.parse_integer(allow_boolean=False, allow_negative=False)


def _parse_open(parser: AttrParser) -> int:
    return DYNAMIC_INDEX if parser.parse_optional_punctuation("?") else _parse_size(parser)


def _parse_key(parser: AttrParser, key: str, *, first: bool = False) -> None:
    if not first:
        parser.parse_punctuation(",")
    parser.parse_keyword(key)
    parser.parse_punctuation("=")


@irdl_attr_definition
class TileType(ParametrizedAttribute, TypeAttribute):
    """`!ttcore.tile<32x32, bf16>`: 32 rows by 32 columns. A block on an AICore may have shorter ones."""

    name = "ttcore.tile"
    element: Attribute
    rows: IntAttr
    columns: IntAttr

    def __init__(self, element: Attribute, shape: tuple[int, int] = (TILE_SIDE, TILE_SIDE)) -> None:
        super().__init__(element, *map(_size, shape))

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.data, self.columns.data

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        start = parser.pos
        with parser.in_angle_brackets():
            rows = parser.parse_shape_dimension(allow_dynamic=False)
            parser.parse_shape_delimiter()
            columns = parser.parse_shape_dimension(allow_dynamic=False)
            parser.parse_punctuation(",")
            element = parser.parse_identifier()
        if problem := _tile_problem(rows, columns, element):
            parser.raise_error(problem, start)
        return [ELEMENT_TYPES[_IN_TILE[element]], _size(rows), _size(columns)]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.rows.data}x{self.columns.data}, {self._spelling}>")

    def verify(self) -> None:
        if problem := _tile_problem(*self.shape, self._spelling):
            raise VerifyException(problem)

    @property
    def _spelling(self) -> str:
        name = self.element.data if isinstance(self.element, PackedType) else _DTYPES.get(type(self.element))
        return FORMATS[name].in_tile or name if name else str(self.element)


def _tile_problem(rows: int, columns: int, element: object) -> str | None:
    if rows in TILE_HEIGHTS and columns == TILE_SIDE and element in _IN_TILE:
        return None
    return f"tiles of {rows}x{columns} {element} are not supported: only 32x32 {listed(tuple(_IN_TILE))} are"


@irdl_attr_definition
class BufferType(ParametrizedAttribute, TypeAttribute):
    """`!ttl.cb<[2, 3], T, 2>`: a FIFO that holds 2 blocks of 2x3 tiles. Flat kernels have plain elements."""

    name = "ttl.cb"
    sizes: ArrayAttr[IntAttr]
    element: Attribute
    count: IntAttr

    @staticmethod
    def of(shape: Sequence[int], element: Attribute, block_count: int) -> BufferType:
        return BufferType(_sizes(shape), element, IntAttr(block_count))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple([size.data for size in self.sizes.data])

    @property
    def block_count(self) -> int:
        return self.count.data

    @property
    def block_size(self) -> int:
        """Tiles in one block, or elements where it has no tiles. The unit of `num_tiles`."""
        return math.prod([size.data for size in self.sizes.data])

    @property
    def block_bytes(self) -> int:
        dtype = dtype_of(self.element)
        if isinstance(self.element, TileType):
            return self.block_size * tile_bytes(dtype) * self.element.rows.data // TILE_SIDE
        return self.block_size * FORMATS[dtype].bytes

    def block_type(self) -> Tensor:
        return TensorType(self.element, self.shape)

    def holds(self, block: Tensor) -> bool:
        """Whether `block` has the shape and elements of this buffer's blocks."""
        return block.element_type == self.element and block.get_shape() == self.shape

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            sizes = _parse_sizes(parser)
            parser.parse_punctuation(",")
            element = parser.parse_type()
            parser.parse_punctuation(",")
            return [sizes, element, IntAttr(_parse_size(parser))]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{list(self.shape)}, ")
        printer.print_attribute(self.element)
        printer.print_string(f", {self.block_count}>")

    def verify(self) -> None:
        check_block(self.shape, self.element)
        if not 1 <= self.block_count <= MAX_BLOCK_COUNT:
            raise VerifyException(f"block_count is {self.block_count}, but must be 1 to {MAX_BLOCK_COUNT}")


def check_block(shape: Sequence[int], element: Attribute) -> None:
    """Raise unless a block can have this shape and these elements."""
    if not shape or len(shape) > MAX_RANK or min(shape) < 1:
        raise VerifyException(f"a block has 1 to {MAX_RANK} fixed sizes of at least 1, not {list(shape)}")
    if isinstance(element, TileType):
        if len(shape) < 2:
            raise VerifyException(f"a block of tiles of rank 1 is not supported: write [1, {shape[0]}]")
    elif type(element) not in _DTYPES:
        raise VerifyException(f"blocks of {element} are not supported")


def parse_choice(parser: AttrParser, choices: Sequence[str]) -> str:
    for choice in choices:
        if parser.parse_optional_keyword(choice):
            return choice
    parser.raise_error(f"expected {' or '.join(choices)}")


class _Keyword(Data[str]):
    choices: ClassVar[tuple[str, ...]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parse_choice(parser, cls.choices)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class TransferType(_Keyword, TypeAttribute):
    """`!ttl.transfer_handle<read>`: a copy in flight, into a block (`read`) or out of one (`write`).

    That of a receive from a pipe has no direction.
    """

    name = "ttl.transfer_handle"
    choices = "read", "write"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        if not parser.parse_optional_punctuation("<"):
            return ""
        direction = parse_choice(parser, cls.choices)
        parser.parse_punctuation(">")
        return direction

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data and f"<{self.data}>")


RECEIPT = TransferType("")


@irdl_attr_definition
class ThreadAttr(_Keyword):
    """`#ttkernel.thread<noc>`: whether a thread copies (`noc`) or does arithmetic (`compute`)."""

    name = "ttkernel.thread"
    choices = "noc", "compute"


_MEMORIES: dict[str, Memory] = {
    "interleaved": "dram",
    "l1_interleaved": "l1",
    "single_bank": "l1",
    "height_sharded": "height_sharded",
    "width_sharded": "width_sharded",
    "block_sharded": "block_sharded",
}
"""tt-lang prints `buffer = l1` for every tensor, so the second name is ours."""


@irdl_attr_definition
class LayoutAttr(ParametrizedAttribute):
    """`#ttl.layout<shape = [50, 70], ...>`: marks a tensor in device memory and gives its logical shape."""

    name = "ttl.layout"
    sizes: ArrayAttr[IntAttr]
    element: Attribute
    buffer: StringAttr
    grid: ArrayAttr[IntAttr]
    spelling: StringAttr
    """Of `memory`."""

    def __init__(
        self,
        sizes: ArrayAttr[IntAttr],
        element: Attribute,
        buffer: StringAttr,
        grid: ArrayAttr[IntAttr],
        memory: Memory = "dram",
    ) -> None:
        spelling = next(key for key, value in _MEMORIES.items() if value == memory)
        super().__init__(sizes, element, buffer, grid, StringAttr(spelling))

    @property
    def memory(self) -> Memory:
        return _MEMORIES[self.spelling.data]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(size.data for size in self.sizes.data)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            _parse_key(parser, "shape", first=True)
            sizes = _sizes(
                parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: _parse_open(parser))
            )
            _parse_key(parser, "element_type")
            element = parser.parse_type()
            _parse_key(parser, "buffer")
            buffer = StringAttr(parser.parse_identifier())
            _parse_key(parser, "grid")
            grid = _parse_sizes(parser)
            _parse_key(parser, "memory")
            memory = StringAttr(parse_choice(parser, list(_MEMORIES)))
        return [sizes, element, buffer, grid, memory]

    def print_parameters(self, printer: Printer) -> None:
        sizes = ", ".join("?" if size is None else str(size) for size in open_shape(self.shape))
        printer.print_string(f"<shape = [{sizes}], element_type = ")
        printer.print_attribute(self.element)
        grid = [size.data for size in self.grid]
        printer.print_string(f", buffer = {self.buffer.data}, grid = {grid}, memory = {self.spelling.data}>")


@irdl_attr_definition
class FlatAttr(ParametrizedAttribute):
    """`#ttl.flat<name = "add", align = 16, tile_length = 8192, length = 1999>`: marks a flat kernel.

    Cores start at multiples of `align` elements. `length` is left out where it is known only at launch.
    """

    name = "ttl.flat"
    kernel_name: StringAttr
    align: IntAttr
    tile_length: IntAttr
    length: IntAttr | NoneAttr

    @staticmethod
    def of(name: str, align: int, tile_length: int, length: int | None) -> FlatAttr:
        total = NoneAttr() if length is None else IntAttr(length)
        return FlatAttr(StringAttr(name), IntAttr(align), IntAttr(tile_length), total)

    @property
    def total_length(self) -> int | None:
        return None if isinstance(self.length, NoneAttr) else self.length.data

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            _parse_key(parser, "name", first=True)
            parameters: list[Attribute] = [StringAttr(parser.parse_str_literal())]
            for key in ("align", "tile_length"):
                _parse_key(parser, key)
                parameters.append(IntAttr(_parse_size(parser)))
            if not parser.parse_optional_punctuation(","):
                return [*parameters, NoneAttr()]
            _parse_key(parser, "length", first=True)
            return [*parameters, IntAttr(_parse_size(parser))]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string("<name = ")
        printer.print_attribute(self.kernel_name)
        printer.print_string(f", align = {self.align.data}, tile_length = {self.tile_length.data}")
        printer.print_string(">" if self.total_length is None else f", length = {self.total_length}>")

    def verify(self) -> None:
        if self.align.data < 1 or self.tile_length.data < 1 or self.tile_length.data % self.align.data:
            raise VerifyException("tile_length must be a positive multiple of align")


def tensor_type(value: SSAValue) -> Tensor:
    """The type of a value that is known to be a block or a tensor."""
    found = cast(Tensor, value.type)
    assert isinstance(found, TensorType)
    return found


def shape_of(value: SSAValue) -> tuple[int, ...]:
    """The shape of a block or tensor; the last two sizes count tiles where it has them."""
    return tensor_type(value).get_shape()


def dtype_of(of: Attribute | SSAValue) -> DType:
    """The element type inside a value, a tensor, a buffer or a tile."""
    inner: Attribute = of.type if isinstance(of, SSAValue) else of
    if isinstance(inner, TensorType):
        inner = cast(Tensor, inner).element_type
    while isinstance(inner, BufferType | TileType):
        inner = inner.element
    if isinstance(inner, PackedType):
        return inner.data
    if type(inner) not in _DTYPES:
        raise VerifyException(f"elements of {inner} are not supported: only {listed(FLOATS)} are")
    return _DTYPES[type(inner)]


def in_elements(sizes: Sequence[int], element: Attribute) -> tuple[int, ...]:
    """Sizes or starts of a block or tensor of `element`, counted in numbers and not in tiles."""
    if not isinstance(element, TileType):
        return tuple(sizes)
    return *sizes[:-2], sizes[-2] * element.rows.data, sizes[-1] * element.columns.data


def element_shape(block: SSAValue) -> tuple[int, ...]:
    return in_elements(shape_of(block), tensor_type(block).element_type)


def open_shape(sizes: Sequence[int]) -> Shape:
    """MLIR's sizes, with None for those known only at launch."""
    return tuple(None if size == DYNAMIC_INDEX else size for size in sizes)


def in_tiles(sizes: Sequence[int]) -> tuple[int, ...]:
    """The shape of the type of a tensor whose layout has these sizes."""
    return *sizes[:-2], *(size if size == DYNAMIC_INDEX else ceil_div(size, TILE_SIDE) for size in sizes[-2:])


def type_of(spec: TensorSpec) -> Tensor:
    return TensorType(
        ELEMENT_TYPES[spec.dtype], [DYNAMIC_INDEX if size is None else size for size in spec.shape]
    )
