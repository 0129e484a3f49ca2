"""Which values of a thread are blocks of a buffer, and where each is used.

A block has a name in each scope: its acquire, or a loop argument, loop result or branch result that it is
passed to. Such a name is *unique* if it always stands for a block of one buffer and side that has no other
name in use. Otherwise it is an *alias*, and only a run can tell which block it stands for.
"""

# pyright: reportPrivateUsage=false

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from xdsl import ir
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from ttl_compiler._xdsl.internals import cached_analysis
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.scf import bodies, flows, handovers, reachable

End: TypeAlias = tuple[int, ttl.Side]
"""One end of a buffer: its index, and whether it is the producer's or the consumer's."""


@dataclass(frozen=True, eq=False)
class BlockName:
    """One name of an acquired block."""

    value: SSAValue
    acquire: ttl.AcquireOp
    """Its acquire; for a carried block, the first of those it may come from."""
    end: End
    scope: ir.Block | None
    """Where it is defined."""
    origins: tuple[End | None, ...]
    """Every end that it may be a block of, and None if it may be a computed value. `end` is one of them."""

    @property
    def buffer(self) -> int:
        return self.end[0]

    @property
    def side(self) -> ttl.Side:
        return self.end[1]

    @property
    def ends(self) -> list[End]:
        return [end for end in self.origins if end]

    def holders(self, op: Operation | None) -> Iterator[tuple[ir.Block, Operation]]:
        """`op` and the loops and branches round it, out to this name's scope, each with its own scope."""
        while op is not None and (scope := op.parent) is not None:
            yield scope, op
            op = None if scope is self.scope else scope.parent_op()

    @property
    def is_carried(self) -> bool:
        return self.value is not self.acquire.block


@dataclass
class BlockUses:
    """The blocks of one thread and their uses."""

    func: func.FuncOp
    blocks: list[BlockName] = field(default_factory=list[BlockName])
    aliases: set[BlockName] = field(default_factory=set[BlockName])
    """The names that are not unique."""
    carriers: list[Operation] = field(default_factory=list[Operation])
    """The loops and yields that pass values on."""
    varying_copies: list[ttl.CopyOp] = field(default_factory=list[ttl.CopyOp])
    """Copies that name a buffer whose latest block depends on the path taken."""
    _names: dict[SSAValue, BlockName] = field(default_factory=dict[SSAValue, BlockName])
    _used: dict[Operation, tuple[BlockName, ...]] = field(
        default_factory=dict[Operation, tuple[BlockName, ...]]
    )
    _passed: dict[Operation, dict[BlockName, BlockName | None]] = field(
        default_factory=dict[Operation, dict[BlockName, BlockName | None]]
    )
    _moves: dict[Operation, dict[BlockName, BlockName]] = field(
        default_factory=dict[Operation, dict[BlockName, BlockName]]
    )
    _order: dict[Operation, int] = field(default_factory=dict[Operation, int])
    _last: dict[tuple[ir.Block, BlockName], Operation] = field(
        default_factory=dict[tuple[ir.Block, BlockName], Operation]
    )

    @staticmethod
    def of(thread: func.FuncOp) -> BlockUses:
        return cached_analysis(thread, BlockUses, lambda: BlockUses._analyse(thread))

    @staticmethod
    def _analyse(thread: func.FuncOp) -> BlockUses:
        uses = BlockUses(thread)
        _Naming(uses).walk(thread.body.block, {})
        doubtful = [block for block in uses.blocks if len(block.origins) > 1]
        for op, passed in uses._passed.items():
            given = Counter(passed.values())
            moves = uses._moves[op] = {
                old: new for new, old in passed.items() if old and not uses._outlives(old, op)
            }
            doubtful += [new for new, old in passed.items() if old not in moves or given[old] > 1]
        uses.aliases = uses.reached_from(doubtful)
        return uses

    def block_of(self, value: SSAValue) -> BlockName | None:
        """The block that `value` is, or None for a computed value."""
        return self._names.get(value)

    def used_by(self, op: Operation) -> tuple[BlockName, ...]:
        """The blocks that `op` itself reads, writes or moves. A copy gives its source first.

        The wait for a copy uses the copy's blocks.
        """
        return self._used.get(op, ())

    def passed(self, op: Operation) -> dict[BlockName, BlockName | None]:
        """The names that a loop's entry or a yield sets, each with the name that it is given, if any."""
        return self._passed.get(op, {})

    def moves(self, op: Operation) -> dict[BlockName, BlockName]:
        """The names that end at a loop's entry or a yield, each with a name that takes its block."""
        return self._moves.get(op, {})

    def results(self, loop: scf.ForOp) -> dict[BlockName, BlockName]:
        """The result that each of a loop's arguments becomes."""
        pairs = zip(loop.body.block.args[1:], loop.results, strict=True)
        return {self._names[old]: self._names[new] for old, new in pairs if old in self._names}

    def reached_from(self, blocks: Iterable[BlockName]) -> set[BlockName]:
        """These names, and all that their blocks may be passed to."""

        def edges() -> Iterator[tuple[BlockName, BlockName]]:
            for op, passed in self._passed.items():
                yield from ((old, new) for new, old in passed.items() if old)
                yield from self.results(op).items() if isinstance(op, scf.ForOp) else ()

        return reachable(blocks, edges())

    def last_use(self, block: BlockName, scope: ir.Block) -> Operation | None:
        """The last op of `scope` that uses `block`, or holds an op that does."""
        return self._last.get((scope, block))

    def has_later_use(self, block: BlockName, op: Operation) -> bool:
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

    def _outlives(self, block: BlockName, op: Operation) -> bool:
        """Whether a name is still in use once a loop's entry or a yield has passed its block on."""
        in_body = isinstance(op, scf.ForOp) and (op.body.block, block) in self._last
        return in_body or self.has_later_use(block, op)


