"""The tensors of a run, which all cores share, and slices of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.ir import Attribute, Operation

from ttl_compiler.analysis.program import Program
from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import element_shape, in_elements
from ttl_compiler.interp.arithmetic import held_as
from ttl_compiler.ir.affine import affine_value
from ttl_compiler.ir.names import tensor_name
from ttl_compiler.tensors import TILE_SIDE


@dataclass(frozen=True, slots=True)
class Slice:
    """Starts and sizes as the IR gives them: the last two in tiles, or one in elements of a flat tensor."""

    tensor: int
    starts: Sequence[int]
    sizes: Sequence[int]
    element: Attribute


@dataclass(frozen=True, slots=True)
class Strided:
    """Some rows and columns of a block, and the number that each of their elements has in the tensor."""

    tensor: int
    part: tuple[slice, slice]
    numbers: Array

    @staticmethod
    def of(op: ttl.StridedSliceOp, operands: Sequence[int]) -> "Strided":
        tensor, offset, height, width, down, across, top, bottom, left, right, *symbols = operands
        if symbols and not op.map and top < bottom and left < right:
            matrix, row, column = symbols
            if offset != (matrix * height + row * TILE_SIDE) * width + column * TILE_SIDE:
                raise error(op, f"element {offset} is not the first of the tile {symbols}")
        i, j = np.arange(top, bottom)[:, None], np.arange(left, right)
        rest = affine_value(op.map.data.results[0], (i, j), symbols) if op.map else 0
        part = slice(top, max(top, bottom)), slice(left, max(left, right))
        return Strided(tensor, part, offset + i * down + j * across + rest)


class Memory:
    """Each tensor flattened, or padded with zeros to whole tiles. The given arrays are never changed."""

    def __init__(self, program: Program, arrays: Sequence[Array]) -> None:
        self._given = arrays
        self._is_flat = program.flat is not None
        self._written = [i for i, spec in enumerate(program.tensors) if spec.access in ("write", "readwrite")]
        self._tensors = {
            index: self._laid_out(array, copy=index in self._written)
            for index, (array, spec) in enumerate(zip(arrays, program.tensors, strict=True))
            if spec.shape and spec.access != "none"
        }

    def _laid_out(self, array: Array, *, copy: bool) -> Array:
        margins = [(0, 0)] * (array.ndim - 2) + [(0, -size % TILE_SIDE) for size in array.shape[-2:]]
        if not self._is_flat and np.any(margins):
            return np.pad(array, margins)
        array = array.copy() if copy else array
        return array.reshape(-1) if self._is_flat else array

    def view(self, part: Slice, op: Operation) -> Array:
        """Raises CompileError at `op` where the slice leaves its tensor."""
        tensor = self._tensors[part.tensor]
        starts, sizes = (in_elements(n, part.element) for n in (part.starts, part.sizes))
        ranges = tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))
        if all(0 <= r.start <= r.stop <= size for r, size in zip(ranges, tensor.shape, strict=True)):
            return tensor[ranges]
        spans = ", ".join(f"{at}:{at + size}" for at, size in zip(part.starts, part.sizes, strict=True))
        tiles = (*tensor.shape[:-2], *(size // TILE_SIDE for size in tensor.shape[-2:]))
        whole = f"{tensor.size} elements" if self._is_flat else f"{'x'.join(map(str, tiles))} tiles"
        raise error(op, f"the slice [{spans}] is out of bounds: {tensor_name(op, part.tensor)} has {whole}")

    def gather(self, part: Strided, op: ttl.StridedSliceOp) -> Array:
        """What it leaves of the block is NaN, so that it shows if it is ever used."""
        tensor = self._tensors[part.tensor]
        is_zero = op.padded is not None or tensor.dtype.kind != "f"
        block = np.full(element_shape(op.result), 0 if is_zero else np.nan, held_as(ttl.dtype_of(op.result)))
        block[part.part] = tensor[self._places(part, op)]
        return block

    def scatter(self, part: Strided, block: Array, op: ttl.StridedSliceOp) -> None:
        self._tensors[part.tensor][self._places(part, op)] = block[part.part]

    def _places(self, part: Strided, op: ttl.StridedSliceOp) -> tuple[Array, ...]:
        given, ends = self._given[part.tensor], zip(part.part, element_shape(op.result), strict=True)
        is_inside = all(0 <= span.start <= span.stop <= size for span, size in ends)
        if part.numbers.size and not (
            is_inside and 0 <= part.numbers.min() <= part.numbers.max() < given.size
        ):
            raise error(op, f"the slice leaves its block or {tensor_name(op, part.tensor)}")
        return np.unravel_index(part.numbers, [max(size, 1) for size in given.shape])

    def written(self) -> dict[int, Array]:
        """The tensors that the kernel writes, in their logical shapes."""

        def logical(tensor: Array, shape: tuple[int, ...]) -> Array:
            return tensor.reshape(shape) if self._is_flat else tensor[tuple(map(slice, shape))]

        return {index: logical(self._tensors[index], self._given[index].shape) for index in self._written}
