"""Which values of a thread are blocks of a buffer, and where each is used.

A block has a name in each scope: its acquire, or the loop argument, loop result or branch result that
it moves into. It moves only if every value that can fill that slot is a block of one buffer and side
with no other later use. Any other block that is carried is carried *by value*, as a copy.
"""

# pyright: reportPrivateUsage=false

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from xdsl import ir
from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis.remembering import remembered
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl

End: TypeAlias = tuple[int, ttl.Side]
"""One end of a buffer: its index, and whether it is the producer's or the consumer's."""


@dataclass(frozen=True, eq=False)
class Block:
    """One name of an acquired block."""

    value: SSAValue
    acquire: ttl.AcquireOp
    """Its acquire; for a carried block, the first of those it may come from."""
    end: End
    scope: ir.Block | None
    """Where it is defined."""

    @property
    def buffer(self) -> int:
        return self.end[0]

    @property
    def side(self) -> ttl.Side:
        return self.end[1]

    @property
    def is_carried(self) -> bool:
        return self.value is not self.acquire.block


def handovers(op: Operation) -> Iterator[tuple[SSAValue, SSAValue]]:
    """The (operand, receiver) pairs of a loop's entry or of a yield. A loop's yield feeds its arguments."""
    if isinstance(op, scf.ForOp):
        yield from zip(op.iter_args, op.body.block.args[1:], strict=True)
    elif isinstance(op, scf.YieldOp) and (parent := op.parent_op()):
        receivers = parent.body.block.args[1:] if isinstance(parent, scf.ForOp) else parent.results
        yield from zip(op.operands, receivers, strict=True)


def handover_index(op: Operation, to: SSAValue) -> int:
    """Which operand of a loop or a yield goes to the receiver `to`."""
    receivers = [receiver for _, receiver in handovers(op)]
    return len(op.operands) - len(receivers) + receivers.index(to)


@dataclass
class BlockUses:
    """The blocks of one thread and their uses."""

    func: func.FuncOp
    blocks: list[Block] = field(default_factory=list[Block])
    by_value: list[tuple[Operation, SSAValue, SSAValue]] = field(
        default_factory=list[tuple[Operation, SSAValue, SSAValue]]
    )
    """(loop or yield, operand, receiver) wherever a block is carried as a copy."""
    carriers: list[Operation] = field(default_factory=list[Operation])
    """The loops and yields that pass values on."""
    varying_copies: list[ttl.CopyOp] = field(default_factory=list[ttl.CopyOp])
    """Copies that name a buffer whose latest block depends on the path taken."""
    _names: dict[SSAValue, Block] = field(default_factory=dict[SSAValue, Block])
    _used: dict[Operation, tuple[Block, ...]] = field(default_factory=dict[Operation, tuple[Block, ...]])
    _order: dict[Operation, int] = field(default_factory=dict[Operation, int])
    _last: dict[tuple[ir.Block, Block], Operation] = field(
        default_factory=dict[tuple[ir.Block, Block], Operation]
    )

    @staticmethod
    def of(thread: func.FuncOp) -> BlockUses:
        return remembered(thread, BlockUses, lambda: BlockUses._analyse(thread))

    @staticmethod
    def _analyse(thread: func.FuncOp) -> BlockUses:
        copied: set[SSAValue] = set()
        while True:
            uses = BlockUses(thread)
            _Naming(uses, copied).walk(thread.body.block, {})
            refused = {
                to for op in uses.carriers for value, to in handovers(op) if not uses._may_move(op, value, to)
            }
            if not refused:
                return uses
            copied |= refused

    def block_of(self, value: SSAValue) -> Block | None:
        """The block that `value` is, or None for a computed value."""
        return self._names.get(value)

    def used_by(self, op: Operation) -> tuple[Block, ...]:
        """The blocks that `op` itself reads, writes or moves. A copy gives its source first.

        The wait for a copy uses the copy's blocks.
        """
        return self._used.get(op, ())

    def moves(self, op: Operation) -> dict[Block, Block]:
        """The new name of each block that a loop's entry or a yield passes on."""
        return {self._names[value]: self._names[to] for value, to in handovers(op) if to in self._names}

    def last_use(self, block: Block, scope: ir.Block) -> Operation | None:
        """The last op of `scope` that uses `block`, or holds an op that does."""
        return self._last.get((scope, block))

    def has_later_use(self, block: Block, op: Operation) -> bool:
        """Whether some path from just after `op` reaches a use of `block`."""
        while (scope := op.parent) is not None:
            last = self._last.get((scope, block))
            if last is not None and self._order[last] > self._order[op]:
                return True
            parent = scope.parent_op()
            if scope is block.scope or parent is None or parent is self.func:
                return False
            if last is not None and isinstance(parent, scf.ForOp):
                return True
            op = parent
        return False

    def is_within(self, op: Operation, first: Operation, last: Operation) -> bool:
        """Whether `op` stands from `first` to `last` of one scope, or inside an op that does."""
        holder = first.parent.find_ancestor_op_in_block(op) if first.parent else None
        return holder is not None and self._order[first] <= self._order[holder] <= self._order[last]

    def _may_move(self, op: Operation, value: SSAValue, to: SSAValue) -> bool:
        if to not in self._names:
            return True
        block = self._names.get(value)
        if block is None or block.end != self._names[to].end or self.has_later_use(block, op):
            return False
        if isinstance(op, scf.ForOp) and (op.body.block, block) in self._last:
            return False
        return (
            sum(self._names.get(other) is block and slot in self._names for other, slot in handovers(op)) == 1
        )


