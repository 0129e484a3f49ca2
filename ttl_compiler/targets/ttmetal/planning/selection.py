"""Chooses the tile calls that compute an expression, and their order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from xdsl.ir import SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import CONSTANT_TILE
from ttl_compiler.formats import INTEGERS, DType
from ttl_compiler.integers import row_major
from ttl_compiler.targets.ttmetal.dialect import api
from ttl_compiler.targets.ttmetal.planning import ops, precision
from ttl_compiler.targets.ttmetal.planning.config import ComputeConfig
from ttl_compiler.targets.ttmetal.planning.needs import PLACED
from ttl_compiler.tensors import TILE_ELEMENTS

_SMALLEST_NORMAL = 2.0**-126


class Rules(NamedTuple):
    """What the choice of calls depends on, besides the expression."""

    config: ComputeConfig
    fidelity: str
    optimize: bool
    masks_each_face: bool


@dataclass(frozen=True)
class Constant:
    """A bf16 tile of one number."""

    number: float
    reduced: tuple[int, ...] = ()
    """Along these axes, all but the first element are zero."""


ZERO, ONE = Constant(0.0), Constant(1.0)


@dataclass(frozen=True)
class Spread:
    """A copy of an f32 block in which each tile has been broadcast, with every bit."""

    block: SSAValue
    template: str


@dataclass(frozen=True)
class Source:
    """Tiles in a buffer: of an acquired block, a constant, or the result of a step that left DST."""

    block: Held
    strides: tuple[int, ...] = ()
    """How far the tile index moves with each axis of the expression's result."""
    term_stride: int = 0
    """How far it moves with each term of a sum or maximum."""
    first_term: int = 0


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
    folds: bool = False
    """It combines its two inputs, and then the result with each term of its source."""
    integers: DType | None = None
    """The type of its result, unless that is floats."""

    def __post_init__(self) -> None:
        needs = sorted((step.need for step in self.inputs), reverse=True)
        self.need: int = 0 if self.is_load else max((max(n, 1) + i for i, n in enumerate(needs)), default=1)
        """Slots to compute it, by Sethi and Ullman's count. Loads come last and count as none."""

    @property
    def is_load(self) -> bool:
        """Whether it is cheap and reads only buffers, so that each user can have it made again."""
        return not self.inputs and self.terms == 1 and self.function not in ("matmul_block", "reduce_tile")


Held: TypeAlias = SSAValue | Constant | Spread | Step


