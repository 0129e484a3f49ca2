from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler._xdsl.internals import set_type
from ttl_compiler.analysis.program import Program, unproven
from ttl_compiler.dialects import ttl
from ttl_compiler.integers import ceil_div
from ttl_compiler.ir.folding import erase_unused
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import RELEASED, RESOLVE_FIRST, THREADS
from ttl_compiler.passes.rewrites.buffers import set_block_counts
from ttl_compiler.passes.rewrites.nests import NestCopier
from ttl_compiler.targets.ascendc.chips import ascend_chip
from ttl_compiler.targets.ascendc.planning.streams import CONSTANTS, Stream, Widening, plan_widenings


@dataclass(frozen=True)
class WidenBlocks(Pass):
    """Make one block of N that a loop takes one after the other, for one copy and one vector call.

    for %i = 0 to 100 {                     for %part = 0 to 13 {
      %b = ttl.cb_reserve : <[1, 1]>   =>     %b = ttl.cb_reserve : <[1, 8]>
      ttl.copy x[0, %i], %b                   ttl.copy x[0, min(8 * %part, 92)], %b
    }                                       }

    All loops that the buffers connect change together. Each must take one block of a buffer a trip, do only
    elementwise arithmetic, and copy blocks that lie side by side. Where N does not divide the trips, the last
    block overlaps the one before. It leaves alone a kernel that updates a tensor in place or writes one from
    two threads. No buffer holds fewer tiles than before, so the waits keep an order in which all succeed.
    """

    name = "ttl-widen-blocks"
    needs = THREADS.or_skip, RESOLVE_FIRST, RELEASED

    chip: str | None = None

    def run(self, module: ModuleOp) -> None:
        if not thread_functions(module) or unproven(module) or (program := Program.of(module)).flat:
            return
        for plan in list(plan_widenings(program, ascend_chip(self.chip).ub_bytes)):
            for op in module.walk():
                if isinstance(op, ttl.BindOp) and op.index in plan.depths:
                    ring = op.cb.type
                    set_type(
                        op.cb, ttl.BufferType.of(_wider(ring.shape, plan), ring.element, ring.block_count)
                    )
            set_block_counts(module, plan.depths)
            for stream in plan.streams:
                _rewrite(stream, plan)


def _wider(shape: tuple[int, ...], plan: Widening) -> list[int]:
    return [size * plan.factor if axis == plan.axis else size for axis, size in enumerate(shape, -len(shape))]


def _rewrite(stream: Stream, plan: Widening) -> None:
    copier = NestCopier(stream.nest)
    build, (*outer, count) = copier.build, copier.counts
    if plan.run:
        trips = build.calculate(build.calculate(count, "/", plan.run), "*", ceil_div(plan.run, plan.factor))
    else:
        trips = build.calculate(count, "ceil/", plan.factor)
    with ExitStack() as loops:
        numbers: list[SSAValue] = [loops.enter_context(build.loop(0, each, 1, "i")) for each in outer]
        first = build.calculate(loops.enter_context(build.loop(0, trips, 1, "part")), "*", plan.factor)
        if any(each % plan.factor for each in stream.counts.values()):
            first = build.calculate(first, "min", build.calculate(count, "-", plan.factor))
        values: dict[SSAValue, SSAValue] = {}
        given = dict.fromkeys(value.owner for op in stream.body.ops for value in op.operands)
        constants = [op for op in given if isinstance(op, CONSTANTS) and op.parent is not stream.body]
        made: list[Operation] = [build.add(op.clone(values)) for op in constants]
        made += copier.iteration([*numbers, first], values).values()
    for result in (result for op in made for result in op.results if isinstance(result.type, TensorType)):
        old = ttl.tensor_type(result)
        set_type(result, TensorType(old.element_type, _wider(old.get_shape(), plan), old.encoding))
    holder = copier.root.parent_op()
    assert holder is not None
    Rewriter.erase_op(copier.root)
    erase_unused(holder)
