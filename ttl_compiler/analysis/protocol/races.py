"""Finds two threads' copies of one tile that no buffer puts in order.

It plays a core's traces once, with vector clocks: a wait comes after the push of its block, and a reserve
after the pop that freed its slot. Those orders are the same under every schedule.
"""

from __future__ import annotations

import math
import sys
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ttl_compiler.analysis.affine import Counter
from ttl_compiler.analysis.footprints import Footprint, copies_by_tensor, copies_of_written
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol import Protocol, slices
from ttl_compiler.analysis.protocol.cores import Cores, ThreadRun
from ttl_compiler.analysis.protocol.events import UnprovenError, unrolled
from ttl_compiler.diagnostics import Diagnostic, diagnostic, note
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.names import tensor_name

_STEPS = 200_000
"""Calls and tiles to play before giving up."""


def thread_races(program: Program, lives: Sequence[Lifetimes]) -> list[Diagnostic]:
    """A warning for each tensor with a race. Of a very long program, only the start is checked."""
    return list(_Search(program, lives, ()).races.values())


def needs_backpressure(program: Program, lives: Sequence[Lifetimes], indices: Collection[int]) -> bool:
    """Whether there might be a race, were these buffers never full."""
    if program.pipes:
        return meet_on_a_tile(program)
    search = _Search(program, lives, indices)
    return bool(search.races) or not search.is_complete


def meet_on_a_tile(program: Program) -> bool:
    """Whether a tile that one thread writes might be used by another, of any core."""
    found = copies_by_tensor(program)
    written = [copies for tensor, copies in found.items() if program.tensors[tensor].access != "read"]
    if any(len({thread.name for thread in copies.values()}) > 1 for copies in written):
        return True
    try:
        lives = [Lifetimes.with_aliases(thread.func) for thread in program.threads]
        grid = Protocol(program, lives, copies=set(copies_of_written(program))).grid
    except UnprovenError:
        return True
    is_known = all(access.is_known for cores in grid for run in cores.runs for access in run.accesses)
    return not is_known or any(slices.core_races(program, grid))


def read_back(program: Program, lives: Sequence[Lifetimes]) -> set[int]:
    """The tensors of which a core may read a tile that it has written."""
    updated = {index for index, spec in enumerate(program.tensors) if spec.access == "readwrite"}
    search = _Search(program, lives, (), every_core=True) if updated else None
    return search.read_back if search and search.is_complete else updated


@dataclass(slots=True)
class _Transfer:
    op: ttl.CopyOp
    ended: float = math.inf
    """By its thread's clock."""


class _Search:
    def __init__(
        self, program: Program, lives: Sequence[Lifetimes], endless: Collection[int], every_core: bool = False
    ) -> None:
        self.races: dict[int, Diagnostic] = {}
        self.read_back: set[int] = set()
        self.is_complete = True
        self._steps = _STEPS
        if program.pipes:
            self.is_complete = False  # Other cores may put one core's threads in order.
            return
        try:
            protocol = Protocol(program, lives, copies=set(copies_of_written(program)), timed=True)
            accesses = (access for cores in protocol.grid for run in cores.runs for access in run.accesses)
            if stray := next((access.copy for access in accesses if not access.is_known), None):
                raise UnprovenError(stray, "this copy's place is not known")
            self.is_complete = protocol.finishes_alone
            for cores in protocol.grid:
                for core, contends in slices.distinct_cores(cores).items():
                    if contends or every_core:
                        self._play(cores, core, protocol.depths | dict.fromkeys(endless, sys.maxsize))
        except UnprovenError:
            self.is_complete = False

    def _play(self, cores: Cores, core: tuple[int, int], depths: Mapping[int, int]) -> None:
        self._core, self._runs, self._unused = core, cores.runs, dict(depths)
        self._signals: dict[tuple[int, str], deque[tuple[int, ...]]] = defaultdict(deque)
        """The clocks of the pushes and the pops that no acquire has yet come after."""
        self._latest: dict[tuple[int, int], dict[tuple[int, bool], _Transfer]] = defaultdict(dict)
        """By tensor and tile: each thread's last read and last write."""
        place = {cores.x: core[0] - cores.corner[0], cores.y: core[1] - cores.corner[1]}
        threads = [self._thread(number, run, dict(place)) for number, run in enumerate(cores.runs)]
        before = None
        while before != self._steps:
            before = self._steps
            for thread in threads:
                next(thread, None)

    def _thread(self, number: int, run: ThreadRun, counters: dict[Counter, int]) -> Iterator[None]:
        """Yields whenever it must wait."""
        clock, in_flight = [0] * len(self._runs), list[_Transfer]()
        for event in unrolled(run.trace, counters):
            self._steps -= 1
            if self._steps < 0:
                raise UnprovenError(event.op, "the program is too long to play")
            if event.kind in ("push", "pop"):
                clock[number] += 1
                self._signals[event.buffer, event.kind] += [tuple(clock)] * event.amount
            elif event.kind in ("reserve", "wait"):
                signals = self._signals[event.buffer, "push" if event.kind == "wait" else "pop"]
                unused = self._unused[event.buffer] if event.kind == "reserve" else 0
                while len(signals) < (needed := max(event.amount, 1) - unused):
                    yield
                if needed > 0:
                    clock[:] = map(max, clock, signals[needed - 1])
                if unused:
                    self._unused[event.buffer] -= 1
                else:
                    signals.popleft()
            elif event.kind == "copy":
                access = run.accesses[event.amount]
                in_flight.append(transfer := _Transfer(access.copy))
                view = access.copy.slice
                assert view is not None
                for tile in Footprint.of(access, counters).at(counters).numbers():
                    self._touch(number, transfer, run.thread.tensor_of(view.tensor), tile, clock)
            elif event.kind == "done":
                handle = event.op.operands[0]
                for transfer in in_flight:
                    is_carried = not isinstance(handle.owner, ttl.CopyOp)
                    if transfer.op.transfer is handle or (
                        is_carried and transfer.op.transfer.type == handle.type
                    ):
                        transfer.ended = clock[number] + 1
                in_flight = [transfer for transfer in in_flight if transfer.ended == math.inf]

    def _touch(self, number: int, mine: _Transfer, tensor: int, tile: int, clock: Sequence[int]) -> None:
        self._steps -= 1
        latest = self._latest[tensor, tile]
        for (other, writes), theirs in latest.items():
            if writes and not mine.op.is_write:
                self.read_back.add(tensor)
            conflicts = other != number and (writes or mine.op.is_write)
            if conflicts and theirs.ended > clock[other] and tensor not in self.races:
                pair = sorted(((number, mine.op), (other, theirs.op)), key=lambda side: side[1].is_write)
                (first, op), (second, write) = ((self._runs[n].thread.name, copy) for n, copy in pair)
                self.races[tensor] = diagnostic(
                    "warning",
                    op,
                    f"@{first} {'writes' if op.is_write else 'reads'} tile {tile} "
                    f"of {tensor_name(op, tensor)} and @{second} writes it, "
                    f"in either order on core {self._core}, so the result depends on their timing",
                    note(write, f"@{second} writes it here"),
                )
        latest[number, mine.op.is_write] = mine
