"""What to change in a kernel, and where.

Each rule needs two things: its symptom, and room to gain. A run cannot get shorter than the bounds that the
change leaves in place, so a rule is silent unless those are well below the run's time.
"""

from __future__ import annotations

import json
import math
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ttl_compiler.analysis.outline import Copy, Outline
from ttl_compiler.diagnostics import InputError, plural
from ttl_compiler.formats import listed
from ttl_compiler.host.build import read_source
from ttl_compiler.host.manifest import is_inside
from ttl_compiler.host.recording import Act, Flow, Peaks
from ttl_compiler.profile.bottleneck import causes
from ttl_compiler.profile.calls import printable
from ttl_compiler.profile.roofline import SATURATED, Roofline, repeats
from ttl_compiler.profile.run import Run

_WORTHWHILE = 1.4
"""The least ratio of a run's time to the bounds."""
_LEAST_CYCLES = 4000
"""About what it takes a few blocks to pass through a core."""
_LARGE_PART = 0.25
"""Of the bytes that are moved."""
_MOST_COPIES = 0.4
"""Small blocks must be this part of all that are copied. One operand of two is enough."""
_SMALL_TILES, _MANY_BLOCKS = 2, 8
_TILE_BYTES = 2048
"""Stands for a tile where only the C++ is known."""


class Advice(NamedTuple):
    place: str
    finding: str
    remedy: str

    def __str__(self) -> str:
        text = printable(f"{self.place}: {self.finding}. {self.remedy}.".removeprefix(": "))
        return textwrap.fill(text, 110, subsequent_indent="  ", break_on_hyphens=False)


