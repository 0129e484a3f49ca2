"""Finds the loops that could work on several neighbouring blocks as one, and chooses how many."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Operation, SSAValue

from ttl_compiler.analysis.footprints import lone_writes, touch_once
from ttl_compiler.analysis.nests import Nest, PerCore, nests_around
from ttl_compiler.analysis.program import Program
from ttl_compiler.dialects import ttl
from ttl_compiler.integers import ceil_div
from ttl_compiler.ir.linear import expanded, index_of, parts
from ttl_compiler.ir.scalars import SCALAR_OPS, CoreConstants, folded, integer_constant
from ttl_compiler.ir.scf import reachable
from ttl_compiler.targets.ascendc.planning.workspace import marked_buffers
from ttl_compiler.tensors import tile_bytes

CONSTANTS = ttl.FillOp, ttl.SplatOp
_NAMES = ttl.CoreXOp, ttl.CoreYOp
_ALIKE_ON_ANY_BLOCK = (
    *(ttl.SyncOp, ttl.TensorSliceOp, ttl.CopyOp, ttl.TransferWaitOp),
    *(ttl.ElementwiseOp, ttl.TypecastOp, ttl.StoreOp, *CONSTANTS, *_NAMES, scf.YieldOp),
)
_QUOTIENTS, _REMAINDERS = ("arith.divsi", "arith.divui", "arith.floordivsi"), ("arith.remsi", "arith.remui")
_WIDEST_BYTES = 16384
"""Two such blocks in flight hide the latency of a copy."""
_BUFFERS_SHARE = 0.6
"""The rest of UB is left for arithmetic."""
_BYTES_A_CYCLE, _LATENCY, _LEAST_TRIP, _CALL, _CALLS_AN_OP = 32, 500, 360, 16, 4
"""Rough figures of the cycle model. A call takes as long to start as to work on a tile."""
_WORTHWHILE = 0.9


@dataclass(frozen=True, eq=False)
class Stream:
    """A body that takes one block of each of its buffers, and treats every element alike."""

    body: Block
    nests: list[Nest]

    @property
    def nest(self) -> Nest:
        return self.nests[0]

    @property
    def counts(self) -> PerCore:
        """The trips of the innermost loop."""
        return {core: max(count, 0) for core, count in self.nest.levels[-1].counts.items()}

    @property
    def buffers(self) -> set[int]:
        return {op.buffer for op in self.body.ops if isinstance(op, ttl.SyncOp)}

    @property
    def slices(self) -> list[ttl.TensorSliceOp]:
        return [op for op in self.body.ops if isinstance(op, ttl.TensorSliceOp)]


class Widening(NamedTuple):
    """`factor` blocks that lie side by side along `axis` become one."""

    streams: Sequence[Stream]
    axis: int
    factor: int
    depths: dict[int, int]
    run: int | None
    """The trips of the loops that copy, where a loop that does not has several times as many."""


def plan_widenings(program: Program, ub_bytes: int) -> Iterator[Widening]:
    """Copies run further ahead afterwards, so nothing may depend on their order between threads."""
    if len(lone_writes(program)) != sum(spec.access in ("write", "readwrite") for spec in program.tensors):
        return
    far = marked_buffers(program.module)
    room = ub_bytes - sum(buffer.bytes for index, buffer in program.buffers.items() if index not in far)
    for streams in _groups(program, far):
        types = {index: program.buffers[index].type for stream in streams for index in stream.buffers}
        before = sum(type.block_bytes * type.block_count for type in types.values())
        for axis in (-1, -2):
            if plan := _plan(streams, types, axis, CoreConstants(program.grid), room + before):
                room += before - sum(plan.factor * plan.depths[i] * t.block_bytes for i, t in types.items())
                yield plan
                break


def _groups(program: Program, far: set[int]) -> Iterator[list[Stream]]:
    """Streams that, between them, make every call on their buffers."""
    bodies: dict[int, Counter[Block | None]] = defaultdict(Counter)
    for op in (op for thread in program.threads for op in thread.func.walk() if isinstance(op, ttl.SyncOp)):
        bodies[op.buffer][op.parent] += 1
    edges = [edge for i, found in bodies.items() for body in found for edge in ((i, body), (body, i))]
    left = set(bodies)
    while left:
        group = reachable([min(left)], edges)
        indices = sorted(index for index in left if index in group)
        left -= group
        if all(bodies[index].total() == 4 and index not in far for index in indices):
            found = dict.fromkeys(body for index in indices for body in bodies[index])
            streams = [stream for body in found if (stream := _stream(body, program))]
            if len(streams) == len(found):
                yield streams


def _stream(body: Block | None, program: Program) -> Stream | None:
    if body is None or not all(
        op.name in SCALAR_OPS or isinstance(op, _ALIKE_ON_ANY_BLOCK) for op in body.ops
    ):
        return None
    nests = nests_around(body, program.grid)
    if not nests or nests[0].levels[-1].loop.results:
        return None
    loop, calls = nests[0].levels[-1].loop, [op for op in body.ops if isinstance(op, ttl.SyncOp)]
    for end in {call.end for call in calls}:
        if [isinstance(call, ttl.AcquireOp) for call in calls if call.end == end] != [True, False]:
            return None
    writes: dict[SSAValue, list[ttl.CopyOp]] = defaultdict(list)
    for op in body.ops:
        if isinstance(op, ttl.CopyOp) and op.is_write and op.slice:
            writes[op.slice.tensor].append(op)
        if isinstance(op, ttl.SplatOp) and not _is_fixed(op.scalar, loop):
            return None
        if not isinstance(op, ttl.TensorSliceOp) and not all(
            _is_own(value, body, nests[0].levels[0].loop) for value in op.operands
        ):
            return None
    is_plain = not any(call.is_counted for call in calls)
    return (
        Stream(body, nests)
        if is_plain and all(len(c) == 1 or touch_once(c) for c in writes.values())
        else None
    )


def _is_own(value: SSAValue, body: Block, root: scf.ForOp) -> bool:
    """Whether the body makes this block or transfer, or could."""
    if not isinstance(value.type, TensorType | ttl.TransferType) or value.owner.parent is body:
        return True
    return isinstance(value.owner, CONSTANTS) and not root.is_ancestor(value.owner)


def _is_fixed(value: SSAValue, loop: scf.ForOp) -> bool:
    """Whether a scalar is the same on every trip."""
    work, seen = [value], set[SSAValue]()
    while work:
        if (each := work.pop()) not in seen and loop.is_ancestor(owner := each.owner):
            if not isinstance(owner, Operation) or not (
                owner.name in SCALAR_OPS or isinstance(owner, _NAMES)
            ):
                return False
            seen.add(each)
            work += owner.operands
    return True


class _Motion(NamedTuple):
    """An index grows by `stride` a trip, within runs of any length that divides `period`, or of any if 0."""

    stride: int
    period: int = 0


def _motion(value: SSAValue, loop: scf.ForOp, cores: CoreConstants) -> _Motion | None:
    counter, step = loop.body.block.args[0], integer_constant(loop.step) or 0
    stride = period = 0
    for term, factor in parts(expanded(value))[1].items():
        op = term.owner
        if term is counter:
            stride += factor * step
        elif _is_fixed(term, loop):
            continue
        elif isinstance(op, Operation) and op.name in (*_QUOTIENTS, *_REMAINDERS):
            # A tile's number, split into its row and its column.
            number, divisor = expanded(op.operands[0]), folded(op.operands[1])
            first, terms = parts(number - index_of(counter) + expanded(loop.lb))
            known = [[n * int(each) for each in cores.of(unknown) or ()] for unknown, n in terms.items()]
            if step != 1 or not all(known) or not isinstance(divisor, int) or divisor <= 0:
                return None
            starts = [first + sum(row) for row in zip(*known, strict=True)] or [first]
            if min(starts) < 0:
                return None
            stride, period = stride + factor * (op.name in _REMAINDERS), math.gcd(period, divisor, *starts)
        else:
            return None
    return _Motion(stride, period)


def _period(streams: Sequence[Stream], axis: int, cores: CoreConstants) -> int | None:
    """That of all `_Motion`s, if each trip's blocks follow those of the trip before along `axis`."""
    period = 0
    for stream in streams:
        for view in stream.slices:
            for own, start in enumerate(view.indices, -len(view.indices)):
                motion = _motion(start, stream.nest.levels[-1].loop, cores)
                if motion is None or motion.stride != (view.extent[axis] if own == axis else 0):
                    return None
                period = math.gcd(period, motion.period)
    return period


