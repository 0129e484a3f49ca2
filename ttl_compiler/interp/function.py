"""The meaning of a plain function over tensors: op by op, with no tiles. A sum is rounded only once."""

import math
import string
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from ttl_compiler.analysis.functions import is_elementwise, signature
from ttl_compiler.analysis.sizes import Sizes
from ttl_compiler.arrays import PART_ELEMENTS, Array, parts
from ttl_compiler.diagnostics import RunError, note
from ttl_compiler.formats import FORMATS
from ttl_compiler.interp.elements import constant_array, evaluate, fitted
from ttl_compiler.ir.affine import affine_value
from ttl_compiler.ir.loops import Loops, Mixed, mixed, sources, window
from ttl_compiler.ir.polynomials import value_at
from ttl_compiler.ir.scf import terminator

_MOST_DEFERRED_OPS = 100
"""What may be done again for each use of an element, so that its tensor need not be kept."""

_JOINS: dict[str, np.ufunc] = {
    "arith.addf": np.add,
    "arith.addi": np.add,
    "arith.mulf": np.multiply,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
}


class _Deferred(NamedTuple):
    """The large result of parallel loops, of which a user computes each part as it needs it."""

    loops: Loops
    operands: "dict[SSAValue, _Value]"
    ops: int


_Value = Array | _Deferred | Operation
"""Elements, or the op that gave something without any."""


def run_function(function: func.FuncOp, arrays: Sequence[Array]) -> dict[int, Array]:
    """The results, by their numbers, which follow those of the arguments."""
    count, is_flat = len(function.args), is_elementwise(function)
    shapes = {n: arrays[count if is_flat else n].shape for n in range(count)}
    sizes = Sizes(function, shapes)
    specs = signature(function, sizes)[count:]
    results = [np.empty([size or 0 for size in spec.shape], FORMATS[spec.dtype].array) for spec in specs]
    signed = [a.view(f"i{a.itemsize}") if a.dtype.kind == "u" else a for a in arrays[:count]]
    # The elements of a long elementwise function are independent, and so need not all be there at once.
    size = results[0].size * sum(1 for _ in function.walk())
    for part in parts(results[0].shape, range(results[0].ndim * is_flat), size):
        given = [a[part] if is_flat and a.shape == results[0].shape else a for a in signed]
        computed = _Run(function, sizes, results[0][part].shape if is_flat else None).results(given)
        for result, values in zip(results, computed, strict=True):
            result[part if is_flat else ...] = values
    return dict(enumerate(results, count))


