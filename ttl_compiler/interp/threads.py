"""One thread of one core, as a generator that yields whenever an acquire must wait."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl import ir
from xdsl.dialects import scf
from xdsl.ir import Operation, Region, SSAValue

from ttl_compiler.analysis import scalars
from ttl_compiler.analysis.blocks import End
from ttl_compiler.analysis.ledger import Ledger, in_flight
from ttl_compiler.analysis.lifetimes import Lifetimes, Point
from ttl_compiler.analysis.program import Thread
from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import CompileError, Diagnostic, RunError, note, plural
from ttl_compiler.dialects import ttl
from ttl_compiler.interp import arithmetic
from ttl_compiler.interp.budget import Budget, trip_count
from ttl_compiler.interp.buffers import Hold, Pool
from ttl_compiler.interp.memory import Memory, Slice


@dataclass(frozen=True)
class Core:
    x: int
    y: int
    span: tuple[int, int]
    pools: dict[int, Pool]
    memory: Memory
    budget: Budget

    def __str__(self) -> str:
        return f"core ({self.x}, {self.y})"


@dataclass(frozen=True)
class Plan:
    """What is the same for a thread on every core."""

    thread: Thread
    life: Lifetimes
    dead: dict[Operation, list[SSAValue]]
    """The computed blocks that nothing reads after an op. Forgetting them bounds a long thread's memory."""

    @staticmethod
    def of(thread: Thread, life: Lifetimes) -> Plan:
        last: dict[SSAValue, Operation | None] = {}
        for op in thread.func.walk():
            for value in op.operands:
                if isinstance(value.owner, ttl.ArithmeticOp) and (scope := value.owner.parent) is not None:
                    last[value] = scope.find_ancestor_op_in_block(op)
        dead: dict[Operation, list[SSAValue]] = {}
        for value, op in last.items():
            if op is not None and not isinstance(op, scf.YieldOp):
                dead.setdefault(op, []).append(value)
        return Plan(thread, life, dead)


@dataclass(frozen=True, slots=True)
class Blocked:
    """An acquire that goes on once its side holds `count` blocks."""

    op: ttl.AcquireOp
    pool: Pool
    count: int

    def try_again(self) -> bool:
        return self.pool.claim(self.op.side, self.count)

    def story(self) -> str:
        return self.pool.shortage(self.op.side, self.count)


@dataclass(eq=False, slots=True)
class _Transfer:
    """A copy. Its data moves when it starts; its blocks must stay held until it is first waited for."""

    op: ttl.CopyOp
    holds: Sequence[Hold]


