"""What the ops of `linalg` and `tensor` say, in one form each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IntegerType, TensorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.utils.hints import isa

from ttl_compiler._xdsl.arith import element_type
from ttl_compiler._xdsl.linalg import LOOP_OPS
from ttl_compiler.diagnostics import error
from ttl_compiler.ir.scf import terminator

Mixed: TypeAlias = int | SSAValue


class Loops(NamedTuple):
    """A nest over the dimensions of its `maps`, which has one for each operand. The outs come last."""

    op: Operation
    maps: Sequence[AffineMap]
    body: Block
    reduced: Sequence[int]
    """The dimensions that no result has."""

    @staticmethod
    def of(op: Operation | Block) -> Loops | None:
        if not isinstance(op, LOOP_OPS):
            return None
        maps = [attribute.data for attribute in op.get_indexing_maps()]
        kept = {e.position for e in maps[-1].results if isinstance(e, AffineDimExpr)} if maps else set[int]()
        reduced = [dim for dim in range(maps[-1].num_dims if maps else 0) if dim not in kept]
        return Loops(op, maps, op.body.block, reduced)

    @property
    def first_out(self) -> int:
        return len(self.op.operands) - len(self.op.results)

    @property
    def yielded(self) -> Sequence[SSAValue]:
        return terminator(self.body).operands

    def check(self) -> None:
        op, outputs = self.op, self.op.operand_types[self.first_out :]
        yielded = self.body.last_op.operand_types if self.body.last_op else ()
        if not op.results or op.result_types != outputs or yielded != tuple(map(element_type, outputs)):
            raise error(
                op, f"{op.name} must give a tensor for each of its outs, and yield an element of each"
            )
        ranks = [value.type.get_num_dims() if isa(value.type, TensorType) else 0 for value in op.operands]
        if ranks != [len(each.results) for each in self.maps] or len({m.num_dims for m in self.maps}) > 1:
            raise error(op, f"{op.name} needs a map for each operand, with a result for each of its axes")
        if tuple(map(element_type, op.operand_types))[: len(self.body.args)] != self.body.arg_types:
            raise error(op, f"the body of {op.name} must take an element of each operand")
        for each in self.maps[self.first_out :]:
            dims = [e.position if isinstance(e, AffineDimExpr) else -1 for e in each.results if str(e) != "0"]
            if sorted([*dims, *self.reduced]) != [*range(each.num_dims)]:
                raise error(op, f"this {op.name} scatters, through {each}, which is not supported")

    def combiner(self, result: int) -> tuple[Operation, SSAValue] | None:
        """The op that joins a result so far with a term, and that term, which depends on no result."""
        outs, op = self.body.args[self.first_out :], self.yielded[result].owner
        if (
            not isinstance(op, Operation)
            or len(op.operands) != 2
            or not outs
            or outs[result] not in op.operands
        ):
            return None
        term = op.operands[op.operands[0] is outs[result]]
        return (op, term) if sources(self.body, [term]).isdisjoint(outs) else None


def sources(body: Block, values: Iterable[SSAValue]) -> set[SSAValue]:
    """`values`, and all that the ops of `body` make them from."""
    found = set(values)
    for op in reversed(body.ops):
        if not found.isdisjoint(op.results):
            found.update(operand for inner in op.walk() for operand in inner.operands)
    return found


def mixed(fixed: DenseArrayBase[IntegerType] | Sequence[int], given: Sequence[SSAValue]) -> list[Mixed]:
    """MLIR lists the constants, with a mark for each of the others."""
    rest, numbers = iter(given), fixed.get_values() if isinstance(fixed, DenseArrayBase) else fixed
    return [next(rest) if number == DYNAMIC_INDEX else number for number in numbers]


def window(op: tensor.ExtractSliceOp | tensor.InsertSliceOp) -> tuple[list[Mixed], list[Mixed], list[Mixed]]:
    """The offsets, sizes and strides."""
    return (
        mixed(op.static_offsets, op.offsets),
        mixed(op.static_sizes, op.sizes),
        mixed(op.static_strides, op.strides),
    )


def kept_axes(op: tensor.ExtractSliceOp | tensor.InsertSliceOp) -> list[int]:
    """Those of the whole that the part has. It may drop some of size 1."""
    part = op.result if isinstance(op, tensor.ExtractSliceOp) else op.source
    wanted, kept = part.type.get_shape() if isa(part.type, TensorType) else (), list[int]()
    for axis, size in enumerate(op.static_sizes.get_values()):
        if len(kept) < len(wanted) and (size != 1 or wanted[len(kept)] == 1):
            kept.append(axis)
    return kept
