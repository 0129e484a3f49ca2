from collections import Counter
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.threads import compute_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import ONE_NAME, THREADS
from ttl_compiler.targets.ttmetal.limits import chip_for
from ttl_compiler.targets.ttmetal.planning.needs import CARRIED
from ttl_compiler.targets.ttmetal.planning.placement import Placement
from ttl_compiler.targets.ttmetal.planning.precision import ONE_ROUNDING, Precision
from ttl_compiler.targets.ttmetal.rewrites.scratch import Scratch, pop_after_last_use, store


@dataclass(frozen=True)
class PlaceValues(Pass):
    """Moves arithmetic to the store that needs it, and puts what cannot move in a buffer.

    Afterwards every expression stands just before its one store.

    %e = ttl.exp %x                        %r = ttl.cb_reserve %exp_cb
    %s = ttl.reduce %e                     ttl.store (ttl.exp %x), %r
    %o = ttl.cb_reserve %out       =>      ttl.cb_push %exp_cb
    ttl.store %s, %o                       %e = ttl.cb_wait %exp_cb
                                           %o = ttl.cb_reserve %out
                                           ttl.store (ttl.reduce %e), %o
                                           ttl.cb_pop %exp_cb

    A value gets a buffer if an op must read it from one, if several expressions share it, if it is
    used in a deeper loop, or if a block that it reads is popped too early. A pop moves later where
    that spares a buffer and cannot hold up another thread.

    The buffer of a bf16 value is f32, and is read through `ttl.typecast {unrounded}`, unless the value has
    no more bits than bf16, is only stored, or room is short on `chip` and no user magnifies the rounding.
    """

    name = "ttl-place-values"
    needs = THREADS.or_skip, ONE_NAME.or_run, CARRIED
    optimize: bool = True
    chip: str | None = None
    fast_math: bool = False

    def run(self, module: ModuleOp) -> None:
        if (thread := compute_thread(module)) is None:
            return
        ops = [o for o in thread.walk() if isinstance(o, ttl.ArithmeticOp | ttl.StoreOp)]
        plan = Placement.of(thread, fuse_reductions=self.optimize)
        scratch = Scratch(module, thread)
        precision = Precision(thread, fast_math=self.fast_math)
        buffered = (o.results[0] for o in ops if o in plan.buffered)
        used = [value for value in buffered if precision.needed(value) > ONE_ROUNDING]
        scratch.choose_types(used, precision, chip_for(module, self.chip))
        for pop, anchor in reversed(plan.delays):
            pop.detach()
            Rewriter.insert_op(pop, InsertPoint.after(anchor))
        homes = Counter(moved for expression in plan.expressions.values() for moved in expression)
        waits: list[ttl.WaitOp] = []
        for anchor in ops:
            if isinstance(anchor, ttl.ArithmeticOp) and anchor in plan.buffered:
                waits.append(_buffer(anchor, scratch))
            _gather(anchor, plan.expressions.get(anchor, []), homes)
        for left in reversed(ops):
            if isinstance(left, ttl.ArithmeticOp) and homes[left] != 1 and left not in plan.buffered:
                Rewriter.erase_op(left, safe_erase=False)
        scratch.restore_types()
        pop_after_last_use(thread, waits)


def _buffer(op: ttl.ArithmeticOp, scratch: Scratch) -> ttl.WaitOp:
    role = op.kind if isinstance(op, ttl.ReduceOp) else op.name.rpartition(".")[2]
    buffer = scratch.bind(op.result, op, role)
    block = Builder.before(op).value(ttl.ReserveOp(buffer))
    wait = ttl.WaitOp(buffer)
    op.result.replace_all_uses_with(wait.block)
    after = Builder.after(op)
    store(after, op.result, block)
    after.add(ttl.PushOp(buffer))
    return after.add(wait)


def _gather(anchor: Operation, expression: list[ttl.ArithmeticOp], homes: Counter[ttl.ArithmeticOp]) -> None:
    """Moves the ops of `expression` before `anchor`, or copies those that other anchors need too."""
    copies: dict[SSAValue, SSAValue] = {}
    for op in reversed(expression):
        if homes[op] > 1:
            op = op.clone(copies)
        else:
            op.detach()
            _remap(op, copies)
        Builder.before(anchor).add(op)
    _remap(anchor, copies)


def _remap(op: Operation, copies: dict[SSAValue, SSAValue]) -> None:
    if not copies.keys().isdisjoint(op.operands):
        op.operands = [copies.get(operand, operand) for operand in op.operands]
