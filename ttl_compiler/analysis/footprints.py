"""Which tiles of a tensor a copy touches.

A Span is read off the IR, and is enough to show that regular copies never meet. A Footprint is exact, and
is made from the places that the verifier's trace gives.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

from xdsl.dialects import scf
from xdsl.ir import SSAValue

from ttl_compiler.analysis.affine import Counter, Integer, at, concrete
from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.dialects import ttl
from ttl_compiler.integers import row_major
from ttl_compiler.ir.linear import Linear, dot, expanded, parts
from ttl_compiler.ir.scalars import integer_constant
from ttl_compiler.ir.scf import constant_trips, loops_around

_MOST_TILES = 1 << 24
"""A tensor's tiles are listed, a bit each."""
_MOST_COPIES = 64
"""They are compared in pairs."""


class Span(NamedTuple):
    """On one axis: from `start` to before `stop`, both counted from a sum of multiples of values."""

    terms: Mapping[SSAValue, int]
    start: int
    stop: int


def spans(copy: ttl.CopyOp) -> list[Span]:
    """What `copy` may touch of its tensor."""
    view = copy.slice
    if isinstance(view, ttl.TensorSliceOp):
        starts, extent = view.indices, view.extent
    elif not isinstance(view, ttl.FlatSliceOp):
        return [Span({copy.transfer: 1}, 0, 1)]
    else:
        block = copy.source if copy.is_write else copy.target
        extent = block.type.shape if isinstance(block.type, ttl.BufferType) else ttl.shape_of(block)
        starts = [view.offset]
    forms = (parts(expanded(start)) for start in starts)
    return [Span(terms, start, start + size) for (start, terms), size in zip(forms, extent, strict=True)]


def are_apart(first: Sequence[Span], second: Sequence[Span]) -> bool:
    """Whether two copies of one iteration share no tile."""
    pairs = zip(first, second, strict=False)
    return any(a.terms == b.terms and (a.stop <= b.start or b.stop <= a.start) for a, b in pairs)


def copies_by_tensor(program: Program) -> dict[int, dict[ttl.CopyOp, Thread]]:
    """The copies to and from each tensor, with their threads."""
    found: dict[int, dict[ttl.CopyOp, Thread]] = defaultdict(dict)
    for thread in (thread for thread in program.threads if not thread.is_compute):
        for op in thread.func.walk():
            if isinstance(op, ttl.CopyOp) and op.slice:
                found[thread.tensor_of(op.slice.tensor)][op] = thread
    return found


def copies_of_written(program: Program) -> list[ttl.CopyOp]:
    """The copies to and from the tensors that some thread writes."""
    found = copies_by_tensor(program).items()
    return [copy for tensor, copies in found if program.tensors[tensor].access != "read" for copy in copies]


def lone_writes(program: Program) -> list[list[ttl.CopyOp]]:
    """The copies to each tensor that one thread writes and none reads."""
    written = (
        c for tensor, c in copies_by_tensor(program).items() if program.tensors[tensor].access == "write"
    )
    return [list(copies) for copies in written if len({thread.name for thread in copies.values()}) == 1]


def waits_for(copies: Sequence[ttl.CopyOp]) -> list[ttl.TransferWaitOp]:
    users = (use.operation for copy in copies for use in copy.transfer.uses)
    return [op for op in users if isinstance(op, ttl.TransferWaitOp)]


def touch_once(copies: Sequence[ttl.CopyOp]) -> bool:
    """Whether `copies`, in all their iterations, never touch a tile of their tensor twice."""
    if all(isinstance(copy.slice, ttl.StridedSliceOp) and copy.is_write for copy in copies):
        return True
    loops, touched = loops_around(copies[0]), [spans(copy) for copy in copies]
    return (
        len(copies) <= _MOST_COPIES
        and all(loops_around(copy) == loops for copy in copies)
        and all(are_apart(*pair) for pair in combinations(touched, 2))
        and all(
            constant_trips(loop) == 1 or any(_moves_on(loop, axis) for axis in zip(*touched, strict=False))
            for loop in loops
        )
    )


def _moves_on(loop: scf.ForOp, axis: Sequence[Span]) -> bool:
    """Whether each iteration starts past all that the one before touched on this axis."""
    terms = axis[0].terms
    if any(span.terms != terms for span in axis):
        return False
    stride, reach = 0, max(span.stop for span in axis) - min(span.start for span in axis)
    for value, factor in terms.items():
        if not loop.is_ancestor(value.owner):
            continue
        counted = value.owner.parent_op()
        if not isinstance(counted, scf.ForOp) or value is not counted.body.block.args[0]:
            return False
        step, iterations = abs(factor * (integer_constant(counted.step) or 0)), constant_trips(counted)
        if counted is loop:
            stride = step
        elif iterations is None:
            return False
        else:
            reach += step * max(iterations - 1, 0)
    return stride >= reach


