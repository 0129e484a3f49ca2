"""Turns tt-lang's form of pipes into ours: plain branches, and sends that name their blocks."""

from collections import defaultdict
from collections.abc import Mapping

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl import pipes
from ttl_compiler.dialects.ttl.pipes import Core, Pipe
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.cores import is_among, whole_grid
from ttl_compiler.ir.folding import FoldingBuilder, erase_unused
from ttl_compiler.ir.names import pipe_name
from ttl_compiler.ir.scf import handovers
from ttl_compiler.ir.threads import launch_grid, thread_functions


def check_corners(op: ttl.CreatePipeOp, grid: tuple[int, int]) -> None:
    if any(x >= grid[0] or y >= grid[1] for x, y in (op.pipe.source, op.pipe.to.last)):
        raise error(op, f"{pipe_name(op, op.pipe)} leaves the grid of {grid[0]}x{grid[1]} cores")


def needs_expanding(op: Operation) -> bool:
    if isinstance(op, ttl.CopyOp):
        return isinstance(op.target.type, ttl.PipeType) and isinstance(op.source.owner, ttl.BindOp)
    return isinstance(op, pipes.ScopeOp | pipes.RoleOp)


def expand_pipes(module: ModuleOp) -> None:
    threads = [thread for thread in thread_functions(module) if any(map(needs_expanding, thread.walk()))]
    nets: dict[int, set[Pipe]] = defaultdict(set)
    for op in module.walk() if threads else ():
        if isinstance(op, ttl.CreatePipeOp):
            check_corners(op, launch_grid(module))
            nets[op.pipe.net].add(op.pipe)
    for thread in threads:
        _Expansion(thread, launch_grid(module), nets).run()


class _Expansion:
    def __init__(self, thread: func.FuncOp, grid: tuple[int, int], nets: Mapping[int, set[Pipe]]) -> None:
        self._thread, self._grid, self._nets = thread, grid, nets
        first = Builder.at_start(thread.body.block, thread).integer(0).owner
        assert isinstance(first, Operation)
        self._top = FoldingBuilder.before(first)

    def run(self) -> None:
        self._expand(list(self._thread.body.ops), set(whole_grid(self._grid).cores))
        for op in self._thread.walk():
            if isinstance(op, ttl.CopyOp) and needs_expanding(op):
                op.operands[0] = _sent_block(op)
        erase_unused(self._thread)

    def _expand(self, ops: list[Operation], here: set[Core]) -> None:
        """`here` has the cores that the guards round `ops` let in."""
        for op in ops:
            self._top.source = op
            if isinstance(op, pipes.RoleOp):
                Rewriter.replace_op(op, [], [is_among(self._top, self._role(op), self._grid)])
            elif isinstance(op, pipes.ScopeOp):
                self._scope(op, here)
            else:
                self._expand([inner for region in op.regions for b in region.blocks for inner in b.ops], here)

    def _role(self, op: pipes.RoleOp) -> set[Core]:
        net = self._nets.get(op.net.value.data, ())
        sources = {pipe.source for pipe in net if not isinstance(op, pipes.IsDestinationOp)}
        return sources.union(*(pipe.to.cores for pipe in net if not isinstance(op, pipes.IsSourceOp)))

    def _scope(self, op: pipes.ScopeOp, here: set[Core]) -> None:
        inside = here.intersection(op.cores.cores) if isinstance(op, pipes.GuardOp) else here
        build, ops = Builder.before(op), op.inner_ops if inside else []
        if isinstance(op, pipes.GuardOp) and ops and inside != here:
            end = scf.YieldOp()
            build.add(scf.IfOp(is_among(self._top, op.cores.cores, self._grid), (), Region(Block([end]))))
            build = Builder.before(end)
        for inner in ops:
            inner.detach()
            build.add(inner)
        Rewriter.erase_op(op)
        self._expand(ops, inside)


def _sent_block(send: ttl.CopyOp) -> SSAValue:
    """The buffer's most recently acquired block that is still held.

    Where that is a waited one which loops or branches pass on, it is the latest waited: the buffer stays.
    """
    bind = send.source.owner
    assert isinstance(bind, ttl.BindOp)
    released: dict[ttl.Side, int] = {"producer": 0, "consumer": 0}
    op: Operation | None = send
    is_passed_on = False
    while (op := op and (op.prev_op or op.parent_op())) and not isinstance(op, func.FuncOp):
        if isinstance(op, scf.ForOp) or not op.is_ancestor(send):
            passed = (value for inner in op.walk() for value, _ in handovers(inner))
            is_passed_on |= any(_is_block_of(value, bind.index) for value in passed)
        if isinstance(op, ttl.ReleaseOp) and op.buffer == bind.index:
            released[op.side] += op.tiles // op.buffer_type.block_size
        elif isinstance(op, ttl.AcquireOp) and op.buffer == bind.index:
            released[op.side] -= 1
            if is_passed_on and op.side == "producer":
                raise error(send, "which block this sends depends on the path taken: name the block")
            if released[op.side] < 0:
                return send.source if is_passed_on else op.block
    if not is_passed_on:
        raise error(send, f"this sends a block of buffer {bind.index}, and the thread holds none here")
    return send.source


def _is_block_of(value: SSAValue, buffer: int) -> bool:
    owner = value.owner.block.owner if isinstance(value.owner, ttl.AttachOp) else value.owner
    return isinstance(owner, ttl.AcquireOp) and owner.buffer == buffer
