"""Finds neighbours that read the same blocks in the same order, and whether a multicast would be faster.

A multicast goes to a rectangle, so a group is a run of cores in one row or column, with its source at an end.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from xdsl.ir import Operation

from ttl_compiler.analysis import affine
from ttl_compiler.analysis.footprints import copies_by_tensor
from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.analysis.protocol import Protocol
from ttl_compiler.analysis.protocol.cores import ThreadRun
from ttl_compiler.analysis.protocol.events import Event, Repeat, Trace
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.pipes import Core, Rectangle
from ttl_compiler.ir.linear import parts
from ttl_compiler.targets.ttmetal.batching.estimate import Estimator
from ttl_compiler.targets.ttmetal.batching.traces import Traces
from ttl_compiler.targets.ttmetal.chips import TensixChip
from ttl_compiler.targets.ttmetal.costs import COSTS
from ttl_compiler.tensors import tile_bytes

_LEAST_GAIN = 1.1
_LEAST_SAVING = 0.02
"""The part of all DRAM traffic that is worth some pipes."""
_MOST_BRANCHES = 64
"""Each pipe adds two for each copy, to a kernel that has little room for code."""


class Group(NamedTuple):
    source: Core
    others: Rectangle


class SharedRead(NamedTuple):
    """All the copies of one thread from one tensor into one buffer."""

    tensor: int
    copies: tuple[ttl.CopyOp, ...]
    groups: tuple[Group, ...]


def plan_shared_reads(program: Program, chip: TensixChip) -> list[SharedRead]:
    """Raises UnprovenError."""
    reads = _reads(program)
    if not reads or program.cores * chip.rates.dram_read <= chip.rates.dram:
        return []
    copies = {copy for found in copies_by_tensor(program).values() for copy in found}
    protocol = Protocol(program, copies=copies, timed=True)
    traffic = _Traffic(protocol, chip)
    chosen: list[SharedRead] = []
    sent: Counter[Core] = Counter()
    for (tensor, buffer), own in sorted(reads.items(), key=lambda item: -traffic.total(item[1])):
        runs = _runs(_orders(protocol, buffer, own), program.grid)
        read = SharedRead(tensor, tuple(own), tuple(_group(run, sent, program.grid) for run in runs))
        branches = sum(len(each.copies) * len(each.groups) for each in (*chosen, read))
        if traffic.dram([read]) < (1 - _LEAST_SAVING) * traffic.dram([]) and branches <= _MOST_BRANCHES:
            chosen.append(read)
            sent.update({group.source: traffic.bytes(group.source, own) for group in read.groups})
    if not chosen:
        return []
    estimator = Estimator(program, Traces(program, ()), chip)
    compute = sum(estimator.load(thread, {}).work for thread in program.threads if thread.is_compute)

    def cycles(shared: Sequence[SharedRead]) -> float:
        """Cores that go in step queue at DRAM together, and then leave it idle while they multicast."""
        return max(compute, traffic.dram(shared) + (traffic.slowest_thread(shared) if shared else 0))

    for read in reversed(chosen):
        if cycles(rest := [other for other in chosen if other is not read]) < cycles(chosen):
            chosen = rest
    return chosen if _LEAST_GAIN * cycles(chosen) <= cycles([]) else []


def wait_of(copy: ttl.CopyOp) -> ttl.TransferWaitOp | None:
    """Its only wait, if that is in its own block."""
    wait = copy.transfer.get_user_of_unique_use()
    return wait if isinstance(wait, ttl.TransferWaitOp) and wait.parent is copy.parent else None


def first_wait(wait: Operation) -> Operation:
    """Of those that stand together, and so take one barrier."""
    while isinstance(wait.prev_op, ttl.TransferWaitOp):
        wait = wait.prev_op
    return wait


def _reads(program: Program) -> dict[tuple[int, int], list[ttl.CopyOp]]:
    """By tensor and buffer."""
    found: dict[tuple[int, int], list[ttl.CopyOp]] = defaultdict(list)
    steered = [t for t in program.threads if t.is_steered]
    for tensor, copies in copies_by_tensor(program).items():
        if (program.tensors[tensor].access, program.tensors[tensor].memory) == ("read", "dram"):
            for copy, thread in copies.items():
                if (
                    isinstance(block := copy.target.owner, ttl.ReserveOp)
                    and wait_of(copy)
                    and thread not in steered
                ):
                    found[tensor, block.buffer].append(copy)
    return {key: copies for key, copies in found.items() if _end_in_order(copies)}


def _end_in_order(copies: Sequence[ttl.CopyOp]) -> bool:
    """A block is sent where its copy was waited for, and a pipe keeps the order of its posts."""
    barriers = {copy: first_wait(wait) for copy in copies if (wait := wait_of(copy))}
    for copy, barrier in barriers.items():
        op: Operation | None = copy
        while op and op is not barrier:
            if any(
                barriers.get(inner, barrier) is not barrier
                for inner in op.walk()
                if isinstance(inner, ttl.CopyOp)
            ):
                return False
            op = op.next_op
    return True


def _orders(protocol: Protocol, buffer: int, copies: Sequence[ttl.CopyOp]) -> dict[Core, Hashable]:
    """Equal for cores that read the same tiles into the same slots. One that reads none has no entry."""

    def order(
        run: ThreadRun, trace: Trace, at: Mapping[affine.Counter, int], loops: list[object]
    ) -> Iterator[Hashable]:
        for item in trace:
            if isinstance(item, Repeat):
                if body := tuple(order(run, item.body, at, [*loops, item.counter])):
                    yield item.times, body
            elif isinstance(item, Event) and item.op in copies:
                for start in run.accesses[item.amount].starts:
                    constant, terms = parts(affine.at(start, at))
                    yield (
                        item.op,
                        constant,
                        *(terms.get(loop) for loop in loops if isinstance(loop, affine.Counter)),
                    )
            elif isinstance(item, Event) and item.kind in ("reserve", "push") and item.buffer == buffer:
                yield item.op

    return {
        (x, y): tuple(order(run, run.trace, {cores.x: x - cores.corner[0], cores.y: y - cores.corner[1]}, []))
        for cores in protocol.grid
        for run in cores.runs
        if (made := [access for access in run.accesses if access.copy in copies])
        and all(access.is_known for access in made)
        for x, y in cores.members
    }


def _runs(orders: Mapping[Core, Hashable], grid: tuple[int, int]) -> list[list[Core]]:
    """Along rows or along columns, whichever leaves fewer cores to read."""
    rows = [[(x, y) for x in range(grid[0])] for y in range(grid[1])]
    choices = (
        [
            run
            for line in lines
            for order, alike in groupby(line, orders.get)
            if order and len(run := [*alike]) > 1
        ]
        for lines in (rows, zip(*rows, strict=True))
    )
    return max(choices, key=lambda runs: sum(len(run) - 1 for run in runs))


def _group(run: list[Core], sent: Counter[Core], grid: tuple[int, int]) -> Group:
    """The end that sends less is the source. Ties leave two opposite corners free for runs across these."""
    across = run[0][1] == run[1][1]
    if (sent[run[-1]], 2 * run[0][across] < grid[across]) < (sent[run[0]], True):
        return Group(run[-1], Rectangle(run[0], run[-2]))
    return Group(run[0], Rectangle(run[1], run[-1]))


class _Traffic:
    """Bounds on a run's cycles, from how often each core makes each copy."""

    def __init__(self, protocol: Protocol, chip: TensixChip) -> None:
        self._chip, program = chip, protocol.program
        self._times: dict[Core, Counter[ttl.CopyOp]] = defaultdict(Counter)
        for cores in protocol.grid:
            times: Counter[ttl.CopyOp] = Counter()
            for access in (access for run in cores.runs for access in run.accesses):
                times[access.copy] += access.times
            self._times |= dict.fromkeys(cores.members, times)
        self._threads: dict[ttl.CopyOp, Thread] = {}
        self._in_dram: set[ttl.CopyOp] = set()
        for tensor, copies in copies_by_tensor(program).items():
            self._threads |= copies
            self._in_dram.update(copies if program.tensors[tensor].memory == "dram" else ())
        self._size = {
            copy: math.prod(copy.moved.get_shape()) * tile_bytes(ttl.dtype_of(copy.moved))
            for copy in self._threads
        }

    def bytes(self, core: Core, copies: Sequence[ttl.CopyOp]) -> int:
        return sum(self._times[core][copy] * self._size[copy] for copy in copies)

    def total(self, copies: Sequence[ttl.CopyOp]) -> int:
        return sum(self.bytes(core, copies) for core in self._times)

    def dram(self, shared: Sequence[SharedRead]) -> float:
        saved = (
            self.bytes(core, r.copies) for r in shared for group in r.groups for core in group.others.cores
        )
        return (self.total([*self._in_dram]) - sum(saved)) / self._chip.rates.dram

    def slowest_thread(self, shared: Sequence[SharedRead]) -> float:
        """A loop with a pipe is not batched, so it pays every latency, at the pace of its sources."""
        rates, longest = self._chip.rates, 0.0
        handshake = (
            2 * COSTS["WriteLatency"] + sum(self._chip.torus) * self._chip.hop_latency + 8 * COSTS["Issue"]
        )
        for core, times in self._times.items():
            sources = {
                copy: group.source
                for read in shared
                for group in read.groups
                if core == group.source or core in group.others.cores
                for copy in read.copies
            }
            steps: dict[tuple[str, Operation], dict[Core, float]] = defaultdict(lambda: defaultdict(float))
            for copy, count in times.items():
                wait = wait_of(copy)
                step = steps[self._threads[copy].name, first_wait(wait) if wait else copy]
                each = self._size[copy] / rates.dram_read
                if copy in sources:
                    each += self._size[copy] / rates.linked_multicast + COSTS["DramLatency"] + handshake
                elif not (step or copy.is_write):
                    each += COSTS["DramLatency"]
                step[sources.get(copy, core)] += count * each
            for thread in {name for name, _ in steps}:
                longest = max(
                    longest, sum(max(s.values()) for (name, _), s in steps.items() if name == thread)
                )
        return longest
