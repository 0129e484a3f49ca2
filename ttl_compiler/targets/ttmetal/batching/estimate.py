"""Estimates a core's cycles, closely enough to choose batch sizes."""

from collections import Counter
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import FLUSH
from ttl_compiler.ir.scf import bodies, constant_trips
from ttl_compiler.targets.ttmetal.batching.streams import Stream, batches, shared_buffers
from ttl_compiler.targets.ttmetal.batching.traces import Choice, Traces
from ttl_compiler.targets.ttmetal.chips import FIDELITIES, TensixChip
from ttl_compiler.targets.ttmetal.costs import COSTS, SIMPLE_SFPU_CALLS
from ttl_compiler.targets.ttmetal.dialect import api
from ttl_compiler.targets.ttmetal.planning.ops import SFPU_UNARY, block_inputs, kind_of
from ttl_compiler.targets.ttmetal.planning.selection import tile_count
from ttl_compiler.tensors import tile_bytes


class _Cost(NamedTuple):
    work: float = 0
    overhead: float = 0
    """Calls and latencies: what a batch pays once."""


class Load(NamedTuple):
    """One thread, on the core where it has most to do."""

    work: float = 0
    overhead: float = 0
    grain: float = 0
    """The part of all this that it does between two hand-overs."""
    in_lockstep: bool = False
    """Its batch fills a ring, so that it and the other end take turns."""
    lead: float = 0
    """The part of its blocks by which its rings let a producer run ahead."""
    dram: float = 0
    """How long it keeps DRAM busy, together with the same thread of the other cores."""


def cycles(first: Load, compute: Load, last: Load) -> float:
    """The longest path through a pipeline: all of one thread, and a grain of those before and after it."""
    loads = first, compute, last
    a, b, c = (load.work + load.overhead for load in loads)
    if any(load.in_lockstep for load in loads):
        a, c = a + (b or c) * first.in_lockstep, c + (b or a) * last.in_lockstep
        b += max(a, c) * compute.in_lockstep
    before, after = max(first.grain, compute.grain), max(compute.grain, last.grain)
    widest = max(before, after)
    path = max(
        a + b * before + c * after,
        a + b * compute.grain + c * widest,
        a * before + b + c * after,
        a * widest + b * compute.grain + c,
        a * before + b * after + c,
    )
    link = first.dram + last.dram
    # Two producers share DRAM. While one fills its rings, the compute thread may wait for the other.
    lead = max(first.lead, last.lead, widest) if first.lead and last.lead else 0
    return max(path, link + COSTS["DramLatency"] + b * lead, link * lead + COSTS["DramLatency"] + b)


class Estimator:
    def __init__(self, program: Program, traces: Traces, chip: TensixChip) -> None:
        self._traces, self._shared = traces, shared_buffers(program)
        self._phases = 1 + FIDELITIES.index(chip.best_fidelity(has_wide_matmul=True))
        self._rate = min(chip.rates.dram_read, chip.rates.dram / program.cores)
        self._contention = self._rate * program.cores / chip.rates.dram
        """The part of DRAM's rate that one thread on every core takes."""
        self._costs: dict[Block, _Cost] = {}
        self._totals: dict[int, _Cost] = {}
        for thread in program.threads:
            self._measure(thread.func.body.block, thread)

    def load(self, thread: Thread, choice: Choice) -> Load:
        """`choice` has the thread's own streams."""
        loads: list[Load] = []
        for cores, run in ((c, run) for c in self._traces.grid for run in c.runs if run.thread is thread):
            counts = self._traces.counts(run.trace)
            (work, overhead), blocks = self._total(counts), self._traces.blocks_of(run.trace)
            grain = 1 / max(blocks.values()) if blocks else 0
            for stream, stages in choice.items():
                if iterations := counts[stream.calls[0]]:
                    entry = stream.nest.trips(cores.corner)
                    made = batches(entry, stages)
                    each = self._costs[stream.body].overhead
                    per_entry = sum(n * (each if size == 1 else _batch_overhead(stream)) for size, n in made)
                    overhead += iterations // entry * per_entry - iterations * each
                    grain = max(grain, *(made[0][0] * n / blocks[i] for i, n in stream.blocks.items()))
            loads.append(Load(work, overhead, grain, dram=work * self._contention))
        return max(loads, key=lambda load: load.work + load.overhead)

    def _total(self, counts: Counter[Operation]) -> _Cost:
        if id(counts) not in self._totals:
            runs = {op.parent: count for op, count in counts.items()}
            costs = [(self._costs[block], count) for block, count in runs.items() if block]
            total = _Cost(sum(c.work * n for c, n in costs), sum(c.overhead * n for c, n in costs))
            self._totals[id(counts)] = total
        return self._totals[id(counts)]

    def _measure(self, body: Block, thread: Thread) -> _Cost:
        """Records one run of a block that has calls. A block with none is left to its parent to count."""
        calls = [op for op in body.ops if isinstance(op, ttl.SyncOp)]
        own = sum(call.buffer not in self._shared for call in calls)
        work, overhead, setup = own * _call(thread), (len(calls) - own) * _call(thread), 0
        for op in body.ops:
            if isinstance(op, ttl.ArithmeticOp | ttl.StoreOp):
                work += _math(op, self._phases)
                setup += 2 * COSTS["Call"] if isinstance(op, ttl.StoreOp) else COSTS["ShortInit"]
            elif isinstance(op, ttl.CopyOp):
                moved = op.target if op.fills else op.source
                work += max(_bytes(moved) / self._rate, tile_count(moved) * COSTS["Issue"])
            elif isinstance(op, ttl.TransferWaitOp) and not isinstance(op.prev_op, ttl.TransferWaitOp):
                overhead += _barrier(op)
            for inner in bodies(op):
                cost = self._measure(inner, thread)
                times = (constant_trips(op) if isinstance(op, scf.ForOp) else None) or 1
                work, overhead = work + cost.work * times, overhead + cost.overhead * times
        # Iterations share DST sections and inits, unless they go through the thread's own buffers.
        self._costs[body] = _Cost(work + setup, overhead) if own else _Cost(work, overhead + setup)
        return _Cost() if calls else self._costs[body]


