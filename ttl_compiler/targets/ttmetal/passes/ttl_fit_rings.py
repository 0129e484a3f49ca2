from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.blocks import BlockName, End
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol import Protocol
from ttl_compiler.analysis.protocol.events import UnprovenError, events_of
from ttl_compiler.analysis.protocol.messages import deadlock
from ttl_compiler.analysis.protocol.rings import RingWalk
from ttl_compiler.analysis.protocol.slices import contended_tensors
from ttl_compiler.analysis.window_choice import choose_plans
from ttl_compiler.analysis.windows import Group, find_groups
from ttl_compiler.diagnostics import remark
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.names import buffer_name
from ttl_compiler.ir.threads import is_compute, thread_functions
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import RESOLVE_FIRST, THREADS
from ttl_compiler.passes.rewrites import private_copies as copies
from ttl_compiler.passes.rewrites.buffers import free_indices, set_block_counts
from ttl_compiler.passes.rewrites.releases import explicit_lifetimes
from ttl_compiler.passes.rewrites.store_forwarding import is_carried
from ttl_compiler.passes.rewrites.windows import apply_plan, forget_plans
from ttl_compiler.targets.ttmetal.chips import TensixChip
from ttl_compiler.targets.ttmetal.limits import check_tensix, chip_for, free_bytes
from ttl_compiler.targets.ttmetal.rewrites.unrolling import remove_unreached, unroll_step

_MOST_EXTRA_BLOCKS = 64
_MOST_UNROLLING_STEPS = 8
_MOST_CARRIED = 8
"""Names that may each get a buffer. More share one queue."""


@dataclass(frozen=True)
class FitRings(Pass):
    """Fit every buffer to a Tensix ring: blocks leave in order, and no window crosses the ring's end.

    It grows a ring where that is enough, within half of the free L1, unless `grow=false`. Otherwise the
    block that is in the way gets a private copy. Where a full buffer orders the copies of a tensor, credits
    keep that order. Each change is explained in a remark. Last, it proves again that the program finishes.

        %cb = ttl.bind_cb {block_count = 3}             %cb = ttl.bind_cb {block_count = 4}
        scf.for ... {                               =>  scf.for ... {
          %a = ttl.cb_wait %cb {num_tiles = 2}            %a = ttl.cb_wait %cb {num_tiles = 2}
    """

    name = "ttl-fit-rings"
    needs = THREADS, RESOLVE_FIRST

    chip: str | None = None
    grow: bool = True

    def run(self, module: ModuleOp) -> None:
        chip = chip_for(module, self.chip)
        for thread in filter(is_compute, thread_functions(module)):
            for acquire in (o for o in thread.walk() if isinstance(o, ttl.AcquireOp)):
                acquire.wraps = None  # The compute engine makes its own addresses.
        unrolled, credited = Counter[End](), set[int]()
        while not _Round(module, chip, self.grow, unrolled, credited).is_done():
            pass
        check_tensix(Program.of(module), chip)


