"""Builds the index arithmetic of a `ttl.strided_slice`, for a target's lowering."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.ir.affine import affine_value
from ttl_compiler.ir.folding import FoldingBuilder, Int
from ttl_compiler.ir.scalars import integer_constant
from ttl_compiler.tensors import TILE_SIDE


def has_runs(op: ttl.StridedSliceOp) -> bool:
    """Whether the elements of each row lie side by side."""
    return op.map is None and integer_constant(op.across) == 1


def has_plain_rows(op: ttl.StridedSliceOp) -> bool:
    """Whether each such run is known to end before the next begins."""
    down, end = integer_constant(op.down), integer_constant(op.end_column)
    longest = ttl.shape_of(op.result)[1] * TILE_SIDE if end is None else end
    return has_runs(op) and (op.down is op.width if down is None else down >= longest)


class Strided(NamedTuple):
    """The operands of `op`, lowered."""

    op: ttl.StridedSliceOp
    offset: SSAValue
    down: SSAValue
    across: SSAValue
    rows: tuple[SSAValue, SSAValue]
    columns: tuple[SSAValue, SSAValue]
    symbols: Sequence[SSAValue]

    @staticmethod
    def of(op: ttl.StridedSliceOp, new: Mapping[SSAValue, SSAValue]) -> Strided:
        offset, _, _, down, across, top, bottom, left, right, *symbols = (new[v] for v in op.operands[1:])
        return Strided(op, offset, down, across, (top, bottom), (left, right), symbols)

    def number(self, build: FoldingBuilder, i: Int, j: Int) -> SSAValue:
        """Of the tensor's element that is (i, j) of the block."""

        def apply(kind: str, left: Int, right: Int) -> Int:
            if kind in ("Add", "Mul", "CeilDiv"):
                return build.calculate(left, {"Add": "+", "Mul": "*", "CeilDiv": "ceil/"}[kind], right)
            quotient = build.unique(arith.FloorDivSIOp(build.operand(left), build.operand(right)))[0]
            if kind == "FloorDiv":
                return quotient
            return build.calculate(left, "-", build.calculate(quotient, "*", right))

        total = self.offset
        for index, stride in (i, self.down), (j, self.across):
            if integer_constant(stride) != 0 and index != 0 and integer_constant(build.operand(index)) != 0:
                total = build.calculate(total, "+", build.calculate(index, "*", stride))
        if self.op.map:
            total = build.calculate(
                total, "+", affine_value(self.op.map.data.results[0], (i, j), self.symbols, apply)
            )
        return total

    @contextmanager
    def elements(self, build: FoldingBuilder) -> Generator[tuple[SSAValue, SSAValue, SSAValue]]:
        """Loops over them. Gives the row, the column and the number."""
        with build.loop(*self.rows, 1, "row") as i, build.loop(*self.columns, 1, "column") as j:
            yield i, j, self.number(build, i, j)
