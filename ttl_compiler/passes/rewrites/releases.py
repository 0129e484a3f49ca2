"""Writes out the releases that the analysis of lifetimes places."""

from contextlib import suppress

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import BlockName
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.analysis.protocol import Protocol
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.builder import Builder
from ttl_compiler.passes.rewrites.naming import builder_at
from ttl_compiler.passes.rewrites.resolving import resolve


def write_releases(
    module: ModuleOp, credited: set[int] | None = None
) -> tuple[Program, list[Lifetimes | None]]:
    """Adds the missing releases, and drops the conditional ones that they replace.

    Gives each thread's new lifetimes where they are known without a further analysis.
    """
    program, lives = resolve(module, credited)
    if any(life.conditional for life in lives):
        # Moving a wrong release would hide the fault. Where that cannot be decided, the verifier says so.
        with suppress(UnprovenError):
            Protocol(program, lives).raise_thread_faults()
    return program, [_complete(life) for life in lives]


def explicit_lifetimes(module: ModuleOp, credited: set[int] | None = None) -> tuple[Program, list[Lifetimes]]:
    """The lifetimes of each thread, once every release is explicit."""
    program, lives = write_releases(module, credited)
    known = zip(lives, program.threads, strict=True)
    return program, [life or Lifetimes.of(thread.func) for life, thread in known]


def _complete(life: Lifetimes) -> Lifetimes | None:
    while life.missing or life.conditional:
        _add_missing(life)
        for release in life.conditional:
            Rewriter.erase_op(release)
        # A new release can pair with a spent block that a later one had, and leave that one conditional.
        added = {block.end for blocks in life.missing.values() for block in blocks}
        if added.isdisjoint(op.end for op in life.explicit):
            return None
        life = Lifetimes.of(life.uses.func)
    return life


def _add_missing(life: Lifetimes) -> None:
    for point, blocks in life.missing.items():
        builder = builder_at(point, blocks[0].acquire)
        for block in blocks:
            builder.source = block.acquire
            builder.add(ttl.RELEASES[block.side](_buffer_at(block, builder)))


def _buffer_at(block: BlockName, builder: Builder) -> SSAValue:
    """The block's buffer, bound again if the block has been carried out of the region that bound it."""
    bind = block.acquire.cb.owner
    assert isinstance(bind, ttl.BindOp) and bind.parent is not None
    return bind.cb if bind.parent.is_ancestor(builder.point.block) else builder.value(bind.clone())
