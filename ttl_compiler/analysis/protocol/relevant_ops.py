"""The ops of a thread that bear on its protocol: those that touch blocks, and what steers them."""

from collections.abc import Container, Sequence

from xdsl import ir
from xdsl.dialects import scf
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.movement import couples_cores
from ttl_compiler.dialects.ttl.pipes import Pipe


class RelevantOps:
    def __init__(self, life: Lifetimes, copies: Container[ttl.CopyOp], timed: bool) -> None:
        self.copies = copies
        """Those whose places in their tensors must be worked out."""
        self.timed = timed
        """Whether the trace must say when those start and end."""
        self.values: set[SSAValue] = set()
        """The scalars that must be worked out."""
        self.pipes: dict[Pipe, int] = {}
        """A number for each that the thread uses."""
        self._thread = thread = life.uses.func
        self._ops: set[Operation] = set()
        self._work: list[SSAValue] = []
        for op in thread.body.block.walk():
            if isinstance(op, ttl.SyncOp | ttl.AssertOp) or life.uses.used_by(op) or op in life.missing:
                self._keep(op)
            if couples_cores(op):
                self._keep(op)
                self.pipes |= (
                    {op.pipe: len(self.pipes)}
                    if isinstance(op, ttl.CopyOp) and op.pipe and op.pipe not in self.pipes
                    else {}
                )
                self._work += op.operands if isinstance(op, ttl.TransferWaitOp) else ()
        while self._work:
            if (value := self._work.pop()) not in self.values:
                self.values.add(value)
                self._trace_back(value)
        regions = [region for op in self._ops for region in op.regions]
        self.steps: dict[ir.Block, list[Operation]] = {
            scope: [op for op in scope.ops if op in self._ops or isinstance(op, scf.YieldOp)]
            for region in (thread.body, *regions)
            for scope in region.blocks
        }

    def _keep(self, op: Operation | None) -> None:
        while op is not None and op is not self._thread and op not in self._ops:
            self._ops.add(op)
            if isinstance(op, scf.ForOp):
                self._work += (op.lb, op.ub, op.step)
            elif isinstance(op, scf.IfOp | ttl.AssertOp):
                self._work.append(op.operands[0])
            elif isinstance(op, ttl.CopyOp) and op in self.copies and (view := op.slice):
                self._work += places(view)
            elif isinstance(op, ttl.ElementOp):
                self._work += op.indices
            op = op.parent_op()

    def _trace_back(self, value: SSAValue) -> None:
        if isinstance(value, BlockArgument):
            loop = value.block.parent_op()
            if isinstance(loop, scf.ForOp) and value.index:
                self._work += (loop.iter_args[value.index - 1], *_yielded(loop, value.index - 1))
        elif isinstance(value, OpResult):
            self._keep(op := value.op)
            if isinstance(op, scf.ForOp):
                self._work.append(op.body.block.args[value.index + 1])
            elif not isinstance(op, ttl.CopyOp | ttl.ElementOp):
                self._work += _yielded(op, value.index) if isinstance(op, scf.IfOp) else op.operands


def places(view: ttl.SliceOp) -> Sequence[SSAValue]:
    """What a trace notes of a slice. It does not follow a strided one."""
    return () if isinstance(view, ttl.StridedSliceOp) else view.operands[1:]


def _yielded(op: Operation, index: int) -> list[SSAValue]:
    return [end.operands[index] for region in op.regions if (end := region.block.last_op)]
