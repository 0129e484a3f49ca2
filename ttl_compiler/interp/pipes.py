"""Pipes. A receive posts its block, and a send waits until it can fill one on every destination."""

from collections import defaultdict, deque
from dataclasses import dataclass

from xdsl.ir import Operation

from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import RunError, error, note
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.pipes import Core, Pipe
from ttl_compiler.interp.buffers import Slot
from ttl_compiler.ir.names import pipe_name


class Pipes:
    def __init__(self) -> None:
        self._posts: dict[tuple[Pipe, Core], deque[Slot]] = defaultdict(deque)

    def start(self, op: ttl.CopyOp, core: Core, slot: Slot) -> "Send | None":
        pipe = op.pipe
        assert pipe is not None
        if core not in (pipe.to if op.fills else pipe.sender).cores:
            role = "a destination" if op.fills else "the source"
            raise error(op, f"this core is not {role} of {pipe_name(op, pipe)}")
        if not op.fills:
            return Send(op, pipe, slot.contents, {to: self._posts[pipe, to] for to in pipe.to.cores})
        slot.posted = op
        self._posts[pipe, core].append(slot)
        return None


@dataclass(frozen=True)
class Send:
    op: ttl.CopyOp
    pipe: Pipe
    contents: Array | None
    posts: dict[Core, deque[Slot]]
    is_overfull = False

    def try_again(self) -> bool:
        if not all(self.posts.values()):
            return False
        for slot in map(deque[Slot].popleft, self.posts.values()):
            if slot.posted and slot.posted.moved != self.op.moved:
                text = (
                    f"this receives {slot.posted.moved}, but is sent {self.op.moved}: a pipe cannot convert"
                )
                raise RunError.at(slot.posted, text, note(self.op, "it is sent here"))
            slot.contents, slot.posted = self.contents, None
        return True

    def reason(self) -> str:
        late = next(core for core, posts in self.posts.items() if not posts)
        return f"waits for core {late} to post a receive on {pipe_name(self.op, self.pipe)}"


@dataclass(frozen=True)
class Arrival:
    op: Operation
    slot: Slot
    is_overfull = False

    def try_again(self) -> bool:
        return self.slot.posted is None

    def reason(self) -> str:
        assert self.slot.posted and self.slot.posted.pipe
        return f"waits for a block on {pipe_name(self.op, self.slot.posted.pipe)}"
