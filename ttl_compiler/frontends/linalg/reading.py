"""Follows one element of a tensor back through a function, to the tensors that are in memory."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import AffineMapAttr, DenseIntOrFPElementsAttr, TensorType
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from ttl_compiler.analysis.sizes import Sizes, own_dimension
from ttl_compiler.arrays import Array, encode, round_to
from ttl_compiler.diagnostics import error
from ttl_compiler.frontends.linalg import integers
from ttl_compiler.frontends.linalg.elements import Elements, Value, bits_of, float_type
from ttl_compiler.frontends.linalg.indices import (
    Guards,
    Index,
    Space,
    Variable,
    ranges_of,
    ravel,
    unravel,
    weighted,
)
from ttl_compiler.frontends.linalg.integers import EXACT, Integer
from ttl_compiler.frontends.linalg.leaves import Expressions, Load, Reduction, Tensor
from ttl_compiler.frontends.linalg.reductions import Reducer
from ttl_compiler.interp.elements import constant_array
from ttl_compiler.ir.affine import affine_value
from ttl_compiler.ir.expressions import Graph, where
from ttl_compiler.ir.loops import Loops, Mixed, kept_axes, mixed, sources, window
from ttl_compiler.ir.polynomials import Size, is_at_least
from ttl_compiler.ir.scf import terminator


class Home(NamedTuple):
    """Where the elements of a value lie."""

    tensor: Tensor
    bounds: tuple[int, int] | None = None
    """For integers."""
    axes: tuple[Sequence[Size], Sequence[Size]] | None = None
    """Unless they are in row-major order: a shape for the value, and the stride of each of its axes."""
    joined_by: str | None = None
    """The kind of a reduction that the tensor's first axis still needs, as cores have shared it out."""


@dataclass
class Source:
    """What all the kernels of a function have in common."""

    function: func.FuncOp
    sizes: Sizes
    fast_math: bool
    arguments: Mapping[SSAValue, Home]
    constants: dict[SSAValue, Home | Array] = field(default_factory=dict[SSAValue, Any])


Place = tuple[Index, ...]


