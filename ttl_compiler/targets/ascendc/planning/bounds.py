"""The ranges of the integers that `ascendc` ops give, for `ranges.Ranges`."""

from xdsl.ir import SSAValue

from ttl_compiler.analysis.ranges import Range
from ttl_compiler.analysis.tiling import MAX_LENGTH
from ttl_compiler.targets.ascendc import dialect as ascendc


def known_range(value: SSAValue) -> Range | None:
    op = value.owner
    if isinstance(op, ascendc.BlockIndexOp):
        return Range(0, op.blocks.value.data - 1)
    return Range(0, MAX_LENGTH) if isinstance(op, ascendc.SpanOp) else None
