from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ttl_compiler.analysis.blocks import BlockName, BlockUses
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol.slices import contended_tensors
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.ssa import Variable
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.passes.rewrites.naming import name_directly
from ttl_compiler.passes.rewrites.releases import explicit_lifetimes
from ttl_compiler.passes.rewrites.resolving import resolve
from ttl_compiler.passes.rewrites.store_forwarding import is_carried, stored_contents


@dataclass(frozen=True)
class ResolveBlocks(Pass):
    """Make every op name its block directly, so that later passes have one form to read.

    `ttl.attach_cb` goes, copies take the block form, and tt-lang's wide acquires become windows. Where a
    loop or a branch gives a block a second name, the compute thread takes a `ttl.snapshot` of a waited one,
    and any other goes through a private queue. Arithmetic that reads a reserved block reads the value stored
    there.

        %o = ttl.cb_reserve %cb          %o = ttl.cb_reserve %cb
        %v = ttl.attach_cb %o, %cb   =>
        ttl.store %x, %o                 ttl.store %x, %o
        %y = ttl.exp %v                  %y = ttl.exp %x
    """

    name = "ttl-resolve-blocks"
    needs = (THREADS,)

    def run(self, module: ModuleOp) -> None:
        program, lives = resolve(module)
        for life in lives:
            name_directly(life.uses.func, life.uses)
        for thread, life in zip(program.threads, lives, strict=True):
            if thread.is_compute and _reserved_reads(life.uses):
                _read_reserved_blocks(program, thread.func)


def _reserved_reads(uses: BlockUses) -> list[tuple[Operation, int, BlockName]]:
    return [
        (op, index, block)
        for op in uses.func.walk()
        if isinstance(op, ttl.ArithmeticOp | ttl.StoreOp)
        for index, value in enumerate(op.operands[:1] if isinstance(op, ttl.StoreOp) else op.operands)
        if (block := uses.block_of(value)) and block.side == "producer"
    ]


def _read_reserved_blocks(program: Program, thread: func.FuncOp) -> None:
    """No target can read a reserved block. One that is carried has no single list of stores to follow."""
    uses = BlockUses.of(thread)
    carried = {block.end for _, _, block in _reserved_reads(uses) if is_carried(block)}
    if carried or contended_tensors(program):
        # A push must not come any sooner because the last read of its block has gone.
        program, lives = explicit_lifetimes(program.module)
        if carried:
            from ttl_compiler.passes.rewrites.aliases import move_to_queues

            move_to_queues(program, lives, thread, carried, "one is read after it is carried", set())
        uses = BlockUses.of(thread)
    contents: dict[BlockName, Variable] = {}
    # Following one block may add snapshots of another, so go on until no read is left.
    while reads := _reserved_reads(uses):
        for op, index, block in reads:
            if block not in contents:
                contents[block] = stored_contents(block)
            op.operands[index] = contents[block].before(op)
