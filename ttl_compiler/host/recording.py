"""What the profiler is asked for, and the file that models/common/swimlane/session.cpp writes in return."""

import struct
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import IO, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ttl_compiler.limits import MAX_PROFILE_RECORDS

Records = NDArray[np.void]


class Kind(IntEnum):
    """The kinds of record, numbered as in models/common/swimlane/layout.h."""

    DISPATCH = 0
    PHASE = 1
    SUBMIT = 2
    TASK = 3


class Act(IntEnum):
    """What an event does, as in models/common/include/ttl/recorder.h."""

    END = 0
    RESERVE = 1
    PUSH = 2
    WAIT = 3
    POP = 4
    SET_FLAG = 5
    WAIT_FLAG = 6
    TRANSFER = 7
    JOIN = 8
    SIGNPOST_BEGIN = 9
    SIGNPOST_END = 10
    SEND = 11
    SIGNAL = 12
    AWAIT = 13


_EVENTS, _ACCOUNT = 4, 5
_CHUNK = struct.Struct("III")
_TIMES = [("start", "i8"), ("end", "i8")]
_RECORDS = {
    Kind.DISPATCH: np.dtype([*_TIMES, ("id", "u4"), ("", "V12")]),
    Kind.PHASE: np.dtype(
        [*_TIMES, *((n, "u4") for n in ("pass", "dispatches", "tasks", "hits", "misses", ""))]
    ),
    Kind.SUBMIT: np.dtype([*_TIMES, ("task", "u8"), ("index", "u4"), ("", "V4")]),
    Kind.TASK: np.dtype([*_TIMES, ("token", "i8"), ("id", "u4"), ("delay", "u4")]),
}
_EVENT_BITS, _HANDOVER_BITS = 22, 26


@dataclass(frozen=True)
class Profiling:
    level: int = 1
    """1 records tasks, 2 their dispatch too, 3 the schedulers' phases, 4 the launch."""
    wall_clock: bool = False
    lossy: bool = False
    """Whether to lose records rather than wait for the collector."""
    record_limit: int = MAX_PROFILE_RECORDS

    def arguments(self) -> list[int]:
        return [self.level, int(self.wall_clock), int(not self.lossy), self.record_limit]


class Lane(NamedTuple):
    """A thread of a core, or one of the units or pipes that work for it."""

    file: str
    thread: str
    unit: str = ""
    copies: bool = False
    """Whether all its work is transfers."""

    @property
    def name(self) -> str:
        return f"{self.thread} {self.unit}".rstrip()


class Site(NamedTuple):
    """A line of C++. The file is empty and the line 0 where they are not known."""

    file: str
    line: int


class Peaks(NamedTuple):
    """The most that the cycle model lets a launch have. Rates are in bytes a cycle."""

    memory: str
    """Its name."""
    memory_rate: float
    cores: int
    """Of the kind that the kernel runs on."""
    link_rate: float
    """Between one core and the memory."""
    is_duplex: bool
    """Whether reads and writes each have that rate."""
    has_pipes: bool
    spare_bytes: int
    """How much of a tensor a core can be expected to keep."""
    product_tiles: int
    """A block of a matmul's result gains nothing from being larger."""
    overheads: Mapping[str, float]
    """For some statistics, the cycles that each count costs the unit that computes."""
    on_chip: Collection[int] = ()
    """The tensors that are not in the memory."""


class Flow(NamedTuple):
    """The reads or the writes of one tensor, in bytes."""

    site: Site
    tensor: int
    writes: bool
    moved: int
    own: int
    """Without what a core moved again."""
    distinct: int
    """Without what any core moved again."""
    most: int
    """What one core moved."""


class Usage(NamedTuple):
    """See models/common/include/ttl/usage.h."""

    macs: int = 0
    matrix_cycles: int = 0
    flows: Sequence[Flow] = ()

    @classmethod
    def of(cls, macs: int, matrix_cycles: int, *rows: Sequence[Any]) -> Self:
        flows = [Flow(Site(file.removeprefix("./"), line), *rest) for file, line, *rest in rows]
        return cls(macs, matrix_cycles, flows)


class Layout(NamedTuple):
    chip: str
    cores: Sequence[str]
    """A launch with more blocks than this runs them in turn."""
    lanes: Sequence[Lane]
    buffers: Mapping[int, str]
    peaks: Peaks


class Event(NamedTuple):
    """A call that ends tasks. See models/common/include/ttl/recorder.h."""

    act: Act
    name: str
    site: Site
    buffer: int
    declared: Site
    other: int


class Tally(NamedTuple):
    total: int
    collected: int
    dropped: int
    unflushed: int

    @property
    def silent_loss(self) -> int:
        """Above zero, records that a slot guard refused. Below, records that were counted twice."""
        return self.total - self.collected - self.dropped


@dataclass(frozen=True)
class Recording:
    profiling: Profiling
    records: Mapping[Kind, Mapping[int, Records]]
    """By pool, in the order written. A task's lane is its pool modulo `lanes_per_worker`."""
    events: Sequence[Event]
    lanes_per_worker: int
    tallies: Mapping[Kind, Tally]
    refusals: int
    """The lanes' own count of what their slot guards discarded."""
    failed_rotations: int
    usage: Usage

    @classmethod
    def read(cls, file: IO[bytes], profiling: Profiling, usage: Usage) -> Self:
        chunks: defaultdict[int, defaultdict[int, bytearray]] = defaultdict(lambda: defaultdict(bytearray))
        file.seek(0)
        while head := file.read(_CHUNK.size):
            kind, pool, size = _CHUNK.unpack(head)
            chunks[kind][pool] += file.read(size)
        records = {
            kind: {pool: np.frombuffer(data, dtype) for pool, data in sorted(chunks[kind].items())}
            for kind, dtype in _RECORDS.items()
        }
        lanes, refusals, failures, *counts = np.frombuffer(chunks[_ACCOUNT][0], np.uint64).tolist()
        tallies = {kind: Tally(*counts[4 * kind : 4 * kind + 4]) for kind in Kind}
        fields = chunks[_EVENTS][0].decode(errors="replace").split("\0")
        events = [_event(*fields[at : at + 8]) for at in range(0, len(fields) - 1, 8)]
        return cls(profiling, records, events, lanes, tallies, refusals, failures, usage)


def split_tokens(tokens: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
    """The core, the event's number and the handover of each task."""
    rest, handover = np.divmod(tokens.view(np.uint64), np.uint64(1 << _HANDOVER_BITS))
    core, event = np.divmod(rest.astype(np.int64), 1 << _EVENT_BITS)
    return core, event, handover.astype(np.int64)


def _event(name: str, file: str, declaring_file: str, *numbers: str) -> Event:
    act, line, declaring_line, buffer, other = map(int, numbers)
    site, declared = (
        Site(file.removeprefix("./"), line),
        Site(declaring_file.removeprefix("./"), declaring_line),
    )
    return Event(Act(act), name, site, buffer, declared, other)
