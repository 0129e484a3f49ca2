"""Plans which intermediates share a buffer."""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from xdsl.dialects import func, scf
from xdsl.ir import Block, SSAValue

from ttl_compiler.ir.scalars import integer_constant
from ttl_compiler.targets.ttmetal.dialect import BufferOp, CallOp, is_call
from ttl_compiler.tensors import tile_bytes

_LARGEST_GROUP = 1024
_BRIEF_LIFE = 8
"""In values that begin meanwhile."""
_GAINS = {"cb_reserve_back": 0, "cb_push_back": 1, "cb_wait_front": 0, "cb_pop_front": -1}


@dataclass(eq=False)
class Intermediate:
    """The buffer of one intermediate. It is empty before `start` and after `end`, which number ops."""

    buffer: BufferOp
    block: int
    """Tiles in one block."""
    calls: list[CallOp] = field(default_factory=list[CallOp])
    start: int = 0
    pushed: int = 0
    end: int = 0

    @property
    def depth(self) -> int:
        return self.buffer.tiles.value.data // self.block

    @property
    def kind(self) -> Hashable:
        return self.buffer.format, self.depth

    @property
    def is_plain(self) -> bool:
        """Whether it is written once, at the level where it is popped."""
        reserves = [call for call in self.calls if is_call(call, "cb_reserve_back")]
        return len(reserves) == 1 and reserves[0].parent is self.calls[-1].parent


@dataclass
class Group:
    """Values that lie one after another in one block."""

    members: list[Intermediate]

    @property
    def block(self) -> int:
        return sum(member.block for member in self.members)

    @property
    def end(self) -> int:
        return max(member.end for member in self.members)


@dataclass
class SharedBuffer:
    """A real buffer, and the groups that use it in turn."""

    block: int
    groups: list[Group]
    end: int

    @property
    def depth(self) -> int:
        return self.groups[0].members[0].depth

    @property
    def bytes(self) -> int:
        return self.block * self.depth * tile_bytes(self.groups[0].members[0].buffer.format[0])


def intermediates(thread: func.FuncOp) -> list[Intermediate]:
    """The intermediates, in the order in which they begin."""
    declared: dict[SSAValue, Intermediate] = {}
    for number, op in enumerate(thread.walk()):
        if isinstance(op, BufferOp) and op.scratch is not None:
            declared[op.cb] = Intermediate(op, op.scratch.value.data)
        elif isinstance(op, CallOp):
            for member in {declared[value] for value in op.operands if value in declared}:
                member.calls.append(op)
                member.start, member.end = member.start or number, number
                if is_call(op, "cb_push_back"):
                    member.pushed = number
    found = (member for member in declared.values() if member.calls and _is_emptied(member))
    return sorted(found, key=lambda member: member.start)


def _is_emptied(member: Intermediate) -> bool:
    """Whether it moves whole blocks, and every path pops as many as it pushes, in each iteration too."""
    gains: Counter[Block] = Counter()
    for call in member.calls:
        if is_call(call, *_GAINS):
            if integer_constant(call.operands[1]) != member.block or call.parent is None:
                return False
            gains[call.parent] += _GAINS[call.function.name]
    while inner := [block for block, gain in gains.items() if gain]:
        branch = max(inner, key=_depth).parent_op()
        if not isinstance(branch, scf.IfOp) or branch.parent is None:
            return False
        first, second = (gains.pop(r.block, 0) if r.blocks else 0 for r in branch.regions)
        if first != second:
            return False
        gains[branch.parent] += first
    return True


def _depth(body: Block | None) -> int:
    return 1 + _depth(body.parent_block()) if body else 0


def plans(members: list[Intermediate]) -> Iterator[list[SharedBuffer]]:
    """Ways to house `members`, from the plainest code to the fewest buffers."""
    yield _allocate(_grouped(members, 1), pad=False)
    size = 1
    while size < 2 * len(members) and size <= _LARGEST_GROUP:
        yield _allocate(_grouped(members, size), pad=True)
        size *= 2


def _grouped(members: list[Intermediate], size: int) -> list[Group]:
    groups: list[Group] = []
    growing: dict[Hashable, Group] = {}
    starts = [member.start for member in members]
    for number, member in enumerate(members):
        # A group lasts as long as its last value, so brief ones keep to themselves.
        is_brief = bisect(starts, member.end) - number <= _BRIEF_LIFE
        key = (member.kind, member.calls[-1].parent, is_brief) if size > 1 and member.is_plain else member
        group = growing.get(key)
        if group and len(group.members) < size and group.members[-1].pushed < member.start:
            group.members.append(member)
        else:
            groups.append(Group([member]))
            growing[key] = groups[-1]
    return groups


def _allocate(groups: list[Group], *, pad: bool) -> list[SharedBuffer]:
    homes: dict[Hashable, list[SharedBuffer]] = {}
    for group in groups:
        first, block = group.members[0], group.block
        peers = homes.setdefault(first.kind if pad else (first.kind, block), [])
        free = [home for home in peers if home.end < first.start]
        # The smallest that holds the group, or else the one that has to grow least.
        home = min(free, key=lambda home: (home.block < block, abs(home.block - block)), default=None)
        if home is None:
            peers.append(SharedBuffer(block, [group], group.end))
        else:
            home.block, home.end = max(home.block, block), group.end
            home.groups.append(group)
    return [home for peers in homes.values() for home in peers]
