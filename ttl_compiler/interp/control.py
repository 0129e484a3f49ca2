"""A thread's control flow and scalars, and the blocks that its names stand for. No data moves here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from xdsl.dialects import scf
from xdsl.ir import Operation, Region

from ttl_compiler.analysis.program import Thread
from ttl_compiler.diagnostics import CompileError, RunError, error, note, plural
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.movement import couples_cores
from ttl_compiler.integers import trip_count
from ttl_compiler.interp.budget import Budget
from ttl_compiler.interp.buffers import Hold, Pool
from ttl_compiler.interp.names import Name, Names, copy_names
from ttl_compiler.interp.pipes import Arrival, Pipes, Send
from ttl_compiler.interp.releases import Releases
from ttl_compiler.ir import scalars
from ttl_compiler.ir.scf import handovers, receivers


@dataclass(frozen=True)
class Core:
    x: int
    y: int
    span: tuple[int, int]
    pools: dict[int, Pool]
    budget: Budget
    write: Callable[[str], object]
    """Takes what the threads print."""
    pipes: Pipes | None
    """With none, no send or receive waits."""

    def __str__(self) -> str:
        return f"core ({self.x}, {self.y})"


@dataclass(frozen=True, slots=True)
class Claim:
    """An acquire that goes on once its side has claimed `number` blocks in all."""

    op: ttl.AcquireOp
    pool: Pool
    number: int

    def try_again(self) -> bool:
        return self.pool.claim(self.op.side, self.number)

    @property
    def is_overfull(self) -> bool:
        return self.pool.wanted(self.op.side, self.number) > self.pool.type.block_count

    def reason(self) -> str:
        return self.pool.shortage(self.op, self.number)


Blocked: TypeAlias = Claim | Send | Arrival


class Control:
    """One thread of one core, as a generator that yields whenever it must wait.

    A block is a Hold. A transfer, and tt-lang's wide acquire, is a tuple of them.
    """

    def __init__(self, core: Core, thread: Thread, names: Names, arguments: Sequence[object]) -> None:
        self.core, self.thread, self.names = core, thread, names
        self.values: dict[Name, Any] = dict(zip(thread.func.args, arguments, strict=True))
        self.releases = Releases()

    def start(self) -> Iterator[Blocked]:
        try:
            yield from self._region(self.thread.func.body)
        except CompileError as fault:
            (first,) = fault.diagnostics
            raise RunError(replace(first, message=f"{first.message}, on {self.core}")) from None

    def compute(self, op: Operation, operands: Sequence[Any]) -> object:
        """Does what an op does to data, and gives its result. The blocks in `operands` are held."""
        return 0.0 if isinstance(op, ttl.ElementReadOp) else None

    def contents(self, op: Operation, hold: Hold) -> object:
        """What a block holds, for `op` to read."""
        return None

    def _bind(self, name: Name, value: object) -> None:
        for hold in _holds(value):
            hold.names += 1
        self._forget(name)
        self.values[name] = value

    def _forget(self, name: Name) -> None:
        for hold in _holds(self.values.pop(name, None)):
            hold.names -= 1
            if not hold.names:
                self.releases.died(hold)

    def _region(self, region: Region) -> Iterator[Blocked]:
        values, dead = self.values, self.names.dead
        for name in dead.get(region, ()):
            self._forget(name)
        for scope in region.blocks:
            self.core.budget.enter(scope)
            for op in scope.ops:
                if op.name in scalars.SCALAR_OPS:
                    try:
                        values[op.results[0]] = scalars.evaluate(op, [values[value] for value in op.operands])
                    except scalars.UndefinedError as problem:
                        raise error(op, str(problem)) from None
                elif isinstance(op, ttl.AcquireOp):
                    yield from self._acquire(op)
                elif isinstance(op, scf.ForOp):
                    yield from self._loop(op)
                elif isinstance(op, scf.IfOp):
                    yield from self._region(op.true_region if values[op.cond] else op.false_region)
                elif isinstance(op, scf.YieldOp):
                    self._pass_on(op)
                    continue
                elif self.core.pipes and couples_cores(op):
                    yield from self._pipe(op, self.core.pipes)
                else:
                    self._execute(op)
                for name in dead.get(op, ()):
                    self._forget(name)
        if self.releases.dead:
            self.releases.release_dead(lambda hold: region.is_ancestor(hold.scope or region))

    def _loop(self, op: scf.ForOp) -> Iterator[Blocked]:
        lower, upper, step = (self.values[bound] for bound in (op.lb, op.ub, op.step))
        if step < 1:
            raise error(op, f"the step of this loop is {step}, but must be positive")
        self.core.budget.expect(op, trip_count(lower, upper, step))
        self._pass_on(op)
        for index in range(lower, upper, step):
            self.values[op.body.block.args[0]] = index
            yield from self._region(op.body)
        for argument, result in zip(receivers(op), op.results, strict=True):
            self._bind(result, self.values[argument])
            self._forget(argument)
            _move(self.values[result], op.body, op.parent_region())

    def _pass_on(self, op: scf.ForOp | scf.YieldOp) -> None:
        """Gives values their next names, all at once."""
        owner = op if isinstance(op, scf.ForOp) else op.parent_op()
        assert owner is not None
        passed: list[object] = []
        for source, to in handovers(op):
            if isinstance(value := self.values[source], Hold):
                self.releases.use(value, op)
                value = self.contents(op, value) if to in self.names.copies else value
            for hold in _holds(value):
                hold.names += 1
            passed.append(value)
        if op is not owner:
            for name in self.names.dead.get(op, ()):
                self._forget(name)
        scope = owner.body if isinstance(owner, scf.ForOp) else owner.parent_region()
        for to, value in zip(receivers(op), passed, strict=True):
            self._forget(to)
            self.values[to] = value
            _move(value, op.parent_region(), scope)

    def _execute(self, op: Operation) -> None:
        """Runs an op that never waits."""
        values = self.values
        match op:
            case ttl.AttachOp():
                self._bind(op.result, values[op.block])
            case ttl.ReleaseOp():
                self.releases.release(op, values[op.cb])
            case ttl.CopyOp():
                self._copy(op)
            case ttl.TransferWaitOp():
                for hold in values[op.transfer]:
                    self.releases.use(hold, op)
                self._bind(op.transfer, ())
            case ttl.NoReceiveOp():
                values[op.transfer] = ()
            case ttl.CoreXOp() | ttl.CoreYOp():
                values[op.result] = self.core.x if isinstance(op, ttl.CoreXOp) else self.core.y
            case ttl.CoreSpanOp():
                values[op.start], values[op.length] = self.core.span
            case ttl.PrintOp():
                self.compute(op, [values.get(value) for value in op.arguments])
            case ttl.AssertOp():
                if not values[op.condition]:
                    raise error(op, op.message.data)
            case ttl.BindOp():
                values[op.cb] = self.core.pools[op.index]
            case _ if op.name == "tensor.extract_slice":
                self._bind(op.results[0], _part_of_window(op, values[op.operands[0]]))
            case _ if op.name == "memref.alloca":
                values[op.results[0]] = {}
            case _ if op.name == "memref.store":
                value, cell, *index = (values[operand] for operand in op.operands)
                cell[tuple(index)] = value
            case _ if op.name == "memref.load":
                cell, *index = (values[operand] for operand in op.operands)
                if tuple(index) not in cell:
                    raise error(op, "this reads a variable that has not been set")
                values[op.results[0]] = cell[tuple(index)]
            case _:
                operands = [values[operand] for operand in op.operands]
                for value in operands:
                    if isinstance(value, Hold):
                        self.releases.use(value, op)
                result = self.compute(op, operands)
                if op.results:
                    values[op.results[0]] = result

    def _acquire(self, op: ttl.AcquireOp) -> Iterator[Blocked]:
        pool: Pool = self.values[op.cb]
        side, holds = op.side, pool.holds[op.side]
        position = pool.next_position(side)
        count = position + 1
        if op.is_counted:
            # Where no release is explicit, the offset says how many dead blocks have left the front.
            gone = holds[: max(0, position - op.offset // pool.type.block_size)]
            self.releases.release_dead(gone.__contains__)
            count, position = op.tiles // pool.type.block_size, op.offset // pool.type.block_size
        if position >= (held := max(count, len(holds))):
            raise error(op, f"tile_offset {op.offset} lies beyond the {plural(held, 'block')} acquired")
        waiting = Claim(op, pool, pool.claims_to_hold(side, count))
        if not waiting.try_again():
            yield waiting
            position += len(holds) - count  # Dead blocks may have been released meanwhile.
        named = holds[position:count] if op.is_wide else holds[position : position + 1]
        for hold in named:
            hold.acquire, hold.scope = op, op.parent_region()
        self._bind(op.block, tuple(named) if op.is_wide else named[0])
        self._bind(op.end, named[-1])
        for hold in named:
            self.releases.use(hold, op)

    def _pipe(self, op: Operation, pipes: Pipes) -> Iterator[Blocked]:
        if isinstance(op, ttl.CopyOp):
            self._copy(op)
            (hold,) = self.values[op.transfer]
            waits = [pipes.start(op, (self.core.x, self.core.y), hold.slot)]
        else:
            waits = [Arrival(op, hold.slot) for hold in self.values[op.operands[0]]]
        yield from (wait for wait in waits if wait and not wait.try_again())
        if isinstance(op, ttl.TransferWaitOp):
            self._execute(op)  # Only now may its block be released for want of a later use.

    def _copy(self, op: ttl.CopyOp) -> None:
        ends: list[object] = []
        for name in copy_names(op):
            if isinstance(name, tuple):
                self._check_latest(op, name[0], name[1])
            ends.append(self.values[name])
        holds = tuple(self.releases.use(end, op) for end in ends if isinstance(end, Hold))
        for hold in holds:
            hold.is_copied = True
        self.compute(op, ends)
        self._bind(op.transfer, holds)

    def _check_latest(self, op: ttl.CopyOp, buffer: int, side: ttl.Side) -> None:
        if (latest := self.values.get((buffer, side))) is None:
            does = "fills the latest reserved" if side == "producer" else "drains the latest waited"
            raise error(op, f"this copy {does} block of buffer {buffer}, and the thread has none here")
        for other in latest.pool.holds[side]:
            if other is not latest and other.acquire and not other.is_copied:
                raise error(
                    op,
                    f"this copy names buffer {buffer}, and could mean either of two held blocks: "
                    "use the block form of ttl.copy, with the acquired block in place of the buffer",
                    note(other.acquire, "this block is still held and has had no copy"),
                )


def _holds(value: Any) -> Sequence[Hold]:
    return (value,) if type(value) is Hold else value if type(value) is tuple else ()  # pyright: ignore


def _move(value: object, old: Region | None, new: Region | None) -> None:
    for hold in _holds(value):
        if hold.scope is old:
            hold.scope = new


def _part_of_window(op: Operation, window: object) -> Hold:
    from xdsl.dialects.tensor import ExtractSliceOp

    assert isinstance(op, ExtractSliceOp)
    *rows, column = op.static_offsets.get_values()
    is_plain = len(op.operands) == 1 and not any(rows) and set(op.static_strides.get_values()) == {1}
    for number, hold in enumerate(() if isinstance(window, Hold) else _holds(window)):
        buffer = hold.pool.type
        if is_plain and column == number * buffer.shape[-1] and op.result.type == buffer.block_type():
            return hold
    raise error(op, "tensor.extract_slice is supported only for one whole block of a coalesced acquire")
