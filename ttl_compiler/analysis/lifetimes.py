"""When each block of a thread is released: by which explicit release, or else after which op.

An explicit release ends the newest held block that has no later use; one with `num_tiles` ends the oldest.
Where that pairing is not the same on every path (a pop in one arm of a branch, or in a loop that its
block is older than), the releases of that end of the buffer are *conditional*: every block there is released
after its last use, and `PendingReleases` checks the explicit ones as the thread runs.

An end whose blocks have aliases is not paired at all. Only the verifier and `ttl-resolve-blocks` see one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from xdsl import ir
from xdsl.dialects import func, scf
from xdsl.ir import Operation, Region, SSAValue

from ttl_compiler._xdsl.internals import cached_analysis
from ttl_compiler.analysis.blocks import BlockName, BlockUses, End
from ttl_compiler.diagnostics import CompileError, error, note, plural
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.names import buffer_name

Point: TypeAlias = Operation | Region
"""Just after an op, or on entering a region. The region may be the empty `else` of a branch."""

_Held: TypeAlias = dict[End, list[BlockName]]

_UNRESOLVED = "which block this means depends on the path taken: run ttl-resolve-blocks first"


@dataclass(frozen=True)
class Lifetimes:
    """The releases of one thread, after `ttl-resolve-blocks` or on IR that has no need of it."""

    uses: BlockUses
    explicit: dict[ttl.ReleaseOp, tuple[BlockName, ...]]
    """The blocks that each explicit release ends, oldest first. Conditional releases are not here."""
    conditional: list[ttl.ReleaseOp]
    missing: dict[Point, list[BlockName]]
    """Where the blocks that no explicit release ends are released, oldest first.

    At an aliased end, where each name goes out of use. A block is dead once all its names have.
    """
    aliased: set[End]
    balanced: set[End]
    """The aliased ends where every path has an explicit release for every block. Others are conditional."""
    reordered: dict[Operation, set[End]]
    """The loops and branches after which the order of the held blocks depends on the path taken."""
    out_of_order: set[ttl.SyncOp]
    """The calls with no `num_tiles` that mean another block than the one at the front."""
    _positions: dict[tuple[Operation, BlockName], int]

    @staticmethod
    def of(thread: func.FuncOp) -> Lifetimes:
        """Raises CompileError unless every block has one name at a time."""
        life = Lifetimes.with_aliases(thread)
        if life.aliased:
            raise error(
                next(block.acquire for block in life.uses.blocks if life.aliased.intersection(block.ends)),
                _UNRESOLVED,
            )
        return life

    @staticmethod
    def with_aliases(thread: func.FuncOp) -> Lifetimes:
        return cached_analysis(thread, Lifetimes, lambda: Lifetimes._analyse(BlockUses.of(thread)))

    @staticmethod
    def _analyse(uses: BlockUses) -> Lifetimes:
        if uses.varying_copies:
            raise error(uses.varying_copies[0], _UNRESOLVED)
        pairing = _Pairing(uses, {end for block in uses.aliases for end in block.ends})
        if unknown := pairing.fronts_unknown():
            pairing = _Pairing(uses, pairing.aliased | unknown)
        explicit, conditional = pairing.result()
        balanced = {end for end in pairing.aliased if _is_balanced(uses.func, end)}
        conditional += [op for op in pairing.unpaired if op.end not in balanced]
        missing = _place_missing(uses, explicit)
        order = pairing.reordered, pairing.out_of_order, pairing.positions
        return Lifetimes(uses, explicit, conditional, missing, pairing.aliased, balanced, *order)

    def block_of(self, value: SSAValue) -> BlockName | None:
        """The block that `value` is, or None for a computed value."""
        return self.uses.block_of(value)

    def ends(self, release: ttl.ReleaseOp) -> tuple[BlockName, ...]:
        """The blocks that an explicit release ends."""
        return self.explicit.get(release, ())

    def position(self, op: Operation, block: BlockName) -> int:
        """How many held blocks of its buffer and side are ahead of `block`, at its acquire or at a use.

        It needs every release to be explicit, and at a use no op that is `reordered`.
        """
        return self._positions[op, block]


class _Pairing:
    """Walks a thread with the list of held blocks of each end, and pairs releases with blocks."""

    def __init__(self, uses: BlockUses, aliased: set[End]) -> None:
        self.uses, self.aliased = uses, aliased
        self.unpaired: list[ttl.ReleaseOp] = []
        self.reordered: dict[Operation, set[End]] = {}
        self.out_of_order: set[ttl.SyncOp] = set()
        self.fronts: dict[ttl.ReleaseOp, list[BlockName]] = {}
        """What is held at each release with `num_tiles` that ends only some of that."""
        self.pairs: dict[ttl.ReleaseOp, tuple[BlockName, ...]] = {}
        self.conditional: dict[End, Operation] = {}
        self.counted: set[End] = set()
        self.positions: dict[tuple[Operation, BlockName], int] = {}
        self.untouched: dict[End, dict[BlockName, None]] = {}
        self.walk(uses.func.body.block, {})

    def fronts_unknown(self) -> set[End]:
        """The ends where a release takes the oldest blocks, and which those are depends on the path."""
        names = (
            block
            for op, ends in self.reordered.items()
            for block in (*self.uses.passed(op), *map(self.uses.block_of, op.results))
            if block and block.end in ends
        )
        shuffled = self.uses.reached_from(names)
        return {op.end for op, queue in self.fronts.items() if shuffled.intersection(queue)}

    def result(self) -> tuple[dict[ttl.ReleaseOp, tuple[BlockName, ...]], list[ttl.ReleaseOp]]:
        for op, blocks in self.pairs.items():
            if op.is_counted and (used := [block for block in blocks if self.uses.has_later_use(block, op)]):
                raise error(
                    op, "this releases a block that is used later", note(used[0].acquire, "acquired here")
                )
        for end, op in self.conditional.items():
            if end in self.counted:
                raise _unequal_paths(op, end)
        conditional = [op for op in self.pairs if op.end in self.conditional]
        return {
            op: blocks for op, blocks in self.pairs.items() if op.end not in self.conditional
        }, conditional

    def walk(self, scope: ir.Block, held: _Held) -> None:
        for op in scope.ops:
            for block in self.uses.used_by(op):
                self.positions[op, block] = _index(held.get(block.end, []), block)
                if isinstance(op, ttl.CopyOp):
                    self._copy(op, block)
            if self.aliased and isinstance(op, ttl.SyncOp) and op.end in self.aliased:
                self.unpaired += [op] if isinstance(op, ttl.ReleaseOp) else []
            elif isinstance(op, ttl.AcquireOp):
                self._acquire(op, held.setdefault(op.end, []))
            elif isinstance(op, ttl.ReleaseOp):
                self._release(op, held.setdefault(op.end, []))
            elif isinstance(op, scf.ForOp):
                self._loop(op, held)
            elif isinstance(op, scf.IfOp):
                self._branch(op, held)

    def _acquire(self, op: ttl.AcquireOp, queue: list[BlockName]) -> None:
        block = self.uses.block_of(op.block)
        assert block is not None
        if op.is_counted:
            self.counted.add(block.end)
            stale = len(queue) - op.offset // op.buffer_type.block_size
            if stale < 0 or any(self.uses.has_later_use(older, op) for older in queue[:stale]):
                raise _wrong_offset(op, len(queue))
            del queue[:stale]
        elif queue:
            self.out_of_order.add(op)
        self.positions[op, block] = len(queue)
        queue.append(block)
        self.untouched.setdefault(block.end, {})[block] = None

    def _release(self, op: ttl.ReleaseOp, queue: list[BlockName]) -> None:
        end = op.end
        if op.is_counted:
            self.counted.add(end)
            count = op.tiles // op.buffer_type.block_size
            if count > len(queue):
                raise error(op, f"this releases {plural(count, 'block')}, but the thread holds {len(queue)}")
            ended = queue[:count]
            if 0 < count < len(queue):
                self.fronts[op] = list(queue)
            del queue[:count]
        else:
            spent = (i for i in reversed(range(len(queue))) if not self.uses.has_later_use(queue[i], op))
            newest = next(spent, None)
            if newest is None:
                self.conditional.setdefault(end, op)
            elif newest and any(self.uses.has_later_use(older, op) for older in queue[:newest]):
                self.out_of_order.add(op)
            ended = [] if newest is None else [queue.pop(newest)]
        self.pairs[op] = tuple(ended)
        for block in ended:
            self.untouched.get(end, {}).pop(block, None)

    def _copy(self, op: ttl.CopyOp, block: BlockName) -> None:
        untouched = self.untouched.get(block.end, {})
        untouched.pop(block, None)
        if any(
            isinstance(value.owner, ttl.BindOp) and value.owner.index == block.buffer for value in op.operands
        ):
            for other in list(untouched):
                if other.scope is not None and other.scope.is_ancestor(op):
                    raise error(
                        op,
                        f"this copy names buffer {block.buffer}, and could mean either of two held blocks: "
                        "use the block form of ttl.copy, with the acquired block in place of the buffer",
                        note(other.acquire, "this block is still held and has had no copy"),
                        note(block.acquire, "this is the latest block"),
                    )
                del untouched[other]

    def _loop(self, op: scf.ForOp, held: _Held) -> None:
        entering = self.uses.moves(op)
        inside = _renamed(held, entering)
        self.walk(op.body.block, inside)
        for end, queue in held.items():
            if not set(inside[end]).issuperset(block for block in queue if block not in entering):
                self.conditional.setdefault(end, op)
        if entering and (end_of_body := op.body.block.last_op):
            self._compare(op, _renamed(held, entering), _renamed(inside, self.uses.moves(end_of_body)))
            held.update(_renamed(_renamed(held, entering), self.uses.results(op)))

    def _branch(self, op: scf.IfOp, held: _Held) -> None:
        arms: list[tuple[_Held, dict[BlockName, BlockName]]] = []
        for region in op.regions:
            inside = _renamed(held, {})
            for scope in region.blocks:
                self.walk(scope, inside)
            last = region.first_block and region.first_block.last_op
            arms.append((inside, self.uses.moves(last) if last else {}))
        (first, first_moves), (second, second_moves) = arms
        if first_moves:
            self._compare(op, _renamed(first, first_moves), _renamed(second, second_moves))
        for end, queue in first.items():
            outer = set(held.get(end, ()))
            kept = [outer.intersection(inside.get(end, ())) - moves.keys() for inside, moves in arms]
            if (kept[0] - second_moves.keys()) != (kept[1] - first_moves.keys()):
                self.conditional.setdefault(end, op)
            staying = kept[0] & kept[1]
            held[end] = [first_moves.get(b, b) for b in queue if b in staying or b in first_moves]

    def _compare(self, op: Operation, first: _Held, second: _Held) -> None:
        for end, queue in first.items():
            both = set(queue).intersection(other := second.get(end, []))
            if [block for block in queue if block in both] != [block for block in other if block in both]:
                self.reordered.setdefault(op, set()).add(end)


def _is_balanced(thread: func.FuncOp, end: End) -> bool:
    """Whether every path releases as many blocks as it takes. With `num_tiles` that is required."""
    calls = [op for op in thread.walk() if isinstance(op, ttl.SyncOp) and op.end == end]
    held_at: dict[ttl.AcquireOp, int] = {}

    def count(region: Region, held: int) -> int | None:
        if not region.blocks:
            return held
        for op in region.ops:
            if isinstance(op, ttl.AcquireOp) and op.end == end:
                held_at[op], held = held, held + 1
            elif isinstance(op, ttl.ReleaseOp) and op.end == end:
                held -= op.tiles // op.buffer_type.block_size
            elif op.regions:
                first, *others = [count(inner, held) for inner in op.regions]
                if first is None or [first] != (others or [held]):
                    return None
                held = first
        return held

    is_balanced = count(thread.body, 0) == 0
    for op in (op for op in calls if op.is_counted):
        if not is_balanced:
            raise _unequal_paths(op, end)
        if isinstance(op, ttl.AcquireOp) and op.offset != held_at[op] * op.buffer_type.block_size:
            raise _wrong_offset(op, held_at[op])
    return is_balanced


def _unequal_paths(op: Operation, end: End) -> CompileError:
    return error(
        op, f"{buffer_name(op, end[0])} has num_tiles, so each path must release the same held blocks"
    )


def _wrong_offset(op: ttl.AcquireOp, held: int) -> CompileError:
    offset = held * op.buffer_type.block_size
    return error(op, f"tile_offset is {op.offset}, but the next block of the buffer is at {offset}")


def _renamed(held: _Held, names: dict[BlockName, BlockName]) -> _Held:
    return {end: [names.get(b, b) for b in queue] if names else list(queue) for end, queue in held.items()}


def _index(queue: list[BlockName], block: BlockName) -> int:
    """Searches from the newest, since spent blocks with no explicit release pile up at the front."""
    return next((i for i in reversed(range(len(queue))) if queue[i] is block), 0)


def _place_missing(
    uses: BlockUses, explicit: dict[ttl.ReleaseOp, tuple[BlockName, ...]]
) -> dict[Point, list[BlockName]]:
    missing: dict[Point, list[BlockName]] = {}
    # For each block, the op of each scope that ends it, or that holds an op that does.
    enders: dict[tuple[ir.Block, BlockName], Operation] = {}
    for op, blocks in (*explicit.items(), *((op, uses.moves(op)) for op in uses.carriers)):
        enders |= {(scope, block): holder for block in blocks for scope, holder in block.holders(op)}

    # A release in an arm could be taken for that of any block that is spent there, so all go in the arms.
    releasing = {(holder, block.end) for (_, block), holder in enders.items()}

    def place(block: BlockName, scope: ir.Block | None, start: Point) -> None:
        ender = scope and enders.get((scope, block))
        last = ender or (scope and uses.last_use(block, scope))
        # An acquire in an arm may be waiting for this very slot, so the release cannot wait for the join.
        if isinstance(last, scf.IfOp) and (
            (last, block.end) in releasing or any(isinstance(op, ttl.AcquireOp) for op in last.walk())
        ):
            for region in last.regions:
                place(block, region.first_block, region)
        elif ender is None:
            missing.setdefault(last or start, []).append(block)

    for block in uses.blocks:
        owner = block.value.owner
        start = owner.parent if isinstance(owner, ir.Block) else owner
        if isinstance(start, ttl.AcquireOp) and isinstance(start.next_op, ttl.AttachOp):
            start = start.next_op
        assert start is not None
        place(block, block.scope, start)
    return missing
