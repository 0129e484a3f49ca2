from __future__ import annotations

from dataclasses import dataclass, replace

from xdsl.dialects import func
from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, StringAttr, UnitAttr, i64
from xdsl.ir import Block, Region
from xdsl.traits import IsTerminator

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.naming import tensor_names
from ttl_compiler.analysis.program import Program
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL
from ttl_compiler.dialects.ttl.types import ELEMENT_TYPES, type_of
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.folding import FoldingBuilder, erase_unused
from ttl_compiler.ir.threads import make_thread, thread_functions
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import RELEASED, RESOLVE_FIRST, THREADS
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.lowering.fusion import MismatchError, fuse
from ttl_compiler.targets.ascendc.planning.queues import pushed_out_of_order, route_of


@dataclass(frozen=True)
class MergeThreads(Pass):
    """Merge the threads into one function, in which no acquire ever has to wait.

    for { reserve x; copy; push x }        for { reserve x; copy; push x
    for { wait x; reserve y; ... }    =>         wait x; reserve y; ...
    for { wait y; copy; pop y }                  wait y; copy; pop y }

    Where the threads have no common shape, the compute thread stays as it is and the others become
    tasks. After each release it calls `ascendc.move_data`, which runs them until they would block. That
    is one of the orders in which the threads could have run, so a program without deadlock finds every
    block and slot that it asks for.
    """

    name = "ttl-merge-threads"
    needs = THREADS.or_skip, RESOLVE_FIRST, RELEASED

    def run(self, module: ModuleOp) -> None:
        if not thread_functions(module):
            return
        program = Program.of(module)
        lives = {thread.func: Lifetimes.of(thread.func) for thread in program.threads}
        routes = {index: route_of(buffer) for index, buffer in program.buffers.items()}
        for bind in module.walk():
            if isinstance(bind, ttl.BindOp):
                bind.attributes[ascendc.ROUTE] = StringAttr(routes[bind.index])
        shared = {
            index
            for index, buffer in program.buffers.items()
            if routes[index] != "local" and EXTERNAL not in buffer.bind.attributes
        }
        _declare_arguments(program)
        if any(pushed_out_of_order(f, life) & shared for f, life in lives.items()) or not _fuse(
            program, lives, shared
        ):
            _make_tasks(program, shared)


def _declare_arguments(program: Program) -> None:
    build, tensors = FoldingBuilder.before(program.threads[0].func), [*program.tensors]
    for op in program.module.walk():
        if isinstance(op, ascendc.CubeTensorOp):
            index = op.index.value.data
            tensors[index] = replace(tensors[index], access="read" if op.written is None else "write")
    program = replace(program, tensors=tuple(tensors))
    for name, spec in zip(tensor_names(program), program.tensors, strict=True):
        shape, element = DenseArrayBase.from_list(i64, type_of(spec).get_shape()), ELEMENT_TYPES[spec.dtype]
        access = StringAttr(spec.access or "none")
        build.make(ascendc.ArgumentOp, member=StringAttr(name), shape=shape, element=element, access=access)


def _fuse(program: Program, lives: dict[func.FuncOp, Lifetimes], shared: set[int]) -> bool:
    types = {t.tensor_of(argument): argument.type for t in program.threads for argument in t.func.args}
    indices = sorted(types)
    body = Block(arg_types=[types[index] for index in indices])
    try:
        fuse(program, lives, shared, body, dict(zip(indices, body.args, strict=True)))
    except MismatchError:
        return False
    erase_unused(_add_kernel(program, body, indices))
    for thread in program.threads:
        program.module.body.block.erase_op(thread.func)
    return True


def _add_kernel(program: Program, body: Block, tensors: list[int]) -> func.FuncOp:
    source = next((thread for thread in program.threads if thread.is_compute), program.threads[0]).func
    body.add_op(func.ReturnOp())
    kernel = func.FuncOp("kernel", ([argument.type for argument in body.args], []), Region(body))
    make_thread(kernel, None, tensors)
    return Builder.at_end(program.module.body.block, source).add(kernel)


def _make_tasks(program: Program, shared: set[int]) -> None:
    computes = [thread.func for thread in program.threads if thread.is_compute]
    kernel = computes[0] if computes else _add_kernel(program, Block(), [])
    for thread in program.threads:
        assert thread.kind is not None
        make_thread(thread.func, None, thread.tensors)
        thread.func.sym_name = StringAttr("kernel" if thread.is_compute else thread.kind.name.lower())
        if not thread.is_compute:
            thread.func.attributes[ascendc.TASK] = UnitAttr()
    released = True
    for op in list(kernel.body.walk()):
        if isinstance(op, ttl.ReleaseOp):
            released = released or (op.buffer in shared and op.tiles > 0)
        elif released and (isinstance(op, ttl.AcquireOp) or op.regions or op.has_trait(IsTerminator)):
            Builder.before(op).add(ascendc.MoveDataOp())
            released = False
