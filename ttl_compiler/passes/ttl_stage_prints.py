from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import NAME
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.threads import is_compute, thread_functions
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.rewrites.buffers import free_indices


@dataclass(frozen=True)
class StagePrints(Pass):
    """Put each printed tile in a buffer of its own, which is where a target can print it from.

    ttl.print_tile %v    =>    ttl.store %v, (ttl.cb_reserve %printed)
                               ttl.cb_push %printed
                               ttl.print_tile (ttl.cb_wait %printed)
                               ttl.cb_pop %printed

    tt-lang's `ttl.dprint` becomes a `ttl.printf` of its text. It holds no block, so it shows only a waited
    block that is used later in the same scope. Any other is left for `ttl-drop-prints`.
    """

    name = "ttl-stage-prints"

    def run(self, module: ModuleOp) -> None:
        for thread in thread_functions(module):
            for op in [op for op in thread.walk() if isinstance(op, ttl.PrintOp)]:
                _convert(op)
            if prints := [op for op in thread.walk() if isinstance(op, ttl.PrintTileOp)]:
                _stage(thread, [op for op in prints if not _staged(op)], free_indices(module))


def staged_buffer(op: ttl.PrintTileOp) -> int:
    """The index of the buffer whose only block `op` prints."""
    if (wait := _staged(op)) is None:
        raise error(op, f"this block is not in a buffer of its own: run {StagePrints.name} first")
    return wait.buffer


def _staged(op: ttl.PrintTileOp) -> ttl.WaitOp | None:
    wait = op.block.owner
    is_own = isinstance(wait, ttl.WaitOp) and any(
        isinstance(use.operation, ttl.PushOp) for use in wait.cb.uses
    )
    return wait if isinstance(wait, ttl.WaitOp) and is_own and wait.buffer_type.block_count == 1 else None


def _convert(op: ttl.PrintOp) -> None:
    build = Builder.before(op)
    if line := op.line():
        build.add(line)
    if op.mode.data == "tile" and op.arguments and _is_held(op.arguments[0], op):
        build.add(ttl.PrintTileOp(op.arguments[0]))
    elif not line or op.mode.data not in ("scalar", "cb"):
        return
    Rewriter.erase_op(op)


def _is_held(block: SSAValue, op: Operation) -> bool:
    source = block.owner.block.owner if isinstance(block.owner, ttl.AttachOp) else block.owner
    users = {use.operation for use in block.uses if not isinstance(use.operation, ttl.PrintOp)}
    later = op.next_op
    while later is not None and later not in users:
        later = later.next_op
    return isinstance(source, ttl.WaitOp) and later is not None


def _stage(thread: func.FuncOp, prints: list[ttl.PrintTileOp], indices: Iterator[int]) -> None:
    buffers: dict[ttl.BufferType, SSAValue] = {}
    for op in prints:
        build, shown = Builder.before(op), op.block
        if is_compute(thread) and ttl.shape_of(shown) != (1, 1):
            shown = build.value(ttl.RearrangeOp(shown, (1, 1), (0, 0)))
        ring = ttl.BufferType.of(ttl.shape_of(shown), ttl.tensor_type(shown).element_type, 1)
        if ring not in buffers:
            bind = Builder.at_start(thread.body.block, op).add(ttl.BindOp(next(indices), ring))
            buffers[ring], bind.cb.name_hint, bind.attributes[NAME] = (
                bind.cb,
                "printed",
                StringAttr("printed"),
            )
        block = build.value(ttl.ReserveOp(buffers[ring]))
        if is_compute(thread):
            build.add(ttl.StoreOp(shown, block))
        else:
            build.add(ttl.TransferWaitOp(build.value(ttl.CopyOp(shown, block))))
        build.add(ttl.PushOp(buffers[ring]))
        op.operands = [build.value(ttl.WaitOp(buffers[ring]))]
        Builder.after(op).add(ttl.PopOp(buffers[ring]))
