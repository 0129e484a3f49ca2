"""Blocks, and the arithmetic that their operators stand for."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from ttl_compiler import floats
from ttl_compiler.dialects import ttl
from ttl_compiler.formats import BLOCK_FLOATS, FORMATS, INTEGERS, DType
from ttl_compiler.frontends.python.building import builder
from ttl_compiler.frontends.python.scalars import Dynamic, Float, Int, known, single
from ttl_compiler.frontends.python.tensors import DataType, tile_type
from ttl_compiler.integers import row_major

Number: TypeAlias = Int | Float | int | float


def tiles_of(shape: Sequence[int]) -> tuple[int, ...]:
    """The shape in the IR. It has two axes or more, and no 1 in front that can be left out."""
    start = next((axis for axis, size in enumerate(shape[:-2]) if size > 1), max(len(shape) - 2, 0))
    return (1,) * (2 - len(shape)) + tuple(shape[start:])


def shape_from(sizes: Any) -> tuple[int, ...]:
    shape = tuple(map(operator.index, sizes))
    if min(shape, default=1) < 1:
        raise ValueError(f"the shape of a block is {shape}, but each size must be at least 1")
    return shape


@dataclass(eq=False, repr=False)
class Block(Dynamic):
    value: SSAValue
    shape: tuple[int, ...]
    """In tiles."""
    buffer: Any = None
    """Where it was acquired. That may depend on the path taken."""
    is_reserved: bool = False
    is_loose: bool = False
    """It comes from fills with no `dtype`, and is f32 until it meets a block that has one."""
    stretches: frozenset[int] = frozenset()
    """The axes, counted from the end, of a broadcast with no shape. It takes that of the block it meets."""

    @property
    def format(self) -> DType:
        return ttl.dtype_of(self.value)

    @property
    def dtype(self) -> DataType:
        return DataType("bfloat16" if self.is_loose else str(FORMATS[self.format].ttnn))

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        raise TypeError("a block has no text: give it to print() as an argument of its own")

    def __getitem__(self, key: object) -> None:
        raise TypeError("a block cannot be indexed")

    def to(self, dtype: DType) -> SSAValue:
        """Its value in that type."""
        if dtype == self.format:
            return self.value
        tile = tile_type(dtype, "the type")
        if self.is_loose and isinstance(fill := self.value.owner, ttl.FillOp):
            return computed(ttl.FillOp(fill.value.value.data, TensorType(tile, tiles_of(self.shape))))
        if dtype in INTEGERS or self.format in INTEGERS:
            raise TypeError(f"a block of {self.format} becomes one of {dtype} only by ttl.typecast")
        return computed(ttl.TypecastOp(self.value, tile))

    def like(self, value: SSAValue, shape: Sequence[int] | None = None) -> Block:
        """A computed block that stays loose if this one is."""
        if shape is None:
            return Block(value, self.shape, is_loose=self.is_loose, stretches=self.stretches)
        return Block(value, tuple(shape), is_loose=self.is_loose)

    def stretched(self, other: Sequence[int]) -> Block:
        """With its tiles repeated to the sizes of `other`, along the axes that stretch."""
        axes = range(-len(self.shape), 0)
        grown = {n for n in self.stretches if -n <= len(other) and 1 == self.shape[n] < other[n]}
        if not grown:
            return self
        strides = [row_major(self.shape)[n] * (n not in grown) for n in axes]
        made = self.rearranged([other[n] if n in grown else self.shape[n] for n in axes], strides)
        return replace(made, stretches=self.stretches - grown)

    def rearranged(self, shape: Sequence[int], strides: Sequence[int] | None = None, first: int = 0) -> Block:
        """With no `strides`, the same tiles in the same order."""
        tiles = tiles_of(shape)
        if strides is None and tiles == tiles_of(self.shape):
            return self.like(self.value, shape)
        steps = (0, 0, *(row_major(shape) if strides is None else strides))[-len(tiles) :]
        return self.like(computed(ttl.RearrangeOp(self.value, tiles, steps, first)), shape)

    def store(self, value: Block, acc: bool = False) -> None:
        if not self.is_reserved:
            raise TypeError("only a block from reserve() can be stored into")
        if not isinstance(value, Block):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise TypeError(
                f"store() takes a block, not {kind_of(value)}: ttl.block.fill makes one from a number"
            )
        value = value.stretched(self.shape)
        if [size for size in value.shape if size > 1] == [size for size in self.shape if size > 1]:
            value = value.rearranged(self.shape) if len(value.shape) != len(self.shape) else value
        if tiles_of(value.shape) != tiles_of(self.shape):
            raise ValueError(f"the value has the shape {value.shape}, but the block has {self.shape}")
        _in_compute("store()")
        builder().add(ttl.StoreOp(value.to(self.format), self.value, accumulate=bool(acc)))

    def push(self) -> None:
        self._release("push", "reserve", self.is_reserved)

    def pop(self) -> None:
        self._release("pop", "wait", not self.is_reserved)

    def _release(self, name: str, acquire: str, is_right: bool) -> None:
        if self.buffer is None or not is_right:
            raise TypeError(f"{name}() needs a block that comes from {acquire}(), on every path")
        self.buffer.release(self)

    def __enter__(self) -> Block:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.push() if self.is_reserved else self.pop()

    def __neg__(self) -> Block:
        return unary("neg", self)

    def __pos__(self) -> Block:
        """Its contents as a value, which outlives its release."""
        return self.like(computed(ttl.SnapshotOp(self.value)) if self.buffer is not None else self.value)

    def __abs__(self) -> Block:
        return unary("abs", self)

    def __add__(self, other: Block | Number) -> Block:
        return binary("add", self, other)

    def __radd__(self, other: Number) -> Block:
        # sum() starts from the integer 0.
        return +self if type(other) is int and other == 0 else binary("add", other, self)

    def __iadd__(self, other: Block | Number) -> Block:
        if not self.is_reserved:
            return self + other
        self.store(other if isinstance(other, Block) else filled(other, self.shape, self.format), acc=True)
        return self

    def __sub__(self, other: Block | Number) -> Block:
        return binary("sub", self, other)

    def __rsub__(self, other: Number) -> Block:
        return binary("sub", other, self)

    def __mul__(self, other: Block | Number) -> Block:
        if isinstance(factor := known(other), int | float) and self.format not in INTEGERS:
            return self.like(computed(ttl.ScaleOp(self.value, floats.nearest(factor, "f32"))))
        return binary("mul", self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Block | Number) -> Block:
        return binary("div", self, other)

    def __rtruediv__(self, other: Number) -> Block:
        return binary("div", other, self)

    def __lt__(self, other: object) -> bool:
        raise TypeError("blocks are compared element by element, with ttl.math.lt, gt, le, ge, eq and ne")

    __gt__ = __le__ = __ge__ = __eq__ = __ne__ = __lt__  # pyright: ignore[reportAssignmentType]
    __hash__ = object.__hash__

    def __matmul__(self, other: Block) -> Block:
        return matmul(self, other)

    def __pow__(self, other: Block | Number) -> Block:
        return (
            unary("square", self) if type(other) is int and other == 2 else formula("math.powf", self, other)
        )

    def __rpow__(self, other: Number) -> Block:
        return formula("math.powf", other, self)

    def __mod__(self, other: Block | Number) -> Block:
        return formula("modulo", self, other)

    def __rmod__(self, other: Number) -> Block:
        return formula("modulo", other, self)

    def __floordiv__(self, other: Block | Number) -> Block:
        return formula("floor_divide", self, other)

    def __rfloordiv__(self, other: Number) -> Block:
        return formula("floor_divide", other, self)


def kind_of(value: object) -> str:
    return type(value).__name__.lower() if isinstance(value, Dynamic) else type(value).__name__


def block_from(value: object) -> Block:
    if not isinstance(value, Block):
        raise TypeError(f"this needs a block, not {kind_of(value)}")
    return value


def computed(op: Operation) -> SSAValue:
    _in_compute("arithmetic on blocks")
    return builder().value(op)


def _in_compute(what: str) -> None:
    if not (build := builder()).is_compute:
        raise build.error(
            f"{what} needs the compute thread, and {build.function.sym_name.data} only moves data"
        )


def filled(value: Number, shape: Sequence[int], dtype: DType | None) -> Block:
    if not isinstance(value := known(value), Number):
        raise TypeError(f"this needs a block or a number, not {kind_of(value)}")
    block = TensorType(tile_type(dtype or "f32", "the type"), tiles_of(shape))
    if dtype in INTEGERS and isinstance(value, int) and floats.nearest(value, "f32") != value:
        # The constant of a fill is an f32.
        return filled(value - value % 4096, shape, dtype) + value % 4096
    op = (
        ttl.SplatOp(single(value), block)
        if isinstance(value, Dynamic)
        else ttl.FillOp(floats.nearest(value, "f32"), block)
    )
    return Block(computed(op), tuple(shape), is_loose=dtype is None)


def common_format(blocks: Sequence[Block]) -> DType | None:
    """None if all are loose."""
    formats = {block.format for block in blocks if not block.is_loose}
    if len(formats) > 1 and formats <= {"bf16", *BLOCK_FLOATS}:
        return "bf16"
    return "f32" if len(formats) > 1 else next(iter(formats), None)


def elementwise(make: Callable[..., SSAValue], *operands: Block | Number, is_wide: bool = False) -> Block:
    """`make` gets values of one type. That is f32 if it `is_wide`, or if a number would be rounded."""
    operands = tuple(map(known, operands))
    for other in [each.shape for each in operands if isinstance(each, Block)]:
        operands = tuple(each.stretched(other) if isinstance(each, Block) else each for each in operands)
    blocks = [operand for operand in operands if isinstance(operand, Block)] or [block_from(operands[0])]
    if len({tiles_of(block.shape) for block in blocks}) > 1:
        shapes = " and ".join(str(block.shape) for block in blocks)
        raise ValueError(
            f"the shapes {shapes} differ, and nothing broadcasts by itself: see ttl.block.broadcast"
        )
    dtype, shape = common_format(blocks), max((block.shape for block in blocks), key=len)
    inner = dtype or "f32"
    if is_wide or not (
        inner in INTEGERS or all(isinstance(n, Block) or _is_exact(n, inner) for n in operands)
    ):
        inner = "f32"
    result = make(*((n if isinstance(n, Block) else filled(n, shape, inner)).to(inner) for n in operands))
    if dtype not in (None, inner):
        result = computed(ttl.TypecastOp(result, tile_type(dtype, "the type"), unrounded=True))
    stretches = blocks[0].stretches.intersection(*(block.stretches for block in blocks))
    return Block(result, shape, is_loose=dtype is None, stretches=stretches)


def _is_exact(number: object, dtype: DType) -> bool:
    if isinstance(number, Int):
        return number.range.magnitude <= 256
    return isinstance(number, int | float) and floats.nearest(number, dtype) == number


def unary(kind: str, x: Block) -> Block:
    return block_from(x).like(computed(ttl.UNARY[kind](x.value)))


def binary(kind: str, a: Block | Number, b: Block | Number) -> Block:
    def make(lhs: SSAValue, rhs: SSAValue) -> SSAValue:
        return computed(ttl.BINARY[kind](lhs, rhs))

    return elementwise(make, a, b)


def formula(name: str, *operands: Block | Number) -> Block:
    """A function that TTL has no op for, worked out in f32."""
    from ttl_compiler.frontends.python.composed import expanded

    def make(*values: SSAValue) -> SSAValue:
        return expanded(name, values, computed, common_format(blocks) or "f32")

    blocks = [operand for operand in operands if isinstance(operand, Block)]
    return elementwise(make, *operands, is_wide=True)


def matmul(a: Block, b: Block, transpose_rhs: bool = False) -> Block:
    """The matrix product. Axes before the last two number the products, and broadcast as in NumPy."""
    dtype, left, right = common_format([block_from(a), block_from(b)]), a.shape, b.shape
    if min(len(left), len(right)) < 2:
        raise ValueError(f"a matmul needs blocks of two axes or more, not {left} and {right}")
    depth, columns = right[-2:][:: -1 if transpose_rhs else 1]
    rank = max(len(left), len(right))
    pairs = list(zip(*((1,) * (rank - len(shape)) + shape[:-2] for shape in (left, right)), strict=True))
    if left[-1] != depth or any(m != n and 1 not in (m, n) for m, n in pairs):
        raise ValueError(f"a block of shape {left} cannot be multiplied by one of {right}")
    batch = [max(pair) for pair in pairs]
    a, b = (
        repeated(a, (*batch, *left[-2:])),
        b if len(tiles_of(right)) == 2 else repeated(b, (*batch, *right[-2:])),
    )
    product = ttl.MatmulOp(a.to(dtype or "bf16"), b.to(dtype or "bf16"), transpose_rhs=bool(transpose_rhs))
    return Block(computed(product), (*batch, left[-2], columns))


def repeated(block: Block, shape: tuple[int, ...]) -> Block:
    """Whole tiles, along the axes that have one or that the block lacks."""
    own = (1,) * (len(shape) - len(block.shape)) + block.shape
    strides = [stride * (size > 1) for size, stride in zip(own, row_major(own), strict=True)]
    return block.rearranged(shape, None if own == shape else strides)