_Latest: TypeAlias = dict[End, "Block | None"]
"""The block that a copy naming a buffer means. None where that depends on the path taken."""


class _Naming:
    """One walk that fills in a BlockUses, taking every slot outside `copied` to be moved into."""

    def __init__(self, uses: BlockUses, copied: set[SSAValue]) -> None:
        self.uses = uses
        self.names = uses._names
        self.copied = copied
        self.transfers: dict[SSAValue, tuple[Block, ...]] = {}

    def walk(self, scope: ir.Block, latest: _Latest) -> None:
        for op in scope.ops:
            self.uses._order[op] = len(self.uses._order)
            if isinstance(op, ttl.AcquireOp):
                end = op.end
                latest[end] = self._name(op.block, op, end)
            elif isinstance(op, ttl.AttachOp):
                if op.block in self.names:
                    self.names[op.result] = self.names[op.block]
            elif isinstance(op, ttl.CopyOp):
                self._copy(op, latest)
            elif isinstance(op, ttl.TransferWaitOp):
                self._use(op, self.transfers.get(op.transfer, ()))
            elif isinstance(op, scf.ForOp | scf.IfOp):
                self._regions(op, latest)
            elif isinstance(op, scf.YieldOp):
                self._hand_over(op)
            elif op.operands:
                if isinstance(op, ttl.StoreOp):
                    self._expect(op, op.block, "producer", "the target of ttl.store")
                self._use(op, [self.names[value] for value in op.operands if value in self.names])

    def _name(self, value: SSAValue, acquire: ttl.AcquireOp, end: End) -> Block:
        owner = value.owner
        block = self.names[value] = Block(
            value, acquire, end, owner if isinstance(owner, ir.Block) else owner.parent
        )
        self.uses.blocks.append(block)
        return block

    def _use(self, op: Operation, blocks: Sequence[Block]) -> None:
        if blocks:
            self.uses._used[op] = tuple(blocks)
        for block in blocks:
            holder: Operation | None = op
            while holder is not None and (scope := holder.parent) is not None:
                self.uses._last[scope, block] = holder
                holder = None if scope is block.scope else scope.parent_op()

    def _expect(self, op: Operation, value: SSAValue, side: ttl.Side | None, role: str) -> Block:
        block = self.names.get(value)
        if block is None or side not in (None, block.side):
            wanted = "a reserved" if side else "an acquired"
            raise error(op, f"{role} must be {wanted} block, of one buffer on every path")
        return block

    def _copy(self, op: ttl.CopyOp, latest: _Latest) -> None:
        blocks: list[Block] = []
        for value, filled in ((op.source, False), (op.target, True)):
            if isinstance(value.owner, ttl.BindOp):
                end: End = value.owner.index, "producer" if filled else "consumer"
                if end not in latest:
                    does = "fills the latest reserved" if filled else "drains the latest waited"
                    raise error(
                        op, f"this copy {does} block of buffer {end[0]}, and the thread has none here"
                    )
                if (block := latest[end]) is None:
                    self.uses.varying_copies.append(op)
                else:
                    blocks.append(block)
            elif not isinstance(value.owner, ttl.TensorSliceOp | ttl.FlatSliceOp):
                role = "the target of ttl.copy" if filled else "the source of ttl.copy"
                blocks.append(self._expect(op, value, "producer" if filled else None, role))
        self.transfers[op.transfer] = tuple(blocks)
        self._use(op, blocks)

    def _regions(self, op: scf.ForOp | scf.IfOp, latest: _Latest) -> None:
        varying: _Latest = {o.end: None for o in op.walk() if isinstance(o, ttl.AcquireOp)}
        if isinstance(op, scf.IfOp):
            for region in op.regions:
                for scope in region.blocks:
                    self.walk(scope, dict(latest))
        else:
            self._hand_over(op)
            self.walk(op.body.block, latest | varying)
            slots = list(zip(op.body.block.args[1:], op.results, strict=True))
            moved = {
                old: self._name(to, old.acquire, old.end) for a, to in slots if (old := self.names.get(a))
            }
            for argument, result in slots:
                self._follow(argument, result, moved, op.body.block)
        latest.update(varying)

    def _hand_over(self, op: scf.ForOp | scf.YieldOp) -> None:
        pairs = list(handovers(op))
        if not pairs:
            return
        self.uses.carriers.append(op)
        parent = op.parent_op()
        is_first = isinstance(op, scf.ForOp) or (
            isinstance(parent, scf.IfOp) and op.parent_region() is parent.true_region
        )
        moved: dict[Block, Block] = {}
        for value, to in pairs:
            if (block := self.names.get(value)) is None:
                continue
            if is_first and to not in self.copied:
                self._name(to, block.acquire, block.end)
            if to in self.names:
                moved[block] = self.names[to]
            else:
                self.uses.by_value.append((op, value, to))
        self._use(op, [self.names[value] for value, _ in pairs if value in self.names])
        if isinstance(op, scf.ForOp) or isinstance(parent, scf.IfOp):
            for value, to in pairs:
                self._follow(value, to, moved, None if isinstance(op, scf.ForOp) else op.parent)

    def _follow(
        self, value: SSAValue, to: SSAValue, moved: dict[Block, Block], left: ir.Block | None
    ) -> None:
        """A carried transfer keeps those of its blocks that move with it or stay in scope."""
        kept = [moved.get(b, b) for b in self.transfers.get(value, ()) if b in moved or b.scope is not left]
        if kept:
            self.transfers[to] = tuple(dict.fromkeys((*self.transfers.get(to, ()), *kept)))