def _cycles(streams: Sequence[Stream], lead: Stream, factor: int) -> float:
    """An estimate. Nothing overlaps the first block's way in, or the last one's way out."""
    ops = [op for stream in streams for op in stream.body.ops]
    views = [view for stream in streams for view in stream.slices]
    copying = (
        factor * sum(math.prod(v.extent) * tile_bytes(ttl.dtype_of(v.tensor)) for v in views) / _BYTES_A_CYCLE
    )
    tiles = (math.prod(ttl.shape_of(op.result)) for op in ops if isinstance(op, ttl.ElementwiseOp))
    computing = sum(_CALLS_AN_OP * _CALL * (1 + factor * count) for count in tiles)
    # A write that may overlap the one before waits for it.
    least = _LATENCY + copying / 2 if any(n % factor for n in lead.counts.values()) else _LEAST_TRIP
    trips = (lead.nests[-1].trips(core) // n * ceil_div(n, factor) for core, n in lead.counts.items() if n)
    each = max(copying, computing, least) + _CALL * len(views)
    return (max(trips, default=1) - 1) * each + copying + computing + 2 * _LATENCY


def _plan(
    streams: Sequence[Stream], types: dict[int, ttl.BufferType], axis: int, cores: CoreConstants, room: int
) -> Widening | None:
    movers, period = [stream for stream in streams if stream.slices], _period(streams, axis, cores)
    if not movers or period is None:
        return None
    lead, counts = movers[0], {count for stream in streams for count in stream.counts.values()} - {0}
    runs = set(lead.counts.values())
    others = [stream for stream in streams if stream.counts != lead.counts]
    run = max(runs) if others and len(runs) == 1 else None
    may_overlap = not period and all(
        run and not stream.slices and not any(count % run for count in stream.counts.values())
        for stream in others
    )
    largest = max(type.block_bytes for type in types.values())

    def depths(factor: int) -> dict[int, int]:
        return {i: max(2, ceil_div(t.block_count, factor)) for i, t in types.items()}

    factors = [
        factor
        for factor in range(2, min(_WIDEST_BYTES // largest, min(counts, default=0)) + 1)
        if (may_overlap or math.gcd(period, *counts) % factor == 0)
        and sum(factor * n * types[i].block_bytes for i, n in depths(factor).items()) <= room * _BUFFERS_SHARE
    ]
    factor = min([1, *factors], key=lambda n: _cycles(streams, lead, n) * (_WORTHWHILE if n == 1 else 1))
    is_even = math.gcd(*counts) % factor == 0
    return Widening(streams, axis, factor, depths(factor), None if is_even else run) if factor > 1 else None
