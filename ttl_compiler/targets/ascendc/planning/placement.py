"""Decides which computed values are kept in UB, and which are worked out strip by strip where they are used.

A value is kept when its operands' blocks are gone before its last use, when a loop carries it, when an op
needs all of it at once, or when keeping it saves computing it twice.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cache, cached_property

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from ttl_compiler.analysis.blocks import BlockName
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL
from ttl_compiler.dialects.ttl.types import element_shape
from ttl_compiler.formats import DType
from ttl_compiler.ir.scf import bodies
from ttl_compiler.ir.threads import is_compute
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.planning.calls import Area, View
from ttl_compiler.targets.ascendc.planning.precision import inexact_values, is_only_stored, sensitive_values

_LEAST_ROWS = 2
_FREE_TO_REPEAT = (ttl.FillOp, ttl.SplatOp)
_ARE_COPIES = (ttl.SnapshotOp, ttl.TransposeOp, ttl.RearrangeOp, ttl.TypecastOp, ttl.FillOp)


class Savings(Flag):
    """What is given up to save memory."""

    NONE = 0
    RECOMPUTE = auto()
    """A value is kept only where it could not be computed again."""
    NARROW = auto()
    """A kept value has its own 16-bit type wherever that loses nothing, at the cost of casts."""
    ROUND = auto()
    """A kept bf16 value is rounded to bf16, where nothing magnifies that."""
    CUT = auto()
    """A strip may be part of its rows, and a kept value may lie in the workspace."""


@dataclass(eq=False)
class Evaluation:
    """Computes `value` into `target`, just before `anchor`."""

    anchor: Operation
    value: SSAValue
    target: View
    accumulate: bool = False
    ops: list[ttl.ArithmeticOp] = field(default_factory=list[ttl.ArithmeticOp])
    """What it computes on the way, in order."""
    leaves: dict[SSAValue, bool] = field(default_factory=dict[SSAValue, bool])
    """The blocks and kept values that it reads, and whether it reads beyond the rows that it writes."""


def matrix_shape(value: SSAValue) -> tuple[int, int, int]:
    """A block as it lies in UB: entries of row-major matrices. A flat block is one row."""
    shape = element_shape(value)
    if not isinstance(ttl.tensor_type(value).element_type, ttl.TileType):
        return 1, 1, math.prod(shape)
    return math.prod(shape[:-2]), shape[-2], shape[-1]


def computed_as(value: SSAValue) -> DType:
    """The vector unit has no unsigned arithmetic, and the signed one gives the same bits."""
    return "i32" if (dtype := ttl.dtype_of(value)) == "u32" else dtype


def inputs(op: ttl.ArithmeticOp) -> list[tuple[SSAValue, bool]]:
    """The blocks that `op` reads, and whether one strip of its result needs more than the same rows."""
    if isinstance(op, ttl.MatmulOp):
        return [(op.lhs, False), (op.rhs, True)]
    if isinstance(op, ttl.BroadcastOp):
        return [(op.input, op.axes != (len(ttl.shape_of(op.input)) - 1,))]
    if isinstance(op, ttl.ReduceOp | ttl.TransposeOp | ttl.RearrangeOp):
        return [(op.input, not isinstance(op, ttl.ReduceOp))]
    return [(operand, False) for operand in op.operands if isinstance(operand.type, TensorType)]


def sums_rows(op: object) -> bool:
    """Whether `op` is a reduction whose result is complete only after the last strip."""
    return isinstance(op, ttl.ReduceOp) and 0 in op.axes


def pop_deadlines(function: func.FuncOp, ops: Sequence[Operation]) -> dict[ttl.PopOp, Operation]:
    """The op before which each pop has to take effect, because something may then need the slot."""
    is_thread = is_compute(function)
    deadlines: dict[ttl.PopOp, Operation] = {}
    pending: dict[int, list[ttl.PopOp]] = {}
    for op in ops:
        if isinstance(op, ttl.AcquireOp) and _is_handed_over(op):
            # The cube's results share one ring, whose slots go back in order and must not all be held.
            for buffer, pops in [*pending.items()]:
                is_next = isinstance(op, ttl.WaitOp) and buffer != op.buffer
                if _is_handed_over(pops[0]) and (is_next or len(pops) >= pops[0].buffer_type.block_count):
                    deadlines |= dict.fromkeys(pending.pop(buffer), op)
        elif isinstance(op, ttl.PopOp):
            pending.setdefault(op.buffer, []).append(op)
        elif isinstance(op, ttl.ReserveOp) and not is_thread:
            deadlines |= dict.fromkeys(pending.pop(op.buffer, ()), op)
        elif (
            isinstance(op, ascendc.MoveDataOp)
            or (is_thread and isinstance(op, ttl.AcquireOp))
            or op.regions
            or op.has_trait(IsTerminator)
        ):
            deadlines |= {pop: op for pops in pending.values() for pop in pops}
            pending.clear()
    return deadlines


def _is_handed_over(op: ttl.SyncOp) -> bool:
    return isinstance(bind := op.cb.owner, ttl.BindOp) and EXTERNAL in bind.attributes


def _heads(ops: Sequence[Operation]) -> set[SSAValue]:
    """The values of which only row 0 is ever read."""
    heads: set[SSAValue] = set()

    def reads_head(user: Operation) -> bool:
        if isinstance(user, ttl.BroadcastOp):
            return len(ttl.shape_of(user.input)) == 2 and 0 in user.axes
        return isinstance(user, ttl.ElementwiseOp | ttl.TypecastOp) and user.result in heads

    for op in reversed(ops):
        is_candidate = isinstance(op, ttl.ElementwiseOp | ttl.TypecastOp) or sums_rows(op)
        if is_candidate and all(reads_head(use.operation) for use in op.results[0].uses):
            heads.add(op.results[0])
    return heads


class Placement:
    """The evaluations of one function, in order, and the areas that hold its kept values."""

    def __init__(
        self,
        life: Lifetimes,
        savings: Savings,
        tile_length: int | None,
        in_workspace: Collection[int],
        *,
        fast_math: bool,
    ) -> None:
        function = life.uses.func
        self.fast_math, self.may_cut, self._in_workspace = fast_math, Savings.CUT in savings, in_workspace
        self.homes: dict[SSAValue, Area] = {}
        self.rounded: list[SSAValue] = []
        """The values that lose bits in their homes."""
        self.evaluations: list[Evaluation] = []
        self._life, self._savings, self._tile_length = life, savings, tile_length
        self._ops = list(function.body.walk())
        self._start = {op: number for number, op in enumerate(self._ops)}
        self._end: dict[Operation, int] = {}
        for op in reversed(self._ops):
            last = [block.last_op for block in bodies(op) if block.last_op]
            self._end[op] = max((self._end[inner] for inner in last), default=self._start[op])
        self._carried_buffers = {block.buffer for block in life.uses.blocks if block.is_carried}
        self._first_store = cache(_first_store)
        self._heads = _heads(self._ops)
        self._deadlines = pop_deadlines(function, self._ops)
        self._keep_expiring()
        self._keep_shared()
        for op in self._ops:
            self._evaluate_at(op)
        self._update_in_place()
        if not self.may_cut:
            self._overwrite_dying()

    def view_of(self, value: SSAValue) -> View:
        """Where a block or a kept value lies."""
        return self.homes[value].view if value in self.homes else View(value, computed_as(value))

    def is_far(self, view: View) -> bool:
        """Whether it lies in the workspace."""
        if isinstance(view.base, Area):
            return view.base.in_workspace
        return (block := self._life.block_of(view.base)) is not None and block.buffer in self._in_workspace

    def shape(self, value: SSAValue) -> tuple[int, int, int]:
        """The part of `matrix_shape` that is computed, at the tile length that was asked for."""
        entries, rows, columns = matrix_shape(value)
        return entries, _LEAST_ROWS if value in self._heads else rows, self._tile_length or columns

    def delays(self) -> dict[ttl.PopOp, Operation]:
        """For each pop that has to wait for an evaluation, that evaluation's anchor."""
        reads: dict[Operation, list[BlockName]] = defaultdict(list)
        for evaluation in self.evaluations:
            reads[evaluation.anchor] += filter(None, map(self._life.block_of, evaluation.leaves))
        delays: dict[ttl.PopOp, Operation] = {}
        pending: list[ttl.PopOp] = []
        for op in self._ops:
            popped = {block for pop in pending for block in self._life.ends(pop)}
            buffers = {b.buffer for b in reads.get(op, ()) if b in popped or self._has_aliases(b)}
            delays |= {pop: op for pop in pending if pop.buffer in buffers}
            pending = [pop for pop in pending if self._deadlines[pop] is not op]
            if isinstance(op, ttl.PopOp):
                pending.append(op)
        return delays

    def position(self, op: Operation) -> int:
        return self._start[op]

    def spans(self) -> dict[Area, tuple[int, int]]:
        """The first and last position at which each area is in use."""
        spans: dict[Area, tuple[int, int]] = {}
        for value, area in self.homes.items():
            if isinstance(owner := value.owner, scf.ForOp | scf.IfOp):
                spans[area] = self._start[owner], self._end[owner]
        for evaluation in self.evaluations:
            here = self._start[evaluation.anchor]
            for base in (evaluation.target.base, *(self.homes.get(leaf) for leaf in evaluation.leaves)):
                if isinstance(base, Area):
                    first, last = spans.get(base, (here, here))
                    spans[base] = first, max(last, self._reach(evaluation.anchor, first)[0])
        return spans

    def _inputs(self, op: ttl.ArithmeticOp) -> list[tuple[SSAValue, bool]]:
        """Part of a row of a product needs the whole row of its left side."""
        is_cut = self.may_cut and isinstance(op, ttl.MatmulOp)
        return [(value, whole or is_cut) for value, whole in inputs(op)]

    def _is_value(self, value: SSAValue) -> bool:
        return isinstance(value.type, TensorType) and self._life.block_of(value) is None

    def _reach(self, user: Operation, since: int) -> tuple[int, bool]:
        """Until when `user` may run again without passing the position `since`, and whether in a loop."""
        last, repeats = self._start[user], False
        while (parent := user.parent_op()) and self._start.get(parent, -1) > since:
            user, last, repeats = parent, self._end[parent], repeats or isinstance(parent, scf.ForOp)
        return last, repeats

    def _new_home(self, value: SSAValue, role: str) -> Area:
        dtype = computed_as(value)
        if dtype in ("f32", "i32", "u8") or (isinstance(value.owner, Operation) and is_only_stored(value)):
            is_narrow = True
        elif value not in self._inexact:
            is_narrow = Savings.NARROW in self._savings or isinstance(value.owner, _ARE_COPIES)
        elif is_narrow := Savings.ROUND in self._savings and dtype == "bf16" and value not in self._sensitive:
            self.rounded.append(value)
        return Area(role, dtype if is_narrow else "f32", math.prod(self.shape(value)))

    @cached_property
    def _inexact(self) -> set[SSAValue]:
        return inexact_values(self._ops)

    @cached_property
    def _sensitive(self) -> set[SSAValue]:
        return sensitive_values(self._ops)

    def _keep(self, op: ttl.ArithmeticOp) -> None:
        self.homes[op.result] = self._new_home(op.result, f"kept_{op.name.rpartition('.')[2]}")

    def _has_aliases(self, block: BlockName) -> bool:
        """A carried block may be popped under another name, so any pop of its buffer counts as its own."""
        return block.buffer in self._carried_buffers

    def _keep_expiring(self) -> None:
        pops: dict[BlockName | int, list[int]] = defaultdict(list)
        for pop, deadline in self._deadlines.items():
            for key in (pop.buffer, *self._life.ends(pop)):
                pops[key].append(self._start[deadline])
        expiry: dict[SSAValue, float] = {}

        def valid_until(value: SSAValue, now: int) -> float:
            if (block := self._life.block_of(value)) is None:
                return expiry.get(value, math.inf)
            ends = pops[block.buffer if self._has_aliases(block) else block]
            return ends[later] if (later := bisect_right(ends, now)) < len(ends) else math.inf

        for op in self._ops:
            if isinstance(op, ttl.ArithmeticOp):
                now = self._start[op]
                until = min((valid_until(value, now) for value, _ in inputs(op)), default=math.inf)
                is_total = sums_rows(op) or (self.may_cut and isinstance(op, ttl.ReduceOp))
                if is_total or any(self._needs_kept(op, use.operation, until) for use in op.result.uses):
                    self._keep(op)
                else:
                    expiry[op.result] = until

    def _needs_kept(self, op: ttl.ArithmeticOp, user: Operation, until: float) -> bool:
        if isinstance(user, ttl.ArithmeticOp) and (op.result, True) in self._inputs(user):
            return True
        if isinstance(op, _FREE_TO_REPEAT):
            return False
        last, repeats = self._reach(user, self._start[op])
        is_carried = isinstance(user, scf.YieldOp) and isinstance(user.parent_op(), scf.ForOp)
        return last > until or is_carried or (repeats and Savings.RECOMPUTE not in self._savings)

    def _keep_shared(self) -> None:
        """Also forgets values that nothing stores."""
        readers: dict[SSAValue, set[object]] = defaultdict(set)
        for op in reversed(self._ops):
            if not isinstance(op, ttl.ArithmeticOp):
                for number, value in enumerate(op.operands):
                    readers[value].add((op, number))
                continue
            found = readers[op.result]
            if not found:
                self.homes.pop(op.result, None)
                continue
            if (
                len(found) > 1
                and Savings.RECOMPUTE not in self._savings
                and not isinstance(op, _FREE_TO_REPEAT)
            ):
                self._keep(op)
            # One reader more than one is as good as any number.
            mine: list[object] = [op] if op.result in self.homes else list(found)[:2]
            for value, _ in inputs(op):
                readers[value].update(mine)

    def _evaluate_at(self, op: Operation) -> None:
        if isinstance(op, ttl.ArithmeticOp) and op.result in self.homes:
            self._add(op, op.result, self.homes[op.result].view)
        elif isinstance(op, ttl.StoreOp):
            accumulate = op.accumulate is not None and self._first_store(op.block.owner) is not op
            self._add(op, op.value, self.view_of(op.block)).accumulate = accumulate
        elif isinstance(op, scf.IfOp):
            for result in filter(self._is_value, op.results):
                self.homes[result] = self._new_home(result, "chosen")
        elif isinstance(op, scf.ForOp):
            for first, carried, result in zip(op.iter_args, op.body.block.args[1:], op.results, strict=True):
                if self._is_value(result):
                    self.homes[carried] = self.homes[result] = self._new_home(carried, "carried")
                    self._add(op, first, self.homes[result].view)
        elif isinstance(op, scf.YieldOp):
            self._evaluate_yield(op)

    def _evaluate_yield(self, op: scf.YieldOp) -> None:
        """All results change at once, so one that another is made from is set aside first."""
        parent = op.parent_op()
        assert parent is not None
        moves = [(value, result) for value, result in zip(op.operands, parent.results, strict=True)]
        moves = [
            (v, result)
            for v, result in moves
            if self._is_value(v) and self.homes.get(v) != self.homes[result]
        ]
        overwritten = {self.homes[result] for _, result in moves}
        aside: dict[SSAValue, SSAValue] = {}
        for value, _ in moves:
            if self.homes.get(value) in overwritten and value not in aside:
                aside[value] = stand_in = ttl.FillOp(0, value.type).result
                self.homes[stand_in] = self._new_home(value, "previous")
                self._add(op, value, self.homes[stand_in].view)
        for value, result in moves:
            self._add(op, aside.get(value, value), self.homes[result].view)

    def _add(self, anchor: Operation, value: SSAValue, target: View) -> Evaluation:
        evaluation = Evaluation(anchor, value, target)
        seen: set[ttl.ArithmeticOp] = set()
        work = [(value, False)]
        while work:
            needed, whole = work.pop()
            op = needed.owner
            if not isinstance(op, ttl.ArithmeticOp) or (needed in self.homes and op is not anchor):
                evaluation.leaves[needed] = whole or evaluation.leaves.get(needed, False)
            elif op not in seen:
                seen.add(op)
                work += self._inputs(op)
        evaluation.ops = sorted(seen, key=self._start.__getitem__)
        self.evaluations.append(evaluation)
        return evaluation

    def _update_in_place(self) -> None:
        """Lets a carried value's successor overwrite it, where nothing reads the old one afterwards."""
        last_reader = {leaf: evaluation for evaluation in self.evaluations for leaf in evaluation.leaves}
        makers = {e.value: e for e in self.evaluations if e.anchor is e.value.owner}
        needless: set[Evaluation] = set()
        for copy in self.evaluations:
            loop, maker = copy.anchor.parent_op(), makers.get(copy.value)
            if not isinstance(copy.anchor, scf.YieldOp) or not isinstance(loop, scf.ForOp) or maker is None:
                continue
            old = next((arg for arg in loop.body.block.args if self.homes.get(arg) is copy.target.base), None)
            if old is None or maker.anchor.parent_op() is not loop or maker.leaves.get(old):
                continue
            if self._start[last_reader.get(old, maker).anchor] <= self._start[maker.anchor]:
                self.homes[copy.value], maker.target = self.homes[old], copy.target
                needless.add(copy)
                del makers[copy.value]
        self.evaluations = [evaluation for evaluation in self.evaluations if evaluation not in needless]

    def _overwrite_dying(self) -> None:
        """Lets a kept value take the home of one of its shape that it is the last to read, strip by strip."""
        last_reader = {leaf: evaluation for evaluation in self.evaluations for leaf in evaluation.leaves}
        owners = Counter(self.homes.values())
        own = {value for value, home in self.homes.items() if owners[home] == 1}
        for maker in self.evaluations:
            if maker.anchor is not maker.value.owner or maker.value not in own or sums_rows(maker.anchor):
                continue
            for old, whole in maker.leaves.items():
                is_beside = (
                    isinstance(old.owner, ttl.ArithmeticOp) and old.owner.parent is maker.anchor.parent
                )
                if whole or old not in own or not is_beside or last_reader[old] is not maker:
                    continue
                if (home := self.homes[old]).dtype == maker.target.dtype and self.shape(old) == self.shape(
                    maker.value
                ):
                    self.homes[maker.value], maker.target = home, home.view
                    break


def needs_zeros(reserve: ttl.ReserveOp) -> bool:
    """Whether an accumulating store might be the first that a block gets. It then starts as zeros."""
    users = [use.operation for use in reserve.block.uses]
    may_add = any(not isinstance(user, ttl.StoreOp) or user.accumulate is not None for user in users)
    return may_add and _first_store(reserve) is None


def _first_store(reserve: object) -> ttl.StoreOp | None:
    """The store that always runs once after a reserve, before any other use of its block."""
    if not isinstance(reserve, ttl.ReserveOp):
        return None
    users = {use.operation for use in reserve.block.uses}
    enclosing: set[Operation] = set()
    for user in users:
        while user.parent is not reserve.parent and (parent := user.parent_op()):
            user = parent
        enclosing.add(user)
    op = reserve.next_op if enclosing else None
    while op is not None and op not in enclosing:
        op = op.next_op
    return op if isinstance(op, ttl.StoreOp) else None
