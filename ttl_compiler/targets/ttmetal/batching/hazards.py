"""Decides whether tensors keep their values when copies overlap and rings are deeper."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.analysis.protocol import affine
from ttl_compiler.analysis.protocol.cores import Cores
from ttl_compiler.analysis.protocol.slices import tensor_copies
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import FLUSH
from ttl_compiler.ir.threads import ThreadKind
from ttl_compiler.targets.ttmetal.batching.streams import Stream
from ttl_compiler.targets.ttmetal.batching.traces import Traces, first_call
from ttl_compiler.targets.ttmetal.planning.selection import row_major

_MOST_TILES = 1 << 24
"""A tensor's tiles are listed, a bit each."""


def doubtful_copies(program: Program) -> set[ttl.CopyOp]:
    """Those whose places matter: of tensors that are written, unless `ttl-flush-writes` has cleared them."""
    return {
        copy
        for thread in program.threads
        for copy in tensor_copies(thread)
        if program.tensors[_tensor(thread, copy)].access != "read" and not _is_flushed(copy)
    }


def _is_flushed(copy: ttl.CopyOp) -> bool:
    return any(FLUSH in use.operation.attributes for use in copy.transfer.uses)


def may_overlap(stream: Stream, traces: Traces) -> bool:
    """Whether the copies of any turns may be in flight together: none touches a tile that another writes."""
    by_tensor: dict[int, list[ttl.CopyOp]] = defaultdict(list)
    for copy in stream.copies:
        by_tensor[_tensor(stream.thread, copy)].append(copy)
    written = (
        copies for copies in by_tensor.values() if any(c.is_write and not _is_flushed(c) for c in copies)
    )
    return all(are_traced_apart(copies, traces) for copies in written)


def may_grow(program: Program, streams: Sequence[Stream], traces: Traces) -> bool:
    """A full ring holds its producer back, and that may be all that orders two threads' uses of a tensor."""
    by_tensor: dict[int, dict[ttl.CopyOp, ThreadKind | None]] = defaultdict(dict)
    for thread in program.threads:
        for copy in tensor_copies(thread):
            by_tensor[_tensor(thread, copy)][copy] = thread.kind
    return all(
        len(set(copies.values())) == 1
        or not any(copy.is_write for copy in copies)
        or _is_updated_in_place(list(copies), streams, traces)
        for copies in by_tensor.values()
    )


def _is_updated_in_place(copies: list[ttl.CopyOp], streams: Sequence[Stream], traces: Traces) -> bool:
    """Whether each tile is read once, and then written by a turn that waits for what was read."""
    if sorted(copy.is_write for copy in copies) != [False, True]:
        return False
    homes = {copy: stream for stream in streams for copy in copies if copy.parent is stream.body}
    read, write = sorted(copies, key=lambda copy: copy.is_write)
    paths = ((_walks([read], cores, traces), _walks([write], cores, traces)) for cores in traces.grid)
    return (
        len(homes) == 2
        and _leads_to(read, write, traces)
        and all(are_traced_apart([copy], traces) for copy in copies)
        and all(reads == writes and len(reads) <= 1 for reads, writes in paths)
    )


def _leads_to(read: ttl.CopyOp, write: ttl.CopyOp, traces: Traces) -> bool:
    """Whether block n of the write cannot come before block n of the read has been pushed."""
    filled, drained = read.target.owner, write.source.owner
    assert isinstance(filled, ttl.ReserveOp) and isinstance(drained, ttl.WaitOp)
    buffers = {filled.buffer, drained.buffer}
    calls = [op for op in traces.module.walk() if isinstance(op, ttl.SyncOp) and op.buffer in buffers]
    between = [op for op in calls if op.parent not in (read.parent, write.parent)]
    links = [(type(op), op.buffer) for op in between if isinstance(op, ttl.WaitOp | ttl.PushOp)]
    return (
        len(calls) == 4 * len(buffers)
        and links == [(ttl.WaitOp, filled.buffer), (ttl.PushOp, drained.buffer)] * (len(buffers) - 1)
        and all(op.parent is between[0].parent and not op.is_counted for op in between)
    )


def _tensor(thread: Thread, copy: ttl.CopyOp) -> int:
    assert copy.slice is not None
    return thread.tensor_of(copy.slice.tensor)


class _Walk(NamedTuple):
    """The tiles that a copy touches in a run of turns: `first`, plus multiples of strides."""

    first: int
    by_core: tuple[int, int]
    strides: list[tuple[int, int]]
    """(stride, how many), outermost first."""

    def tiles(self) -> int:
        bits, first = 1, self.first
        for stride, count in self.strides:
            first += min(stride, 0) * (count - 1)
            have = 1
            while have < count:
                more = min(have, count - have)
                bits |= bits << more * abs(stride)
                have += more
        return bits << first


def _walks(copies: Sequence[ttl.CopyOp], cores: Cores, traces: Traces) -> list[_Walk]:
    walks: list[_Walk] = []
    for copy, starts in (access for op in copies for access in traces.accesses(op, cores)):
        view = copy.slice
        assert isinstance(view, ttl.TensorSliceOp)
        axes = row_major(ttl.shape_of(view.tensor))
        place: affine.Integer = 0
        for start, stride in zip(starts, axes, strict=True):
            assert isinstance(start, int | affine.Affine)
            place += start * stride
        first, terms = affine.parts(place)
        factors = dict(terms)
        by_core = factors.pop(cores.x, 0), factors.pop(cores.y, 0)
        strides: list[tuple[int, int]] = []
        for counter, stride in factors.items():
            joins = strides and strides[-1][0] == stride * counter.size
            strides.append((stride, counter.size * (strides.pop()[1] if joins else 1)))
        walks.append(_Walk(first, by_core, [*strides, *zip(axes, view.extent, strict=True)]))
    return walks


def are_traced_apart(copies: Sequence[ttl.CopyOp], traces: Traces) -> bool:
    """Whether, on each core, the copies touch as many different tiles as they move."""
    views = [view for copy in copies if isinstance(view := copy.slice, ttl.TensorSliceOp)]
    if len(views) < len(copies) or not all(first_call(copy.parent) for copy in copies):
        return False
    size = math.prod(ttl.shape_of(views[0].tensor))
    for cores in traces.grid:
        walks, touched = _walks(copies, cores, traces), 0
        for walk in walks:
            spans = [stride * (count - 1) for stride, count in walk.strides]
            low, high = walk.first + sum(min(s, 0) for s in spans), walk.first + sum(max(s, 0) for s in spans)
            if walk.by_core != walks[0].by_core or not 0 <= low <= high < min(size, _MOST_TILES):
                return False
            touched |= walk.tiles()
        moved = (
            traces.runs(c.parent, cores) * math.prod(v.extent) for c, v in zip(copies, views, strict=True)
        )
        if touched.bit_count() != sum(moved):
            return False
    return True
