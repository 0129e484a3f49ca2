"""Ops that place a core in the grid, address tensors and move blocks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    IndexType,
    IntegerAttr,
    NoneAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    Operand,
    ParsePropInAttrDict,
    VarOperand,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.dialects.ttl.buffers import buffer_index
from ttl_compiler.dialects.ttl.pipes import CreatePipeOp, Pipe, PipeType
from ttl_compiler.dialects.ttl.types import (
    FLOAT_TYPES,
    RECEIPT,
    BufferType,
    Tensor,
    TileType,
    TransferType,
    dtype_of,
    element_shape,
    shape_of,
    tensor_type,
)


class CoordinateOp(IRDLOperation):
    result = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict `:` type($result)"

    def __init__(self) -> None:
        super().__init__(result_types=[IndexType()])


@irdl_op_definition
class CoreXOp(CoordinateOp):
    """This core's column in the launch grid.

    %0 = ttl.core_x : index
    """

    name = "ttl.core_x"


@irdl_op_definition
class CoreYOp(CoordinateOp):
    """This core's row in the launch grid.

    %0 = ttl.core_y : index
    """

    name = "ttl.core_y"


@irdl_op_definition
class CoreSpanOp(IRDLOperation):
    """The elements of a flat kernel that are this core's: where they start, and how many there are.

    %start, %length = ttl.core_span : index, index
    """

    name = "ttl.core_span"
    start = result_def(IndexType)
    length = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict `:` type($start) `,` type($length)"

    def __init__(self) -> None:
        super().__init__(result_types=[IndexType(), IndexType()])


class SliceOp(IRDLOperation):
    """The tensor's side of a copy."""

    if TYPE_CHECKING:
        tensor: Operand


@irdl_op_definition
class TensorSliceOp(SliceOp):
    """A view of a tensor, with one start per axis; the last two count tiles. Its type gives its extent.

    %4 = ttl.tensor_slice %arg0[%row, %column] : tensor<4x6xT, L> -> tensor<2x3xT, L>
    """

    name = "ttl.tensor_slice"
    tensor = operand_def(TensorType)
    indices = var_operand_def(IndexType)
    result = result_def(TensorType)
    traits = traits_def(Pure())
    assembly_format = "$tensor `[` $indices `]` attr-dict `:` type($tensor) `->` type($result)"

    def __init__(self, tensor: SSAValue, indices: Sequence[SSAValue], shape: Sequence[int]) -> None:
        whole = tensor_type(tensor)
        view = TensorType(whole.element_type, shape, whole.encoding)
        super().__init__(operands=[tensor, indices], result_types=[view])

    @property
    def extent(self) -> tuple[int, ...]:
        """The result's shape at the tensor's rank: a dropped leading axis has one entry."""
        shape = shape_of(self.result)
        return (1,) * (len(self.indices) - len(shape)) + shape

    def verify_(self) -> None:
        whole, view = tensor_type(self.tensor), tensor_type(self.result)
        rank = whole.get_num_dims()
        _check_is_whole(self.tensor)
        if DYNAMIC_INDEX in whole.get_shape():
            raise VerifyException("a tensor with an open size needs ttl.strided_slice")
        if len(self.indices) != rank:
            raise VerifyException(f"the tensor has rank {rank}, but the slice has {len(self.indices)} starts")
        if view.get_num_dims() > rank or view.element_type != whole.element_type:
            raise VerifyException(f"{view} is not a part of {whole}")


def _check_is_whole(tensor: SSAValue) -> None:
    if isinstance(tensor_type(tensor).encoding, NoneAttr) or is_slice(tensor):
        raise VerifyException("only a tensor argument with a #ttl.layout can be sliced")


@irdl_op_definition
class StridedSliceOp(SliceOp):
    """Element (i, j) is number `offset + i * down + j * across` of the tensor, in row-major order.

    A copy moves the `rows` and `columns` from the first to before the second. See [Strided
    slices](#strided-slices).

    %4 = ttl.strided_slice %arg0[%offset] of %height by %width strides %down, %across rows %a, %b columns %c, %d : tensor<?x4xT, L> -> B
    """  # noqa: E501

    name = "ttl.strided_slice"
    tensor = operand_def(TensorType)
    offset = operand_def(IndexType)
    height = operand_def(IndexType)
    width = operand_def(IndexType)
    down = operand_def(IndexType)
    across = operand_def(IndexType)
    first_row = operand_def(IndexType)
    end_row = operand_def(IndexType)
    first_column = operand_def(IndexType)
    end_column = operand_def(IndexType)
    symbols = var_operand_def(IndexType)
    map = opt_prop_def(AffineMapAttr)
    tiled = opt_prop_def(UnitAttr)
    padded = opt_prop_def(UnitAttr)
    result = result_def(TensorType)
    traits = traits_def(Pure())
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        "$tensor `[` $offset `]` `of` $height `by` $width `strides` $down `,` $across "
        "`rows` $first_row `,` $end_row `columns` $first_column `,` $end_column (`with` $symbols^)? "
        "attr-dict `:` type($tensor) `->` type($result)"
    )

    def verify_(self) -> None:
        _check_is_whole(self.tensor)
        block = tensor_type(self.result)
        is_matrix = isinstance(block.element_type, TileType) and block.get_num_dims() == 2
        if not is_matrix or dtype_of(block) != dtype_of(self.tensor):
            raise VerifyException(f"{block} is not a matrix of the tensor's elements")
        form = self.map and (self.map.data.num_dims, self.map.data.num_symbols, len(self.map.data.results))
        if self.tiled is not None and not form:
            if len(self.symbols) not in (0, 3):
                raise VerifyException("the corner of a tiled slice is a matrix, a row and a column of tiles")
        elif (form or (2, 0, 1)) != (2, len(self.symbols), 1) or self.tiled is not None:
            raise VerifyException("a map takes (i, j) and the symbols to one offset, and is never tiled")


