"""Which tensors one core may write twice in the same place. Two such copies need a barrier between them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from xdsl import ir
from xdsl.dialects import func, scf
from xdsl.ir import SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.ir.scalars import SCALAR_OPS, Number, UndefinedError, constant, evaluate

_BUDGET = 100_000
"""Ops and tiles looked at before giving up, which only costs barriers."""
_DEEPEST = 12


class _UndecidedError(Exception):
    pass


def rewritten_tensors(
    functions: Sequence[func.FuncOp], tensor_of: Mapping[SSAValue, int], grid: tuple[int, int]
) -> set[int]:
    """Where the indices do not show it at a glance, runs every core's scalar ops to list its tiles."""
    sites: dict[int, list[ttl.CopyOp]] = {}
    for op in (op for function in functions for op in function.walk()):
        if isinstance(op, ttl.CopyOp) and op.is_write and op.slice:
            sites.setdefault(tensor_of[op.slice.tensor], []).append(op)
    doubtful = {tensor for tensor, writes in sites.items() if len(writes) > 1 or not _advances(writes[0])}
    writes = [write for tensor in doubtful for write in sites[tensor]]
    if not writes or any(isinstance(write.slice, ttl.FlatSliceOp) for write in writes):
        return doubtful
    runner = _Runner(writes)
    found: set[int] = set()
    try:
        for core in itertools.product(*map(range, grid)):
            seen: set[tuple[int, ...]] = set()
            for function in functions:
                for tensor, tile in runner.run(function.body.block, core):
                    if (key := (tensor_of[tensor], *tile)) in seen:
                        found.add(key[0])
                    seen.add(key)
    except (_UndecidedError, UndefinedError, KeyError):
        return doubtful
    return found


def _advances(write: ttl.CopyOp) -> bool:
    """Whether each loop round `write` moves it by at least its own size along some axis."""
    view, op = write.slice, write.parent_op()
    assert view is not None
    is_flat = isinstance(view, ttl.FlatSliceOp)
    axes = (
        [(view.offset, ttl.shape_of(write.source)[0])]
        if is_flat
        else [*zip(view.indices, view.extent, strict=True)]
    )
    while op is not None:
        if isinstance(op, scf.ForOp):
            step = constant(op.step) or 1
            if not any(abs(_slope(start, op, _DEEPEST) or 0) * step >= size for start, size in axes):
                return False
        op = op.parent_op()
    return True


def _slope(value: SSAValue, loop: scf.ForOp, depth: int) -> Number | None:
    """How `value` changes with the counter of `loop`, if it is linear in that and ignores inner loops."""
    op, body = value.owner, loop.body.block
    if not body.is_ancestor(op):
        return 0
    if not isinstance(op, ir.Operation) or depth == 0:
        return 1 if value is body.args[0] else None
    if op.name not in SCALAR_OPS:
        return 0 if isinstance(op, ttl.CoreXOp | ttl.CoreYOp) else None
    slopes = [slope for operand in op.operands if (slope := _slope(operand, loop, depth - 1)) is not None]
    if len(slopes) < len(op.operands):
        return None
    if not any(slopes) or op.name in ("arith.addi", "arith.index_cast"):
        return sum(slopes)
    factors = [factor for operand in op.operands if (factor := constant(operand)) is not None]
    return sum(slopes) * factors[0] if op.name == "arith.muli" and factors else None


class _Runner:
    """Runs only the ops that the places of `writes` depend on."""

    def __init__(self, writes: Sequence[ttl.CopyOp]) -> None:
        self._values: dict[SSAValue, Number] = {}
        self._left = _BUDGET
        needed: set[ir.Operation] = set()
        work: list[ir.Operation | None] = [*writes]
        while work:
            op = work.pop()
            if op is None or op in needed or isinstance(op, func.FuncOp):
                continue
            needed.add(op)
            work.append(op.parent_op())
            work += [block.last_op for region in op.regions for block in region.blocks]
            work += [value.op for value in op.operands if isinstance(value, ir.OpResult)]
        blocks = {op.parent for op in needed if op.parent}
        self._ops = {block: [op for op in block.ops if op in needed] for block in blocks}

    def run(self, block: ir.Block, core: tuple[int, ...]) -> Iterator[tuple[SSAValue, tuple[int, ...]]]:
        values = self._values
        for op in self._ops.get(block, ()):
            self._spend()
            if op.name in SCALAR_OPS:
                values[op.results[0]] = evaluate(op, [values[operand] for operand in op.operands])
            elif isinstance(op, ttl.CoreXOp | ttl.CoreYOp):
                values[op.result] = core[isinstance(op, ttl.CoreYOp)]
            elif (
                isinstance(op, ttl.CopyOp) and op.is_write and isinstance(view := op.slice, ttl.TensorSliceOp)
            ):
                starts = [int(values[index]) for index in view.indices]
                for tile in itertools.product(
                    *(range(s, s + n) for s, n in zip(starts, view.extent, strict=True))
                ):
                    self._spend()
                    yield view.tensor, tile
            elif isinstance(op, scf.IfOp):
                if arm := op.regions[not values[op.cond]].first_block:
                    yield from self.run(arm, core)
                    self._assign(op.results, arm.last_op.operands if arm.last_op else ())
            elif isinstance(op, scf.ForOp):
                body = op.body.block
                counter, *carried = body.args
                self._assign(carried, op.iter_args)
                for values[counter] in range(*(int(values[bound]) for bound in (op.lb, op.ub, op.step))):
                    yield from self.run(body, core)
                    self._assign(carried, body.last_op.operands if body.last_op else ())
                self._assign(op.results, carried)

    def _spend(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise _UndecidedError

    def _assign(self, names: Sequence[SSAValue], given: Sequence[SSAValue]) -> None:
        pairs = zip(names, given, strict=True)
        self._values.update({name: self._values[value] for name, value in pairs if value in self._values})
