"""Rebuilds one function of a merged program in the `ascendc` dialect."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import StringAttr, TensorType, f64, i1
from xdsl.ir import Block, Operation, Region, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.folding import INDEX, FoldingBuilder, erase_unused
from ttl_compiler.ir.scalars import SCALAR_OPS, constant, is_scalar
from ttl_compiler.ir.strided import Strided
from ttl_compiler.passes.rewrites.traps import check, trap_if
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.lowering.arithmetic import Arithmetic
from ttl_compiler.targets.ascendc.lowering.bounce import Bounce, is_far
from ttl_compiler.targets.ascendc.lowering.buffers import Storage, integer, unit
from ttl_compiler.targets.ascendc.lowering.copies import Transfer, clear, copy_block, sync, view
from ttl_compiler.targets.ascendc.lowering.elements import lower_element, lower_iota, print_tile
from ttl_compiler.targets.ascendc.lowering.strided import copy_strided
from ttl_compiler.targets.ascendc.planning.calls import Steps, bases_of
from ttl_compiler.targets.ascendc.planning.placement import needs_zeros
from ttl_compiler.targets.ascendc.planning.scratch import Scratch

_NO_CODE = (ttl.ArithmeticOp, ttl.StoreOp, ttl.BindOp, ttl.TransferWaitOp, ttl.SliceOp)


@dataclass(frozen=True)
class Kernel:
    """What has been decided for the whole program."""

    grid: tuple[int, int]
    arguments: Mapping[SSAValue, ascendc.ArgumentOp]
    rewritten: set[ascendc.ArgumentOp]
    """The tensors that a core may write twice in one place."""
    storage: Mapping[int, Storage]
    scratch: Scratch
    unproven: frozenset[str]
    optimize: bool
    bounce_bytes: int

    @property
    def spill_offset(self) -> int:
        """Kept values follow the buffers in the workspace."""
        return max((p.offset + p.bytes for p in self.storage.values() if p.in_workspace), default=0)


def lower_function(function: func.FuncOp, life: Lifetimes, kernel: Kernel) -> func.FuncOp:
    body = Block()
    _Lowering(function, life, kernel, body).run()
    lowered = func.FuncOp(function.sym_name.data, ((), ()), Region(body))
    lowered.attributes |= {key: value for key, value in function.attributes.items() if key == ascendc.TASK}
    lowered.location = function.location
    erase_unused(lowered)
    for op in lowered.walk():
        if f64 in op.result_types:
            raise error(op, "f64 is not supported on an AICore, whose scalar unit has no double")
    return lowered


class _Lowering:
    def __init__(self, function: func.FuncOp, life: Lifetimes, kernel: Kernel, body: Block) -> None:
        self.function, self.life, self.kernel = function, life, kernel
        self.is_task = ascendc.TASK in function.attributes
        self.build = FoldingBuilder.at_end(body, function)
        self.new: dict[SSAValue, SSAValue] = {}
        self.arithmetic = Arithmetic(self.build, self.new, kernel.spill_offset)
        self.bounce = Bounce(self.build, kernel.bounce_bytes)

    def run(self) -> None:
        for value in self.function.args:
            is_tensor = isinstance(value.type, TensorType)
            type = ascendc.GlobalType(ascendc.ELEMENTS[ttl.dtype_of(value)]) if is_tensor else value.type
            member = self.kernel.arguments[value].member
            self.new[value] = self.build.pure(ascendc.ParameterOp, result=type, member=member)
        if not self.is_task:
            self.arithmetic.fill_tables(self.kernel.scratch.tables)
        self._body(self.function.body.block)
        if not self.is_task:
            for place in self.kernel.storage.values():
                if place.is_queue and place.is_counted:
                    self.build.make(ascendc.DrainOp, member=place.member)
        self.build.add(func.ReturnOp())

    def _body(self, body: Block) -> None:
        """Lowers all but the terminator."""
        scratch = self.kernel.scratch
        delayed: dict[Operation, list[ttl.PopOp]] = {}
        for op in body.ops:
            self.build.source = op
            self._evaluate(
                [step for steps in scratch.steps.get(op, ()) for step in steps], delayed.pop(op, [])
            )
            self.build.source = op
            if isinstance(op, ttl.PopOp) and op in scratch.delays:
                delayed.setdefault(scratch.delays[op], []).append(op)
            elif op is not body.last_op:
                self._op(op)

    def _evaluate(self, steps: Steps, pops: list[ttl.PopOp]) -> None:
        """Each pop follows the last step that needs its buffer, so that the next copy can start early."""
        source, done = self.build.source, 0
        blocks = ((n, base) for n, step in enumerate(steps if pops else (), 1) for base in bases_of(step))
        ends = {
            b.buffer: n
            for n, base in blocks
            if isinstance(base, SSAValue) and (b := self.life.block_of(base))
        }
        ends |= {pop.buffer: len(steps) for pop in pops if self.kernel.storage[pop.buffer].in_workspace}
        for pop in sorted(pops, key=lambda pop: ends.get(pop.buffer, 0)):
            end = ends.get(pop.buffer, 0)
            self.arithmetic.evaluate(steps[done:end])
            self._release(pop)
            self.build.source, done = source, end
        self.arithmetic.evaluate(steps[done:])

    def _op(self, op: Operation) -> None:
        build = self.build
        if op.name in SCALAR_OPS:
            self.new[op.results[0]] = build.scalar(op, [self.new[operand] for operand in op.operands])
        elif isinstance(op, ttl.AcquireOp):
            self._acquire(op)
        elif isinstance(op, ttl.ReleaseOp):
            self._release(op)
        elif isinstance(op, ttl.CopyOp):
            self._copy(op)
        elif isinstance(op, scf.ForOp):
            self._loop(op)
        elif isinstance(op, scf.IfOp):
            self._branch(op)
        elif isinstance(op, ttl.CoreXOp | ttl.CoreYOp):
            self.new[op.result] = coordinate(build, op, self.kernel.grid)
        elif isinstance(op, ascendc.SubBlockOp):
            self.new[op.result] = build.pure(ascendc.SubBlockOp, result=INDEX)
        elif isinstance(op, ttl.CoreSpanOp):
            self.new[op.start], self.new[op.length] = build.unique(
                ascendc.SpanOp(result_types=[INDEX, INDEX])
            )
        elif isinstance(op, ttl.SignpostOp):
            build.make(ascendc.SignpostOp, label=op.label, is_end=op.is_end)
        elif isinstance(op, ttl.AssertOp):
            check(build, self.new[op.condition], op)
        elif isinstance(op, ttl.PrintfOp):
            build.add(ascendc.PrintOp(op.fmt.data, [self.new[value] for value in op.arguments]))
        elif isinstance(op, ttl.PrintTileOp):
            print_tile(self.bounce, op, self.new[op.block])
        elif isinstance(op, ttl.IotaOp):
            lower_iota(self.bounce, op, self.new[op.block])
        elif isinstance(op, ttl.ElementOp):
            results = lower_element(self.bounce, op, self.new, checks=bool(self.kernel.unproven))
            self.new.update(zip(op.results, results, strict=True))
        elif isinstance(op, ascendc.MoveDataOp):
            build.make(ascendc.MoveDataOp)
        elif not isinstance(op, _NO_CODE):
            raise error(op, f"{op.name} is not supported on an AICore")

    def _acquire(self, op: ttl.AcquireOp) -> None:
        place = self.kernel.storage[op.buffer]
        wanted = {"member": place.member, "for_block": unit(op.side == "consumer")}
        if place.is_counted and self.is_task:
            self.build.make(ascendc.PauseOp, result=None, **wanted)
        elif place.is_counted and "progress" in self.kernel.unproven:
            blocked = self.build.make(ascendc.BlockedOp, result=i1, **wanted).results[0]
            trap_if(self.build, blocked, "deadlock", op)
        first, part = place.windows.parts[op.block] if place.windows else (op.block, 0)
        if part == 0:
            self.new[first] = place.acquire(self.build, op.side)
        self.new[op.block] = view(self.build, self.new[first], part * place.block_length)
        if isinstance(op, ttl.ReserveOp) and place.route in ("out", "local") and needs_zeros(op):
            fill = self.bounce.clear if place.in_workspace else partial(clear, self.build)
            fill(self.new[op.block], place.block_length)

    def _release(self, op: ttl.ReleaseOp) -> None:
        self.build.source = op
        place = self.kernel.storage[op.buffer]
        for block in self.life.ends(op):
            if place.windows is None:
                place.release(self.build, op.side, self.new[block.value])
            elif block.value in place.windows.last:
                place.release(self.build, op.side, self.new[place.windows.parts[block.value][0]])

    def _copy(self, op: ttl.CopyOp) -> None:
        """A queue orders one fill and any number of drains of a block. Anything more needs a flag."""
        build, part, block = self.build, op.slice, self.life.uses.used_by(op)[0]
        if part is None:
            ends = self.new[op.source], self.new[op.target]
            copy = self.bounce.copy if any(map(is_far, ends)) else partial(copy_block, build)
            copy(*ends, self.kernel.storage[block.buffer].block_length)
            return
        argument = self.kernel.arguments[part.tensor]
        is_early = op.is_write and block.side == "producer"
        is_refill = not op.is_write and not _is_only_fill(op, block.value)
        if is_early or argument.spec.access == "readwrite":
            sync(build, "MTE2_MTE3" if op.is_write else "MTE3_MTE2")
        if is_refill or (op.is_write and argument in self.kernel.rewritten):
            build.make(ascendc.BarrierOp, pipe=StringAttr("MTE3" if op.is_write else "MTE2"))
        transfer = Transfer(build, self.new[part.tensor], argument.spec, self.new[block.value], op.is_write)
        busy = ["MTE2"] * is_refill + ["MTE3"] * (self.kernel.storage[block.buffer].route == "through")
        if isinstance(part, ttl.StridedSliceOp):
            copy_strided(self.bounce, transfer, Strided.of(part, self.new), busy)
        elif isinstance(part, ttl.FlatSliceOp):
            flat = self.bounce.flat if is_far(transfer.block) else Transfer.flat
            flat(transfer, self.new[part.offset], self.new[part.count])
        else:
            assert isinstance(part, ttl.TensorSliceOp)
            starts = [self.new[index] for index in part.indices]
            if "slices" in self.kernel.unproven:
                self._check_bounds(starts, part)
            if is_far(transfer.block):
                self.bounce.tiles(transfer, starts, part.extent, merge=self.kernel.optimize)
            else:
                transfer.tiles(starts, part.extent, busy, merge=self.kernel.optimize)
        if is_early:
            sync(build, "MTE3_MTE2")
            sync(build, "MTE3_V")

    def _check_bounds(self, starts: Sequence[SSAValue], part: ttl.TensorSliceOp) -> None:
        build = self.build
        for start, extent, size in zip(starts, part.extent, ttl.shape_of(part.tensor), strict=True):
            room = build.calculate(start, "min", build.calculate(size - extent, "-", start))
            if constant(outside := build.less(room, 0)) != 0:
                trap_if(build, outside, "slice out of bounds", part)

    def _stays(self, value: SSAValue) -> bool:
        """Computed values live in scratch instead, and transfers are ordered by their queues."""
        return is_scalar(value.type) or self.life.block_of(value) is not None

    def _region(self, old: Block | None, new: Block, results: Sequence[SSAValue]) -> None:
        with self.build.within(new):
            yielded: list[SSAValue] = []
            if old and old.last_op:
                self._body(old)
                pairs = zip(old.last_op.operands, results, strict=True)
                yielded = [self.new[value] for value, result in pairs if self._stays(result)]
            self.build.add(scf.YieldOp(*yielded))

    def _loop(self, op: scf.ForOp) -> None:
        counter, *carried = op.body.block.args
        first = [
            self.new[value]
            for value, result in zip(op.iter_args, op.results, strict=True)
            if self._stays(result)
        ]
        body = Block(arg_types=[counter.type, *(value.type for value in first)])
        self._rename([counter, *filter(self._stays, carried)], body.args)
        loop = self.build.add(scf.ForOp(self.new[op.lb], self.new[op.ub], self.new[op.step], first, body))
        self._region(op.body.block, body, op.results)
        self._rename(list(filter(self._stays, op.results)), loop.results)

    def _branch(self, op: scf.IfOp) -> None:
        results = list(filter(self._stays, op.results))
        types = [
            self.kernel.storage[b.buffer].type if (b := self.life.block_of(r)) else r.type for r in results
        ]
        branch = self.build.add(scf.IfOp(self.new[op.cond], types, Region(Block()), Region(Block())))
        for old, new in zip(op.regions, branch.regions, strict=True):
            self._region(old.first_block, new.block, op.results)
        self._rename(results, branch.results)

    def _rename(self, old: Sequence[SSAValue], new: Sequence[SSAValue]) -> None:
        for before, after in zip(old, new, strict=True):
            self.new[before] = after
            block = self.life.block_of(before)
            after.name_hint = f"{self.kernel.storage[block.buffer].name}_held" if block else before.name_hint


def coordinate(build: FoldingBuilder, op: ttl.CoreXOp | ttl.CoreYOp, grid: tuple[int, int]) -> SSAValue:
    is_row = isinstance(op, ttl.CoreYOp)
    if grid[is_row] == 1:
        return build.number(0)
    core = build.pure(ascendc.BlockIndexOp, result=INDEX, blocks=integer(math.prod(grid)))
    core.name_hint = "core"
    if grid[not is_row] == 1:
        return core
    return build.calculate(core, "/" if is_row else "%", grid[0], "core_y" if is_row else "core_x")


def _is_only_fill(copy: ttl.CopyOp, block: SSAValue) -> bool:
    fills = [
        use for use in block.uses if not isinstance(use.operation, ttl.CopyOp) or not use.operation.is_write
    ]
    return isinstance(block.owner, ttl.ReserveOp) and block.owner.parent is copy.parent and len(fills) == 1
