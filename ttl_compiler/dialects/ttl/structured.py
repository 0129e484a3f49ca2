"""Arithmetic that moves elements about, and the store that puts a value in a reserved block."""

import math
from collections.abc import Sequence

from xdsl.dialects.builtin import I32, I64, DenseArrayBase, IntegerAttr, TensorType, UnitAttr, i32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
)
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.dialects.ttl.elementwise import ArithmeticOp, FillOp
from ttl_compiler.dialects.ttl.types import Tensor, TileType, shape_of, tensor_type
from ttl_compiler.tensors import TILE_SIDE


def _reshaped(block: SSAValue, shape: Sequence[int]) -> Tensor:
    return TensorType(tensor_type(block).element_type, shape)


def _matrix(block: SSAValue) -> tuple[int, int]:
    shape = shape_of(block)
    if len(shape) != 2:
        raise VerifyException(f"only blocks of rank 2 are supported here, not {block.type}")
    return shape[0], shape[1]


def _axes(dims: Sequence[int], rank: int) -> tuple[int, ...]:
    if not dims or not all(-rank <= dim < rank for dim in dims):
        raise VerifyException(f"{list(dims)} is not a list of axes of a block of rank {rank}")
    return tuple(sorted({dim % rank for dim in dims}))


class StructuredOp(ArithmeticOp):
    """Works on tiles, and its operands imply the shape of its result."""

    def result_shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def verify_(self) -> None:
        super().verify_()
        if not isinstance(tile := tensor_type(self.operands[0]).element_type, TileType):
            raise VerifyException("it needs blocks of tiles")
        if tile.rows.data != TILE_SIDE and not isinstance(self, ReduceOp | BroadcastOp):
            raise VerifyException(f"it needs tiles of {TILE_SIDE} rows")
        if (wanted := _reshaped(self.operands[0], self.result_shape())) != self.result.type:
            raise VerifyException(f"the result is {self.result.type}, but must be {wanted}")


@irdl_op_definition
class TransposeOp(StructuredOp):
    """Transposes the whole matrix: the grid of tiles, and each tile.

    %2 = ttl.transpose %1 : tensor<2x3xT> -> tensor<3x2xT>
    """

    name = "ttl.transpose"
    input = operand_def(TensorType)
    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def __init__(self, input: SSAValue) -> None:
        super().__init__(operands=[input], result_types=[_reshaped(input, _matrix(input)[::-1])])

    def result_shape(self) -> tuple[int, ...]:
        return _matrix(self.input)[::-1]


@irdl_op_definition
class RearrangeOp(StructuredOp):
    """Picks whole tiles: tile (i, j) is number `first + i * strides[0] + j * strides[1]`, in row-major order.

    %2 = ttl.rearrange %1 first = 3, strides = [0, 1] : B -> tensor<4x3xT>
    """

    name = "ttl.rearrange"
    input = operand_def(TensorType)
    first = prop_def(IntegerAttr[I64])
    strides = prop_def(DenseArrayBase[I64])
    assembly_format = (
        "$input `first` `=` $first `,` `strides` `=` $strides attr-dict `:` type($input) `->` type($result)"
    )

    def __init__(self, input: SSAValue, shape: Sequence[int], strides: Sequence[int], first: int = 0) -> None:
        properties = {"first": IntegerAttr(first, i64), "strides": DenseArrayBase.from_list(i64, strides)}
        super().__init__(operands=[input], properties=properties, result_types=[_reshaped(input, shape)])

    def result_shape(self) -> tuple[int, ...]:
        shape, strides, first = shape_of(self.result), self.strides.get_values(), self.first.value.data
        if len(strides) != len(shape) or min(first, *strides) < 0:
            raise VerifyException(f"it needs {len(shape)} strides, and no negative number")
        last = first + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        if last >= (tiles := math.prod(shape_of(self.input))):
            raise VerifyException(f"it reaches tile {last} of a block of {tiles}")
        return shape


@irdl_op_definition
class MatmulOp(StructuredOp):
    """The matrix product of the elements; with `transpose_rhs`, of `lhs` and the transpose of `rhs`.

    Axes before the last two number the products, and `rhs` has either all of them or none.

    %3 = ttl.matmul %1, %2 : tensor<2x3xT>, tensor<3x4xT> -> tensor<2x4xT>
    """

    name = "ttl.matmul"
    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)
    transpose_rhs = opt_prop_def(UnitAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)"

    def __init__(self, lhs: SSAValue, rhs: SSAValue, *, transpose_rhs: bool = False) -> None:
        shape = *shape_of(lhs)[:-1], shape_of(rhs)[-2 if transpose_rhs else -1]
        super().__init__(
            operands=[lhs, rhs],
            properties={"transpose_rhs": UnitAttr() if transpose_rhs else None},
            result_types=[_reshaped(lhs, shape)],
        )

    def result_shape(self) -> tuple[int, ...]:
        left, right = shape_of(self.lhs), shape_of(self.rhs)
        depth, columns = right[-2:][:: 1 if self.transpose_rhs is None else -1]
        is_alike = tensor_type(self.lhs).element_type == tensor_type(self.rhs).element_type
        if left[-1] != depth or right[:-2] not in ((), left[:-2]) or not is_alike:
            raise VerifyException(f"{self.lhs.type} cannot be multiplied by {self.rhs.type}")
        return *left[:-1], columns


