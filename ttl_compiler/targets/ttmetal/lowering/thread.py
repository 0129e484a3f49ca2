"""Lowers the body of one thread."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import IndexType, StringAttr, UnitAttr, i1
from xdsl.ir import Block, Operation, Region, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.diagnostics import error, warn
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import BATCHED, FULL_SYNC, SCRATCH
from ttl_compiler.dialects.ttl.pipes import Pipe
from ttl_compiler.dialects.ttl.types import RECEIPT
from ttl_compiler.ir.folding import named
from ttl_compiler.ir.linear import index_of
from ttl_compiler.ir.scalars import SCALAR_OPS, is_scalar
from ttl_compiler.ir.threads import wish
from ttl_compiler.passes.needs import RESOLVED
from ttl_compiler.passes.rewrites.traps import check, trap_if
from ttl_compiler.passes.ttl_stage_prints import staged_buffer
from ttl_compiler.targets.cpp.text import identifier
from ttl_compiler.targets.ttmetal import dialect as ttkernel
from ttl_compiler.targets.ttmetal.chips import TensixChip
from ttl_compiler.targets.ttmetal.lowering import flat
from ttl_compiler.targets.ttmetal.lowering.kernel import Kernel
from ttl_compiler.targets.ttmetal.lowering.pipes import Pipes
from ttl_compiler.targets.ttmetal.lowering.remarks import remark_on_limits
from ttl_compiler.targets.ttmetal.lowering.stores import Stores
from ttl_compiler.targets.ttmetal.lowering.sums import Place, Stored, matmul_sum
from ttl_compiler.targets.ttmetal.lowering.transfers import Transfers
from ttl_compiler.targets.ttmetal.planning.batches import Batch, Iteration
from ttl_compiler.targets.ttmetal.planning.config import ComputeConfig
from ttl_compiler.targets.ttmetal.planning.needs import FIFO, FPU_INPUTS
from ttl_compiler.targets.ttmetal.planning.selection import Rules
from ttl_compiler.targets.ttmetal.planning.semaphores import ALWAYS_SET, Channel
from ttl_compiler.tensors import TILE_ELEMENTS

_SYNC_CALLS: dict[type[Operation], str] = {
    ttl.ReserveOp: "cb_reserve_back",
    ttl.PushOp: "cb_push_back",
    ttl.WaitOp: "cb_wait_front",
    ttl.PopOp: "cb_pop_front",
}


@dataclass(frozen=True)
class Shared:
    """What the threads of a program have in common."""

    program: Program
    chip: TensixChip
    tensor_names: list[str]
    buffer_names: Mapping[int, str]
    free_indices: Iterator[int]
    optimize: bool
    fast_math: bool
    unproven: frozenset[str]
    channels: Mapping[Pipe, Channel]


class ThreadLowering:
    def __init__(self, shared: Shared, thread: Thread, life: Lifetimes) -> None:
        self._shared, self._thread, self._life = shared, thread, life
        self._kernel = kernel = Kernel(thread.func, shared.free_indices)
        self._values: dict[SSAValue, SSAValue] = {}
        self._buffers: dict[int, SSAValue] = {}
        self._coordinates: dict[str, SSAValue] = {}
        self._unit = TILE_ELEMENTS if shared.program.flat else 1
        """How many of what the thread counts make a tile."""
        self._config = ComputeConfig(thread.func, life, fast_math=shared.fast_math)
        self._fidelity = self._config.fidelity(shared.chip)
        self._stored = Stored(thread.func, life)
        self._in_dst: ttl.StoreOp | None = None
        self._iteration = Iteration()
        self._stores = Stores(
            kernel,
            life,
            self._values,
            Rules(self._config, self._fidelity, shared.optimize, shared.chip.masks_each_face),
        )
        self._pipes = Pipes(kernel, shared.channels)
        self._transfers = Transfers(
            kernel,
            thread,
            life,
            self._values,
            shared.tensor_names,
            hoist=shared.optimize,
            checks="slices" in shared.unproven,
        )

    def lower(self) -> func.FuncOp:
        old, kernel = self._thread.func, self._kernel
        if conflicts := self._config.conflicts():
            raise FPU_INPUTS.missing(conflicts[0][0])
        if unordered := [*self._life.reordered, *self._life.out_of_order]:
            raise FIFO.missing(unordered[0])
        for argument in old.args:
            name = self._shared.tensor_names[self._thread.tensor_of(argument)]
            if isinstance(argument.type, IndexType):
                with kernel.within(kernel.setup):
                    size = kernel.call("get_common_arg_val", argument.index, template="int32_t").results[0]
                self._values[argument] = named(size, name)
            elif is_scalar(argument.type):
                self._values[argument] = flat.scalar_argument(kernel, argument, name)
        self._body(old.body.block)
        kernel.source = old
        self._stores.finish()
        self._transfers.finish()
        self._pipes.finish()
        kernel.add(func.ReturnOp())
        new = func.FuncOp(old.sym_name.data, ((), ()), kernel.finish())
        new.location = old.location
        new.attributes = {
            key: value for key, value in old.attributes.items() if not key.startswith("ttkernel.")
        }
        if self._thread.is_compute:
            remark_on_limits(old, self._config)
            new.attributes[ttkernel.FIDELITY] = StringAttr(self._fidelity)
        if self._config.wide:
            new.attributes[ttkernel.WIDE_DST] = UnitAttr()
        if wish(old, FULL_SYNC):
            new.attributes[ttkernel.FULL_SYNC] = UnitAttr()
        return new

    def _body(self, body: Block) -> list[SSAValue]:
        """Lowers the ops of `body`, and gives the scalars that it yields."""
        paired = _paired_signposts(body)
        for op in body.ops:
            self._kernel.source = op
            if isinstance(op, ttl.SignpostOp):
                if op in paired:
                    self._kernel.add(ttkernel.ZoneOp(op.label.data, is_end=op.is_end is not None))
            elif isinstance(op, scf.YieldOp):
                return [self._values[value] for value in _scalars(op.operands)]
            else:
                self._op(op)
        return []

    def _op(self, op: Operation) -> None:
        kernel = self._kernel
        if op.name in SCALAR_OPS:
            self._scalar(op)
        elif isinstance(op, ttl.SyncOp):
            self._synchronise(op)
        elif isinstance(op, ttl.StoreOp):
            if op is self._in_dst:
                self._stores.add_to_dst(op, self._iteration)
            else:
                self._stores.store(op, self._stored.store(op), self._iteration)
        elif isinstance(op, ttl.CopyOp) and op.pipe:
            self._values[op.transfer] = self._pipes.copy(op, *self._transfers.block(op, self._iteration))
        elif isinstance(op, ttl.NoReceiveOp):
            self._values[op.transfer] = kernel.number(ALWAYS_SET)
        elif isinstance(op, ttl.ElementOp):
            if value := self._transfers.element(op, self._iteration, checks=bool(self._shared.unproven)):
                self._values[op.results[0]] = value
        elif isinstance(op, ttl.IotaOp):
            self._transfers.iota(op, self._iteration)
        elif isinstance(op, ttl.CopyOp):
            self._transfers.copy(op, self._iteration)
        elif isinstance(op, ttl.TransferWaitOp):
            if BATCHED not in op.attributes:
                self._transfers.wait(op)
        elif isinstance(op, scf.ForOp):
            if batch := Batch.of(op):
                self._batch(batch)
            else:
                self._loop(op)
        elif isinstance(op, scf.IfOp):
            self._branch(op)
        elif isinstance(op, ttl.AssertOp):
            check(kernel, self._values[op.condition], op)
        elif isinstance(op, ttl.PrintfOp):
            kernel.add(ttkernel.PrintOp(op.fmt.data, [self._values[value] for value in op.arguments]))
        elif isinstance(op, ttl.PrintTileOp):
            kernel.call("print_first_tile", self._buffers[staged_buffer(op)])
        elif isinstance(op, ttl.CoreXOp | ttl.CoreYOp):
            self._values[op.result] = self._coordinate("x" if isinstance(op, ttl.CoreXOp) else "y")
        elif isinstance(op, ttl.CoreSpanOp):
            span = flat.core_span(kernel, self._shared.program.grid, self._thread, self._coordinate)
            self._values.update(zip(op.results, span, strict=True))
        elif not isinstance(
            op, ttl.BindOp | ttl.CreatePipeOp | ttl.ArithmeticOp | ttl.SliceOp | func.ReturnOp
        ):
            raise RESOLVED.missing(op)

    def _scalar(self, op: Operation) -> None:
        if op.results[0].first_use is not None:
            lowered = op.clone(self._values)
            if self._shared.program.flat:
                flat.count_pages(lowered)
            self._kernel.add(lowered)

    def _coordinate(self, axis: str) -> SSAValue:
        if axis not in self._coordinates:
            with self._kernel.within(self._kernel.setup):
                self._coordinates[axis] = self._kernel.ask(
                    f"get_absolute_logical_{axis}", name=f"core_{axis}"
                )
        return self._coordinates[axis]

    def _synchronise(self, op: ttl.SyncOp) -> None:
        is_batched = BATCHED in op.attributes
        if is_batched and not self._iteration.blocks[op.end]:
            raise error(op, f"{BATCHED} needs an acquire that has it, in the body of the same loop")
        self._call(op, 0 if is_batched else op.tiles)
        if is_batched and isinstance(op, ttl.ReleaseOp):
            self._iteration.released[op.end] += 1
        if isinstance(op, ttl.ReserveOp):
            self._stored.reserve(op)
        elif isinstance(op, ttl.PushOp):
            self._stored.push(op)

    def _call(self, op: ttl.SyncOp, tiles: int) -> None:
        self._kernel.source = op
        if op.buffer not in self._buffers:
            self._buffers[op.buffer] = self._declare(op.buffer)
        buffer = self._values[op.cb] = self._buffers[op.buffer]
        watched = "progress" in self._shared.unproven and not self._thread.is_compute
        if tiles and watched and isinstance(op, ttl.AcquireOp):
            watchdog = "wait_times_out" if op.side == "consumer" else "reserve_times_out"
            late = self._kernel.call(watchdog, buffer, tiles // self._unit).results[0]
            trap_if(self._kernel, late, "deadlock", op)
        if tiles:
            self._kernel.call(_SYNC_CALLS[type(op)], buffer, tiles // self._unit)

    def _declare(self, index: int) -> SSAValue:
        buffer, name = self._shared.program.buffers[index], self._shared.buffer_names[index]
        block, rest = divmod(buffer.type.block_size, self._unit)
        dtype = ttl.dtype_of(buffer.type)
        if rest:
            raise error(
                buffer.bind, f"on ttmetal a flat block must be a multiple of {TILE_ELEMENTS} elements"
            )
        tiles, scratch = block * buffer.type.block_count, block if SCRATCH in buffer.bind.attributes else None
        declared = ttkernel.BufferOp(
            name, index, tiles, dtype, direct=index in self._config.direct, scratch=scratch
        )
        declared.location = buffer.bind.location
        return self._kernel.declare(declared, identifier(name))

    def _flags(self, places: Sequence[Place], flags: Mapping[Place, SSAValue | bool]) -> list[SSAValue]:
        found = (flags.get(place, False) for place in places)
        return [self._kernel.number(flag, i1) if isinstance(flag, bool) else flag for flag in found]

    def _bind(self, old: Sequence[SSAValue], places: Sequence[Place], new: Sequence[SSAValue]) -> None:
        """`new` has the lowered scalars of `old`, and then the flags of `places`."""
        for value, lowered in zip(_scalars(old), new, strict=False):
            self._values[value], lowered.name_hint = lowered, value.name_hint
        for place, flag in zip(places, new[len(new) - len(places) :], strict=True):
            self._stored.flags[place], flag.name_hint = flag, "started"

    def _batch(self, batch: Batch) -> None:
        for call, blocks in batch.acquires:
            self._call(call, blocks * call.tiles)
        outer, self._iteration = self._iteration, Iteration(blocks=batch.blocks)
        if batch.is_elementwise:
            self._iteration.width = batch.size
            for op in batch.loop.body.ops:
                if isinstance(op, ttl.SyncOp | ttl.StoreOp):
                    self._kernel.source = op
                    self._op(op)
        else:
            self._loop(batch.loop, is_batch=True)
        self._iteration = outer
        for wait in batch.waits:
            self._kernel.source = wait
            self._transfers.wait(wait)
        for call, blocks in batch.releases:
            self._call(call, blocks * call.tiles)

    def _loop(self, op: scf.ForOp, *, is_batch: bool = False) -> None:
        kernel, stored = self._kernel, self._stored
        total = matmul_sum(op, self._life) if self._shared.optimize else None
        self._in_dst = total = total if total and self._stores.fits_dst(total) else None
        adds = total is not None and stored.store(total)
        if total:
            kernel.call("tile_regs_acquire")
        places, before = stored.changed_by(op), dict(stored.flags)
        operands = [*(self._values[value] for value in _scalars(op.operands)), *self._flags(places, before)]
        with kernel.within(Block(arg_types=[value.type for value in operands[2:]])) as body:
            self._bind(op.body.block.args, places, body.args)
            if is_batch:
                self._iteration.number = index_of(body.args[0])
            yielded = self._body(op.body.block)
            kernel.add(scf.YieldOp.create(operands=[*yielded, *self._flags(places, stored.flags)]))
        kernel.source, stored.flags = op, before
        types = [value.type for value in operands[3:]]
        loop = kernel.add(scf.ForOp.create(operands=operands, result_types=types, regions=[Region(body)]))
        self._bind(op.results, places, loop.results)
        if total:
            self._stores.pack_sum(total, adds, self._iteration)

    def _branch(self, op: scf.IfOp) -> None:
        kernel, stored = self._kernel, self._stored
        before = stored.flags
        arms: list[tuple[Block, list[SSAValue], dict[Place, SSAValue | bool]]] = []
        for region in op.regions:
            stored.flags = dict(before)
            with kernel.within(Block()) as body:
                yielded = self._body(region.block) if region.blocks else []
            arms.append((body, yielded, stored.flags))
        first, second = (flags for _, _, flags in arms)
        places = [place for place in first | second if first.get(place) is not second.get(place)]
        kernel.source = op
        for body, yielded, flags in arms:
            yielded += self._flags(places, flags)
            with kernel.within(body):
                kernel.add(scf.YieldOp.create(operands=yielded))
        types, regions = [value.type for value in arms[0][1]], [Region(body) for body, _, _ in arms]
        branch = kernel.add(
            scf.IfOp.create(operands=[self._values[op.cond]], result_types=types, regions=regions)
        )
        self._bind(op.results, places, branch.results)


def _scalars(values: Sequence[SSAValue]) -> list[SSAValue]:
    """The rest need no variables: a block is known by its position, and a barrier ends all copies
    but receives.
    """
    return [value for value in values if is_scalar(value.type) or value.type == RECEIPT]


def _paired_signposts(body: Block) -> set[Operation]:
    """A zone is a scope in C++, so it must begin and end in one block, and nest."""
    paired: set[Operation] = set()
    opened: list[ttl.SignpostOp] = []
    signposts = [op for op in body.ops if isinstance(op, ttl.SignpostOp)]
    for op in signposts:
        if op.is_end is None:
            opened.append(op)
        elif opened and opened[-1].label == op.label:
            paired |= {opened.pop(), op}
    for op in signposts:
        if op not in paired:
            warn(op, "this signpost is left out: on Tensix a region must nest, and end where it began")
    return paired