class Reader:
    """A value with one of the `homes` is read from there, and any other is computed."""

    def __init__(
        self, source: Source, homes: Mapping[SSAValue, Home], space: Space, *, folds: bool = True
    ) -> None:
        self._source, self._sizes, self._homes, self.space = source, source.sizes, homes, space
        self.expressions = Expressions(Graph(source.function, fast_math=source.fast_math))
        self.elements = Elements(self.expressions, source.sizes, folds=folds)
        self._known: dict[tuple[SSAValue, Place, Guards], Value] = {}

    def element(self, value: SSAValue, place: Place = (), guards: Guards = ()) -> Value:
        if (key := (value, place, guards)) not in self._known:
            home = self._source.arguments.get(value) or self._homes.get(value)
            self._known[key] = (
                self._load(value, home, place, guards) if home else self._make(value, place, guards)
            )
        return self._known[key]

    def _load(self, value: SSAValue, home: Home, place: Place, guards: Guards) -> Value:
        expressions, stored = self.expressions, home.tensor.stored
        number = ravel(place, self._sizes.shape(value)).recombined()
        if home.axes:
            number = weighted(unravel(number, home.axes[0], ranges_of(guards)), home.axes[1]).recombined()
        own = tuple(
            g for g in guards if not g[0].variables or not g[0].variables.isdisjoint(number.variables)
        )
        is_wide = home.bounds is not None and max(-home.bounds[0], home.bounds[1]) > EXACT
        dtype = stored if home.bounds is None or is_wide else "f32"
        if home.joined_by:
            (part,) = self.space.axes(home.tensor.shape[:1], [number, *(index for index, _ in own)])
            number += ravel([part, *[Index()] * (len(home.tensor.shape) - 1)], home.tensor.shape)
            term = expressions.leaf(Load(home.tensor, number, own), dtype)
            node = expressions.leaf(Reduction(home.joined_by, (*part.variables,), term), dtype)
        else:
            node = expressions.leaf(Load(home.tensor, number, own), dtype)
        return Integer(node, *home.bounds) if home.bounds else node.to(float_type(node.source, value.type))

    def _make(self, value: SSAValue, place: Place, guards: Guards) -> Value:
        assert isinstance(value, OpResult)
        op, shape = value.op, self._sizes.shape(value)
        if (size := self._sizes.integer(value)) is not None:
            return self.elements.constant(op, size, value.type) if isinstance(size, int) else Index(size)
        match op:
            case _ if loops := Loops.of(op):
                return self._loops(loops, value.index, place, guards)
            case tensor.EmptyOp():
                return op
            case tensor.SplatOp():
                return self.element(op.input)
            case tensor.CastOp():
                return self.element(op.operands[0], place, guards)
            case arith.ConstantOp():
                return self._constant(op, place, guards)
            case tensor.CollapseShapeOp():
                given, ranges = self._sizes.shape(op.src), ranges_of(guards)
                groups = ([given[axis.value.data] for axis in group] for group in op.reassociation)
                parts = [
                    part
                    for index, group in zip(place, groups, strict=True)
                    for part in unravel(index, group, ranges)
                ]
                return self.element(op.src, tuple(parts) or (Index(),) * len(given), guards)
            case tensor.ExpandShapeOp():
                groups = ([axis.value.data for axis in group] for group in op.reassociation)
                joined = (ravel([place[a] for a in group], [shape[a] for a in group]) for group in groups)
                return self.element(op.src, tuple(joined), guards)
            case tensor.ReshapeOp():
                given = unravel(ravel(place, shape), self._sizes.shape(op.source), ranges_of(guards))
                return self.element(op.source, given, guards)
            case tensor.ExtractSliceOp():
                offsets, _, strides = map(self._sizes_in, window(op))
                own = dict(zip(kept_axes(op), place, strict=True))
                given = (own.get(axis, Index()) * step + offsets[axis] for axis, step in enumerate(strides))
                return self.element(op.source, tuple(given), guards)
            case tensor.ConcatOp():
                axis = op.dim.value.data
                sizes = [self._sizes.shape(part)[op.dim.value.data] for part in op.operands]
                starts = accumulate(sizes, lambda a, b: a + b, initial=0)
                parts = [
                    (part, (*place[:axis], place[axis] - start, *place[axis + 1 :]))
                    for part, start in zip(op.operands, starts, strict=False)
                ]
                return self._pieces(op, parts, guards, None)
            case tensor.PadOp():
                if any(argument.first_use for argument in op.region.block.args):
                    raise error(op, "tensor.pad is supported only with one value for all the padding")
                low = self._sizes_in(mixed(op.static_low, op.low))
                inner = tuple(index - before for index, before in zip(place, low, strict=True))
                filler = self.element(terminator(op.region.block).operands[0])
                return self._pieces(op, [(op.source, inner)], guards, filler)
            case tensor.InsertSliceOp():
                return self._insert(op, place, guards)
            case tensor.FromElementsOp():
                number = ravel(place, shape)
                return self._chosen(
                    op, [([(number - n, 1)], self.element(part)) for n, part in enumerate(op.operands)]
                )
            case _:
                at = (
                    (operand, place if isinstance(operand.type, TensorType) else ())
                    for operand in op.operands
                )
                if isinstance(op, tensor.ExtractOp):
                    return self._extract(op, [self.element(index) for index in op.indices], guards)
                return self._compute(op, [self.element(*each, guards if each[1] else ()) for each in at])

    def _sizes_in(self, values: Sequence[Mixed]) -> list[Size]:
        return [self._sizes.integer(value) or 0 for value in values]

    def _compute(self, op: Operation, operands: Sequence[Value]) -> Value:
        if not isinstance(applied := op.get_attr_or_prop("map"), AffineMapAttr):
            return self.elements.compute(op, operands)
        indices, dims = [value for value in operands if isinstance(value, Index)], applied.data.num_dims
        try:
            if len(indices) < len(operands):
                raise ValueError("depends on elements")
            return Index() + affine_value(applied.data.results[0], indices[:dims], indices[dims:], _affine)
        except ValueError as problem:
            raise error(op, f"{op.name} is not supported where it {problem}") from None

    def _extract(
        self, op: tensor.ExtractOp, values: Sequence[Value], guards: Guards, beside: Place = ()
    ) -> Value:
        """A lookup sums its whole axis, masked to the one place. `beside` are the loops around it."""
        elements, shape, place = self.elements, self._sizes.shape(op.tensor), list[Index]()
        beside, lookups = (*beside, *(index for index, _ in guards)), list[tuple[Index, Integer]]()
        for value, size in zip(values, shape, strict=True):
            if not isinstance(value, Index):
                lookups.append((self.space.axes([size], [*beside, *place])[0], elements.integer(op, value)))
            elif not value.lies_below(size, ranges_of(guards)):
                raise error(op, "this tensor.extract may leave its tensor")
            place.append(value if isinstance(value, Index) else lookups[-1][0])
        found = self.element(op.tensor, tuple(place), guards)
        if not (variables := tuple(v for axis, _ in lookups for v in axis.terms if isinstance(v, Variable))):
            return found
        self.expressions.graph.source = op
        masks = (integers.compare("eq", elements.integer(op, axis), wanted) for axis, wanted in lookups)
        mask = reduce(partial(integers.arithmetic, "min"), masks)
        if not bits_of(op.result.type):
            term = where(mask.node, real := elements.real(op, found), real.like(0))
            return self.expressions.leaf(Reduction("add", variables, term), term.dtype)
        term = integers.select(mask, elements.integer(op, found), mask.like(0))
        return term._replace(
            node=self.expressions.leaf(Reduction("add", variables, term.node), term.node.dtype)
        )

    def _loops(self, loops: Loops, result: int, place: Place, guards: Guards) -> Value:
        op, extents = loops.op, self._sizes.extents(loops.op)
        if any(extents[dim] == 0 for dim in loops.reduced):
            return self.element(op.operands[loops.first_out + result], place, guards)
        axes = self.space.axes(
            [extents[dim] for dim in loops.reduced], [*place, *(index for index, _ in guards)]
        )
        dims = dict(zip(loops.reduced, axes, strict=True))
        own = zip(loops.maps[loops.first_out + result].results, place, strict=True)
        dims |= {
            position: index for e, index in own if (position := getattr(e, "position", None)) is not None
        }
        counters, known = [dims[dim] for dim in range(len(extents))], dict[SSAValue, Value]()

        def element(value: SSAValue) -> Value:
            home = value.owner if isinstance(value.owner, Block) else value.owner.parent
            if home is not loops.body or self._sizes.integer(value) is not None:
                return self.element(value)
            if value not in known:
                known[value] = compute(value)
            return known[value]

        def compute(value: SSAValue) -> Value:
            if isinstance(value, BlockArgument):
                at = (
                    Index() + affine_value(e, counters, (), _affine) for e in loops.maps[value.index].results
                )
                return self.element(op.operands[value.index], tuple(at), guards)
            inner = value.owner
            assert isinstance(inner, Operation)
            if isinstance(inner, IndexOp) or own_dimension(value) is not None:
                return counters[
                    inner.dim.value.data if isinstance(inner, IndexOp) else own_dimension(value) or 0
                ]
            if isinstance(inner, tensor.ExtractOp):
                return self._extract(inner, [*map(element, inner.indices)], guards, tuple(counters))
            if isinstance(inner, arith.ConstantOp):
                return self.element(value)
            return self._compute(inner, [*map(element, inner.operands)])

        if loops.reduced:
            return Reducer(self.expressions, self.elements, self._sizes, loops, axes, element).result(result)
        in_order(loops.body, [loops.yielded[result]], element)
        return element(loops.yielded[result])

    def _constant(self, op: arith.ConstantOp, place: Place, guards: Guards) -> Value:
        constants, type = self._source.constants, op.result.type
        if op.result not in constants:
            constants[op.result] = values = constant_array(op)
            if (
                isinstance(op.value, DenseIntOrFPElementsAttr)
                and any(values.strides)
                and not (bits_of(type) > 1 and _formula(values, place))
            ):
                constants[op.result] = _constant_home(op, values)
        if isinstance(found := constants[op.result], Home):
            return self._load(op.result, found, place, guards)
        return (any(found.strides) and _formula(found, place)) or self.elements.constant(
            op, found.flat[0].item() if found.size else 0, type
        )

    def _insert(self, op: tensor.InsertSliceOp, place: Place, guards: Guards) -> Value:
        offsets, sizes, strides = map(self._sizes_in, window(op))
        parts = [
            (index - offset).divide(step) for index, offset, step in zip(place, offsets, strides, strict=True)
        ]
        tests = [
            test
            for (index, rest), size in zip(parts, sizes, strict=True)
            for test in ((index, size), (rest, 1))
        ]
        inner = tuple(parts[axis][0] for axis in kept_axes(op))
        return self._pieces(op, [(op.source, inner)], guards, self.element(op.dest, place, guards), tests)

    def _pieces(
        self,
        op: Operation,
        parts: Sequence[tuple[SSAValue, Place]],
        guards: Guards,
        otherwise: Value | None,
        further: Sequence[tuple[Index, Size]] = (),
    ) -> Value:
        """The element of the first part that has one at its place."""
        choices: list[tuple[Sequence[tuple[Index, Size]], Value]] = []
        ranges = ranges_of(guards)
        for part, place in parts:
            own = [
                test
                for test in zip(place, self._sizes.shape(part), strict=True)
                if not test[0].lies_below(test[1], ranges)
            ]
            ends = ((*index.bounds(ranges), size) for index, size in own)
            if not any(
                size == 0 or is_at_least(low, size) or is_at_least(-1, high) for low, high, size in ends
            ):
                tests = [test for test in further if not test[0].lies_below(test[1], ranges)] or own
                choices.append((tests, self.element(part, place, (*guards, *own))))
        if otherwise is not None and not (isinstance(otherwise, Operation) and choices):
            choices.append(((), otherwise))
        return self._chosen(op, choices or [((), self.elements.constant(op, 0, op.results[0].type))])

    def _chosen(self, op: Operation, choices: Sequence[tuple[Sequence[tuple[Index, Size]], Value]]) -> Value:
        """The first whose indices are all from 0 to before their sizes, or else the last."""
        elements, result = self.elements, choices[-1][1]
        for tests, value in reversed(choices[:-1]):
            self.expressions.graph.source = op
            masks = [integers.compare("ge", elements.integer(op, index), 0) for index, _ in tests]
            masks += [integers.compare("lt", elements.integer(op, index - size), 0) for index, size in tests]
            mask = reduce(partial(integers.arithmetic, "min"), masks, Integer.of(self.expressions.graph, 1))
            if bits_of(op.results[0].type):
                result = integers.select(mask, elements.integer(op, value), elements.integer(op, result))
            else:
                result = where(mask.node, elements.real(op, value), elements.real(op, result))
        return result


