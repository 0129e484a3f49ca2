"""Writes out the releases that the analysis of lifetimes places."""

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.blocks import Block
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.passes._builder import Builder
from ttl_compiler.passes._variables import region_block


def write_releases(life: Lifetimes) -> None:
    """Adds the missing releases of a thread, and drops the loose ones that they replace."""
    for point, blocks in life.missing.items():
        if isinstance(point, Operation):
            builder = Builder.after(point)
        else:
            assert point.parent is not None
            builder = Builder.at_start(region_block(point.parent, point.first_block), point.parent)
        for block in blocks:
            builder.source = block.acquire
            builder.add(ttl.RELEASES[block.side](_buffer(block, builder)))
    for release in life.loose:
        Rewriter.erase_op(release)


def _buffer(block: Block, builder: Builder) -> SSAValue:
    """The block's buffer, bound again if the block has been carried out of the region that bound it."""
    bind = block.acquire.cb.owner
    assert isinstance(bind, ttl.BindOp) and bind.parent is not None
    return bind.cb if bind.parent.is_ancestor(builder.point.block) else builder.value(bind.clone())
