from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import Rewriter

from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scalars import SCALAR_OPS, integer_constant
from ttl_compiler.ir.scf import always_runs
from ttl_compiler.ir.threads import compute_thread, thread_functions
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ttmetal.dialect import AccessorOp, BufferOp, CallOp, is_call
from ttl_compiler.targets.ttmetal.planning.needs import LOWERED

_BARRIER = "noc_async_read_barrier"
_QUERIES = ("get_write_ptr", "get_common_arg_val", "get_absolute_logical_x", "get_absolute_logical_y")


@dataclass(frozen=True)
class SinkFirstBarrier(Pass):
    """Lets the reads before a reader's loop share a barrier with its first iteration, to save a latency.

    read weights                       read weights
    barrier; push weights              scf.for %i {
    scf.for %i {                =>       read x; barrier
      read x; barrier                    scf.if %i is first { push weights }
      push x                             push x
    }                                  }

    Each reserve on the way is the first of its buffer, so none can block. The compute thread must wait for
    the loop's blocks before it reads the earlier ones, so it loses nothing.
    """

    name = "ttkernel-sink-first-barrier"
    needs = THREADS.or_skip, LOWERED.or_skip

    def run(self, module: ModuleOp) -> None:
        compute = compute_thread(module)
        for thread in (t for t in thread_functions(module) if compute and t is not compute):
            ops = list(thread.body.ops)
            before = _until_barrier(ops)
            pushes = list(takewhile(lambda o: is_call(o, "cb_push_back"), ops[len(before) + 1 :]))
            loop = next((o for o in ops[len(before) + 1 + len(pushes) :] if not _is_pure(o)), None)
            if compute and pushes and isinstance(loop, scf.ForOp):
                iteration = _until_barrier(list(loop.body.ops))
                if _may_wait(before, pushes, iteration) and _is_needed_first(compute, iteration, pushes):
                    _sink(ops[len(before)], pushes, loop, list(loop.body.ops)[len(iteration)])


def _until_barrier(ops: Sequence[Operation]) -> list[Operation]:
    return list(takewhile(lambda op: not is_call(op, _BARRIER), ops))


def _is_pure(op: Operation) -> bool:
    return op.name in SCALAR_OPS or isinstance(op, BufferOp | AccessorOp) or is_call(op, *_QUERIES)


def _only_reads(op: Operation) -> bool:
    if isinstance(op, scf.ForOp):
        return all(map(_only_reads, list(op.body.ops)[:-1]))
    return _is_pure(op) or is_call(op, "noc_async_read_page")


def _amounts(ops: Sequence[Operation], name: str) -> list[tuple[int, int]]:
    """The buffer and the tiles of each such call."""
    calls = (op.operands for op in ops if is_call(op, name))
    return sorted((BufferOp.of(cb).index.value.data, integer_constant(tiles) or 0) for cb, tiles in calls)


def _may_wait(
    before: Sequence[Operation], pushes: Sequence[Operation], iteration: Sequence[Operation]
) -> bool:
    buffers = [index for index, _ in _amounts([*before, *iteration], "cb_reserve_back")]
    return (
        all(_only_reads(op) or is_call(op, "cb_reserve_back") for op in (*before, *iteration))
        and _amounts(before, "cb_reserve_back") == _amounts(pushes, "cb_push_back")
        and len(buffers) == len(set(buffers))
    )


def _is_needed_first(
    compute: func.FuncOp, iteration: Sequence[Operation], pushes: Sequence[Operation]
) -> bool:
    early, late = (
        {index for index, _ in found}
        for found in (_amounts(pushes, "cb_push_back"), _amounts(iteration, "cb_reserve_back"))
    )
    for call in (op for op in compute.walk() if isinstance(op, CallOp)):
        indices = {BufferOp.of(buffer).index.value.data for buffer in call.buffers}
        if is_call(call, "cb_wait_front"):
            late -= indices
        elif call.function.unit and indices & early:
            return not late
    return False


def _sink(barrier: Operation, pushes: Sequence[Operation], loop: scf.ForOp, later: Operation) -> None:
    def when(builder: Builder, condition: Operation, ops: Sequence[Operation]) -> None:
        body = Block([*(op.clone() for op in ops), scf.YieldOp()])
        builder.add(scf.IfOp(builder.value(condition), [], Region(body)))

    when(Builder.after(later), arith.CmpiOp(loop.body.block.args[0], loop.lb, "eq"), pushes)
    if not always_runs(loop):
        when(Builder.before(loop), arith.CmpiOp(loop.lb, loop.ub, "sge"), [barrier, *pushes])
    for op in (barrier, *pushes):
        Rewriter.erase_op(op)
