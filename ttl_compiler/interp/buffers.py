"""A buffer as a pool of slots. The consumer gets blocks in reserve order; slots come free in any order."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from xdsl.ir import Operation

from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import plural
from ttl_compiler.dialects import ttl


@dataclass(eq=False, slots=True)
class Slot:
    contents: Array | None = None
    """None until something is written. The array itself is never changed."""
    is_pushed: bool = False


@dataclass(eq=False, slots=True)
class Hold:
    """One side's claim on a slot."""

    pool: Pool
    side: ttl.Side
    slot: Slot
    acquire: ttl.AcquireOp | None = None
    """None while it lies in a window and no acquire has named it."""
    release: Operation | None = None


class Pool:
    def __init__(self, index: int, type: ttl.BufferType) -> None:
        self.index = index
        self.type = type
        self.free = type.block_count
        self.holds: dict[ttl.Side, list[Hold]] = {"producer": [], "consumer": []}
        """Oldest first, so that an offset from the front is an index."""
        self._unclaimed: deque[Slot] = deque()
        """Reserved, and not yet waited for."""

    def claim(self, side: ttl.Side, count: int) -> bool:
        """Takes what it can until `side` holds `count` blocks, and says whether it does."""
        holds = self.holds[side]
        while len(holds) < count:
            if side == "producer" and self.free:
                self.free -= 1
                self._unclaimed.append(slot := Slot())
            elif side == "consumer" and self._unclaimed and self._unclaimed[0].is_pushed:
                slot = self._unclaimed.popleft()
            else:
                return False
            holds.append(Hold(self, side, slot))
        return True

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

    def shortage(self, side: ttl.Side, count: int) -> str:
        """What a thread that needs to hold `count` blocks waits for, against what is there."""
        held = len(self.holds[side])
        wanted = plural(count - held, "free slot" if side == "producer" else "pushed block")
        text = f"waits for {wanted} of buffer {self.index}"
        if count > self.type.block_count:
            return f"{text}, but already holds {held} and block_count is {self.type.block_count}"
        reserved, waited = len(self.holds["producer"]), len(self.holds["consumer"])
        pushed = self.type.block_count - self.free - reserved - waited
        state = f"{self.free} free, {reserved} reserved, {pushed} pushed and {waited} waited for"
        return f"{text}, which has {state}"