@irdl_op_definition
class ReduceOp(StructuredOp):
    """Sums (kind 0) or takes the maximum (kind 1) along axes, within and across tiles.

    Results sit in column 0, row 0 or element [0, 0]; the rest is zero. The scale must be a fill of 1.

    %3 = ttl.reduce %1, %2 0 : i32 [1] : (B, tensor<1x1xT>) -> tensor<2x1xT>
    """

    name = "ttl.reduce"
    input = operand_def(TensorType)
    scale = operand_def(TensorType)
    reduce_type = prop_def(IntegerAttr)
    dims = prop_def(DenseArrayBase[I64])
    assembly_format = "$input `,` $scale $reduce_type $dims attr-dict `:` functional-type(operands, results)"

    def __init__(self, input: SSAValue, scale: SSAValue, kind: str, axes: Sequence[int]) -> None:
        shape = [1 if axis in _axes(axes, 2) else size for axis, size in enumerate(_matrix(input))]
        code: IntegerAttr[I32] = IntegerAttr(("sum", "max").index(kind), i32)
        super().__init__(
            operands=[input, scale],
            properties={"reduce_type": code, "dims": DenseArrayBase.from_list(i64, axes)},
            result_types=[_reshaped(input, shape)],
        )

    @property
    def kind(self) -> str:
        """`sum` or `max`."""
        return ("sum", "max")[self.reduce_type.value.data]

    @property
    def axes(self) -> tuple[int, ...]:
        """(0,), (1,) or (0, 1)."""
        return _axes(self.dims.get_values(), 2)

    def result_shape(self) -> tuple[int, ...]:
        return tuple(1 if axis in self.axes else size for axis, size in enumerate(_matrix(self.input)))

    def verify_(self) -> None:
        super().verify_()
        if self.reduce_type.value.data not in (0, 1):
            raise VerifyException(f"the kind is {self.reduce_type.value.data}, not 0 (sum) or 1 (max)")
        if not isinstance(self.scale.owner, FillOp) or self.scale.owner.value.value.data != 1:
            raise VerifyException("a scale other than a ttl.fill of 1.0 is not supported")


@irdl_op_definition
class BroadcastOp(StructuredOp):
    """Spreads column 0, row 0 or element [0, 0] along the listed axes. An earlier axis repeats whole tiles.

    %2 = ttl.block.broadcast %1 dims = [1], shape = [2, 3] : tensor<2x1xT> -> B
    """

    name = "ttl.block.broadcast"
    input = operand_def(TensorType)
    dims = prop_def(DenseArrayBase[I64])
    shape = prop_def(DenseArrayBase[I64])
    assembly_format = (
        "$input `dims` `=` $dims `,` `shape` `=` $shape attr-dict `:` type($input) `->` type($result)"
    )

    def __init__(self, input: SSAValue, axes: Sequence[int], shape: Sequence[int]) -> None:
        lists = {"dims": DenseArrayBase.from_list(i64, axes), "shape": DenseArrayBase.from_list(i64, shape)}
        super().__init__(operands=[input], properties=lists, result_types=[_reshaped(input, shape)])

    @property
    def axes(self) -> tuple[int, ...]:
        """The listed axes, counted from the first and in order."""
        return _axes(self.dims.get_values(), len(shape_of(self.input)))

    def result_shape(self) -> tuple[int, ...]:
        shape = self.shape.get_values()
        source = tuple(1 if axis in self.axes else size for axis, size in enumerate(shape))
        if source != shape_of(self.input):
            raise VerifyException(f"{self.input.type} does not become {list(shape)} along {list(self.axes)}")
        return shape


@irdl_op_definition
class StoreOp(IRDLOperation):
    """Overwrites a reserved block. With `accumulate` it adds, unless it is the block's first store.

    ttl.store %9, %1 {accumulate} : B, B
    """

    name = "ttl.store"
    value = operand_def(TensorType)
    block = operand_def(TensorType)
    accumulate = opt_prop_def(UnitAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$value `,` $block attr-dict `:` type($value) `,` type($block)"

    def __init__(self, value: SSAValue, block: SSAValue, *, accumulate: bool = False) -> None:
        super().__init__(
            operands=[value, block], properties={"accumulate": UnitAttr() if accumulate else None}
        )

    def verify_(self) -> None:
        if self.value.type != self.block.type:
            raise VerifyException(f"the value is {self.value.type}, but the block is {self.block.type}")
