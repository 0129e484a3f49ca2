"""A buffer as a pool of slots. The consumer gets blocks in reserve order; slots come free in any order."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from xdsl.ir import Operation, Region

from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import plural
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.names import buffer_name


@dataclass(eq=False, slots=True)
class Slot:
    contents: Array | None = None
    """None until something is written. The array itself is never changed."""
    is_pushed: bool = False
    posted: ttl.CopyOp | None = None
    """Its receive, until a send meets that."""


@dataclass(eq=False, slots=True)
class Hold:
    """One side's claim on a slot: a block, as a value."""

    pool: Pool
    side: ttl.Side
    slot: Slot
    number: int
    """How many blocks this side claimed before it."""
    acquire: ttl.AcquireOp | None = None
    """None while it lies in a window and no acquire has named it."""
    release: Operation | None = None
    scope: Region | None = None
    """The region that acquired it, or that it was passed to."""
    names: int = 0
    """How many names that are still in use stand for it."""
    last_use: int = 0
    """By its thread's clock."""
    is_copied: bool = False

    @property
    def end(self) -> tuple[int, ttl.Side]:
        return self.pool.index, self.side

    @property
    def is_dead(self) -> bool:
        return self.acquire is not None and not self.names


class Pool:
    def __init__(self, index: int, type: ttl.BufferType) -> None:
        self.index = index
        self.type = type
        self.free = type.block_count
        self.holds: dict[ttl.Side, list[Hold]] = {"producer": [], "consumer": []}
        """Oldest first, so that an offset from the front is an index."""
        self._claims: dict[ttl.Side, int] = {"producer": 0, "consumer": 0}
        self._unclaimed: deque[Slot] = deque()
        """Reserved, and not yet waited for."""

    def claim(self, side: ttl.Side, number: int) -> bool:
        """Takes what it can until `side` has claimed `number` blocks in all, and says whether it has."""
        while self._claims[side] < number:
            if (slot := self._take(side)) is None:
                return False
            self.holds[side].append(Hold(self, side, slot, self._claims[side]))
            self._claims[side] += 1
        return True

    def _take(self, side: ttl.Side) -> Slot | None:
        if side == "consumer":
            return self._unclaimed.popleft() if self._unclaimed and self._unclaimed[0].is_pushed else None
        if not self.free:
            return None
        self.free -= 1
        self._unclaimed.append(Slot())
        return self._unclaimed[-1]

    def claims_to_hold(self, side: ttl.Side, count: int) -> int:
        """How many blocks `side` will have claimed in all when it holds `count`."""
        return self._claims[side] + count - len(self.holds[side])

    def next_position(self, side: ttl.Side) -> int:
        """Where the first block lies that no acquire has named."""
        holds = self.holds[side]
        position = len(holds)
        while position and holds[position - 1].acquire is None:
            position -= 1
        return position

    def release(self, hold: Hold, op: Operation) -> None:
        hold.release = op
        self.holds[hold.side].remove(hold)
        if hold.side == "producer":
            hold.slot.is_pushed = True
        else:
            hold.slot.contents = None
            self.free += 1

    def wanted(self, side: ttl.Side, number: int) -> int:
        """How many blocks `side` will hold when it has claimed `number`."""
        return len(self.holds[side]) + number - self._claims[side]

    def shortage(self, op: ttl.AcquireOp, number: int) -> str:
        """What a thread that needs to have claimed `number` blocks waits for, against what is there."""
        side = op.side
        held, count = len(self.holds[side]), self.wanted(side, number)
        wanted = plural(count - held, "free slot" if side == "producer" else "pushed block")
        text = f"waits for {wanted} of {buffer_name(op)}"
        if count > self.type.block_count:
            return f"{text}, but already holds {held} and block_count is {self.type.block_count}"
        reserved, waited = len(self.holds["producer"]), len(self.holds["consumer"])
        pushed = self.type.block_count - self.free - reserved - waited
        state = f"{self.free} free, {reserved} reserved, {pushed} pushed and {waited} waited for"
        return f"{text}, which has {state}"


class EndlessPool(Pool):
    """Never makes a thread wait."""

    def _take(self, side: ttl.Side) -> Slot:
        return Slot()
