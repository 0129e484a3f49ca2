"""The blocks that one thread holds as it runs, and the faults that need no other thread to show."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from xdsl.ir import Operation

from ttl_compiler.analysis.blocks import Block, End
from ttl_compiler.analysis.ledger import Ledger, in_flight
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.protocol.affine import Integer, is_negative
from ttl_compiler.analysis.protocol.events import AtLaunch, Event, Repeat
from ttl_compiler.diagnostics import CompileError, error, note, plural
from ttl_compiler.dialects import ttl


class _Slot(NamedTuple):
    block: Block | None
    """None once pushed, while it queues behind an older block that is not."""
    untouched: Operation | None
    """Its acquire, until the producer writes it or the consumer reads it."""
    copies: tuple[tuple[ttl.CopyOp, bool], ...] = ()
    """Copies in flight, and whether each fills it."""


class _Holding(NamedTuple):
    slots: tuple[_Slot, ...] = ()
    promised: int = 0
    """Blocks that an earlier acquire has already waited for."""
    ledger: Ledger[Block] = Ledger()


class OverfullError(Exception):
    """The thread can never get past `op`, because it holds every slot of the buffer itself."""

    def __init__(self, op: ttl.AcquireOp, held: int) -> None:
        self.op, self.held = op, held


class Holdings:
    """Turns the ops that touch blocks into events. The entries of `state` are immutable."""

    def __init__(self, life: Lifetimes, depths: Mapping[int, int]) -> None:
        self.life, self.depths = life, depths
        ends = [*(block.end for block in life.uses.blocks), *(op.end for op in life.loose)]
        self.state: dict[End, _Holding] = dict.fromkeys(ends, _Holding())
        self.spent: dict[End, Integer] = {op.end: 0 for op in life.loose}
        self.events: list[Event | Repeat | AtLaunch] = []
        self.faults: list[CompileError] = []

    def acquire(self, op: ttl.AcquireOp) -> None:
        block = self.life.block_of(op.block)
        assert block is not None
        slots, promised, ledger = self.state[block.end]
        other = self.state.get((block.buffer, "consumer" if block.side == "producer" else "producer"))
        held = len(slots) + (len(other.slots) if other else 0)
        if held >= self.depths[block.buffer]:
            raise OverfullError(op, held)
        wanted = max(0, op.tiles - op.offset) // op.buffer_type.block_size if op.is_counted else 1
        if not wanted and not promised:
            self.faults.append(error(op, "num_tiles is 0, but no earlier acquire covers this block"))
        self.state[block.end] = _Holding((*slots, _Slot(block, op)), max(wanted, promised, 1) - 1, ledger)
        self.events.append(Event("reserve" if block.side == "producer" else "wait", block.buffer, wanted, op))

    def written_release(self, op: ttl.ReleaseOp) -> None:
        end = op.end
        if end not in self.spent:
            self.release(op, self.life.ends(op))
        elif is_negative(-self.spent[end]):
            self.spent[end] -= 1
        else:
            held = [slot.block for slot in self.state[end].slots if slot.block]
            self._update_ledger(end, lambda ledger: ledger.owe(op, held))

    def release(self, op: Operation, blocks: Iterable[Block]) -> None:
        """Ends blocks of one end of a buffer."""
        ended = list(blocks)
        if not ended:
            return
        end = ended[0].end
        slots, promised, ledger = self.state[end]
        positions = tuple(i for i, slot in enumerate(slots) if slot.block in ended)
        self.faults += [in_flight(op, slots[i].copies[0][0]) for i in positions if slots[i].copies]
        for block in ended if end in self.spent else ():
            ledger, paid = ledger.settle(block)
            self.spent[end] += not paid
        if end[1] == "consumer":
            slots = tuple(slot for i, slot in enumerate(slots) if i not in positions)
            self.events.append(Event("pop", end[0], len(positions), op, positions=positions))
        else:
            slots = tuple(_Slot(None, s.untouched) if i in positions else s for i, s in enumerate(slots))
            ready = next((i for i, slot in enumerate(slots) if slot.block), len(slots))
            self.events.append(
                Event("push", end[0], ready, op, tuple(slot.untouched for slot in slots[:ready]))
            )
            slots = slots[ready:]
        self.state[end] = _Holding(slots, promised, ledger)

    def use(self, op: Operation) -> None:
        """Arithmetic, a store, a copy or the wait for one."""
        blocks = self.life.uses.used_by(op)
        fills = (isinstance(op, ttl.CopyOp) and not op.is_write) or isinstance(op, ttl.StoreOp)
        for number, block in enumerate(blocks, 1):
            self._update_ledger(block.end, lambda ledger, block=block: ledger.use(block, op))
            holding = self.state[block.end]
            slots = list(holding.slots)
            for index, slot in enumerate(slots):
                if slot.block is block:
                    slots[index] = self._used(slot, index, op, fills and number == len(blocks))
            self.state[block.end] = holding._replace(slots=tuple(slots))

    def rename(self, names: Mapping[Block, Block]) -> None:
        for end in {block.end for block in names}:
            slots, promised, ledger = self.state[end]
            slots = tuple(
                slot._replace(block=slot.block and names.get(slot.block, slot.block)) for slot in slots
            )
            self.state[end] = _Holding(slots, promised, ledger.renamed(names))

    def _used(self, slot: _Slot, index: int, op: Operation, fills: bool) -> _Slot:
        assert slot.block is not None
        if isinstance(op, ttl.TransferWaitOp):
            waited = op.transfer.owner
            others = tuple(
                copy for copy in slot.copies if isinstance(waited, ttl.CopyOp) and copy[0] is not waited
            )
            return slot._replace(copies=others)
        for copy, filling in slot.copies:
            if fills or filling:
                self.faults.append(error(op, "this block still has a copy in flight", note(copy, "the copy")))
        if slot.untouched and slot.block.side == "consumer":
            self.events.append(Event("read", slot.block.buffer, index, op))
        elif slot.untouched and not fills:
            self.faults.append(never_written(op, slot.untouched))
        started = ((op, fills),) if isinstance(op, ttl.CopyOp) and (op, fills) not in slot.copies else ()
        return _Slot(slot.block, None, slot.copies + started)

    def _update_ledger(self, end: End, update: Callable[[Ledger[Block]], Ledger[Block]]) -> None:
        if end not in self.spent:
            return
        try:
            ledger = update(self.state[end].ledger)
        except CompileError as fault:
            self.faults.append(fault)
            ledger = Ledger[Block]()
        self.state[end] = self.state[end]._replace(ledger=ledger)


def never_written(reader: Operation, reserve: Operation) -> CompileError:
    return error(
        reader, "this reads a block that was never written", note(reserve, "the block is reserved here")
    )


def overfull(problem: OverfullError, thread: str, core: tuple[int, int]) -> CompileError:
    op = problem.op
    return error(
        op,
        f"deadlock on core {core}: @{thread} holds {plural(problem.held, 'block')} of buffer {op.buffer} "
        f"and asks for another, but block_count is {op.buffer_type.block_count}",
        note(
            op.cb.owner if isinstance(op.cb.owner, Operation) else op,
            "raise block_count, or release a block first",
        ),
    )
