"""Finds the sums of products in a compute thread. Each can stay in L0C until it is complete."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import element_shape
from ttl_compiler.ir.scf import bodies, handing_over, handover_index, receivers
from ttl_compiler.targets.ascendc.dialect import PART


class Operand(NamedTuple):
    value: SSAValue
    is_transposed: bool = False

    @staticmethod
    def of(value: SSAValue, is_transposed: bool = False) -> Operand:
        if isinstance(value.owner, ttl.TransposeOp):
            return Operand.of(value.owner.input, not is_transposed)
        return Operand(value, is_transposed)

    @property
    def buffer(self) -> int:
        """-1 unless it is a waited block."""
        return self.value.owner.buffer if isinstance(self.value.owner, ttl.WaitOp) else -1


class Term(NamedTuple):
    """With no `lhs` it is a bias: ones times row 0 of `rhs`."""

    at: Operation
    lhs: Operand | None
    rhs: Operand

    @property
    def operands(self) -> list[Operand]:
        return [self.lhs, self.rhs] if self.lhs else [self.rhs]


@dataclass(frozen=True, eq=False)
class Sum:
    root: OpResult
    terms: list[Term]
    first: Operation
    """Beside the root's op: the earliest that is a term or holds one."""
    is_held: bool
    """Its operands come once each from the vector core, so it keeps its place in L0C while others pass."""


def is_zero(value: SSAValue) -> bool:
    return isinstance(value.owner, ttl.FillOp) and value.owner.value.value.data == 0


def find_sums(compute: func.FuncOp, direct: Container[int]) -> list[Sum]:
    """Every matmul is a term of one. The cube reads the blocks of the `direct` buffers from their tensors."""
    sums: list[Sum] = []
    taken: set[Operation] = set()
    held: set[Operation] = set()
    for root in _results(compute.body.block):
        terms = None if root.op in taken else terms_of(root, direct)
        if not terms or taken.intersection(term.at for term in terms):
            continue
        span = _span(root.op, terms)
        inside = {inner for op in span for inner in op.walk()}
        products = [op for op in inside if isinstance(op, ttl.MatmulOp)]
        is_direct = all(operand.buffer in direct for term in terms for operand in term.operands)
        is_held = not is_direct and (len(products) > 1 or products[0] not in span)
        *entries, rows, columns = element_shape(root)
        if is_held and (inside & held or math.prod(entries) > 1 or max(rows, columns) > PART):
            continue
        held |= inside if is_held else set()
        taken.update(term.at for term in terms)
        sums.append(Sum(root, terms, span[0], is_held))
    return sums[::-1]


def terms_of(root: SSAValue, direct: Container[int], given: SSAValue | None = None) -> list[Term] | None:
    """The terms, if `root` is `given` plus the sum of all those that are executed, and one is a product."""
    terms: list[Term] = []
    edges: Counter[SSAValue] = Counter()
    work: list[tuple[SSAValue, Operation | None]] = [(root, None)]
    loops: set[tuple[Operation | None, int]] = set()
    while work:
        value, user = work.pop()
        op = value.owner
        if value is given or is_zero(value):
            continue
        if user and isinstance(user, ttl.BinaryOp) and (bias := _bias(value)) and bias.buffer in direct:
            terms.append(Term(user, None, bias))
            continue
        edges[value] += user is not None
        if edges[value] > 1:
            continue
        if isinstance(op, ttl.MatmulOp):
            terms.append(Term(op, Operand.of(op.lhs), Operand.of(op.rhs, op.transpose_rhs is not None)))
        elif isinstance(op, ttl.BINARY["add"]):
            work += ((operand, op) for operand in op.operands)
        elif isinstance(op, scf.ForOp | scf.IfOp) and isinstance(value, OpResult):
            for giver in handing_over(op) if all(region.blocks for region in op.regions) else ():
                work.append((giver.operands[handover_index(giver, receivers(giver)[value.index])], giver))
            if isinstance(op, scf.ForOp):
                loops.add((op, value.index + 1))
                edges[op.body.block.args[value.index + 1]] += 0
        elif not isinstance(value, BlockArgument) or (value.block.parent_op(), value.index) not in loops:
            return None
    for value, count in edges.items():
        users, home = [use.operation for use in value.uses], value.owner
        if value is not root and (
            count != len(users) or not _once(users, home if isinstance(home, Block) else home.parent)
        ):
            return None
    return terms if any(term.lhs for term in terms) else None


def _bias(value: SSAValue) -> Operand | None:
    is_row = (
        isinstance(op := value.owner, ttl.BroadcastOp) and op.axes == (0,) and len(ttl.shape_of(value)) == 2
    )
    return Operand(value.owner.operands[0]) if is_row and isinstance(value.owner, Operation) else None


def _once(users: Sequence[Operation], scope: Block | None) -> bool:
    """Whether every path through `scope` meets just one of them, once."""
    holders = {scope and scope.find_ancestor_op_in_block(user) for user in users}
    if len(holders) != 1 or len(users) == 1:
        return holders == {*users} != set()
    branch = holders.pop()
    return (
        isinstance(branch, scf.IfOp)
        and len(bodies(branch)) == 2
        and all(_once([user for user in users if arm.is_ancestor(user)], arm) for arm in bodies(branch))
    )


def _results(body: Block) -> Iterator[OpResult]:
    """The last first, and those of a loop or a branch before those inside it."""
    for op in reversed(body.ops):
        yield from op.results
        for inner in bodies(op):
            yield from _results(inner)


def _span(last: Operation, terms: Sequence[Term]) -> list[Operation]:
    assert last.parent is not None
    left, span = {last.parent.find_ancestor_op_in_block(term.at) for term in terms}, [last]
    while (left := left - {span[-1]}) and span[-1].prev_op:
        span.append(span[-1].prev_op)
    return span[::-1]
