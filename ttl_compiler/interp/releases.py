"""Which of a thread's blocks each pop or push ends, and the release of those that none does."""

from collections import Counter, defaultdict
from collections.abc import Callable

from xdsl.dialects import scf
from xdsl.ir import Operation, Region

from ttl_compiler.diagnostics import CompileError, error, note, plural
from ttl_compiler.dialects import ttl
from ttl_compiler.interp.buffers import Hold, Pool
from ttl_compiler.interp.names import End
from ttl_compiler.ir.names import buffer_name


class Releases:
    """A block is *dead* once no name in use stands for it. It stays held for an explicit release to end.

    It is released without one when its region ends, or when its core could not otherwise go on.
    """

    def __init__(self) -> None:
        self.dead: dict[Hold, None] = {}
        self.explicit: set[tuple[End, int]] | None = None
        """If asked for: the blocks, by number, that an explicit release ended."""
        self.conditional: set[End] = set()
        """Where an explicit release ended different blocks on different paths."""
        self._clock = 0
        self._implicit = Counter[End]()
        self._pending: dict[End, list[tuple[ttl.ReleaseOp, int]]] = defaultdict(list)
        """Releases that found every block alive, with their times. One of those blocks must go unused."""

    def release(self, op: ttl.ReleaseOp, pool: Pool) -> None:
        holds = pool.holds[op.side]
        if op.is_counted:
            if (count := op.tiles // pool.type.block_size) > len(holds):
                raise error(op, f"this releases {plural(count, 'block')}, but the thread holds {len(holds)}")
            for hold in holds[:count]:
                self._end(hold, op)
        elif hold := next((hold for hold in reversed(holds) if hold.is_dead), None):
            if self.explicit is not None and not _is_on_every_path(op, hold.scope):
                self.conditional.add(op.end)
            self._end(hold, op)
        else:
            self.conditional.add(op.end)
            if self._implicit[op.end]:
                self._implicit[op.end] -= 1
            elif len(holds) > len(self._pending[op.end]):
                self._clock += 1
                self._pending[op.end].append((op, self._clock))
            else:
                raise error(op, f"{op.name} has nothing to release: no block of {buffer_name(op)} is held")

    def use(self, hold: Hold, op: Operation) -> Hold:
        if hold.release is not None:
            raise _used_after(hold.release, hold, op)
        hold.last_use = self._clock
        for earlier, (release, time) in enumerate(self._pending.get(hold.end, ())):
            if sum(other.last_use < time for other in hold.pool.holds[hold.side]) <= earlier:
                raise _used_after(release, hold, op)
        return hold

    def died(self, hold: Hold) -> None:
        if hold.release is not None:
            return
        self.dead[hold] = None
        pending = self._pending.get(hold.end, [])
        if found := next((entry for entry in pending if hold.last_use < entry[1]), None):
            pending.remove(found)
            self._end(hold, found[0])

    def release_dead(self, chosen: Callable[[Hold], bool]) -> bool:
        """Releases the chosen dead blocks, and says whether there were any."""
        found = list(filter(chosen, self.dead))
        for hold in found:
            assert hold.acquire is not None
            del self.dead[hold]
            self._implicit[hold.end] += 1
            hold.pool.release(hold, hold.acquire)
        return bool(found)

    def _end(self, hold: Hold, op: ttl.ReleaseOp) -> None:
        self.dead.pop(hold, None)
        hold.pool.release(hold, op)
        if self.explicit is not None:
            self.explicit.add((hold.end, hold.number))


def _is_on_every_path(release: ttl.ReleaseOp, scope: Region | None) -> bool:
    """Whether all that lies between `scope` and the release is branches with such a release in both arms."""
    op: Operation = release
    while op.parent_region() is not scope and (parent := op.parent_op()) is not None:
        found = ([o for o in arm.walk() if isinstance(o, ttl.ReleaseOp)] for arm in parent.regions)
        if not isinstance(parent, scf.IfOp) or not all(release.end in (o.end for o in arm) for arm in found):
            return False
        op = parent
    return True


def _used_after(release: Operation, hold: Hold, op: Operation) -> CompileError:
    if isinstance(op, ttl.TransferWaitOp):
        text = "a block is released while its copy is in flight: ttl.wait must come before the push or pop"
        return error(release, text, note(op, "the copy is waited for here"))
    verb = "pushed" if hold.side == "producer" else "popped"
    text = f"use after release: this block of {buffer_name(op, hold.pool.index)} has been {verb}"
    return error(op, text, note(release, f"{verb} here"))