_Latest: TypeAlias = dict[End, "BlockName | None"]
"""The block that a copy naming a buffer means. None where that depends on the path taken."""


class _Naming:
    """The walk that fills in a BlockUses."""

    def __init__(self, uses: BlockUses) -> None:
        self.uses = uses
        self.names = uses._names
        self.transfers: dict[SSAValue, tuple[BlockName, ...]] = {}

    @cached_property
    def origins(self) -> dict[SSAValue, dict[End | None, ttl.AcquireOp | None]]:
        """For each value, the ends that it may be a block of, with an acquire of each."""
        onward: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        for op in self.uses.func.walk():
            for value, to in [(op.block, op.result)] if isinstance(op, ttl.AttachOp) else flows(op):
                onward[value].append(to)
        found: dict[SSAValue, dict[End | None, ttl.AcquireOp | None]] = defaultdict(dict)
        for source in list(onward):
            acquire = source.owner if isinstance(source.owner, ttl.AcquireOp) else None
            end = acquire.end if acquire else None
            work = [source] if acquire or isinstance(source.owner, ttl.ArithmeticOp) else []
            while work:
                if end not in found[value := work.pop()]:
                    found[value][end] = acquire
                    work += onward[value]
        return found

    def walk(self, scope: ir.Block, latest: _Latest) -> None:
        for op in scope.ops:
            self.uses._order[op] = len(self.uses._order)
            if isinstance(op, ttl.AcquireOp):
                latest[op.end] = self._name(op.block, op, (op.end,))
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
                if isinstance(op, ttl.StoreOp | ttl.IotaOp):
                    self._expect(op, op.block, "producer", f"the target of {op.name}")
                elif isinstance(op, ttl.ElementOp):
                    self._expect(op, op.block, None, f"the block of {op.name}")
                self._use(op, [self.names[value] for value in op.operands if value in self.names])

    def _name(self, value: SSAValue, acquire: ttl.AcquireOp, origins: tuple[End | None, ...]) -> BlockName:
        scope = value.owner if isinstance(value.owner, ir.Block) else value.owner.parent
        block = self.names[value] = BlockName(value, acquire, acquire.end, scope, origins)
        self.uses.blocks.append(block)
        return block

    def _use(self, op: Operation, blocks: Sequence[BlockName]) -> None:
        if blocks:
            self.uses._used[op] = tuple(blocks)
        for block in blocks:
            for scope, holder in block.holders(op):
                self.uses._last[scope, block] = holder

    def _expect(self, op: Operation, value: SSAValue, side: ttl.Side | None, role: str) -> BlockName:
        block = self.names.get(value)
        if block is None or not all(end and side in (None, end[1]) for end in block.origins):
            raise error(op, f"{role} must be {'a reserved' if side else 'an acquired'} block on every path")
        return block

    def _copy(self, op: ttl.CopyOp, latest: _Latest) -> None:
        blocks: list[BlockName] = []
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
            elif not isinstance(value.owner, ttl.SliceOp | ttl.CreatePipeOp):
                role = "the target of ttl.copy" if filled else "the source of ttl.copy"
                blocks.append(self._expect(op, value, "producer" if filled else None, role))
        self.transfers[op.transfer] = tuple(blocks)
        self._use(op, blocks)

    def _regions(self, op: scf.ForOp | scf.IfOp, latest: _Latest) -> None:
        varying: _Latest = {o.end: None for o in op.walk() if isinstance(o, ttl.AcquireOp)}
        if isinstance(op, scf.IfOp):
            for scope in bodies(op):
                self.walk(scope, dict(latest))
        else:
            self._hand_over(op)
            self.walk(op.body.block, latest | varying)
            slots = list(zip(op.body.block.args[1:], op.results, strict=True))
            moved = {
                old: self._name(to, old.acquire, old.origins) for a, to in slots if (old := self.names.get(a))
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
        moved: dict[BlockName, BlockName] = {}
        for value, to in pairs:
            block = self.names.get(value)
            if to not in self.names and isinstance(to.type, TensorType):
                origins = self.origins[to]
                if acquire := block.acquire if block else next(filter(None, origins.values()), None):
                    self._name(to, acquire, tuple(origins))
            if to in self.names:
                self.uses._passed.setdefault(op, {})[self.names[to]] = block
                moved |= {block: self.names[to]} if block else {}
        self._use(op, [self.names[value] for value, _ in pairs if value in self.names])
        if isinstance(op, scf.ForOp) or isinstance(parent, scf.IfOp):
            for value, to in pairs:
                self._follow(value, to, moved, None if isinstance(op, scf.ForOp) else op.parent)

    def _follow(
        self, value: SSAValue, to: SSAValue, moved: dict[BlockName, BlockName], left: ir.Block | None
    ) -> None:
        """A carried transfer keeps those of its blocks that move with it or stay in scope."""
        kept = [moved.get(b, b) for b in self.transfers.get(value, ()) if b in moved or b.scope is not left]
        if kept:
            self.transfers[to] = tuple(dict.fromkeys((*self.transfers.get(to, ()), *kept)))
