"""Turns the marks of an `Order` into the cube's ops. A sum too large for L0C is made a part at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.program import Program
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import element_shape
from ttl_compiler.formats import DType
from ttl_compiler.integers import row_major
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.dead_code import erase_dead_code, is_control
from ttl_compiler.ir.folding import INDEX, FoldingBuilder, Int
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.cube.order import Mark, Order
from ttl_compiler.targets.ascendc.cube.planning import Plan
from ttl_compiler.targets.ascendc.cube.sums import Operand, Sum, Term
from ttl_compiler.targets.ascendc.lowering.buffers import integer, unit
from ttl_compiler.targets.ascendc.lowering.copies import view
from ttl_compiler.targets.ascendc.lowering.function import coordinate
from ttl_compiler.tensors import TILE_SIDE

_BIAS_DEPTH = 16


class Place(NamedTuple):
    """A block in GM, from the element `offset` on. Only so many `rows` and `columns` of a matrix exist."""

    tensor: SSAValue
    offset: Int
    pitch: Int
    rows: Int
    columns: Int
    entries: Sequence[tuple[int, int]] = ()
    """The size and the stride of each axis before the last two."""


class _Part(NamedTuple):
    entry: Int = 0
    row: Int = 0
    column: Int = 0


class _Span(NamedTuple):
    """A sum: the ops between its two ends, and the marks of its terms in those."""

    begin: Mark
    ops: list[Operation]
    marks: list[Mark]
    end: Mark

    @staticmethod
    def between(begin: Mark, end: Mark) -> _Span:
        ops = list[Operation]()
        while (op := (ops[-1] if ops else begin).next_op) and op is not end:
            ops.append(op)
        marks = [op for outer in ops for op in outer.walk() if isinstance(op, Mark) and op.sum == end.sum]
        return _Span(begin, ops, marks, end)


def lower_order(program: Program, plan: Plan, order: Order, rewritten: set[int]) -> Block:
    """The `rewritten` tensors are those that a core may write twice in one place."""
    lowering = _Lowering(program, plan, order, rewritten)
    marks = [op for op in order.function.walk() if isinstance(op, Mark)]
    begins = {mark.sum.data: mark for mark in marks if mark.role.data == "begin"}
    # Sums may share a loop, and each repeats it, so all are found before the first is lowered.
    for span in [_Span.between(begins[end.sum.data], end) for end in marks if end.role.data == "end"]:
        lowering.sum(*span)
    top = FoldingBuilder.before(
        Builder.at_start(order.function.body.block, marks[0]).add(Mark.of("begin", -1))
    )
    for value, index in zip(order.function.args, order.tensors, strict=True):
        if value.type == INDEX:
            value.replace_all_uses_with(top.pure(ascendc.CubeTensorOp, result=INDEX, index=integer(index)))
    for op in list(order.function.walk()):
        if isinstance(op, ttl.CoreXOp | ttl.CoreYOp):
            Rewriter.replace_op(op, [], [coordinate(top, op, program.grid)])
    for op in [op for op in order.function.walk() if isinstance(op, Mark)]:
        Rewriter.erase_op(op, safe_erase=False)
    erase_dead_code(order.function)
    body = Block()
    for op in list(order.function.body.ops)[:-1]:
        op.detach()
        body.add_op(op)
    return body


class _Lowering:
    def __init__(self, program: Program, plan: Plan, order: Order, rewritten: set[int]) -> None:
        self._program, self._plan, self._rewritten = program, plan, rewritten
        self._indices: Mapping[SSAValue, int] = dict(zip(order.function.args, order.tensors, strict=True))
        self._has_held = any(each.is_held for each in plan.sums)

    def sum(self, begin: Mark, span: list[Operation], marks: list[Mark], end: Mark) -> None:
        each = self._plan.sums[end.sum.data]
        if each.is_held:
            self._held(each, begin, marks, end)
        else:
            self._in_parts(each, span, marks, end)

    def _held(self, each: Sum, begin: Mark, marks: list[Mark], end: Mark) -> None:
        shape = element_shape(each.root)[-2:]
        total = FoldingBuilder.before(begin).make(
            ascendc.BeginSumOp, *shape, result=ascendc.SumType(), half=integer(0)
        )
        for mark in marks:
            build, term = FoldingBuilder.before(mark), each.terms[mark.term.data]
            slots = self._take_operands(build, term)
            self._mmad(build, total.results[0], term, mark, slots, _Part())
            _give(build, "operands", len(slots))
        build = FoldingBuilder.before(end)
        self._target(build, each, end)(total.results[0], _Part())
        _give(build, "results", not end.blocks)

    def _in_parts(self, each: Sum, span: list[Operation], marks: list[Mark], end: Mark) -> None:
        """Each part repeats the loops round the terms. Only a lone product can have operands in slots."""
        build, (*entries, rows, columns) = FoldingBuilder.before(end), element_shape(each.root)
        slots = {mark: self._take_operands(build, each.terms[mark.term.data]) for mark in marks}
        store = self._target(build, each, end)
        with ExitStack() as loops:
            axes = (
                (math.prod(entries), 1, "entry"),
                (rows, ascendc.PART, "row"),
                (columns, ascendc.PART, "column"),
            )
            part = _Part(
                *(loops.enter_context(build.loop(0, *axis)) if axis[0] > axis[1] else 0 for axis in axes)
            )
            shape = (
                build.calculate(ascendc.PART, "min", build.calculate(size, "-", at))
                for size, at in ((rows, part.row), (columns, part.column))
            )
            half = integer(1) if self._has_held else None
            total = build.make(ascendc.BeginSumOp, *shape, result=ascendc.SumType(), half=half).results[0]
            values: dict[SSAValue, SSAValue] = {}
            for op in filter(_is_repeatable, span):
                for old, new in zip(op.walk(), list(build.add(op.clone(values)).walk()), strict=True):
                    if isinstance(new, Mark) and isinstance(old, Mark) and old in slots:
                        self._mmad(
                            FoldingBuilder.before(new),
                            total,
                            each.terms[new.term.data],
                            new,
                            slots[old],
                            part,
                        )
                    elif not _is_repeatable(new):
                        Rewriter.erase_op(new, safe_erase=False)
            store(total, part)
        _give(build, "operands", sum(map(len, slots.values())))
        _give(build, "results", not end.blocks)

    def _take_operands(self, build: FoldingBuilder, term: Term) -> list[Place]:
        handed = (operand.value for operand in term.operands if operand.buffer not in self._plan.inputs)
        return [_take(build, "operands", value, ttl.dtype_of(value)) for value in handed]

    def _mmad(
        self, build: FoldingBuilder, total: SSAValue, term: Term, mark: Mark, slots: list[Place], part: _Part
    ) -> None:
        direct, handed = iter(mark.blocks), iter(slots)

        def matrix(operand: Operand, row: Int, column: Int, rows: int | None = None) -> SSAValue:
            place = self._slice(build, next(direct)) if operand.buffer in self._plan.inputs else next(handed)
            at = (column, row) if operand.is_transposed else (row, column)
            return _matrix(build, place, _Part(part.entry, *at), operand.is_transposed, rows)

        if term.lhs:
            depth = element_shape(term.lhs.value)[-2 if term.lhs.is_transposed else -1]
            lhs, rhs = matrix(term.lhs, part.row, 0), matrix(term.rhs, 0, part.column)
        else:
            depth, rhs = _BIAS_DEPTH, matrix(term.rhs, 0, part.column, 1)
            lhs = build.pure(ascendc.MatrixOp, 0, 0, 0, result=rhs.type)
        build.make(ascendc.MmadOp, total, lhs, rhs, depth=integer(depth))

    def _target(self, build: FoldingBuilder, each: Sum, end: Mark) -> Callable[[SSAValue, _Part], object]:
        ending = self._plan.endings.get(each)
        place = self._slice(build, end.blocks[0]) if ending else _take(build, "results", each.root, "f32")
        tensor = place.tensor.owner
        is_ordered = isinstance(tensor, ascendc.CubeTensorOp) and tensor.index.value.data in self._rewritten
        flags = {"relu": unit(ending is not None and ending.has_relu), "ordered": unit(is_ordered)}
        return lambda total, part: build.make(
            ascendc.FixpipeOp, total, _matrix(build, place, part), result=None, **flags
        )

    def _slice(self, build: FoldingBuilder, value: SSAValue) -> Place:
        part = value.owner
        assert isinstance(part, ttl.SliceOp)
        spec = self._program.tensors[index := self._indices[part.tensor]]
        kind, written = ascendc.GlobalType(ascendc.ELEMENTS[spec.dtype]), unit(spec.access != "read")
        tensor = build.make(ascendc.CubeTensorOp, result=kind, index=integer(index), written=written).results[
            0
        ]
        if isinstance(part, ttl.StridedSliceOp):
            return Place(tensor, part.offset, part.down, part.end_row, part.end_column)
        assert isinstance(part, ttl.TensorSliceOp)
        return place_of(build, part, tensor, [size or 0 for size in spec.shape])


def place_of(build: FoldingBuilder, part: ttl.TensorSliceOp, tensor: SSAValue, shape: Sequence[int]) -> Place:
    units = [1] * (len(part.extent) - 2) + [TILE_SIDE] * 2
    corner = [build.calculate(start, "*", size) for start, size in zip(part.indices, units, strict=True)]
    offset: Int = 0
    for start, stride in zip(corner, row_major(shape), strict=True):
        offset = build.calculate(offset, "+", build.calculate(start, "*", stride))
    rows, columns = (
        build.calculate(tiles * TILE_SIDE, "min", build.calculate(size, "-", start))
        if size % TILE_SIDE
        else tiles * TILE_SIDE
        for tiles, size, start in zip(part.extent[-2:], shape[-2:], corner[-2:], strict=True)
    )
    return Place(
        tensor, offset, shape[-1], rows, columns, [*zip(part.extent[:-2], row_major(shape), strict=False)]
    )


def _is_repeatable(op: Operation) -> bool:
    return is_control(op) or isinstance(op, Mark | ttl.SliceOp | ttl.CoreXOp | ttl.CoreYOp)


def _take(build: FoldingBuilder, ring: str, like: SSAValue, dtype: DType) -> Place:
    kind, shape = ascendc.GlobalType(ascendc.ELEMENTS[dtype]), element_shape(like)
    slot = build.make(ascendc.TakeSlotOp, result=kind, ring=StringAttr(ring), fills=unit(ring == "results"))
    return Place(
        slot.results[0],
        0,
        shape[-1],
        shape[-2],
        shape[-1],
        [*zip(shape[:-2], row_major(shape), strict=False)],
    )


def _give(build: FoldingBuilder, ring: str, slots: int) -> None:
    for _ in range(slots):
        build.make(ascendc.GiveSlotOp, ring=StringAttr(ring), fills=unit(ring == "results"))


def _matrix(
    build: FoldingBuilder, place: Place, part: _Part, is_transposed: bool = False, rows: int | None = None
) -> SSAValue:
    """What the tensor has of one matrix of a block, from a part's corner on."""
    calculate, offset = build.calculate, place.offset
    for (size, stride), inner in zip(
        place.entries, row_major([size for size, _ in place.entries]), strict=True
    ):
        offset = calculate(
            offset, "+", calculate(calculate(calculate(part.entry, "/", inner), "%", size), "*", stride)
        )
    offset = calculate(calculate(offset, "+", calculate(part.row, "*", place.pitch)), "+", part.column)
    height, width = (
        size if start == 0 else calculate(calculate(size, "-", start), "max", 0)
        for size, start in ((place.rows, part.row), (place.columns, part.column))
    )
    assert isinstance(place.tensor.type, ascendc.GlobalType)
    kind, start = ascendc.MatrixType(place.tensor.type.element), view(build, place.tensor, offset)
    operands = rows or height, width, place.pitch, start
    return build.make(ascendc.MatrixOp, *operands, result=kind, transposed=unit(is_transposed)).results[0]
