"""The blocks that one thread holds as it runs, and the faults that need no other thread to show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation

from ttl_compiler.analysis.affine import Integer, is_negative
from ttl_compiler.analysis.blocks import BlockName, End
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.protocol.events import AtLaunch, Event, Repeat
from ttl_compiler.analysis.protocol.pending_releases import (
    PendingReleases,
    in_flight,
    nothing_held,
    used_after,
)
from ttl_compiler.diagnostics import CompileError, error, note, plural
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.names import buffer_name

_Names: TypeAlias = frozenset[BlockName]


class _Slot(NamedTuple):
    names: _Names | None
    """Those in use. None once pushed, while it queues behind an older block that is not."""
    untouched: Operation | None
    """Its acquire, until the producer writes it or the consumer reads it."""
    copies: tuple[tuple[ttl.CopyOp, bool], ...] = ()
    """Copies in flight, and whether each fills it."""


class _EndState(NamedTuple):
    slots: tuple[_Slot, ...] = ()
    promised: int = 0
    """Blocks that an earlier acquire has already waited for."""
    pending: PendingReleases[_Names] = PendingReleases()


class OverfullError(Exception):
    """The thread can never get past `op`, because it holds every slot of the buffer itself."""

    def __init__(self, op: ttl.AcquireOp, held: int) -> None:
        self.op, self.held = op, held


class HeldBlocks:
    """Turns the ops that touch blocks into events. The entries of `state` are immutable."""

    def __init__(self, life: Lifetimes, depths: Mapping[int, int]) -> None:
        self.life, self.depths = life, depths
        ends = [*(block.end for block in life.uses.blocks), *(op.end for op in life.conditional)]
        self.state: dict[End, _EndState] = dict.fromkeys(ends, _EndState())
        self.spent: dict[End, Integer] = {op.end: 0 for op in life.conditional}
        self.most = Counter[End]()
        """The most slots that the thread has had at once."""
        self.events: list[Event | Repeat | AtLaunch] = []
        self.faults: list[CompileError] = []

    def acquire(self, op: ttl.AcquireOp) -> None:
        block = self.life.block_of(op.block)
        assert block is not None
        buffer, side = end = block.end
        slots, promised, pending = self.state[end]
        other = self.state.get((buffer, "consumer" if side == "producer" else "producer"))
        held = len(slots) + (len(other.slots) if other else 0)
        if held >= self.depths[buffer]:
            raise OverfullError(op, held)
        wanted = max(0, op.tiles - op.offset) // op.buffer_type.block_size if op.is_counted else 1
        if not wanted and not promised:
            self.faults.append(error(op, "num_tiles is 0, but no earlier acquire covers this block"))
        slots = *slots, _Slot(frozenset((block,)), op)
        self.state[end] = _EndState(slots, max(wanted, promised, 1) - 1, pending)
        self.most[end] = max(self.most[end], len(slots))
        self.events.append(Event("reserve" if side == "producer" else "wait", buffer, wanted, op))

    def explicit_release(self, op: ttl.ReleaseOp) -> None:
        end = op.end
        if end in self.life.balanced:
            self._release(op, end, self._dead_slots(op))
        elif end not in self.spent:
            self._release(op, end, self._slots_of(end, self.life.ends(op)))
        elif is_negative(-self.spent[end]):
            self.spent[end] -= 1
        else:
            held = [slot.names for slot in self.state[end].slots if slot.names]
            self._update_pending(end, lambda pending: pending.owe(op, held))

    def forget(self, name: BlockName) -> None:
        """A name goes out of use. If it was a block's last, and no explicit release is to come, that goes."""
        for end in name.ends:
            for index in self._slots_of(end, (name,)):
                if self.state[end].slots[index].names == frozenset((name,)) and end not in self.life.balanced:
                    self._release(name.acquire, end, (index,))
                else:
                    self.rename({}, (name,))

    def place_of(self, op: ttl.CopyOp) -> tuple[int, int]:
        """The buffer of a copy's block, and how many held blocks are ahead of it."""
        found = (
            (end[0], i)
            for b in self.life.uses.used_by(op)
            for end in b.ends
            for i in self._slots_of(end, (b,))
        )
        return next(found, (-1, 0))

    def _slots_of(self, end: End, names: Collection[BlockName]) -> tuple[int, ...]:
        slots = self.state[end].slots
        return tuple([i for i, slot in enumerate(slots) if slot.names and not slot.names.isdisjoint(names)])

    def _dead_slots(self, op: ttl.ReleaseOp) -> tuple[int, ...]:
        """Those that a release ends, at an end with aliases."""
        uses = self.life.uses
        slots = self.state[op.end].slots if op.end in self.state else ()
        needed = {
            index: [name for name in slot.names if uses.has_later_use(name, op)]
            for index, slot in enumerate(slots)
            if slot.names is not None
        }
        count = op.tiles // op.buffer_type.block_size
        order = list(needed) if op.is_counted else sorted(needed, key=lambda i: (bool(needed[i]), -i))
        if len(order) < count:
            self.faults.append(nothing_held(op))
        for name in (name for index in order[:count] for name in needed[index]):
            assert name.scope is not None
            self.faults.append(used_after(op, uses.last_use(name, name.scope) or op))
        return tuple(order[:count])

    def _release(self, op: Operation, end: End, positions: tuple[int, ...]) -> None:
        if not positions:
            return
        slots, promised, pending = self.state[end]
        self.faults += [in_flight(op, slots[i].copies[0][0]) for i in positions if slots[i].copies]
        if end in self.spent:
            for index in positions:
                pending, paid = pending.settle(slots[index].names or frozenset())
                self.spent[end] += not paid
        if end[1] == "consumer":
            slots = tuple(slot for i, slot in enumerate(slots) if i not in positions)
            self.events.append(Event("pop", end[0], len(positions), op, positions=positions))
        else:
            slots = tuple(_Slot(None, s.untouched) if i in positions else s for i, s in enumerate(slots))
            ready = next((i for i, slot in enumerate(slots) if slot.names is not None), len(slots))
            self.events.append(
                Event("push", end[0], ready, op, tuple(slot.untouched for slot in slots[:ready]))
            )
            slots = slots[ready:]
        self.state[end] = _EndState(slots, promised, pending)

    def use(self, op: Operation) -> None:
        """Arithmetic, a store, a copy or the wait for one."""
        blocks = self.life.uses.used_by(op)
        fills = (
            op.fills
            if isinstance(op, ttl.CopyOp)
            else isinstance(op, ttl.StoreOp | ttl.ElementWriteOp | ttl.IotaOp)
        )
        for number, block in enumerate(blocks, 1):
            for end in block.ends:
                for index in self._slots_of(end, (block,)):
                    slots, promised, pending = self.state[end]
                    used = self._used(slots[index], end, index, op, fills and number == len(blocks))
                    self.state[end] = _EndState(
                        (*slots[:index], used, *slots[index + 1 :]), promised, pending
                    )
                    if end in self.spent:
                        names = used.names or frozenset()
                        self._update_pending(end, lambda pending, names=names: pending.use(names, op))

    def mark_unread(self, earlier: Mapping[End, _EndState]) -> None:
        """Takes back the first reads since then, as a loop that may not run at all makes them."""
        for end, now in self.state.items():
            if end[1] == "consumer" and len(now.slots) == len(earlier[end].slots):
                pairs = zip(now.slots, earlier[end].slots, strict=True)
                self.state[end] = now._replace(
                    slots=tuple(a._replace(untouched=b.untouched) for a, b in pairs)
                )

    def rename(self, passed: Mapping[BlockName, BlockName | None], ended: Collection[BlockName]) -> None:
        """Each name of `passed` now stands for the block of the one that it is given."""

        def renamed(names: _Names) -> _Names:
            return names.difference(ended, passed).union(new for new, old in passed.items() if old in names)

        for end in {end for name in (*passed, *ended) for end in name.ends}:
            slots, promised, pending = self.state[end]
            new = {slot.names: renamed(slot.names) for slot in slots if slot.names}
            slots = tuple(slot._replace(names=new[slot.names]) if slot.names else slot for slot in slots)
            self.state[end] = _EndState(slots, promised, pending.renamed(new))

    def _used(self, slot: _Slot, end: End, index: int, op: Operation, fills: bool) -> _Slot:
        if isinstance(op, ttl.TransferWaitOp):
            waited = op.transfer.owner
            others = tuple(
                copy for copy in slot.copies if isinstance(waited, ttl.CopyOp) and copy[0] is not waited
            )
            return slot._replace(copies=others)
        for copy, filling in slot.copies:
            if fills or filling:
                self.faults.append(error(op, "this block still has a copy in flight", note(copy, "the copy")))
        if slot.untouched and end[1] == "consumer":
            self.events.append(Event("read", end[0], index, op))
        elif slot.untouched and not fills:
            self.faults.append(never_written(op, slot.untouched))
        started = ((op, fills),) if isinstance(op, ttl.CopyOp) and (op, fills) not in slot.copies else ()
        return _Slot(slot.names, None, slot.copies + started)

    def _update_pending(
        self, end: End, update: Callable[[PendingReleases[_Names]], PendingReleases[_Names]]
    ) -> None:
        if end not in self.spent:
            return
        try:
            pending = update(self.state[end].pending)
        except CompileError as fault:
            self.faults.append(fault)
            pending = PendingReleases[_Names]()
        self.state[end] = self.state[end]._replace(pending=pending)


def never_written(reader: Operation, reserve: Operation) -> CompileError:
    return error(
        reader, "this reads a block that was never written", note(reserve, "the block is reserved here")
    )


def overfull(problem: OverfullError, thread: str, core: tuple[int, int]) -> CompileError:
    op = problem.op
    return error(
        op,
        f"deadlock on core {core}: @{thread} holds {plural(problem.held, 'block')} of {buffer_name(op)} "
        f"and asks for another, but block_count is {op.buffer_type.block_count}",
        note(
            op.cb.owner if isinstance(op.cb.owner, Operation) else op,
            "raise block_count, or release a block first",
        ),
    )
