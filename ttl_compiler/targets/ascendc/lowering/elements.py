"""Lowers what the scalar pipe does to a block, which lies row-major in UB: single elements, and prints."""

from collections.abc import Mapping

from xdsl.dialects import arith
from xdsl.dialects.builtin import bf16, f32
from xdsl.ir import SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import element_shape
from ttl_compiler.formats import INTEGERS
from ttl_compiler.ir.folding import INDEX, FoldingBuilder, Int
from ttl_compiler.passes.rewrites.traps import check_element
from ttl_compiler.passes.ttl_stage_prints import staged_buffer
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.lowering.copies import sync
from ttl_compiler.tensors import TILE_SIDE

_WRITERS = "V", "MTE2"


def lower_element(
    build: FoldingBuilder, op: ttl.ElementOp, new: Mapping[SSAValue, SSAValue], *, checks: bool
) -> list[SSAValue]:
    """Gives the op's results."""
    place, is_wide = [new[index] for index in op.indices], ttl.dtype_of(op.block) == "f32"
    if checks:
        check_element(build, op, place)
    at: Int = 0
    for index, size in zip(place, op.sizes, strict=True):
        at = build.calculate(build.calculate(at, "*", size), "+", index)
    pipes = (*_WRITERS, "MTE3") if isinstance(op, ttl.ElementWriteOp) else _WRITERS
    for pipe in pipes:
        sync(build, f"{pipe}_S")
    if not isinstance(op, ttl.ElementWriteOp):
        value = build.make(ascendc.GetValueOp, new[op.block], at, result=f32).results[0]
        return [value if is_wide else build.value(arith.TruncFOp(value, bf16))]
    value = new[op.value] if is_wide else build.value(arith.ExtFOp(new[op.value], f32))
    build.make(ascendc.SetFloatOp, new[op.block], at, value)
    for pipe in pipes:
        sync(build, f"S_{pipe}")
    return []


def print_tile(build: FoldingBuilder, op: ttl.PrintTileOp, block: SSAValue) -> None:
    width, kind = element_shape(op.block)[-1], INDEX if ttl.dtype_of(op.block) in INTEGERS else f32
    staged_buffer(op)
    for pipe in _WRITERS:
        sync(build, f"{pipe}_S")
    with build.loop(0, TILE_SIDE * width, width, "row") as row:
        for columns, end in (((0, TILE_SIDE - 1), " "), ((TILE_SIDE - 1, TILE_SIDE), "\n")):
            with build.loop(*columns, 1, "column") as column:
                element = build.make(
                    ascendc.GetValueOp, block, build.calculate(row, "+", column), result=kind
                )
                build.add(ascendc.PrintOp("{}" + end, element.results))
    for pipe in _WRITERS:
        sync(build, f"S_{pipe}")
