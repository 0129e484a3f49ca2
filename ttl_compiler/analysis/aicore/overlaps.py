"""Which tensors one core may write twice in the same place. Two such copies need a barrier between them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from xdsl import ir
from xdsl.dialects import func, scf
from xdsl.ir import SSAValue

from ttl_compiler.analysis.scalars import SCALAR_OPS, Number, UndefinedError, evaluate
from ttl_compiler.dialects import ttl

_BUDGET = 100_000
"""Ops and tiles looked at before giving up, which only costs barriers."""


class _UndecidedError(Exception):
    pass


def rewritten_tensors(
    functions: Sequence[func.FuncOp], tensor_of: Mapping[SSAValue, int], grid: tuple[int, int]
) -> set[int]:
    """Runs the scalar ops of every core to list the tiles that it writes."""
    writes = [
        op for function in functions for op in function.walk() if isinstance(op, ttl.CopyOp) and op.is_write
    ]
    views = [op.slice for op in writes if op.slice]
    written = [tensor_of[view.tensor] for view in views]
    if all(isinstance(view, ttl.FlatSliceOp) for view in views):
        return {
            tensor
            for tensor, view in zip(written, views, strict=True)
            if written.count(tensor) > 1 or not _advances(view)
        }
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
        return set(written)
    return found


def _advances(view: ttl.TensorSliceOp | ttl.FlatSliceOp) -> bool:
    """Whether a flat slice is the tile of this trip of the one loop round it."""
    loop, offset = view.parent_op(), view.operands[1].owner
    if not isinstance(loop, scf.ForOp) or not isinstance(loop.parent_op(), func.FuncOp):
        return False
    if isinstance(offset, ir.Block) or offset.name != "arith.addi":
        return False
    start, done = offset.operands
    count = view.operands[2].owner
    is_tile = not isinstance(count, ir.Block) and count.name == "arith.minsi" and loop.step in count.operands
    return is_tile and isinstance(start.owner, ttl.CoreSpanOp) and done is loop.body.block.args[0]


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