def read_outline(folder: Path) -> Outline | None:
    """Nothing, if lines.json has none or is damaged."""
    try:
        table = read_source(folder / "lines.json") if is_inside(folder, "lines.json") else b""
        grid, nodes, rows = json.loads(table)["outline"]
        nodes, kinds = list(map(str, nodes)), (int, bool, str, str, str, str, int, int, int, int)
        copies = [Copy._make(kind(field) for kind, field in zip(kinds, row, strict=True)) for row in rows]
    except (InputError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        return None
    sizes = (size for copy in copies for size in (copy.rows, copy.columns, copy.bytes, copy.piece))
    return Outline(str(grid), nodes, copies) if all(0 < size < 2**48 for size in sizes) else None


@dataclass(frozen=True)
class Adviser:
    run: Run
    stats: Mapping[str, float]
    roofline: Roofline
    tensors: int
    """How many the kernel has. A flow beyond them is that of a workspace."""
    outline: Outline | None
    """None for C++ that no compile wrote."""

    def advice(self) -> list[Advice]:
        if not self._has_room(self.roofline.limit):
            return []
        # Cores that do the same work read the same blocks too, and keep each other from idling.
        found = list(self._repeated_writes()) or [*self._idle_cores(), *self._repeated_reads()]
        return [*found, *self._small_blocks()]

    def _repeated_writes(self) -> Iterator[Advice]:
        if repeats(self._flows) < _WORTHWHILE:
            return
        flow = max(self._written, key=lambda flow: flow.own - flow.distinct)
        copy, times = self._copy(flow), _times(flow.moved / flow.distinct)
        place, *others = self.outline.nodes if self.outline and self.outline.nodes else [copy.place]
        by = "ttl.node(dims=1) of ttl.grid_size(dims=1)" if ".py:" in place else "its place in the whole grid"
        yield Advice(
            place,
            f"cores repeat each other's work: each block of {copy.name} is computed and written "
            f"{times} times",
            f"Give each core its own part, by {by}, in every thread"
            + f" (also {', '.join(others[:2])})" * bool(others),
        )

    def _idle_cores(self) -> Iterator[Advice]:
        if not self._written:
            return
        flow, cores, durations = max(self._written, key=_moved), self._peaks.cores, self.run.durations
        copy, cycles = self._copy(flow), self.roofline.cycles
        pieces, share = math.ceil(flow.distinct / copy.piece), min(flow.most * self._rounds / flow.moved, 1)
        even, working = math.ceil(pieces / cores) / (share * pieces), sum(durations.values()) / cycles
        if not self._has_room(cycles * even, cycles * working / cores, self._memory_cycles):
            return
        place, most = self.outline.grid if self.outline else "program.json", min(cores, pieces)
        is_coarse = flow.distinct < _WORTHWHILE * min(1 / share, most) * copy.bytes
        finer = f", with fewer rows in a block of {copy.buffer}" * is_coarse
        if self._rounds > 1:
            finding = f"a grid of {len(durations)} takes {self._rounds} turns on the chip's {cores}"
            yield Advice(place, f"cores idle: {finding}", f"Use a grid of {cores} cores{finer}")
        elif _WORTHWHILE * len(durations) <= most:
            yield Advice(
                place,
                f"cores idle: the kernel runs on {len(durations)} of {cores}",
                f"Use a grid of up to {most} cores, and share out the blocks of {copy.name}{finer}",
            )
        else:
            yield Advice(
                copy.place,
                f"cores idle: the busiest writes {_times(share * cores)} times its share of {copy.name}",
                f"Share out the blocks evenly among {most} cores{finer}",
            )

    def _repeated_reads(self) -> Iterator[Advice]:
        # Where cores share blocks already, the time goes to their pipes, and not to reads.
        if self.roofline.load < SATURATED and any(call.act == Act.SEND for call in self.run.calls):
            return
        computing = sum(cause.share for cause in causes(self.run) if cause.name.endswith("compute"))
        if self._has_room(self._compute_cycles, computing * self.roofline.cycles):
            yield from islice(chain(self._small_products(), self._own_reads(), self._shared_reads()), 1)

    def _small_products(self) -> Iterator[Advice]:
        if not self.run.recording.usage.macs or not self._written:
            return
        written = max(self._written, key=_moved)
        result = self._copy(written)
        # Each core must be left with a block, and with two to overlap unless the memory holds all of them up.
        blocks = written.moved / result.bytes / min(len(self.run.cores), self._peaks.cores)
        left = 1 if self.roofline.load >= SATURATED else 2
        growth = min(self._peaks.product_tiles / (result.rows * result.columns), blocks / left)
        if growth < 2:
            return
        rows = result.rows * (2 if result.rows <= result.columns else 1)
        columns = result.columns * (
            2 if rows == result.rows or (growth >= 4 and rows > result.columns) else 1
        )
        for flow in self._most_wasteful(lambda flow: flow.moved - flow.distinct):
            yield Advice(
                result.declared,
                self._rereading(flow, by_others=flow.own - flow.distinct > flow.moved - flow.own),
                f"Give {result.buffer} blocks of {rows}x{columns} tiles, and the operands' blocks to match: "
                "each that is read then serves more of the product",
            )

    def _own_reads(self) -> Iterator[Advice]:
        for flow in self._most_wasteful(lambda flow: flow.moved - flow.own):
            copy, kept = self._copy(flow), flow.most * flow.own / flow.moved
            if kept <= self._peaks.spare_bytes:
                yield Advice(
                    copy.place,
                    self._rereading(flow, by_others=False),
                    f"Copy each block once and keep it in {copy.buffer}, "
                    f"which takes up to {kept / 1024:,.0f} KiB",
                )

    def _shared_reads(self) -> Iterator[Advice]:
        """To read what another core reads costs nothing, as long as the memory keeps up."""
        if self.roofline.load < SATURATED:
            return
        for flow in self._most_wasteful(
            lambda flow: (flow.own - flow.distinct) * (flow.tensor not in self._peaks.on_chip)
        ):
            copy, remedies = self._copy(flow), list[str]()
            if self._peaks.has_pipes:
                remedies.append("let one core read each block and send it to the others through a pipe")
            if not self.run.recording.usage.macs:
                remedies.append(
                    "share out the work so that each core needs other blocks of it, and reads them once"
                )
            if remedies:
                yield Advice(
                    copy.place, self._rereading(flow, by_others=True), ", or ".join(remedies).capitalize()
                )

    def _most_wasteful(self, waste: Callable[[Flow], int]) -> list[Flow]:
        """Of the tensors that are only read, if their waste is a large part of all traffic."""
        written = {flow.tensor for flow in self._written}
        reads = [flow for flow in self._flows if flow.tensor not in written]
        is_large = reads and sum(map(waste, reads)) >= _LARGE_PART * sum(map(_moved, self._flows))
        return [max(reads, key=waste)] if is_large else []

    def _rereading(self, flow: Flow, *, by_others: bool) -> str:
        who = "cores repeat each other's reads" if by_others else "a core reads the same blocks again"
        return f"{who}: {self._copy(flow).name} is read {_times(flow.moved / flow.distinct)} times over"

    def _small_blocks(self) -> Iterator[Advice]:
        if not self._has_room(self._memory_cycles, self._link_cycles, self._compute_cycles):
            return
        counts = {copy: flow.most / copy.bytes for flow in self._flows if (copy := self._copy(flow))}
        frequent = (copy for copy, count in counts.items() if count >= _MANY_BLOCKS)
        small = [copy for copy in frequent if copy.rows * copy.columns <= _SMALL_TILES]
        if sum(counts[copy] for copy in small) > _MOST_COPIES * sum(counts.values()):
            copy = max(small, key=counts.__getitem__)
            size = plural(copy.rows * copy.columns, "tile")
            names = listed(sorted({each.buffer for each in small}))
            yield Advice(
                copy.declared,
                f"blocks are too small: a core moves {counts[copy]:,.0f} of {size} each for {copy.name}, "
                "and pays for calls and latency on every one",
                f"Give {names} blocks of 4 to 8 tiles",
            )

    def _has_room(self, *bounds: float) -> bool:
        return self.roofline.cycles >= _WORTHWHILE * max(_LEAST_CYCLES, *bounds)

    def _copy(self, flow: Flow) -> Copy:
        for copy in self.outline.copies if self.outline else ():
            if (copy.tensor, copy.writes) == (flow.tensor, flow.writes):
                return copy
        tiles = max(round(self.stats["dram_bytes"] / max(self.stats["noc_barriers"], 1) / _TILE_BYTES), 1)
        name, place = f"arg{flow.tensor}", f"{flow.site.file}:{flow.site.line}"
        block = f"the buffer of {name}", place, 1, tiles, tiles * _TILE_BYTES, tiles * _TILE_BYTES
        return Copy(flow.tensor, flow.writes, name, place, *block)

    @property
    def _peaks(self) -> Peaks:
        return self.run.layout.peaks

    @property
    def _rounds(self) -> int:
        """A grid that is larger than the chip takes turns on it."""
        return math.ceil(len(self.run.cores) / self._peaks.cores)

    @cached_property
    def _flows(self) -> list[Flow]:
        return [flow for flow in self.run.recording.usage.flows if flow.tensor < self.tensors]

    @cached_property
    def _written(self) -> list[Flow]:
        return [flow for flow in self._flows if flow.writes]

    @property
    def _memory_cycles(self) -> float:
        return self.roofline.load * self.roofline.cycles

    @property
    def _link_cycles(self) -> float:
        flows = self.run.recording.usage.flows
        ways = [sum(flow.most for flow in flows if flow.writes == writes) for writes in (False, True)]
        return (max(ways) if self._peaks.is_duplex else sum(ways)) * self._rounds / self._peaks.link_rate

    @cached_property
    def _compute_cycles(self) -> float:
        """Of the slowest core's busiest unit, less what larger blocks would save it."""
        run, lanes = self.run, self.run.layout.lanes
        rows, busy = run.cores[next(iter(run.durations))], run.end - run.start
        own: list[float] = np.bincount(run.lane[rows], busy[rows], len(lanes)).tolist()
        units = [index for index, lane in enumerate(lanes) if lane.thread.endswith("compute")]
        if not any(own[index] for index in units):
            return 0
        unit = max(units, key=own.__getitem__)
        overhead = sum(self.stats.get(name, 0) * cycles for name, cycles in self._peaks.overheads.items())
        # Vector cores that share a block have lanes of their own, and the statistics count them all.
        alike = [index for index in units if lanes[index].unit == lanes[unit].unit]
        total = int(busy[np.isin(run.lane, alike)].sum())
        return own[unit] * (1 - overhead / total) * self._rounds


def _moved(flow: Flow) -> int:
    return flow.moved


def _times(ratio: float) -> str:
    return f"{ratio:,.1f}".removesuffix(".0")
