"""The ranges of the integers that `ascendc` ops give, for `ranges.Ranges`."""

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue

from ttl_compiler.analysis.ranges import Range
from ttl_compiler.analysis.tiling import MAX_LENGTH
from ttl_compiler.limits import MAX_OPEN_SIZE
from ttl_compiler.targets.ascendc import dialect as ascendc


def known_range(value: SSAValue) -> Range | None:
    op = value.owner
    if isinstance(op, ascendc.BlockIndexOp):
        return Range(0, op.blocks.value.data - 1)
    if isinstance(op, ascendc.SubBlockOp):
        return Range(0, 1)
    if isinstance(op, ascendc.ParameterOp | ascendc.CubeTensorOp) and isinstance(value.type, IndexType):
        return Range(0, MAX_OPEN_SIZE)
    return Range(0, MAX_LENGTH) if isinstance(op, ascendc.SpanOp) else None