class Access(NamedTuple):
    """A copy, over all the iterations and cores that its starts stand for."""

    copy: ttl.CopyOp
    starts: tuple[Any, ...]
    """Integers, unless they are known only at launch."""
    times: int = 1
    """How often one core makes it."""

    @property
    def is_known(self) -> bool:
        is_tiled = isinstance(self.copy.slice, ttl.TensorSliceOp)
        return is_tiled and all(isinstance(start, int | Linear) for start in self.starts)


class Footprint(NamedTuple):
    """The numbers of the tiles that an access touches: `first`, plus any sum of multiples of strides."""

    first: Integer
    strides: tuple[tuple[int, int], ...]
    """(stride, how many), outermost first."""

    @staticmethod
    def of(access: Access, free: Container[Counter]) -> Footprint:
        """Over every value of the counters, but for the `free` ones, which stay in `first`."""
        view = access.copy.slice
        assert isinstance(view, ttl.TensorSliceOp)
        axes = row_major(ttl.shape_of(view.tensor))
        place: Integer = dot(access.starts, axes)
        terms = parts(place)[1]
        swept = sorted((counter for counter in terms if counter not in free), key=lambda c: c.depth)
        strides: list[tuple[int, int]] = []
        for counter in swept:
            joins = strides and strides[-1][0] == terms[counter] * counter.size
            strides.append((terms[counter], counter.size * (strides.pop()[1] if joins else 1)))
        return Footprint(at(place, dict.fromkeys(swept, 0)), (*strides, *zip(axes, view.extent, strict=True)))

    def at(self, counters: Mapping[Counter, int]) -> Footprint:
        return Footprint(at(self.first, counters), self.strides)

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and the greatest. Like the next two, this needs every counter fixed."""
        first, spans = concrete(self.first), [stride * (count - 1) for stride, count in self.strides]
        return first + sum(min(span, 0) for span in spans), first + sum(max(span, 0) for span in spans)

    def numbers(self) -> list[int]:
        tiles = [concrete(self.first)]
        for stride, count in self.strides:
            tiles = [tile + stride * step for tile in tiles for step in range(count)]
        return tiles

    def bits(self) -> int:
        """A bit for each tile."""
        bits = 1
        for stride, count in sorted((abs(stride), count) for stride, count in self.strides):
            have = 1
            while have < count:
                more = min(have, count - have)
                bits |= bits << more * stride
                have += more
        return bits << self.bounds[0]


def traced_once(accesses: Sequence[Access], x: Counter, y: Counter) -> bool:
    """Whether each core of a rectangle touches as many different tiles of one tensor as it moves."""
    if not all(access.is_known for access in accesses):
        return False
    footprints = [Footprint.of(access, (x, y)) for access in accesses]
    views = [(a.times, view) for a in accesses if isinstance(view := a.copy.slice, ttl.TensorSliceOp)]
    moved = sum(times * math.prod(view.extent) for times, view in views)
    move_alike = all(isinstance(each.first - footprints[0].first, int) for each in footprints)
    for column, row in [(0, 0)] if move_alike else product(range(x.size), range(y.size)):
        touched = 0
        for footprint in (each.at({x: column, y: row}) for each in footprints):
            if footprint.bounds[0] < 0 or footprint.bounds[1] >= _MOST_TILES:
                return False
            touched |= footprint.bits()
        if touched.bit_count() != moved:
            return False
    return True


class Touched(NamedTuple):
    moved: int
    different: int


def tiles_touched(accesses: Sequence[tuple[Access, int]]) -> Touched | None:
    """Of one tensor, over the whole grid. Each access comes with the number of cores that make it."""
    moved = touched = 0
    for access, cores in accesses:
        if not access.is_known or not isinstance(view := access.copy.slice, ttl.TensorSliceOp):
            return None
        footprint = Footprint.of(access, ())
        if footprint.bounds[0] < 0 or footprint.bounds[1] >= _MOST_TILES:
            return None
        moved, touched = moved + cores * access.times * math.prod(view.extent), touched | footprint.bits()
    return Touched(moved, touched.bit_count())