def in_order(body: Block, wanted: Collection[SSAValue], compute: Callable[[SSAValue], object]) -> None:
    """Computes what they need as it is written, which keeps recursion shallow and lives short."""
    needed = sources(body, wanted)
    for value in (value for op in body.ops for value in op.results if value in needed):
        compute(value)


def _affine(kind: str, left: Index | int, right: Index | int) -> Index:
    a, b = Index() + left, Index() + right
    if kind != "Add" and (a.terms and b.terms if kind == "Mul" else b.terms or is_at_least(0, b.constant)):
        raise ValueError("multiplies two indices" if kind == "Mul" else "divides by anything but a size")
    if kind in ("Add", "Mul"):
        return a + b if kind == "Add" else a * b.constant if a.terms else b * a.constant
    return (a + (b - 1) * int(kind == "CeilDiv")).divide(b.constant)[kind == "Mod"]


def _constant_home(op: Operation, values: Array) -> Home:
    if not bits_of(op.results[0].type):
        dtype, bounds = float_type(op, op.results[0].type), None
    else:
        bounds = int(values.min()), int(values.max())
        integers.check_range(Graph(op), *bounds)
        dtype = "f32" if max(-bounds[0], bounds[1]) <= EXACT else "i32"
    data = encode(round_to(values, dtype), dtype).tobytes()
    return Home(Tensor("constant", op.results[0].name_hint or "constant", values.shape, dtype, data), bounds)


def _formula(table: Array, place: Place) -> Index | None:
    """Exporters spell some reshapes as lookups in tables of quotients and remainders."""
    total, rest = Index(int(table.flat[0])), table - table.flat[0]
    for axis, index in enumerate(place):
        line = np.moveaxis(rest, axis, -1).reshape(-1, table.shape[axis])[0].copy()
        steps, counts = np.diff(line), np.arange(len(line))
        period = next((n + 1 for n, step in enumerate(steps) if step != steps[0]), len(line))
        low, high = (int(line[n % len(line)]) for n in (1, period))
        whole, part = index.divide(period)
        total += whole * high + part * low
        rest = rest - np.expand_dims(
            counts // period * high + counts % period * low, [n for n in range(table.ndim) if n != axis]
        )
    return None if rest.any() else total