class ThreadRun:
    """A value is a number, an array, a Hold, a Slice, a _Transfer, or the global index of a tensor."""

    def __init__(self, core: Core, plan: Plan, arrays: Sequence[Array]) -> None:
        self.core, self.thread, self.life, self.dead = core, plan.thread, plan.life, plan.dead
        self.values: dict[SSAValue, Any] = {
            argument: float(arrays[index]) if scalars.is_scalar(argument.type) else index
            for argument, index in zip(self.thread.func.args, self.thread.tensors, strict=True)
        }
        self.ledgers: dict[End, Ledger[Hold]] = {(op.buffer, op.side): Ledger() for op in self.life.loose}
        self.spent = Counter[End]()

    def start(self) -> Iterator[Blocked]:
        try:
            yield from self.region(self.thread.func.body)
        except CompileError as fault:
            raise RunError(*fault.diagnostics) from None

    def fault(self, op: Operation, message: str, *notes: Diagnostic) -> RunError:
        return RunError.at(op, f"{message}, on {self.core}", *notes)

    def region(self, region: Region) -> Iterator[Blocked]:
        values, missing = self.values, self.life.missing
        self.release_missing(region)
        for scope in region.blocks:
            self.core.budget.enter(scope)
            for op in scope.ops:
                if op.name in scalars.SCALAR_OPS:
                    try:
                        values[op.results[0]] = scalars.evaluate(op, [values[value] for value in op.operands])
                    except scalars.UndefinedError as problem:
                        raise self.fault(op, str(problem)) from None
                elif isinstance(op, ttl.AcquireOp):
                    yield from self.acquire(op)
                elif isinstance(op, scf.ForOp):
                    yield from self.loop(op)
                elif isinstance(op, scf.IfOp):
                    arm = op.true_region if values[op.cond] else op.false_region
                    yield from self.region(arm)
                    values.update(zip(op.results, self.yielded(arm), strict=True))
                else:
                    self.execute(op)
                if op in missing:
                    self.release_missing(op)
                for value in self.dead.get(op, ()):
                    del values[value]

    def yielded(self, region: Region) -> list[Any]:
        end = region.first_block and region.first_block.last_op
        return [self.values[value] for value in end.operands] if end else []

    def loop(self, op: scf.ForOp) -> Iterator[Blocked]:
        lower, upper, step, *carried = (self.values[value] for value in op.operands)
        if step < 1:
            raise self.fault(op, f"the step of this loop is {step}, but must be positive")
        self.core.budget.expect(op, trip_count(lower, upper, step))
        body: ir.Block = op.body.block
        for index in range(lower, upper, step):
            self.values.update(zip(body.args, (index, *carried), strict=True))
            yield from self.region(op.body)
            carried = self.yielded(op.body)
        self.values.update(zip(op.results, carried, strict=True))

    def execute(self, op: Operation) -> None:
        """Runs an op that never waits. Those with no case here, such as signposts, do nothing."""
        values = self.values
        match op:
            case ttl.AttachOp():
                values[op.result] = values[op.block]
            case ttl.ReleaseOp():
                self.release(op)
            case ttl.SplatOp():
                values[op.result] = arithmetic.filled(op.result, values[op.scalar])
            case ttl.ArithmeticOp():
                values[op.result] = arithmetic.compute(op, [self.read(op, values[v]) for v in op.operands])
            case ttl.StoreOp():
                stored, slot = self.read(op, values[op.value]), self.use(op, values[op.block]).slot
                if op.accumulate is not None and slot.contents is not None:
                    stored = stored + slot.contents
                slot.contents = arithmetic.rounded(stored, ttl.dtype_of(op.block))
            case ttl.TensorSliceOp():
                values[op.result] = Slice(values[op.tensor], [values[i] for i in op.indices], op.extent)
            case ttl.FlatSliceOp():
                values[op.result] = Slice(values[op.tensor], [values[op.offset]], [values[op.count]])
            case ttl.CopyOp():
                self.copy(op)
            case ttl.TransferWaitOp():
                self.wait(op, values[op.transfer])
            case ttl.CoreXOp() | ttl.CoreYOp():
                values[op.result] = self.core.x if isinstance(op, ttl.CoreXOp) else self.core.y
            case ttl.CoreSpanOp():
                values[op.start], values[op.length] = self.core.span
            case ttl.BindOp():
                values[op.cb] = self.core.pools[op.index]
            case _:
                pass

    def acquire(self, op: ttl.AcquireOp) -> Iterator[Blocked]:
        pool, side = self.values[op.cb], op.side
        if op.is_counted:
            count, position = op.tiles // pool.type.block_size, op.offset // pool.type.block_size
        else:
            position = pool.next_position(side)
            count = position + 1
        if not pool.claim(side, count):
            yield Blocked(op, pool, count)
        if position >= (held := len(pool.holds[side])):
            raise self.fault(op, f"tile_offset {op.offset} lies beyond the {plural(held, 'block')} acquired")
        hold = self.values[op.block] = pool.holds[side][position]
        hold.acquire = op

    def release(self, op: ttl.ReleaseOp) -> None:
        pool: Pool = self.values[op.cb]
        end: End = op.buffer, op.side
        holds = pool.holds[op.side]
        if op.is_counted:
            if (count := op.tiles // pool.type.block_size) > len(holds):
                raise self.fault(
                    op, f"this releases {plural(count, 'block')}, but the thread holds {len(holds)}"
                )
            ended = holds[:count]
        else:
            ended = [self.values[block.value] for block in self.life.ends(op)]
        for hold in ended:
            pool.release(self.held(op, hold), op)
        if end in self.ledgers and self.spent[end]:
            self.spent[end] -= 1
        elif end in self.ledgers:
            self.ledgers[end] = self.ledgers[end].owe(op, holds)

    def release_missing(self, point: Point) -> None:
        for block in self.life.missing.get(point, ()):
            op = point if isinstance(point, Operation) else block.acquire
            hold = self.held(op, self.values[block.value])
            hold.pool.release(hold, op)
            if block.end in self.ledgers:
                self.ledgers[block.end], paid = self.ledgers[block.end].settle(hold)
                self.spent[block.end] += not paid

    def held(self, op: Operation, hold: Hold) -> Hold:
        if hold.release is not None:
            message = f"use after release: this block of buffer {hold.pool.index} is no longer held"
            raise self.fault(op, message, note(hold.release, "released here"))
        return hold

    def use(self, op: Operation, hold: Hold) -> Hold:
        if (end := (hold.pool.index, hold.side)) in self.ledgers:
            self.ledgers[end] = self.ledgers[end].use(hold, op)
        return self.held(op, hold)

    def read(self, op: Operation, value: Hold | Array) -> Array:
        if not isinstance(value, Hold):
            return value
        if (contents := self.use(op, value).slot.contents) is None:
            message = f"this reads a block of buffer {value.pool.index} that was never written"
            raise self.fault(op, message, note(value.acquire, "acquired here"))
        return contents

    def copy(self, op: ttl.CopyOp) -> None:
        holds: list[Hold] = [self.values[block.value] for block in self.life.uses.used_by(op)]
        self.values[op.transfer] = _Transfer(op, holds)
        if (view := op.slice) is None:
            self.use(op, holds[1]).slot.contents = self.read(op, holds[0])
            return
        try:
            part = self.core.memory.view(self.values[view.result])
        except IndexError as problem:
            raise self.fault(view, str(problem)) from None
        block = holds[0].pool.type
        is_flat = isinstance(view, ttl.FlatSliceOp)
        if is_flat and part.size > block.block_size:
            raise self.fault(op, f"this copies {part.size} elements, but a block has {block.block_size}")
        if op.is_write:
            contents = self.read(op, holds[0])
            part[...] = contents.reshape(-1)[: part.size].reshape(part.shape)
            return
        # What a short copy leaves of its block is NaN, so that it shows if it is ever used.
        contents = np.full(
            block.shape if is_flat else arithmetic.in_elements(block.shape), np.nan, np.float32
        )
        contents.reshape(-1)[: part.size] = part.reshape(-1)
        self.use(op, holds[0]).slot.contents = contents

    def wait(self, op: ttl.TransferWaitOp, transfer: _Transfer) -> None:
        for hold in transfer.holds:
            if hold.release is not None:
                raise in_flight(hold.release, transfer.op)
            self.use(op, hold)
        transfer.holds = ()