@irdl_op_definition
class FlatSliceOp(SliceOp):
    """`count` elements of a flattened tensor. A copy moves them to or from the start of a block.

    %4 = ttl.flat_slice %arg0[%offset], %count : tensor<37x1001xf16> -> tensor<?xf16>
    """

    name = "ttl.flat_slice"
    tensor = operand_def(TensorType)
    offset = operand_def(IndexType)
    count = operand_def(IndexType)
    result = result_def(TensorType)
    traits = traits_def(Pure())
    assembly_format = "$tensor `[` $offset `]` `,` $count attr-dict `:` type($tensor) `->` type($result)"

    def __init__(self, tensor: SSAValue, offset: SSAValue, count: SSAValue) -> None:
        super().__init__(operands=[tensor, offset, count], result_types=[self._view(tensor)])

    @staticmethod
    def _view(tensor: SSAValue) -> Tensor:
        return TensorType(tensor_type(tensor).element_type, [DYNAMIC_INDEX])

    def verify_(self) -> None:
        if self.result.type != self._view(self.tensor):
            raise VerifyException(f"the result is {self.result.type}, but must be {self._view(self.tensor)}")


def is_slice(value: SSAValue) -> bool:
    return isinstance(value.owner, SliceOp)


@irdl_op_definition
class CopyOp(IRDLOperation):
    """Starts a copy between a block and a slice, a pipe or another block.

    Where it names a buffer, it fills the thread's latest reserved block or drains its latest waited one.

    %5 = ttl.copy %4, %0 : (tensor<2x3xT, L>, !ttl.cb<[2, 3], T, 2>) -> !ttl.transfer_handle<read>
    """

    name = "ttl.copy"
    source = operand_def(base(TensorType) | base(BufferType) | base(PipeType))
    target = operand_def(base(TensorType) | base(BufferType) | base(PipeType))
    transfer = result_def(TransferType)
    assembly_format = "$source `,` $target attr-dict `:` functional-type(operands, results)"

    def __init__(self, source: SSAValue, target: SSAValue) -> None:
        super().__init__(operands=[source, target], result_types=[_handle(source, target)])

    @property
    def pipe(self) -> Pipe | None:
        return next((end.type.data for end in self.operands if isinstance(end.type, PipeType)), None)

    @property
    def fills(self) -> bool:
        """Whether its target is a block."""
        return self.transfer.type.data != "write"

    @property
    def is_write(self) -> bool:
        """Whether it writes a tensor."""
        return is_slice(self.target)

    @property
    def slice(self) -> SliceOp | None:
        """The tensor's side of the copy; None between two blocks."""
        owner = (self.target if self.is_write else self.source).owner
        return owner if isinstance(owner, SliceOp) else None

    def verify_(self) -> None:
        if is_slice(self.source) and self.is_write:
            raise VerifyException("a copy between two tensors must go through a buffer")
        if self.pipe:
            self._verify_pipe()
        else:
            source, target = _moved(self.source), _moved(self.target)
            same_shape = isinstance(self.slice, FlatSliceOp) or source.get_shape() == target.get_shape()
            if source.element_type != target.element_type or not same_shape:
                raise VerifyException(f"it copies {_bare(source)} to {_bare(target)} but cannot convert")
        if (wanted := _handle(*self.operands).data) != (given := self.transfer.type.data):
            raise VerifyException(
                f"the handle says {given or 'nothing'}, but this copy is a {wanted or 'receive'}"
            )

    def _verify_pipe(self) -> None:
        block, pipe = sorted(self.operands, key=lambda end: isinstance(end.type, PipeType))
        if is_slice(block) or isinstance(block.type, PipeType):
            raise VerifyException("a pipe is filled from a block, and drained into one")
        if not isinstance(pipe.owner, CreatePipeOp):
            raise VerifyException("a pipe must come straight from ttl.create_pipe")
        _moved(block)

    @property
    def moved(self) -> Tensor:
        """The type of its block."""
        return _moved(self.target if self.fills else self.source)


