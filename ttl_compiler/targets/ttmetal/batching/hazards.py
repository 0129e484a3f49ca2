"""Decides whether tensors keep their values when copies overlap and rings are deeper."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ttl_compiler.analysis.footprints import Footprint, copies_by_tensor, copies_of_written
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol.races import meet_on_a_tile
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import FLUSH
from ttl_compiler.targets.ttmetal.batching.streams import Stream
from ttl_compiler.targets.ttmetal.batching.traces import Traces


def doubtful_copies(program: Program) -> set[ttl.CopyOp]:
    """Those whose places matter: of tensors that are written, unless `ttl-flush-writes` has cleared them."""
    return {copy for copy in copies_of_written(program) if not _is_flushed(copy)}


def _is_flushed(copy: ttl.CopyOp) -> bool:
    return any(FLUSH in use.operation.attributes for use in copy.transfer.uses)


def may_overlap(stream: Stream, traces: Traces) -> bool:
    """Whether all its copies may be in flight together: none touches a tile that another writes."""
    by_tensor: dict[int, list[ttl.CopyOp]] = defaultdict(list)
    for copy in stream.copies:
        assert copy.slice is not None
        by_tensor[stream.thread.tensor_of(copy.slice.tensor)].append(copy)
    written = (
        copies for copies in by_tensor.values() if any(c.is_write and not _is_flushed(c) for c in copies)
    )
    return all(traces.protocol.touch_once(copies) for copies in written)


def may_grow(program: Program, streams: Sequence[Stream], traces: Traces) -> bool:
    """A full ring holds its producer back, and that may be all that orders two threads' uses of a tensor."""
    if program.pipes:
        return not meet_on_a_tile(program)
    return all(
        len({thread.name for thread in copies.values()}) == 1
        or not any(copy.is_write for copy in copies)
        or _is_updated_in_place(list(copies), streams, traces)
        for copies in copies_by_tensor(program).values()
    )


def _is_updated_in_place(copies: list[ttl.CopyOp], streams: Sequence[Stream], traces: Traces) -> bool:
    """Whether each tile is read once, and then written by an iteration that waits for what was read."""
    if sorted(copy.is_write for copy in copies) != [False, True]:
        return False
    homes = {copy: stream for stream in streams for copy in copies if copy.parent is stream.body}
    read, write = sorted(copies, key=lambda copy: copy.is_write)
    paths = (
        [[Footprint.of(a, (c.x, c.y)) for a in c.accesses([copy])] for copy in (read, write)]
        for c in traces.grid
    )
    return (
        len(homes) == 2
        and _leads_to(read, write, traces)
        and all(traces.protocol.touch_once([copy]) for copy in copies)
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
