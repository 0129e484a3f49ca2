"""What the text of a thread says of its names: where each goes out of use, and which hold copies.

Nothing here knows which block a name stands for. That is found out as the thread runs.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

from xdsl.dialects import scf
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, Region, SSAValue

from ttl_compiler.analysis.program import Thread
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.scf import flows, receivers

End: TypeAlias = tuple[int, ttl.Side]
Name: TypeAlias = SSAValue | End
"""An end of a buffer names its latest block, for a copy that has the buffer as an operand."""


def copy_names(op: ttl.CopyOp) -> list[Name]:
    """The source and the target."""
    sides: list[tuple[SSAValue, ttl.Side]] = [(op.source, "consumer"), (op.target, "producer")]
    return [(v.owner.index, side) if isinstance(v.owner, ttl.BindOp) else v for v, side in sides]


class Names:
    def __init__(self, thread: Thread) -> None:
        self.dead: dict[Operation | Region, list[Name]] = {}
        """The names that nothing reads after an op, or once a region is entered."""
        self.copies: set[SSAValue] = set()
        """The loop arguments and branch results that take a block's contents, and leave its slot behind."""
        self.released = {op.end for op in thread.func.walk() if isinstance(op, ttl.ReleaseOp)}
        """The ends of buffers that have an explicit pop or push."""
        self._exposed: dict[Region, set[Name]] = {}
        self._shared: set[SSAValue] = set()
        self._scan(thread.func.body, set())
        if thread.is_compute:
            self._find_copies(thread)

    def _scan(self, region: Region, live: set[Name]) -> set[Name]:
        """Turns the names that are live after `region` into those that are live at its first op."""
        if not region.blocks:
            return live
        for op in reversed(region.block.ops):
            made = _defined(op)
            dead = [name for name in made if name not in live]
            live.difference_update(made)
            if isinstance(op, scf.IfOp):
                arms = {arm: self._scan(arm, set(live)) for arm in op.regions}
                live.update(*arms.values())
                self.dead |= {arm: list(live - needed) for arm, needed in arms.items()}
            elif isinstance(op, scf.ForOp):
                dead += self._read_first(op.body) - live
                live |= self._read_first(op.body)
                needed = self._scan(op.body, set(live))
                self.dead[op.body] = list({*live, *_blocks(receivers(op))} - needed)
            if isinstance(op, scf.ForOp | scf.YieldOp):
                passed = op.iter_args if isinstance(op, scf.ForOp) else op.operands
                pairs = zip(passed, receivers(op), strict=True)
                self._shared |= {to for value, to in pairs if value in live or passed.count(value) > 1}
            last = [name for name in dict.fromkeys(_read(op)) if name not in live]
            live.update(last)
            if isinstance(op, scf.ForOp):
                # The initial values die as the loop starts, whether or not its body ever runs.
                self.dead[op.body] += last
            if dead or last:
                self.dead[op] = dead + last
        return live

    def _read_first(self, region: Region) -> set[Name]:
        """The names from outside that some path through `region` reads."""
        if region not in self._exposed:
            found: set[Name] = set()
            for scope in region.blocks:
                for op in reversed(scope.ops):
                    found.difference_update(_defined(op))
                    found.update(_read(op), *map(self._read_first, op.regions))
                found.difference_update(scope.args)
            self._exposed[region] = found
        return self._exposed[region]

    def _find_copies(self, thread: Thread) -> None:
        """A waited block keeps its slot under a name only if that always is its one name, in one buffer."""
        onward: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        work: list[tuple[SSAValue, End | None]] = []
        for op in thread.func.walk():
            is_view = isinstance(op, ttl.AttachOp) or op.name == "tensor.extract_slice"
            for value, to in [(op.operands[0], op.results[0])] if is_view else flows(op):
                onward[value].append(to)
            if isinstance(op, ttl.AcquireOp | ttl.ArithmeticOp):
                work.append((op.results[0], op.end if isinstance(op, ttl.AcquireOp) else None))
        origins: dict[SSAValue, set[End | None]] = defaultdict(set)
        while work:
            value, origin = work.pop()
            if origin in (found := origins[value]):
                continue
            found.add(origin)
            work += [(to, origin) for to in onward.get(value, ())]
            is_reserved = all(end and end[1] == "producer" for end in found)
            if not is_reserved and (len(found) > 1 or value in self._shared):
                self.copies.add(value)
                work.append((value, None))


def _blocks(values: Sequence[SSAValue]) -> list[Name]:
    return [value for value in values if isinstance(value.type, TensorType | ttl.TransferType)]


def _read(op: Operation) -> list[Name]:
    if isinstance(op, ttl.PrintOp):
        return []
    return copy_names(op) if isinstance(op, ttl.CopyOp) else _blocks(op.operands)


def _defined(op: Operation) -> list[Name]:
    return [op.block, op.end] if isinstance(op, ttl.AcquireOp) else _blocks(op.results)
