"""Follows the padding of ragged tensors through buffers and arithmetic, to where it can change a result."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from enum import IntEnum
from functools import reduce
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.analysis.protocol.races import read_back
from ttl_compiler.analysis.protocol.slices import index_ranges
from ttl_compiler.diagnostics import Diagnostic, diagnostic, note
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.functions import ELEMENTWISE, Fact, kinds_with
from ttl_compiler.formats import BLOCK_FLOATS, SHARED_EXPONENT
from ttl_compiler.ir.names import tensor_name
from ttl_compiler.ir.scf import flows
from ttl_compiler.tensors import TILE_SIDE

_NEVER_NEGATIVE, _KEEP_SIGN = kinds_with(Fact.NEVER_NEGATIVE), kinds_with(Fact.KEEPS_SIGN)
_AXES = {-2: "rows", -1: "columns"}


class _Value(IntEnum):
    ZERO = 0
    FINITE = 1
    ANY = 2
    """It may be infinite or NaN, so a product with zero is not zero."""


_Edge: TypeAlias = tuple[int, int]
"""An axis, counted from the end, and how many rows or columns of its last tile are data."""


class _Pad(NamedTuple):
    value: _Value
    tensor: int | None
    """Whose padding it is. None for the zeros that a reduce leaves beside its results."""
    dropped: ttl.CopyOp | None = None
    """The write to a dense tensor that could not keep this value."""


class _Contents(NamedTuple):
    pads: dict[_Edge, _Pad]
    data: _Value = _Value.FINITE
    is_signed: bool = True

    def at(self, edge: _Edge) -> _Value:
        return self.pads[edge].value if edge in self.pads else self.data

    def without(self, axes: Collection[int]) -> dict[_Edge, _Pad]:
        return {edge: pad for edge, pad in self.pads.items() if edge[0] not in axes}


def padding_findings(program: Program, lives: Sequence[Lifetimes], *, dense: bool) -> list[Diagnostic]:
    """Warnings where padding enters a result. With `dense` tensors, errors where it would have to be kept."""
    flow = _Flow(program, lives, dense)
    before = None
    while before != flow.known:
        before = dict(flow.known)
        for thread, life in sorted(zip(program.threads, lives, strict=True), key=lambda t: t[0].is_compute):
            for op in thread.func.walk():
                flow.visit(op, thread, life)
    return list(flow.found.values())


def _merged(pads: Iterable[_Pad], value: _Value) -> _Pad:
    pads = list(pads)
    tensor = next((pad.tensor for pad in pads if pad.tensor is not None), None)
    return _Pad(value, tensor, next((pad.dropped for pad in pads if pad.dropped and value), None))


def _joined(a: _Contents, b: _Contents) -> _Contents:
    """A tile from the inside of a tensor says nothing about what those at its edge hold."""
    both = {e: _merged((p, b.pads[e]), max(p.value, b.at(e))) for e, p in a.pads.items() if e in b.pads}
    return _Contents(a.pads | b.pads | both, max(a.data, b.data), a.is_signed or b.is_signed)


def _product(a: _Value, b: _Value) -> _Value:
    return _Value.ANY if _Value.ANY in (a, b) else min(a, b)


def _applied(kind: str, values: Sequence[_Value]) -> _Value:
    if kind == "select":
        return max(values[1:]) if values[0] else values[2]
    if kind == "mul":
        return _product(*values)
    at_zero = ELEMENTWISE[kind].at_zero if kind in ELEMENTWISE else 0
    if not math.isfinite(at_zero) and not values[-1]:
        return _Value.ANY
    return _product(*values) if kind == "div" else max(*values, _Value(at_zero != 0))


def _transposed(pads: dict[_Edge, _Pad]) -> dict[_Edge, _Pad]:
    return {(-3 - axis, size): pad for (axis, size), pad in pads.items()}


class _Flow:
    def __init__(self, program: Program, lives: Sequence[Lifetimes], dense: bool) -> None:
        self._program, self._dense = program, dense
        self._read_back = read_back(program, lives)
        self._ranges = {t.name: index_ranges(program, t) for t in program.threads if not t.is_compute}
        self.known: dict[Hashable, _Contents] = {}
        """By value, by ("buffer", index), and by ("tensor", index) for what is written there."""
        self.found: dict[Operation, Diagnostic] = {}

    def visit(self, op: Operation, thread: Thread, life: Lifetimes) -> None:
        def places(value: SSAValue) -> list[Hashable]:
            if isinstance(value.owner, ttl.BindOp):
                return [("buffer", value.owner.index)]
            if isinstance(value.type, ttl.PipeType):
                return [value.type]
            block = life.block_of(value)
            return [("buffer", end[0]) if end else value for end in block.origins] if block else [value]

        def contents(value: SSAValue) -> _Contents | None:
            found = [self.known[place] for place in places(value) if place in self.known]
            return reduce(_joined, found) if found else None

        if isinstance(op, ttl.CopyOp):
            view = op.slice if isinstance(op.slice, ttl.TensorSliceOp) else None
            moved = self._read(view, thread) if view and not op.is_write else contents(op.source)
            if not (view and op.is_write):
                self._add(places(op.target), moved)
            elif moved:
                self._write(op, view, thread, moved)
        elif isinstance(op, ttl.ElementWriteOp | ttl.IotaOp):
            self._add(places(op.block), _Contents({}))
        elif isinstance(op, ttl.StoreOp):
            self._add(places(op.block), stored := contents(op.value))
            for edge, pad in stored.pads.items() if stored and ttl.dtype_of(op.block) in BLOCK_FLOATS else ():
                if edge[0] == -1 and edge[1] % SHARED_EXPONENT and pad.value:
                    self._enters(op, edge, pad, "block's shared exponents")
        elif isinstance(op, ttl.ArithmeticOp):
            operands = [found for operand in op.operands if (found := contents(operand))]
            if len(operands) == len(op.operands):
                self._add([op.result], self._computed(op, operands))
        for value, to in flows(op):
            self._add([to], contents(value))

    def _add(self, places: Iterable[Hashable], new: _Contents | None) -> None:
        if new:
            for place in places:
                self.known[place] = _joined(self.known.get(place, new), new)

    def _edges(self, view: ttl.TensorSliceOp, thread: Thread) -> list[_Edge]:
        """The ragged edges that a slice may touch."""
        shape, tiles = self._program.tensors[thread.tensor_of(view.tensor)].shape, ttl.shape_of(view.tensor)
        return [
            (axis, size)
            for axis in _AXES
            if (size := (shape[axis] or 0) % TILE_SIDE)
            and self._ranges[thread.name][view.indices[axis]].high + view.extent[axis] >= tiles[axis]
        ]

    def _read(self, view: ttl.TensorSliceOp, thread: Thread) -> _Contents:
        tensor = thread.tensor_of(view.tensor)
        written = self.known.get(("tensor", tensor), _Contents({})).pads
        return _Contents({e: written.get(e, _Pad(_Value.ZERO, tensor)) for e in self._edges(view, thread)})

    def _write(self, op: ttl.CopyOp, view: ttl.TensorSliceOp, thread: Thread, moved: _Contents) -> None:
        tensor, edges = thread.tensor_of(view.tensor), self._edges(view, thread)
        for (axis, size), pad in moved.pads.items():
            if pad.dropped and not any(axis == other and kept <= size for other, kept in edges):
                self._refuse(op, pad)
        if tensor in self._read_back:
            pads = {e: _Pad(moved.at(e), tensor, op if self._dense and moved.at(e) else None) for e in edges}
            self._add([("tensor", tensor)], _Contents(pads))

    def _computed(self, op: ttl.ArithmeticOp, operands: Sequence[_Contents]) -> _Contents:
        if isinstance(op, ttl.FillOp):
            return _Contents({}, _Value(op.value.value.data != 0), op.value.value.data < 0)
        first = operands[0]
        if isinstance(op, ttl.TransposeOp):
            return first._replace(pads=_transposed(first.pads))
        if isinstance(op, ttl.BroadcastOp):
            return first._replace(pads=first.without({a - len(ttl.shape_of(op.input)) for a in op.axes}))
        if isinstance(op, ttl.ReduceOp):
            return self._reduced(op, first)
        if isinstance(op, ttl.MatmulOp):
            rhs = operands[1]
            return self._multiplied(
                op, first, rhs._replace(pads=_transposed(rhs.pads)) if op.transpose_rhs is not None else rhs
            )
        if not isinstance(op, ttl.ElementwiseOp) or isinstance(op, ttl.SnapshotOp):
            return first
        pads = {
            edge: _merged(
                (each.pads[edge] for each in operands if edge in each.pads),
                _applied(op.kind, [each.at(edge) for each in operands]),
            )
            for operand in operands
            for edge in operand.pads
        }
        if isinstance(op, ttl.SelectOp) and isinstance(op.if_false.owner, ttl.FillOp):
            # The kernel has masked the padding with a constant of its own choice.
            pads = {edge: pad for edge, pad in pads.items() if first.at(edge) or not pad.value}
        keeps_sign = op.kind in _KEEP_SIGN and not any(o.is_signed for o in operands)
        return _Contents(pads, is_signed=not keeps_sign and op.kind not in _NEVER_NEGATIVE)

    def _reduced(self, op: ttl.ReduceOp, operand: _Contents) -> _Contents:
        axes = {axis - 2 for axis in op.axes}
        for edge, pad in operand.pads.items():
            if edge[0] in axes and (pad.value or (op.kind == "max" and operand.is_signed)):
                self._enters(op, edge, pad, "sum" if op.kind == "sum" else "maximum")
        zeros = {(axis, 1): _Pad(_Value.ZERO, None) for axis in axes}
        return operand._replace(pads=operand.without(axes) | zeros)

    def _multiplied(self, op: ttl.MatmulOp, lhs: _Contents, rhs: _Contents) -> _Contents:
        across = rhs._replace(pads=_transposed(rhs.without({-1})))
        for edge, pad in (*lhs.without({-2}).items(), *across.pads.items()):
            if _product(lhs.at(edge), across.at(edge)):
                self._enters(op, edge if pad is lhs.pads.get(edge) else (-2, edge[1]), pad, "product")
        return _Contents(lhs.without({-1}) | rhs.without({-2}))

    def _enters(self, op: Operation, edge: _Edge, pad: _Pad, result: str) -> None:
        if pad.dropped:
            self._refuse(op, pad)
        elif pad.tensor is not None:
            shape = "x".join(map(str, self._program.tensors[pad.tensor].shape))
            why = "need not be zero here" if pad.value else "are zero, which may exceed every value"
            text = (
                f"the padding of {tensor_name(op, pad.tensor)} ({shape}) can change this {result}: the last "
                f"{TILE_SIDE - edge[1]} {_AXES[edge[0]]} of a tile are padding, and {why}"
            )
            self.found.setdefault(op, diagnostic("warning", op, text))

    def _refuse(self, op: Operation, pad: _Pad) -> None:
        assert pad.dropped is not None
        self.found[op] = diagnostic(
            "error",
            op,
            f"this needs the padding that was written to {tensor_name(op, pad.tensor or 0)}, "
            "but a tensor on AICore is dense and keeps none: make its shape a multiple of 32",
            note(pad.dropped, "the padding is dropped here, and need not be zero"),
        )
