from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ttl_compiler.analysis.footprints import are_apart, spans
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.movement import couples_cores
from ttl_compiler.ir.threads import tensor_indices, thread_functions
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS

_MOST_IN_FLIGHT = 64


@dataclass(frozen=True)
class SinkCopyWaits(Pass):
    """Starts copies before waiting for earlier ones, so that their latencies overlap.

    Only where copies name their blocks. A wait moves down to the next release, loop, branch, signpost,
    pipe or single element, or to a copy that touches the same memory.
    No other thread can see a copy before a release.

    %a = ttl.copy ..                  %a = ttl.copy ..
    ttl.wait %a                =>     %b = ttl.copy ..
    %b = ttl.copy ..                  ttl.wait %a
    ttl.wait %b                       ttl.wait %b
    """

    name = "ttl-sink-copy-waits"
    needs = (THREADS.or_skip,)

    def run(self, module: ModuleOp) -> None:
        for thread in thread_functions(module):
            # Two arguments may be one tensor.
            tensors = dict[SSAValue, int](zip(thread.args, tensor_indices(thread), strict=False))
            for body in thread.walk_blocks():
                _sink(body, tensors)


def _sink(body: Block, tensors: Mapping[SSAValue, int]) -> None:
    pending: list[tuple[ttl.TransferWaitOp, ttl.CopyOp]] = []
    for op in list(body.ops):
        if (
            isinstance(op, ttl.TransferWaitOp)
            and isinstance(copy := op.transfer.owner, ttl.CopyOp)
            and not copy.pipe
        ):
            pending.append((op, copy))
        elif pending and (len(pending) >= _MOST_IN_FLIGHT or _stops(op, [c for _, c in pending], tensors)):
            for wait, _ in pending:
                wait.detach()
                Rewriter.insert_op(wait, InsertPoint.before(op))
            pending.clear()


def _stops(op: Operation, copies: list[ttl.CopyOp], tensors: Mapping[SSAValue, int]) -> bool:
    if couples_cores(op) or isinstance(op, ttl.ElementOp | ttl.IotaOp):
        return True
    if isinstance(op, ttl.CopyOp):
        return any(_conflict(earlier, op, tensors) for earlier in copies)
    return bool(op.regions) or op.next_op is None or isinstance(op, ttl.ReleaseOp | ttl.SignpostOp)


def _conflict(first: ttl.CopyOp, second: ttl.CopyOp, tensors: Mapping[SSAValue, int]) -> bool:
    if any(isinstance(end.type, ttl.BufferType) for end in (*first.operands, *second.operands)):
        return True
    if first.target in second.operands or first.source is second.target:
        return True
    a, b = first.slice, second.slice
    if a is None or b is None or tensors[a.tensor] != tensors[b.tensor]:
        return False
    return (first.is_write or second.is_write) and not are_apart(spans(first), spans(second))