class _Run:
    """With a `part`, it is that of each tensor of an elementwise function."""

    def __init__(self, function: func.FuncOp, sizes: Sizes, part: tuple[int, ...] | None) -> None:
        self._function, self._sizes, self._part = function, sizes, part
        self._values: dict[SSAValue, _Value] = {}

    def results(self, arguments: Sequence[Array]) -> list[Array]:
        body = self._function.body.block
        self._values.update(zip(body.args, arguments, strict=True))
        needed = sources(body, terminator(body).operands)
        last = {operand: op for op in body.ops for inner in op.walk() for operand in inner.operands}
        for op in body.ops:
            if not needed.isdisjoint(op.results):
                loops = Loops.of(op)
                self._compute_deferred(op, loops)
                wanted = [result for result in op.results if result in needed]
                if loops and (deferred := self._deferred(loops, arguments)):
                    self._values[op.results[0]] = deferred
                else:
                    self._values.update(
                        self._loops(loops, wanted) if loops else {op.results[0]: self._op(op)}
                    )
            for operand in (v for inner in op.walk() for v in inner.operands if last[v] is op):
                if op is not body.last_op:
                    self._values.pop(operand, None)
        self._compute_deferred(terminator(body), None)
        return self._elements(terminator(body))

    def _deferred(self, loops: Loops, arguments: Sequence[Array]) -> _Deferred | None:
        """None unless that saves memory: it keeps its operands, so they must be small or there anyway."""
        op, indexing = loops.op, loops.maps[-1]
        if self._part is not None or len(op.results) > 1 or indexing != AffineMap.identity(indexing.num_dims):
            return None
        needed = sources(loops.body, loops.yielded)
        needed |= {value for own, value in zip(loops.body.args, op.operands, strict=False) if own in needed}
        operands = {value: self._values[value] for value in needed & self._values.keys()}
        ops = len(loops.body.ops) + sum(self._deferred_ops(value) for value in op.operands if value in needed)
        is_free = all(
            isinstance(held, _Deferred)
            or (
                isinstance(held, np.ndarray)
                and (held.size <= PART_ELEMENTS or any(np.may_share_memory(held, a) for a in arguments))
            )
            for held in operands.values()
        )
        is_large = math.prod(self._shape(op.results[0])) > PART_ELEMENTS
        return _Deferred(loops, operands, ops) if is_large and is_free and ops <= _MOST_DEFERRED_OPS else None

    def _deferred_ops(self, value: SSAValue) -> int:
        return held.ops if isinstance(held := self._values[value], _Deferred) else 0

    def _compute_deferred(self, op: Operation, loops: Loops | None) -> None:
        """All that `op` takes, but for the operands of which its loops read each element once."""
        maps = dict(enumerate(loops.maps if loops else ()))
        for inner in op.walk():
            for number, value in enumerate(inner.operands):
                if isinstance(held := self._values.get(value), _Deferred) and not (
                    inner is op and number in maps and _is_permutation(maps[number])
                ):
                    self._values.update(self._resumed(held)._loops(held.loops, [value]))

    def _resumed(self, deferred: _Deferred) -> "_Run":
        run = _Run(self._function, self._sizes, None)
        run._values.update(deferred.operands)
        return run

    def _seen(self, whole: _Value, indexing: AffineMap, box: Sequence[slice]) -> _Value:
        """What the loops of a box touch of an operand."""
        if not isinstance(whole, _Deferred):
            return whole if isinstance(whole, Operation) else _view(whole, indexing, box)
        own = [box[e.position] for e in indexing.results if isinstance(e, AffineDimExpr)]
        run = self._resumed(whole)
        run._trip(whole.loops, own, whole.loops.yielded)
        (part,) = run._elements(whole.loops.op, whole.loops.yielded)
        part = np.broadcast_to(part, [span.stop - span.start for span in own])
        return _view(part, indexing, [slice(None)] * len(box))

    def _shape(self, value: SSAValue) -> tuple[int, ...]:
        return tuple(value_at(size, 0) for size in self._sizes.shape(value))

    def _integers(self, values: Sequence[Mixed]) -> list[int]:
        return [value_at(self._sizes.integer(value) or 0, 0) for value in values]

    def _elements(self, op: Operation, operands: Sequence[SSAValue] | None = None) -> list[Array]:
        found: list[Array] = []
        for value in map(self._values.__getitem__, op.operands if operands is None else operands):
            if isinstance(value, Operation):
                raise RunError.at(
                    op,
                    f"{op.name} cannot compute on elements that nothing has written",
                    note(value, "from here"),
                )
            assert not isinstance(value, _Deferred)
            found.append(value)
        return found

    def _op(self, op: Operation) -> _Value:
        shape = self._shape(op.results[0])
        if (number := self._sizes.integer(op.results[0])) is not None:
            return fitted(op, number)
        match op:
            case tensor.EmptyOp():
                return op
            case arith.ConstantOp():
                return (
                    constant_array(op) if self._part is None else np.asarray(next(constant_array(op).flat, 0))
                )
            case tensor.SplatOp():
                return np.broadcast_to(self._elements(op)[0], shape if self._part is None else ())
            case tensor.CastOp():
                return self._values[op.operands[0]]
            case tensor.CollapseShapeOp() | tensor.ExpandShapeOp() | tensor.ReshapeOp():
                source = self._values[op.operands[0]]
                return source if isinstance(source, Operation) else self._elements(op)[0].reshape(shape)
            case tensor.FromElementsOp():
                return np.array(self._elements(op)).reshape(shape)
            case tensor.ConcatOp():
                return np.concatenate(self._elements(op), op.dim.value.data)
            case tensor.ExtractSliceOp():
                return self._elements(op, [op.source])[0][self._window(op)].reshape(shape)
            case tensor.InsertSliceOp():
                (part,), old = self._elements(op, [op.source]), self._values[op.dest]
                whole = np.zeros(shape, part.dtype) if isinstance(old, Operation) else np.array(old)
                whole[self._window(op)] = part.reshape(self._integers(window(op)[1]))
                return whole
            case tensor.PadOp():
                self._body(op.region.block.ops, ())
                source, filler = self._elements(op, [op.source, *terminator(op.region.block).operands])
                sides = (
                    self._integers(mixed(*side))
                    for side in ((op.static_low, op.low), (op.static_high, op.high))
                )
                widths = np.transpose([*sides]).reshape(-1, 2)
                padded = np.pad(source, np.maximum(widths, 0), constant_values=filler)
                cuts = zip(np.minimum(widths, 0), padded.shape, strict=True)
                return padded[tuple(slice(-low, size + high) for (low, high), size in cuts)]
            case tensor.ExtractOp():
                source, *place = self._elements(op)
                if any(
                    ((index < 0) | (index >= size)).any()
                    for index, size in zip(place, source.shape, strict=True)
                ):
                    raise RunError.at(op, "this tensor.extract leaves its tensor")
                return np.asarray(source[tuple(place)])
            case _ if isinstance(applied := op.get_attr_or_prop("map"), AffineMapAttr):
                operands, dims = self._elements(op), applied.data.num_dims
                return np.asarray(affine_value(applied.data.results[0], operands[:dims], operands[dims:]))
            case _:
                return evaluate(op, self._elements(op))

    def _window(self, op: tensor.ExtractSliceOp | tensor.InsertSliceOp) -> tuple[Array, ...]:
        return np.ix_(
            *(
                start + np.arange(size) * step
                for start, size, step in zip(*map(self._integers, window(op)), strict=True)
            )
        )

    def _body(self, ops: Iterable[Operation], box: Sequence[slice]) -> None:
        for op in ops:
            if op.results:
                self._values[op.results[0]] = (
                    _counters(box)[op.dim.value.data] if isinstance(op, IndexOp) else self._op(op)
                )

    def _loops(self, loops: Loops, wanted: Sequence[SSAValue]) -> dict[SSAValue, _Value]:
        op = loops.op
        if self._part is not None:
            self._values.update(
                zip(loops.body.args, map(self._values.__getitem__, op.operands), strict=False)
            )
            self._body(loops.body.ops, ())
            return dict(zip(op.results, map(self._values.__getitem__, loops.yielded), strict=True))
        extents = [value_at(size, 0) for size in self._sizes.extents(op)]
        numbers = [op.results.index(value) for value in wanted]  # pyright: ignore
        joins = {number: loops.combiner(number) for number in numbers}
        is_joined = all(join and join[0].name in _JOINS for join in joins.values())
        numbers = numbers if is_joined or not loops.reduced else range(len(op.results))
        results = {n: np.empty(self._shape(op.results[n]), fitted(op, 0, n).dtype) for n in numbers}
        kept = [dim for dim in range(len(extents)) if dim not in loops.reduced]
        # A sum or a maximum cuts its own loops.
        sizes = [1 if dim in loops.reduced else size for dim, size in enumerate(extents)]
        is_product = all(join and _factors(*join) for join in joins.values())
        size = math.prod(extents if is_joined and not is_product else sizes) * len(loops.body.ops)
        for part in parts(sizes, kept, size):
            box = [
                slice(0, size) if dim in loops.reduced else own
                for dim, (size, own) in enumerate(zip(extents, part, strict=True))
            ]
            if not loops.reduced:
                values = self._trip(loops, box, [loops.yielded[n] for n in numbers])
            elif is_joined:
                values = [self._joined(loops, box, number) for number in numbers]
            else:
                values = self._one_by_one(loops, box)
            for number, array in zip(numbers, values, strict=True):
                if isinstance(array, Operation | _Deferred):
                    return dict.fromkeys(wanted, array)
                _view(results[number], loops.maps[loops.first_out + number], box)[...] = array
        return {op.results[number]: array for number, array in results.items()}

    def _trip(
        self, loops: Loops, box: Sequence[slice], wanted: Sequence[SSAValue], outs: Sequence[_Value] = ()
    ) -> list[_Value]:
        """Values of the body, with an axis for each loop."""
        needed = sources(loops.body, wanted)
        for argument, operand, each in zip(loops.body.args, loops.op.operands, loops.maps, strict=False):
            if argument in needed:
                self._values[argument] = self._seen(self._values[operand], each, box)
        self._values.update(zip(loops.body.args[loops.first_out :], outs, strict=False))
        self._body([op for op in loops.body.ops if not needed.isdisjoint(op.results)], box)
        return [self._values[value] for value in wanted]

    def _joined(self, loops: Loops, box: Sequence[slice], number: int) -> Array:
        op, term = loops.combiner(number) or (loops.op, loops.yielded[number])
        factors, first = _factors(op, term), loops.body.args[loops.first_out + number]
        wanted, extents = factors or [term], [part.stop - part.start for part in box]
        self._trip(loops, box, [first])
        (total,) = map(_widened, self._elements(op, [first]))
        # Products are summed as they are made, so that only their factors take room.
        followed = [each.used_dims() for each in loops.maps] if factors else [range(len(box))]
        size = max(math.prod(extents[dim] for dim in dims) for dims in followed) * len(loops.body.ops)
        for part in parts(extents, loops.reduced, size):
            own = [part[dim] if dim in loops.reduced else span for dim, span in enumerate(box)]
            self._trip(loops, own, wanted)
            terms = [*map(_widened, self._elements(op, wanted))]
            shape, dims = [span.stop - span.start for span in own], range(len(box))
            if factors:
                # A loop that neither factor follows still repeats the term.
                a, b = (np.reshape(t, t.shape or [1] * len(box)) for t in terms)
                a = np.broadcast_to(
                    a, [size if dim in loops.reduced else a.shape[dim] for dim, size in enumerate(shape)]
                )
                word = string.ascii_letters[: len(dims)]
                spec = f"{word},{word}->{''.join(word[dim] for dim in dims if dim not in loops.reduced)}"
                total = total + np.expand_dims(np.einsum(spec, a, b, optimize=True), tuple(loops.reduced))
            elif 0 not in shape:
                join: Callable[..., Array] = _JOINS[op.name]
                total = join(
                    total,
                    _JOINS[op.name].reduce(
                        np.broadcast_to(terms[0], shape), tuple(loops.reduced), keepdims=True
                    ),
                )
        return fitted(loops.op, total, number)

    def _one_by_one(self, loops: Loops, box: Sequence[slice]) -> list[_Value]:
        outs, box = self._trip(loops, box, loops.body.args[loops.first_out :]), [*box]
        for place in product(*(range(box[dim].stop) for dim in loops.reduced)):
            for dim, at in zip(loops.reduced, place, strict=True):
                box[dim] = slice(at, at + 1)
            outs = self._trip(loops, box, loops.yielded, outs)
        return outs


