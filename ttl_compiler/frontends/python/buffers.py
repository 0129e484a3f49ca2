"""Buffers, and the copies that fill and drain their blocks."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, StringAttr, f32
from xdsl.ir import Operation, SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.debugging import described
from ttl_compiler.dialects.ttl.marks import NAME
from ttl_compiler.frontends.python.blocks import Block, block_from, kind_of, shape_from, tiles_of
from ttl_compiler.frontends.python.building import Site, builder, hinted
from ttl_compiler.frontends.python.pipes import Pipe
from ttl_compiler.frontends.python.scalars import Dynamic, Float, Integer, index, known, single
from ttl_compiler.frontends.python.tensors import Slice, Tensor, tile_type
from ttl_compiler.limits import MAX_BLOCK_COUNT


class Buffer:
    """What `make_dataflow_buffer_like` gives."""

    def __init__(self, like: Tensor, shape: Sequence[int], block_count: int, number: int, site: Site) -> None:
        self.shape, self.block_count, self.dtype = shape_from(shape), operator.index(block_count), like.dtype
        if not 1 <= self.block_count <= MAX_BLOCK_COUNT:
            raise ValueError(f"block_count is {block_count}, but must be 1 to {MAX_BLOCK_COUNT}")
        self._type = ttl.BufferType.of(
            tiles_of(self.shape), tile_type(like.format, like.name), self.block_count
        )
        self._number, self._site = number, site
        self.name: str | None = None

    def __repr__(self) -> str:
        return described(self._type)

    def wait(self, name: str | None = None) -> Block:
        return Block(hinted(builder().value(ttl.WaitOp(self._bound())), name or ""), self.shape, self)

    def reserve(self, name: str | None = None) -> Block:
        return Block(
            hinted(builder().value(ttl.ReserveOp(self._bound())), name or ""), self.shape, self, True
        )

    def push(self) -> None:
        builder().add(ttl.PushOp(self._bound()))

    def pop(self) -> None:
        builder().add(ttl.PopOp(self._bound()))

    def release(self, block: Block) -> None:
        build = builder()
        build.released[build.add((ttl.PushOp if block.is_reserved else ttl.PopOp)(self._bound()))] = (
            block.value
        )

    def _bound(self) -> SSAValue:
        def bind() -> Operation:
            op = ttl.BindOp(self._number, self._type)
            op.location = self._site.location
            if self.name:
                op.attributes[NAME] = StringAttr(self.name)
                hinted(op.cb, self.name)
            return op

        return builder().declared(self, bind)


@dataclass(eq=False)
class Transfer(Dynamic):
    handle: SSAValue | None
    """None where only some paths have made it. It is then waited for as soon as it has started."""

    def wait(self) -> None:
        if self.handle:
            builder().add(ttl.TransferWaitOp(self.handle))


def copy(src: object, dst: object) -> Transfer:
    """Starts a copy between a block and a slice of a tensor, a pipe or another block."""
    build = builder()
    if build.is_compute:
        raise build.error("ttl.copy needs a data-movement thread")
    block, other = (dst, src) if isinstance(dst, Block) else (src, dst)
    if not isinstance(block, Block) or not isinstance(other, Slice | Block | Pipe):
        raise TypeError(
            f"ttl.copy takes a block and a slice such as x[0, 0], not {kind_of(src)} and {kind_of(dst)}"
        )
    if block is dst and not block.is_reserved:
        raise TypeError("only a block from reserve() can be copied into")
    if isinstance(other, Pipe):
        end = other.create().result
    elif (given := other.tensor.format if isinstance(other, Slice) else other.format) != block.format:
        raise TypeError(f"a copy cannot convert between {given} and {block.format}: the compute thread can")
    else:
        end = other.view(tiles_of(block.shape)) if isinstance(other, Slice) else other.value
    return Transfer(build.value(ttl.CopyOp(*((end, block.value) if block is dst else (block.value, end)))))


def raw_element_read(block: Block, *coords: Integer) -> Float:
    """One element of a block. The last two coordinates count elements, not tiles."""
    build, place = builder(), _place(block, coords)
    value = build.value(ttl.ElementReadOp(block.value, place))
    return Float(value if value.type == f32 else build.value(arith.ExtFOp(value, f32)), is_data=True)


def raw_element_write(block: Block, *coords_and_value: Any) -> None:
    *coords, number = coords_and_value
    build, place, value = builder(), _place(block, coords), single(known(number))
    if (element := ttl.FLOAT_TYPES[block.format]) != f32:
        value = build.value(arith.TruncFOp(value, cast(AnyFloat, element)))
    build.add(ttl.ElementWriteOp(block.value, place, value))


def _place(block: Block, coords: Sequence[Any]) -> list[SSAValue]:
    if builder().is_compute or block_from(block).format not in ttl.FLOAT_TYPES:
        raise TypeError("single elements are for data-movement threads, and blocks of bf16, f16 or f32")
    place = [*map(known, coords)]
    if len(place) != len(block.shape) or not all(isinstance(part, Integer) for part in place):
        raise TypeError(
            f"an element of a block of shape {block.shape} has {len(block.shape)} integer indices"
        )
    return [*map(index, [0] * (len(tiles_of(block.shape)) - len(place)) + place)]
