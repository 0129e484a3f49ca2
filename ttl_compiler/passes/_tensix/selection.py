"""Chooses the tile calls that compute an expression, and their order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttkernel import api
from ttl_compiler.passes._tensix import ops
from ttl_compiler.tensors import TILE_ELEMENTS, DType

ZERO = "-0.0"
"""Adding this changes no number, not even the sign of a zero."""


@dataclass(frozen=True)
class Constant:
    """A tile of one number."""

    number: str
    """As text, since the two zeros differ."""
    dtype: DType


@dataclass(frozen=True)
class Source:
    """Tiles in a buffer: of an acquired block, a constant, or the result of a step that left DST."""

    block: SSAValue | Constant | Step
    strides: tuple[int, ...] = ()
    """How far the tile index moves with each axis of the expression's result."""
    term_stride: int = 0
    """How far it moves with each term of a sum or maximum."""


@dataclass(eq=False)
class Step:
    """One call for each tile of the result."""

    function: str
    template: str = ""
    sources: tuple[Source, ...] = ()
    inputs: tuple[Step, ...] = ()
    """Its operands in DST."""
    scalar: float | ttl.SplatOp | None = None
    in_place: bool = False
    """It overwrites its one input."""
    accumulates: bool = False
    """It adds to its slot: to its input, or else to a slot that is still zero."""
    terms: int = 1
    transposes: bool = False

    def __post_init__(self) -> None:
        needs = sorted((step.need for step in self.inputs), reverse=True)
        self.need: int = 0 if self.is_load else max((max(n, 1) + i for i, n in enumerate(needs)), default=1)
        """Slots to compute it, by Sethi and Ullman's count. Loads come last and count as none."""

    @property
    def is_load(self) -> bool:
        """Whether it is cheap and reads only buffers, so that each user can have it made again."""
        return not self.inputs and self.function not in ("matmul_block", "reduce_tile")