class _Round:
    """Looks at the program afresh, and mends the first kind of thing that is wrong."""

    def __init__(
        self, module: ModuleOp, chip: TensixChip, grow: bool, unrolled: Counter[End], credited: set[int]
    ) -> None:
        self.module, self.unrolled, self.credited = module, unrolled, credited
        self.program, self.lives = explicit_lifetimes(module, credited)
        self.groups = [group for life in self.lives for group in find_groups(life)]
        # The other half is left for the buffers that lowering adds.
        self.room = free_bytes(self.program, chip) // 2 if grow else 0

    def is_done(self) -> bool:
        if pooled := [group for group in self.groups if not group.is_fifo]:
            plans = choose_plans(self.program, self.lives, pooled)
            for plan in plans.values():
                apply_plan(plan)
            if not plans and not self._pruned(pooled):
                self._make_fifo([group for group in pooled if group.end == pooled[0].end])
            return False
        try:
            protocol = Protocol(self.program, self.lives)
            if protocol.finishes_alone and (found := protocol.deadlock()):
                raise deadlock(self.program, found)
        except UnprovenError:
            protocol = None
        return all(self._fits(index, protocol) for index in sorted({group.end[0] for group in self.groups}))

    def _pruned(self, groups: list[Group]) -> bool:
        """Removes a region of the groups that no core enters: nothing has checked what it holds."""
        try:
            protocol = Protocol(self.program, self.lives)
        except UnprovenError:
            return False
        if not protocol.finishes_alone:
            protocol.raise_thread_faults()
        reached = {event.op for kind in protocol.kinds for trace in kind for event in events_of(trace)}
        calls = (call for group in groups for call in group.calls if isinstance(call, ttl.AcquireOp))
        region = next((call.parent_region() for call in calls if call not in reached), None)
        if region is not None:
            remove_unreached(region)
        return region is not None

    def _make_fifo(self, groups: list[Group]) -> None:
        """For blocks that the program releases in an order that a FIFO cannot follow."""
        first = groups[0]
        index, side = first.end
        ring = self.program.buffers[index].type
        queues = [group.plans[-1] for group in groups if group.plans]
        if side == "producer":
            self._queue_reserved(groups)
        elif (
            len(queues) == len(groups)
            and 0 < (lag := max(plan.lag for plan in queues)) <= self.room // ring.block_bytes
        ):
            # The FIFO holds at most `lag` slots more than the program does, so this cannot deadlock.
            self._grow(
                first,
                ring.block_count + lag,
                "a block is released before an older one, which a FIFO cannot do",
            )
            for plan in queues:
                apply_plan(plan)
        else:
            self._set_aside(groups)

    def _set_aside(self, groups: list[Group]) -> None:
        """For the waited blocks that hold up a FIFO."""
        first, uses = groups[0], groups[0].life.uses
        kept = {block: group for group in groups for block in group.outliving or group.overlapping}
        reason = "it stays in use while later blocks come and go"
        carried = next(filter(copies.is_passed_on, kept), None)
        if copies.carries_transfers(uses, first.end):
            reason = f"its block of {buffer_name(first.ops[0], first.end[0])} would hold up later ones"
            remark(first.ops[0], f"a transfer is waited for before it is carried, because {reason}")
            self._keep_order(first)
            copies.finish_carried_transfers(uses)
            forget_plans(uses.func, first.end)
        elif carried and not is_compute(uses.func):
            self._carry_aside(kept[carried], carried, reason)
        else:
            self._copy(first, list(kept), reason)

    def _fits(self, index: int, protocol: Protocol | None) -> bool:
        """Whether no window of a buffer crosses its ring's end. If one does, a step is taken against that."""
        ring = self.program.buffers[index].type
        groups = [group for group in self.groups if group.end[0] == index and not _wraps(group)]
        traces = [trace for kind in protocol.kinds for trace in kind] if protocol else []
        walks = {end: RingWalk(traces, end) for end in dict.fromkeys(group.end for group in groups)}
        crossing = {call for walk in walks.values() for call in walk.crossings(ring.block_count)}
        groups = [group for group in groups if protocol is None or crossing.intersection(group.calls)]
        if not groups:
            return True
        reason = "a window would cross the ring's end"
        extra = min(self.room // ring.block_bytes, _MOST_EXTRA_BLOCKS) if protocol else 0
        depths = range(ring.block_count + 1, ring.block_count + extra + 1)
        depth = next((n for n in depths if not any(walk.crossings(n) for walk in walks.values())), None)
        first = min(groups, key=lambda group: is_compute(group.life.uses.func))
        groups = [group for group in groups if group.end == first.end]
        if depth is not None:
            self._grow(first, depth, reason)
        elif not is_compute(first.life.uses.func):
            remark(
                first.ops[0],
                f"blocks of {buffer_name(first.ops[0], index)} are addressed modulo the ring, "
                f"because {reason}",
            )
            for group in groups:
                copies.wrap_addresses(group)
        elif first.end[1] == "consumer":
            self._copy(first, [block for group in groups for block in group.overlapping], reason)
        elif any(is_carried(block) for block in first.life.uses.blocks if block.end == first.end):
            self._queue(first, reason)
        else:
            self._keep_order(first)
            remark(
                first.ops[0],
                f"blocks of {buffer_name(first.ops[0], index)} are made in private copies and stored late, "
                f"because {reason}",
            )
            for group in groups:
                copies.store_late(group)
        return False

    def _grow(self, group: Group, depth: int, reason: str) -> None:
        index = group.end[0]
        before = self.program.buffers[index].type.block_count
        remark(
            group.ops[0],
            f"{buffer_name(group.ops[0], index)} grows from {before} to {depth} blocks, because {reason}",
        )
        self._keep_order(group)
        set_block_counts(self.module, {index: depth})

    def _copy(self, group: Group, blocks: Sequence[BlockName], reason: str) -> None:
        thread = group.life.uses.func
        self._keep_order(group)
        forget_plans(thread, group.end)
        indices = free_indices(self.module)
        for block in blocks:
            remark(
                block.acquire,
                f"this block of {buffer_name(block.acquire)} gets a private copy, because {reason}",
            )
            if is_compute(thread):
                copies.snapshot(block)
            else:
                copies.move_aside(block, next(indices))

    def _carry_aside(self, group: Group, block: BlockName, reason: str) -> None:
        if sum(name.is_carried and name.end == group.end for name in group.life.uses.blocks) > _MOST_CARRIED:
            self._queue(group, reason)
            return
        remark(
            block.acquire,
            f"this block of {buffer_name(block.acquire)} is carried in a private copy, because {reason}",
        )
        self._keep_order(group)
        copies.carry_aside(group, free_indices(self.module))
        forget_plans(group.life.uses.func, group.end)

    def _keep_order(self, group: Group) -> None:
        """Before a step that lets the producer run further ahead."""
        if contended_tensors(self.program):
            from ttl_compiler.passes.rewrites.credits import keep_order

            keep_order(self.program, {group.end[0]}, self.credited)

    def _queue(self, group: Group, reason: str) -> None:
        from ttl_compiler.passes.rewrites.aliases import move_to_queues

        move_to_queues(self.program, self.lives, group.life.uses.func, {group.end}, reason, self.credited)

    def _queue_reserved(self, groups: list[Group]) -> None:
        """A consumer gets blocks in reserve order, so a producer's later blocks must queue somewhere."""
        group = groups[0]
        if reordered := next((group for group in groups if group.is_reordered), None):
            self._queue(reordered, "a loop or a branch changes their order")
            return
        self.unrolled[group.end] += 1
        is_hopeless = self.unrolled[group.end] > _MOST_UNROLLING_STEPS
        if is_hopeless or group.divergence is None or not unroll_step(group.divergence, group.ops[0].parent):
            self._queue(group, "later ones queue behind this one on too many paths")
        elif self.unrolled[group.end] == 1:
            reason = f"blocks of {buffer_name(group.ops[0], group.end[0])} queue behind this one"
            remark(group.ops[0], f"control flow is unrolled, because {reason}")


def _wraps(group: Group) -> bool:
    """Whether it has the form that `copies.wrap_addresses` gives."""
    return all(
        call.wraps is not None
        if isinstance(call, ttl.AcquireOp)
        else call.tiles <= call.buffer_type.block_size
        for call in group.calls
    )