def _handle(source: SSAValue, target: SSAValue) -> TransferType:
    if is_slice(target) or isinstance(target.type, PipeType):
        return TransferType("write")
    return RECEIPT if isinstance(source.type, PipeType) else TransferType("read")


def _moved(end: SSAValue) -> Tensor:
    if isinstance(end.type, BufferType):
        buffer_index(end)
        return end.type.block_type()
    if not is_slice(end) and not isinstance(cast(Tensor, end.type).encoding, NoneAttr):
        raise VerifyException("a tensor must come straight from ttl.tensor_slice to be copied")
    return tensor_type(end)


def _bare(tensor: Tensor) -> Tensor:
    return TensorType(tensor.element_type, tensor.get_shape())


@irdl_op_definition
class TransferWaitOp(IRDLOperation):
    """Blocks until a copy is complete.

    ttl.wait %5 : !ttl.transfer_handle<read>
    """

    name = "ttl.wait"
    transfer = operand_def(TransferType)
    assembly_format = "$transfer attr-dict `:` type($transfer)"

    def __init__(self, transfer: SSAValue) -> None:
        super().__init__(operands=[transfer])


@irdl_op_definition
class NoReceiveOp(IRDLOperation):
    """The handle for a path that has posted no receive. A wait for it returns at once.

    %5 = ttl.no_receive
    """

    name = "ttl.no_receive"
    transfer = result_def(RECEIPT)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[RECEIPT])


def couples_cores(op: Operation) -> bool:
    """Whether it is a send, a receive, or the wait for a receive."""
    if isinstance(op, TransferWaitOp):
        return op.transfer.type == RECEIPT
    return isinstance(op, CopyOp) and op.pipe is not None


class ElementOp(IRDLOperation):
    if TYPE_CHECKING:
        block: Operand
        indices: VarOperand

    @property
    def sizes(self) -> tuple[int, ...]:
        """What each index must stay below."""
        return element_shape(self.block)

    def verify_element(self, value: SSAValue) -> None:
        block = tensor_type(self.block)
        if not isinstance(block.element_type, TileType) or not isinstance(block.encoding, NoneAttr):
            raise VerifyException("it needs a block of tiles")
        if len(self.indices) != len(self.sizes):
            raise VerifyException(
                f"the block has rank {len(self.sizes)}, but there are {len(self.indices)} indices"
            )
        if (dtype := dtype_of(block)) not in FLOAT_TYPES:
            raise VerifyException(
                f"single elements of {dtype} are not supported: only those of bf16, f16 and f32 are"
            )
        if value.type != FLOAT_TYPES[dtype]:
            raise VerifyException(f"the element is {value.type}, but the block holds {dtype}")


@irdl_op_definition
class ElementReadOp(ElementOp):
    """One element of an acquired block, in a data-movement thread. The indices count elements.

    %v = ttl.raw_element_read %1[%row, %column] : B -> bf16
    """

    name = "ttl.raw_element_read"
    block = operand_def(TensorType)
    indices = var_operand_def(IndexType)
    result = result_def()
    assembly_format = "$block `[` $indices `]` attr-dict `:` type($block) `->` type($result)"

    def __init__(self, block: SSAValue, indices: Sequence[SSAValue]) -> None:
        super().__init__(operands=[block, indices], result_types=[FLOAT_TYPES[dtype_of(block)]])

    def verify_(self) -> None:
        self.verify_element(self.result)


@irdl_op_definition
class ElementWriteOp(ElementOp):
    """Sets one, and leaves the others as they are.

    ttl.raw_element_write %1[%row, %column], %v : B, bf16
    """

    name = "ttl.raw_element_write"
    block = operand_def(TensorType)
    indices = var_operand_def(IndexType)
    value = operand_def()
    assembly_format = "$block `[` $indices `]` `,` $value attr-dict `:` type($block) `,` type($value)"

    def __init__(self, block: SSAValue, indices: Sequence[SSAValue], value: SSAValue) -> None:
        super().__init__(operands=[block, indices, value])

    def verify_(self) -> None:
        self.verify_element(self.value)


@irdl_op_definition
class IotaOp(IRDLOperation):
    """Numbers a reserved block's columns in its row 0, or with `axis = 0` its rows in its column 0.

    ttl.iota %1 {axis = 1 : i64} : tensor<1x3x!ttcore.tile<32x32, f32>>
    """

    name = "ttl.iota"
    block = operand_def(TensorType)
    axis = prop_def(IntegerAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$block attr-dict `:` type($block)"

    def __init__(self, block: SSAValue, axis: int) -> None:
        super().__init__(operands=[block], properties={"axis": IntegerAttr(axis, i64)})

    def verify_(self) -> None:
        is_matrix = (
            isinstance(tensor_type(self.block).element_type, TileType) and len(shape_of(self.block)) == 2
        )
        if not is_matrix or dtype_of(self.block) != "f32" or self.axis.value.data not in (0, 1):
            raise VerifyException("it needs a matrix of f32 tiles, and the axis 0 or 1")
