"""Starts copies before waiting for earlier ones, so that their latencies overlap."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.hints import isa

from ttl_compiler.analysis.program import thread_functions
from ttl_compiler.dialects import ttl
from ttl_compiler.passes._tensix.ops import constant_of

_MOST_IN_FLIGHT = 64
_DEEPEST_SUM = 6
_Slice = ttl.TensorSliceOp | ttl.FlatSliceOp


@dataclass(frozen=True)
class SinkCopyWaits(ModulePass):
    """Starts copies before waiting for earlier ones, so that their latencies overlap.

    Needs every copy to name its block. A wait moves down to the next release, loop, branch or signpost,
    or to a copy that touches the same memory. No other thread can see a copy before a release.

    %a = ttl.copy ..                  %a = ttl.copy ..
    ttl.wait %a                =>     %b = ttl.copy ..
    %b = ttl.copy ..                  ttl.wait %a
    ttl.wait %b                       ttl.wait %b
    """

    name = "ttl-sink-copy-waits"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for thread in thread_functions(op):
            # Two arguments may be one tensor.
            indices = thread.attributes.get("ttl.crta_indices")
            tensors: dict[SSAValue, Attribute] = (
                dict(zip(thread.args, indices, strict=False)) if isa(indices, ArrayAttr) else {}
            )
            for block in thread.walk_blocks():
                _sink(block, tensors)


def _sink(block: Block, tensors: Mapping[SSAValue, Attribute]) -> None:
    pending: list[tuple[ttl.TransferWaitOp, ttl.CopyOp]] = []
    for op in list(block.ops):
        if isinstance(op, ttl.TransferWaitOp) and isinstance(copy := op.transfer.owner, ttl.CopyOp):
            pending.append((op, copy))
        elif pending and (len(pending) >= _MOST_IN_FLIGHT or _stops(op, [c for _, c in pending], tensors)):
            for wait, _ in pending:
                wait.detach()
                Rewriter.insert_op(wait, InsertPoint.before(op))
            pending.clear()


def _stops(op: Operation, copies: list[ttl.CopyOp], tensors: Mapping[SSAValue, Attribute]) -> bool:
    if isinstance(op, ttl.CopyOp):
        return any(_conflict(earlier, op, tensors) for earlier in copies)
    return bool(op.regions) or op.next_op is None or isinstance(op, ttl.ReleaseOp | ttl.SignpostOp)


def _conflict(first: ttl.CopyOp, second: ttl.CopyOp, tensors: Mapping[SSAValue, Attribute]) -> bool:
    def overlap(a: SSAValue, b: SSAValue) -> bool:
        if isinstance(a.type, ttl.BufferType) or isinstance(b.type, ttl.BufferType) or a is b:
            return True
        x, y = a.owner, b.owner
        if not isinstance(x, _Slice) or not isinstance(y, _Slice) or tensors[x.tensor] != tensors[y.tensor]:
            return False
        return not (isinstance(x, ttl.TensorSliceOp) and isinstance(y, ttl.TensorSliceOp) and _apart(x, y))

    return overlap(first.target, second.source) or any(overlap(end, second.target) for end in first.operands)


def _apart(first: ttl.TensorSliceOp, second: ttl.TensorSliceOp) -> bool:
    """Whether on some axis their starts differ by a constant that keeps them apart."""
    for a, b, a_size, b_size in zip(first.indices, second.indices, first.extent, second.extent, strict=True):
        (a_base, a_start), (b_base, b_start) = _split(a), _split(b)
        if a_base == b_base and not -b_size < b_start - a_start < a_size:
            return True
    return False


def _split(index: SSAValue, depth: int = _DEEPEST_SUM) -> tuple[Hashable, int]:
    """`index` as a term and a constant. Equal terms have equal values."""
    op = index.owner
    if (number := constant_of(index)) is not None:
        return None, number
    if isinstance(op, arith.AddiOp | arith.MuliOp) and depth:
        (left, a), (right, b) = _split(op.lhs, depth - 1), _split(op.rhs, depth - 1)
        if isinstance(op, arith.AddiOp):
            return ("+", left, right) if left and right else left or right, a + b
        if left is None or right is None:
            term, factor = (right, a) if left is None else (left, b)
            return term and ("*", term, factor), a * b
    return index, 0