def _factors(join: Operation, term: SSAValue) -> Sequence[SSAValue]:
    """Those of a sum of products, or else none."""
    is_product = isinstance(join, arith.AddfOp) and isinstance(term.owner, arith.MulfOp)
    return [*term.owner.operands] if is_product and isinstance(term.owner, Operation) else []


def _widened(array: Array) -> Array:
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def _is_permutation(indexing: AffineMap) -> bool:
    dims = [e.position if isinstance(e, AffineDimExpr) else -1 for e in indexing.results]
    return sorted(dims) == [*range(indexing.num_dims)]


def _counters(box: Sequence[slice]) -> tuple[Array, ...]:
    return np.ix_(*(np.arange(part.start, part.stop) for part in box))


def _view(array: Array, indexing: AffineMap, box: Sequence[slice]) -> Array:
    """What the loops of a box touch of an operand, with an axis for each. For an out it is no copy."""
    dims = [e.position for e in indexing.results if isinstance(e, AffineDimExpr)]
    if len({*dims}) < sum(str(e) != "0" for e in indexing.results):
        return np.asarray(array[tuple(affine_value(e, _counters(box)) for e in indexing.results)])
    part = array[(*(box[e.position] if isinstance(e, AffineDimExpr) else 0 for e in indexing.results), ...)]
    return np.expand_dims(
        part.transpose(np.argsort(dims)), [dim for dim in range(len(box)) if dim not in dims]
    )