def _call(thread: Thread) -> float:
    """The compute thread's calls are split between its unpacker and its packer."""
    return COSTS["Call"] / 2 if thread.is_compute else COSTS["Call"]


def _barrier(wait: ttl.TransferWaitOp) -> float:
    return COSTS["Call"] if FLUSH in wait.attributes else COSTS["Issue"] + COSTS["DramLatency"]


def _batch_overhead(stream: Stream) -> float:
    barriers = (_barrier(op) for op in stream.body.ops if isinstance(op, ttl.TransferWaitOp))
    return 2 * len(stream.blocks) * _call(stream.thread) + max(barriers, default=0)


def _bytes(block: SSAValue) -> int:
    return tile_count(block) * tile_bytes(ttl.dtype_of(block))


def _math(op: ttl.ArithmeticOp | ttl.StoreOp, phases: int) -> float:
    """Unpacking and packing hide the FPU's own time, but not the SFPU's."""
    loads = [_bytes(block) / COSTS["UnpackRate"] for block in block_inputs(op) if not _is_computed(block)]
    if isinstance(op, ttl.StoreOp):
        return _bytes(op.block) / COSTS["UnpackRate"]
    if isinstance(op, ttl.MatmulOp):
        return tile_count(op.result) * ttl.shape_of(op.lhs)[-1] * COSTS["Matmul"] * phases
    if not isinstance(op, ttl.UnaryOp | ttl.BinaryOp | ttl.ScaleOp | ttl.SelectOp):
        return sum(loads)
    if isinstance(op, ttl.BinaryOp) and op.kind in api.FPU_KINDS and _suits_fpu(op):
        return _bytes(op.result) / COSTS["UnpackRate"]
    is_slow = (
        SFPU_UNARY[op.kind] not in SIMPLE_SFPU_CALLS
        if isinstance(op, ttl.UnaryOp)
        else isinstance(op, ttl.BINARY["div"])
    )
    return sum(loads) + tile_count(op.result) * (COSTS["OtherSfpu"] if is_slow else COSTS["SimpleSfpu"])


def _suits_fpu(op: ttl.BinaryOp) -> bool:
    """Its operands are in buffers, or it adds to a product. Any other would lose bits there."""
    kinds = {kind_of(value.owner) for value in op.operands if isinstance(value.owner, ttl.ArithmeticOp)}
    products = {"mul", "matmul"} if op.kind == "add" else set[str]()
    return ttl.dtype_of(op.result) == "bf16" and kinds <= {"broadcast", "fill", *products}


def _is_computed(block: SSAValue) -> bool:
    return isinstance(block.owner, ttl.ArithmeticOp)
