"""Keeps a thread's held blocks in a private queue, where a name can find its block by number.

The queue is a buffer that the thread both fills and drains, oldest block first. To reach a block, the thread
moves each one from the front to the back. So it never holds two blocks at one end, which any target can do.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import contextmanager, nullcontext

from xdsl import ir
from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, OpResult, Region, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import BlockName, BlockUses, End
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.names import buffer_name
from ttl_compiler.ir.scf import drop_results, handover_index
from ttl_compiler.ir.threads import is_compute
from ttl_compiler.passes.rewrites.numbering import Numbering
from ttl_compiler.passes.rewrites.private_copies import finish_carried_transfers, private_buffer

_MOST_FLAGS = 62
"""A data-movement thread notes which reserved blocks it has filled, a bit each."""


def queue_blocks(thread: func.FuncOp, sizes: Mapping[End, int], free_indices: Iterator[int]) -> None:
    """`sizes` has the most blocks that each end holds. Every op must name its block directly.

    A waited block enters the queue at its wait and leaves with its last name, so it must have no pop. A
    reserved one gets its slot when it is pushed: an end has all its pushes explicit, or none.
    """
    uses = BlockUses.of(thread)
    copies = (op for op in thread.walk() if isinstance(op, ttl.CopyOp) and _touches(uses, op, sizes))
    if any(use.operation in uses.carriers for op in copies for use in op.transfer.uses):
        finish_carried_transfers(uses)
        drop_results([r for op in thread.walk() for r in op.results if op.regions and _is_transfer(r)])
    _Queues(Lifetimes.with_aliases(thread), sizes, free_indices).run()


def _touches(uses: BlockUses, op: Operation, ends: Collection[End]) -> bool:
    return any(end in ends for name in uses.used_by(op) for end in name.ends)


def _is_transfer(value: SSAValue) -> bool:
    return isinstance(value.type, ttl.TransferType)


class _Queues(Numbering):
    def __init__(self, life: Lifetimes, sizes: Mapping[End, int], free_indices: Iterator[int]) -> None:
        super().__init__(life, sizes)
        self._free_indices, self._computes = free_indices, is_compute(life.uses.func)
        self._explicit = {op.end for op in self.uses.func.walk() if isinstance(op, ttl.ReleaseOp)}
        self._rings: dict[End, SSAValue] = {}
        self._queues: dict[End, SSAValue] = {}
        self._replaced: list[Operation] = []
        for end, size in sizes.items():
            first = next(name for name in self.uses.blocks if name.end == end)
            self.builder.source = first.acquire
            self._rings[end] = self.builder.value(ttl.BindOp(end[0], first.acquire.buffer_type))
            self._queues[end] = private_buffer(self.builder, first.value, next(free_indices), size + 1)
            self.counters |= {(name, end): self.zero for name in ("queued", "pushed")}
            if end[1] == "producer" and not self._computes:
                self.counters["filled", end] = self.zero
                if size > _MOST_FLAGS:
                    raise error(
                        first.acquire,
                        f"not supported: {size} reserved blocks of {buffer_name(first.acquire, end[0])} "
                        "at once, in an order that "
                        f"depends on the path taken; the limit in a data-movement thread is {_MOST_FLAGS}",
                    )

    def run(self) -> None:
        ours = {name for name in self.uses.blocks if any(end in self.ends for end in name.ends)}
        gone = {name for name in ours if None not in name.origins}
        for op in self.uses.carriers:
            for new, old in self.uses.passed(op).items():
                if old in gone and new not in gone:
                    unused = Builder.before(op).value(ttl.FillOp(0.0, new.value.type))
                    op.operands[handover_index(op, new.value)] = unused
        super().run()
        for op in self._replaced:
            Rewriter.erase_op(op, safe_erase=False)
        drop_results([n.value for n in gone if n.is_carried and isinstance(n.value, OpResult)])

    def visit(self, op: Operation) -> None:
        if isinstance(op, ttl.SyncOp):
            if op.end not in self.ends:
                return
            if isinstance(op, ttl.AcquireOp):
                self._append(op.end)
            else:
                self.add("pushed", op.end, op.tiles // op.buffer_type.block_size)
                self._push(op.end, [n for n in self.live if self.uses.has_later_use(n, op)])
        elif not _touches(self.uses, op, self.ends):
            return
        elif isinstance(op, ttl.CopyOp):
            self._copy(op.source, op.target)
        elif isinstance(op, ttl.ElementOp | ttl.IotaOp):
            raise error(
                op, "not supported: a single element of a block that is held out of order by the path taken"
            )
        elif isinstance(op, ttl.StoreOp):
            self._store(op)
        elif not isinstance(op, ttl.TransferWaitOp):
            self.builder = Builder.before(op)
            values = {operand: self._read(operand) for operand in dict.fromkeys(op.operands)}
            op.operands = [values[operand] for operand in op.operands]
            return
        self._replaced.append(op)

    def forget(self, numbers: dict[End, SSAValue]) -> None:
        for end, number in numbers.items():
            if end[1] == "consumer":
                self._remove(end, number)
            elif end not in self._explicit:
                self._push(end, self.live)

    def _append(self, end: End) -> None:
        with self._new_block(self._queues[end]) as new:
            if end[1] == "consumer":
                with self._front(self._rings[end]) as block:
                    self._move(block, new)
            elif self._computes:
                # Then a first store that accumulates is as good as one that overwrites.
                self._move(self.builder.value(ttl.FillOp(0.0, new.type)), new)
        self.add("queued", end, 1)

    def _remove(self, end: End, number: SSAValue) -> None:
        is_last = self.is_another(number, self.numbers_at(end))
        with self.when(is_last), self._reaching(end, self._position(end, number)):
            pass
        self.counters["queued", end] = self.arithmetic(
            arith.SubiOp, self.counters["queued", end], self._count(is_last)
        )

    def _push(self, end: End, needed: Collection[BlockName]) -> None:
        """Hands over the blocks that are older than all that are `needed`."""
        most = self.counters["pushed" if end in self._explicit else "acquired", end]
        numbers = (self.live[name][end] for name in needed if end in self.live[name])
        count = self._position(end, self.arithmetic(arith.MinSIOp, most, *numbers))
        self._forward(end, self.zero, count, self._rings[end])
        self.counters["queued", end] = self.arithmetic(arith.SubiOp, self.counters["queued", end], count)
        if ("filled", end) in self.counters:
            self.counters["filled", end] = self.arithmetic(arith.ShRSIOp, self.counters["filled", end], count)

    def _read(self, operand: SSAValue) -> SSAValue:
        def contents(old: SSAValue, new: SSAValue) -> list[SSAValue]:
            self._move(old, new)
            return [self.builder.value(ttl.SnapshotOp(old))]

        return self._update(operand, contents)[0] if self._is_queued(operand) else operand

    def _store(self, op: ttl.StoreOp) -> None:
        value, adds = self._read(op.value), op.accumulate is not None

        def store(old: SSAValue, new: SSAValue) -> list[SSAValue]:
            self._move(self.builder.value(ttl.BINARY["add"](old, value)) if adds else value, new)
            return []

        if self._is_queued(op.block):
            self._update(op.block, store)
        else:
            self.builder.add(ttl.StoreOp(value, op.block, accumulate=adds))

    def _copy(self, source: SSAValue, target: SSAValue) -> None:
        def drain(old: SSAValue, new: SSAValue) -> list[SSAValue]:
            self._move(old, target)
            self._move(old, new)
            return []

        def fill(_: SSAValue, new: SSAValue) -> list[SSAValue]:
            self._move(source, new)
            return []

        if not self._is_queued(target):
            self._update(source, drain)
        elif self._is_queued(source):
            spare = private_buffer(self.builder, source, next(self._free_indices), 1)
            with self._new_block(spare) as block:
                self._copy(source, block)
            with self._front(spare) as block:
                self._copy(block, target)
        else:
            self._update(target, fill)
            for end, number in self._numbers(target).items():
                is_here = self._count(self.is_another(number))
                position = self.arithmetic(arith.MuliOp, self._position(end, number), is_here)
                bit = self.arithmetic(arith.ShLIOp, is_here, position)
                self.counters["filled", end] = self.arithmetic(arith.OrIOp, self.counters["filled", end], bit)

    def _update(
        self, operand: SSAValue, action: Callable[[SSAValue, SSAValue], list[SSAValue]], skip: int = 0
    ) -> list[SSAValue]:
        """Has `action` make a named block anew from its old contents, in whichever queue it is."""
        name = self.uses.block_of(operand)
        assert name is not None
        if skip == len(choices := list(self.live[name].items())):
            return [operand]
        end, number = choices[skip]

        def here() -> list[SSAValue]:
            position = self._position(end, number)
            with self._reaching(end, position) as old, self._new_block(self._queues[end]) as new:
                return action(old, new)

        if skip + 1 == len(name.origins):
            return here()
        with self.inside(first := ir.Block()) as results:
            results += here()
        with self.inside(second := ir.Block()) as others:
            others += self._update(operand, action, skip + 1)
        types = [result.type for result in results]
        branch = scf.IfOp(self.is_another(number), types, Region(first), Region(second))
        return list(self.builder.add(branch).results)

    def _numbers(self, operand: SSAValue) -> dict[End, SSAValue]:
        name = self.uses.block_of(operand)
        return self.live.get(name, {}) if name else {}

    def _is_queued(self, operand: SSAValue) -> bool:
        return bool(self._numbers(operand))

    def _position(self, end: End, number: SSAValue) -> SSAValue:
        """Reserved blocks leave in order. Waited ones leave in any, so the older ones in use are counted."""
        if end[1] == "producer":
            last = self.arithmetic(arith.SubiOp, number, self.counters["acquired", end])
            return self.arithmetic(arith.AddiOp, last, self.counters["queued", end])
        others = [other for other in dict.fromkeys(self.numbers_at(end)) if other is not number]
        older = (
            self.arithmetic(
                arith.AndIOp, self.compare(other, "slt", number), self.is_another(other, others[:i])
            )
            for i, other in enumerate(others)
        )
        return self.arithmetic(arith.AddiOp, self.zero, *map(self._count, older))

    def _count(self, condition: SSAValue) -> SSAValue:
        return self.builder.value(arith.SelectOp(condition, self.one, self.zero))

    @contextmanager
    def _reaching(self, end: End, position: SSAValue) -> Generator[SSAValue]:
        """Takes a block out of its queue. One that is put in meanwhile takes its place."""
        queue = self._queues[end]
        self._forward(end, self.zero, position, queue)
        with self._front(queue) as block:
            yield block
        self._forward(
            end, self.arithmetic(arith.AddiOp, position, self.one), self.counters["queued", end], queue
        )

    def _forward(self, end: End, first: SSAValue, stop: SSAValue, buffer: SSAValue) -> None:
        """Moves the blocks at these positions, which are at the front of their queue, to `buffer`."""
        body, filled = ir.Block(arg_types=[IndexType()]), self.counters.get(("filled", end))
        with self.inside(body), self._front(self._queues[end]) as old, self._new_block(buffer) as new:
            flags = filled and self.arithmetic(arith.ShRSIOp, filled, body.args[0])
            bit = flags and self.arithmetic(arith.AndIOp, flags, self.one)
            with self.when(self.compare(bit, "ne", self.zero)) if bit else nullcontext():
                self._move(old, new)
        self.builder.add(scf.ForOp(first, stop, self.one, [], body))

    @contextmanager
    def _front(self, buffer: SSAValue) -> Generator[SSAValue]:
        yield self.builder.value(ttl.WaitOp(buffer))
        self.builder.add(ttl.PopOp(buffer))

    @contextmanager
    def _new_block(self, buffer: SSAValue) -> Generator[SSAValue]:
        yield self.builder.value(ttl.ReserveOp(buffer))
        self.builder.add(ttl.PushOp(buffer))

    def _move(self, source: SSAValue, target: SSAValue) -> None:
        if self._computes:
            self.builder.add(ttl.StoreOp(source, target))
        else:
            self.builder.add(ttl.TransferWaitOp(self.builder.value(ttl.CopyOp(source, target))))