def tile_shape(block: SSAValue) -> tuple[int, ...]:
    """The shape in tiles. A flat block is a row of them."""
    shape = ttl.shape_of(block)
    return (
        shape
        if isinstance(ttl.tensor_type(block).element_type, ttl.TileType)
        else (shape[0] // TILE_ELEMENTS,)
    )


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def expression_of(store: ttl.StoreOp) -> list[ttl.ArithmeticOp]:
    """The ops that `ttl-place-values` has put before `store`, in order."""
    expression: list[ttl.ArithmeticOp] = []
    op = store.prev_op
    while isinstance(op, ttl.ArithmeticOp):
        expression.append(op)
        op = op.prev_op
    return expression[::-1]


def select(store: ttl.StoreOp, *, wide: bool, fuse: bool) -> list[Step]:
    """The steps of the stored expression, each after its inputs. Only the last may be a load."""
    expression = expression_of(store)
    # The FPU keeps the setup of a reduction until its result has been packed.
    reduces = any(isinstance(op, ttl.ReduceOp) for op in expression)
    selector = _Selector(store, wide, fuse and not reduces)
    for op in expression:
        selector.steps[op.result] = selector.step(op)
    return _ordered(selector.in_dst(store.value))


def _ordered(root: Step) -> list[Step]:
    order: list[Step] = []
    seen: set[Step] = set()
    stack = [(root, False)]
    while stack:
        step, ready = stack.pop()
        if ready:
            order.append(step)
        elif step not in seen:
            seen.add(step)
            stack.append((step, True))
            computed = [input for input in reversed(step.inputs) if not input.is_load]
            stack += [(input, False) for input in sorted(computed, key=lambda input: input.need)]
    return order


def _in_place(
    function: str, input: Step, template: str = "", scalar: float | ttl.SplatOp | None = None
) -> Step:
    return Step(function, template, inputs=(input,), scalar=scalar, in_place=True)


def _scalar(value: SSAValue) -> float | ttl.SplatOp | None:
    op = value.owner
    return ops.fill_value(op) if isinstance(op, ttl.FillOp) else op if isinstance(op, ttl.SplatOp) else None


class _Selector:
    def __init__(self, store: ttl.StoreOp, wide: bool, fuse: bool) -> None:
        self.steps: dict[SSAValue, Step] = {}
        self._store, self._wide, self._fuse = store, wide, fuse

    def in_dst(self, value: SSAValue) -> Step:
        if value not in self.steps:
            self.steps[value] = Step("copy_tile", sources=(self._source(value),))
        return self.steps[value]

    def _source(self, block: SSAValue, strides: Sequence[int] | None = None, term_stride: int = 0) -> Source:
        if isinstance(block.owner, ttl.ArithmeticOp):
            raise error(block.owner, "this value has no place on Tensix yet: run ttl-place-values first")
        return Source(block, row_major(tile_shape(block)) if strides is None else tuple(strides), term_stride)

    def step(self, op: ttl.ArithmeticOp) -> Step:
        dtype = ttl.dtype_of(op.result)
        if isinstance(op, ttl.BinaryOp):
            return self._binary(op, dtype)
        if isinstance(op, ttl.UnaryOp):
            return _in_place(ops.SFPU_UNARY[op.kind], self.in_dst(op.input))
        if isinstance(op, ttl.FillOp | ttl.SplatOp):
            return Step("fill_tile", scalar=_scalar(op.result))
        if isinstance(op, ttl.ScaleOp):
            return _in_place("mul_unary_tile", self.in_dst(op.input), scalar=op.value.value.data)
        if isinstance(op, ttl.SelectOp):
            return Step("where_tile", dst_format(self._wide), inputs=tuple(map(self.in_dst, op.operands)))
        if isinstance(op, ttl.TypecastOp | ttl.SnapshotOp):
            # DST is wide wherever there is f32, and the packer narrows what is stored.
            narrows = (ttl.dtype_of(op.input), dtype) == (
                "f32",
                "bf16",
            ) and op.result is not self._store.value
            return _in_place("typecast_tile", self.in_dst(op.input)) if narrows else self.in_dst(op.input)
        if isinstance(op, ttl.TransposeOp):
            return Step("transpose_tile", sources=(self._source(op.input, (1, tile_shape(op.input)[1])),))
        if isinstance(op, ttl.BroadcastOp):
            return self._broadcast(op, dtype)
        if isinstance(op, ttl.ReduceOp):
            return self._reduce(op, dtype)
        assert isinstance(op, ttl.MatmulOp)
        return self._matmul(op)

    def _broadcast(self, op: ttl.BroadcastOp, dtype: DType) -> Step:
        strides = [0 if axis in op.axes else n for axis, n in enumerate(row_major(tile_shape(op.input)))]
        source = self._source(op.input, strides)
        if not (axes := ops.tile_axes(op)):
            return Step("copy_tile", sources=(source,))
        # `unary_bcast` would need a full init, which nothing in DST survives.
        return Step("add_tiles_bcast", api.BROADCASTS[axes], (Source(Constant(ZERO, dtype)), source))

    def _reduce(self, op: ttl.ReduceOp, dtype: DType) -> Step:
        rows, columns = tile_shape(op.input)
        strides = [0 if axis in op.axes else stride for axis, stride in enumerate((columns, 1))]
        terms = math.prod((rows, columns)[axis] for axis in op.axes)
        source = self._source(op.input, strides, 1 if 1 in op.axes else columns)
        sources = source, Source(Constant("1.0", dtype))
        return Step("reduce_tile", api.REDUCTIONS[op.kind, op.axes], sources, accumulates=True, terms=terms)

    def _matmul(self, op: ttl.MatmulOp) -> Step:
        inner, transposes = tile_shape(op.lhs)[1], op.transpose_rhs is not None
        right = ((0, inner), 1) if transposes else ((0, 1), tile_shape(op.rhs)[1])
        sources = self._source(op.lhs, (inner, 0), 1), self._source(op.rhs, *right)
        return Step("matmul_block", sources=sources, accumulates=True, terms=inner, transposes=transposes)

    def _binary(self, op: ttl.BinaryOp, dtype: DType) -> Step:
        # The FPU is several times faster, but would cut f32 to 10 bits.
        on_fpu = dtype == "bf16" and op.kind in api.FPU_KINDS
        if (
            step := (on_fpu and self._from_buffers(op))
            or self._onto_sum(op)
            or (on_fpu and self._reusing(op))
        ):
            return step
        for side, (block, other) in enumerate(_both_ways(op)):
            if op.kind in ops.SFPU_WITH_SCALAR and (scalar := _scalar(other)) is not None:
                return _in_place(ops.SFPU_WITH_SCALAR[op.kind][side], self.in_dst(block), scalar=scalar)
        return Step(ops.SFPU_BINARY[op.kind], inputs=(self.in_dst(op.lhs), self.in_dst(op.rhs)))

    def _in_buffer(self, value: SSAValue) -> Source | None:
        op = value.owner
        if isinstance(op, ttl.FillOp) and ops.CONSTANT_TILE in op.attributes and self._fuse:
            return Source(Constant(repr(ops.fill_value(op)), "bf16"))
        step = self.in_dst(value)
        return step.sources[0] if step.function == "copy_tile" else None

    def _from_buffers(self, op: ttl.BinaryOp) -> Step | None:
        multiplies = op.kind == "mul"
        left, right = map(self._in_buffer, op.operands)
        if left and right:
            return Step(f"{op.kind}_tiles", sources=(left, right), accumulates=multiplies)
        for block, other in _both_ways(op)[: 1 if op.kind == "sub" else 2]:
            source, spread = self._in_buffer(block), self.in_dst(other)
            if self._fuse and source and isinstance(other.owner, ttl.BroadcastOp) and spread.template:
                sources = source, spread.sources[1]
                return Step(f"{op.kind}_tiles_bcast", spread.template, sources, accumulates=multiplies)
        return None

    def _onto_sum(self, op: ttl.BinaryOp) -> Step | None:
        """A product that adds to its slot anyway is computed on top of the other term."""
        if op.kind != "add" or not self._fuse:
            return None
        for term, other in _both_ways(op)[::-1]:
            product = self.in_dst(term)
            if product.accumulates and not product.inputs and (product.is_load or term.has_one_use()):
                return replace(product, inputs=(self.in_dst(other),), in_place=True)
        return None

    def _reusing(self, op: ttl.BinaryOp) -> Step | None:
        for side, (block, other) in enumerate(_both_ways(op)):
            if self._fuse and (source := self._in_buffer(other)):
                template = api.REUSES[op.kind, side]
                return Step(
                    "binary_dest_reuse_tiles", template, (source,), (self.in_dst(block),), in_place=True
                )
        return None


def _both_ways(op: ttl.BinaryOp) -> list[tuple[SSAValue, SSAValue]]:
    return [(op.lhs, op.rhs), (op.rhs, op.lhs)]


def dst_format(wide: bool) -> str:
    return api.FORMATS["f32" if wide else "bf16"]