def tile_shape(block: SSAValue) -> tuple[int, ...]:
    """The shape in tiles. A flat block is a row of them."""
    shape = ttl.shape_of(block)
    return (
        shape
        if isinstance(ttl.tensor_type(block).element_type, ttl.TileType)
        else (shape[0] // TILE_ELEMENTS,)
    )


def tile_count(block: SSAValue) -> int:
    return math.prod(tile_shape(block))


def select(store: ttl.StoreOp, rules: Rules) -> list[Step]:
    """The steps of the stored expression, each after its inputs. Only the last may be a load."""
    expression = ops.expression_of(store)
    # The FPU keeps the setup of a reduction until its result has been packed.
    reduces = any(isinstance(op, ttl.ReduceOp) for op in expression)
    selector = _Selector(store, rules, rules.optimize and not reduces)
    for op in expression:
        step = selector.steps[op.result] = selector.step(op)
        if (dtype := ttl.dtype_of(op.result)) in INTEGERS:
            step.integers = dtype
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
    def __init__(self, store: ttl.StoreOp, rules: Rules, fuse: bool) -> None:
        self.steps: dict[SSAValue, Step] = {}
        self._store, self._fuse = store, fuse
        self._config, self._fidelity, self._precision = rules.config, rules.fidelity, rules.config.precision
        self._masks_each_face = rules.masks_each_face

    def in_dst(self, value: SSAValue) -> Step:
        if value not in self.steps:
            self.steps[value] = Step("copy_tile", sources=(self._source(value),))
        return self.steps[value]

    def _source(self, block: SSAValue, strides: Sequence[int] | None = None, term_stride: int = 0) -> Source:
        if isinstance((block := ops.uncast(block)).owner, ttl.ArithmeticOp):
            raise PLACED.missing(block.owner)
        return Source(block, row_major(tile_shape(block)) if strides is None else tuple(strides), term_stride)

    def step(self, op: ttl.ArithmeticOp) -> Step:
        wide = self._config.wide
        if isinstance(op, ttl.BinaryOp | ttl.FillOp) and (dtype := ttl.dtype_of(op.result)) in INTEGERS:
            if isinstance(op, ttl.FillOp):
                return Step("fill_tile_int", api.DATA_FORMATS["i32"], scalar=int(op.value.value.data) % 2**32)
            template = api.DATA_FORMATS[dtype] if op.kind in api.FPU_KINDS else ""
            return Step(ops.INTEGER_BINARY[op.kind], template, inputs=(*map(self.in_dst, op.operands),))
        if isinstance(op, ttl.BinaryOp):
            return self._binary(op)
        if isinstance(op, ttl.UnaryOp):
            return _in_place(ops.SFPU_UNARY[op.kind], self.in_dst(op.input))
        if isinstance(op, ttl.FillOp | ttl.SplatOp):
            return Step("fill_tile", scalar=_scalar(op.result))
        if isinstance(op, ttl.ScaleOp):
            return _in_place("mul_unary_tile", self.in_dst(op.input), scalar=op.value.value.data)
        if isinstance(op, ttl.SelectOp):
            return Step("where_tile", dst_format(wide), inputs=tuple(map(self.in_dst, op.operands)))
        if isinstance(op, ttl.TypecastOp) and op.has_integers:
            return _in_place("typecast_tile", self.in_dst(op.input), api.CASTS[op.dtypes])
        if isinstance(op, ttl.TypecastOp | ttl.SnapshotOp):
            # The packer narrows what is stored.
            narrows = ops.rounds(op) and op.result is not self._store.value
            narrows = narrows and wide and not self._precision.is_bf16(op.input)
            return _in_place("typecast_tile", self.in_dst(op.input)) if narrows else self.in_dst(op.input)
        if isinstance(op, ttl.TransposeOp):
            return Step("transpose_tile", sources=(self._source(op.input, (1, tile_shape(op.input)[1])),))
        if isinstance(op, ttl.RearrangeOp):
            source = self._source(op.input, op.strides.get_values(), 1)
            return Step("copy_tile", sources=(replace(source, first_term=op.first.value.data),))
        if isinstance(op, ttl.BroadcastOp):
            return self._broadcast(op)
        if isinstance(op, ttl.ReduceOp):
            return self._reduce(op)
        assert isinstance(op, ttl.MatmulOp)
        return self._matmul(op)

    def _broadcast(self, op: ttl.BroadcastOp) -> Step:
        strides = [0 if axis in op.axes else n for axis, n in enumerate(row_major(tile_shape(op.input)))]
        source = self._source(op.input, strides)
        if not (axes := ops.tile_axes(op)):
            return Step("copy_tile", sources=(source,))
        if self._config.is_direct(op.input):
            spread = Spread(ops.uncast(op.input), api.BROADCASTS[axes])
            return Step("copy_tile", sources=(replace(source, block=spread),))
        # `unary_bcast` would need a full init, which nothing in DST survives.
        return Step("add_tiles_bcast", api.BROADCASTS[axes], (Source(ZERO), source))

    def _reduce(self, op: ttl.ReduceOp) -> Step:
        rows, columns = tile_shape(op.input)
        strides = [0 if axis in op.axes else stride for axis, stride in enumerate((columns, 1))]
        terms = math.prod((rows, columns)[axis] for axis in op.axes)
        source = self._source(op.input, strides, 1 if 1 in op.axes else columns)
        if self._fpu_reduces(op):
            template = api.REDUCTIONS[op.kind, op.axes]
            return Step("reduce_tile", template, (source, Source(ONE)), accumulates=True, terms=terms)
        step = self._fold(op, source, terms)
        along_rows = api.SFPU_REDUCTIONS[op.kind, 1]
        if 1 in op.axes:
            step = _in_place("sfpu_reduce", step, along_rows)
        if 0 in op.axes and op.kind == "sum":
            step = _in_place("sfpu_reduce", step, api.SFPU_REDUCTIONS["sum", 0])
        elif 0 in op.axes:
            # The vendor's column maximum needs SFPLOADMACRO, which their simulator lacks.
            step = _in_place("sfpu_reduce", Step("transpose_tile", inputs=(step,)), along_rows)
            step = step if 1 in op.axes else Step("transpose_tile", inputs=(step,))
        if self._config.is_only_spread(self._store) or (0 in op.axes and not self._masks_each_face):
            return step
        # The packer's mask would let column or row 16 through, where the SFPU has left noise.
        load, axes = ("copy_tile", op.axes) if 0 in op.axes else ("transpose_tile", (0,))
        kept = Step(load, sources=(Source(Constant(1.0, axes)),))
        return Step(
            "where_tile", dst_format(True), inputs=(kept, step, Step("copy_tile", sources=(Source(ZERO),)))
        )

    def _fpu_reduces(self, op: ttl.ReduceOp) -> bool:
        if self._config.is_direct(op.input):
            return False
        if self._config.needs_fpu(op):
            return True
        if op.kind == "max":
            # Row maxima are cut to the type of the scaler, which is bf16.
            return op.axes != (1,) or ops.is_short(ops.uncast(op.input))
        # A sum of a whole tile cuts its partial sums to the type of its input.
        truncates = len(op.axes) == 2 and ops.is_short(ops.uncast(op.input))
        return not truncates and self._precision.needed(op.input) <= precision.FPU

    def _fold(self, op: ttl.ReduceOp, source: Source, terms: int) -> Step:
        """Combines the tiles of a reduction, element by element, in f32."""
        if terms > 1 and op.kind == "sum" and not self._config.is_direct(op.input):
            # The FPU's addition is short, but it adds a product to DST at full width.
            return Step("mul_tiles", sources=(source, Source(ONE)), accumulates=True, terms=terms)
        first, second = (Step("copy_tile", sources=(replace(source, first_term=n),)) for n in (0, 1))
        if terms == 1:
            return first
        function, rest = ops.SFPU_BINARY["add" if op.kind == "sum" else "max"], replace(source, first_term=2)
        return Step(function, sources=(rest,), inputs=(first, second), terms=terms - 2, folds=True)

    def _matmul(self, op: ttl.MatmulOp) -> Step:
        inner, transposes = tile_shape(op.lhs)[-1], op.transpose_rhs is not None
        left, (*batch, down, across) = (row_major(tile_shape(side)) for side in op.operands)
        across, down = (down, across) if transposes else (across, down)
        right = *(batch or [0] * (len(left) - 2)), 0, across
        sources = self._source(op.lhs, (*left[:-1], 0), 1), self._source(op.rhs, right, down)
        return Step("matmul_block", sources=sources, accumulates=True, terms=inner, transposes=transposes)

    def _binary(self, op: ttl.BinaryOp) -> Step:
        on_fpu = self._fpu_suffices(op)
        if (
            step := (on_fpu and self._from_buffers(op))
            or self._onto_sum(op)
            or (on_fpu and self._reusing(op))
            or self._times_one(op)
        ):
            return step
        # A comparison with a scalar looks at the sign of a difference, which is wrong for NaN and infinity.
        takes_scalar = op.kind in ops.SFPU_WITH_SCALAR and (
            self._config.fast_math or op.kind not in api.COMPARISONS
        )
        for side, (block, other) in enumerate(_both_ways(op)):
            if takes_scalar and (scalar := _scalar(other)) is not None:
                return _in_place(ops.SFPU_WITH_SCALAR[op.kind][side], self.in_dst(block), scalar=scalar)
        return Step(ops.SFPU_BINARY[op.kind], inputs=(self.in_dst(op.lhs), self.in_dst(op.rhs)))

    def _fpu_suffices(self, op: ttl.BinaryOp) -> bool:
        """The FPU is several times faster than the SFPU, but keeps fewer bits."""
        if op.kind not in api.FPU_KINDS or not (ops.is_short(op.result) or self._config.is_narrow):
            return False
        if op.kind == "mul":
            # It takes infinity for 2^128, and so would make a scaled mask finite.
            shrinks = any(isinstance(c := _scalar(value), float) and abs(c) < 1 for value in op.operands)
            if self._fidelity == "HiFi2" or (shrinks and not self._config.fast_math):
                return False
            if self._fidelity == "HiFi4" and all(map(self._precision.is_bf16, op.operands)):
                return True
        return self._precision.needed(op.result) <= precision.FPU

    def _in_buffer(self, value: SSAValue) -> Source | None:
        """Where the FPU can read `value`."""
        op = value.owner
        if isinstance(op, ttl.FillOp) and CONSTANT_TILE in op.attributes and self._fuse:
            number = ops.fill_value(op)
            is_exact = ops.is_short_fill(op) and _SMALLEST_NORMAL <= abs(number) < math.inf
            return Source(Constant(number)) if is_exact else None
        step = self.in_dst(value)
        if step.function != "copy_tile":
            return None
        block = step.sources[0].block
        return step.sources[0] if isinstance(block, SSAValue) and not self._config.is_direct(block) else None

    def _from_buffers(self, op: ttl.BinaryOp) -> Step | None:
        multiplies = op.kind == "mul"
        left, right = map(self._in_buffer, op.operands)
        if left and right:
            return Step(f"{op.kind}_tiles", sources=(left, right), accumulates=multiplies)
        for block, other in _both_ways(op)[: 1 if op.kind == "sub" else 2]:
            source, spread = self._in_buffer(block), self.in_dst(other)
            if (
                self._fuse
                and source
                and isinstance(ops.uncast(other).owner, ttl.BroadcastOp)
                and spread.template
            ):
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

    def _times_one(self, op: ttl.BinaryOp) -> Step | None:
        """The FPU's addition is short, but it adds a product to a 32-bit DST at full width."""
        precise, is_exact = self._precision, self._fuse and self._config.wide and self._fidelity != "HiFi2"
        is_short = ops.is_short(op.result) and all(map(precise.is_bf16, op.operands))
        is_narrow = self._config.is_narrow and precise.needed(op.result) < math.inf
        if op.kind not in ("add", "sub") or not is_exact or not (is_short or is_narrow):
            return None
        sign = Source(Constant(-1.0) if op.kind == "sub" else ONE)
        for first, term in _both_ways(op)[: 1 if op.kind == "sub" else 2]:
            if not (precise.is_bf16(term) or ops.is_short_fill(term.owner)):
                continue
            load = self.in_dst(term)
            if source := self._in_buffer(term):
                product = Step("mul_tiles", sources=(sign, source))
            elif isinstance(ops.uncast(term).owner, ttl.BroadcastOp) and load.template:
                product = Step("mul_tiles_bcast", load.template, (sign, load.sources[1]))
            else:
                continue
            return replace(product, inputs=(self.in_dst(first),), in_place=True, accumulates=True)
        return None

    def _reusing(self, op: ttl.BinaryOp) -> Step | None:
        for side, (block, other) in enumerate(_both_ways(op)):
            # The operand in DST is truncated to bf16.
            survives = self._precision.is_bf16(block) or (
                self._config.fast_math and self._precision.needed(block) <= precision.BF16
            )
            if self._fuse and survives and (source := self._in_buffer(other)):
                template = api.REUSES[op.kind, side]
                return Step(
                    "binary_dest_reuse_tiles", template, (source,), (self.in_dst(block),), in_place=True
                )
        return None


def _both_ways(op: ttl.BinaryOp) -> list[tuple[SSAValue, SSAValue]]:
    return [(op.lhs, op.rhs), (op.rhs, op.lhs)]


def dst_format(wide: bool) -> str:
    return api.DATA_FORMATS["f32" if wide else "bf16"]
