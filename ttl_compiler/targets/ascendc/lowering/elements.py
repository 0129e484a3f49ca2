"""Lowers what the scalar pipe does to a block, which lies row-major: single elements, and prints."""

from collections.abc import Mapping
from contextlib import ExitStack

from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr, bf16, f16, f32, i32
from xdsl.ir import Attribute, SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import element_shape
from ttl_compiler.formats import INTEGERS
from ttl_compiler.ir.folding import INDEX, FoldingBuilder, Int
from ttl_compiler.passes.rewrites.traps import check_element
from ttl_compiler.passes.ttl_stage_prints import staged_buffer
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.lowering.bounce import Bounce, is_far
from ttl_compiler.targets.ascendc.lowering.copies import sync, view
from ttl_compiler.tensors import TILE_SIDE

_WRITERS = "V", "MTE2"


def lower_element(
    bounce: Bounce, op: ttl.ElementOp, new: Mapping[SSAValue, SSAValue], *, checks: bool
) -> list[SSAValue]:
    """Gives the op's results."""
    build, block, place = bounce.build, new[op.block], [new[index] for index in op.indices]
    if checks:
        check_element(build, op, place)
    at: Int = 0
    for index, size in zip(place, op.sizes, strict=True):
        at = build.calculate(build.calculate(at, "*", size), "+", index)
    if not is_far(block):
        return _element(build, op, block, at, new)
    with bounce.window(block, at, 1, 1, is_write=isinstance(op, ttl.ElementWriteOp)) as near:
        return _element(build, op, near, 0, new)


def _element(
    build: FoldingBuilder, op: ttl.ElementOp, block: SSAValue, at: Int, new: Mapping[SSAValue, SSAValue]
) -> list[SSAValue]:
    is_wide = ttl.dtype_of(op.block) == "f32"
    pipes = (*_WRITERS, "MTE3") if isinstance(op, ttl.ElementWriteOp) else _WRITERS
    for pipe in pipes:
        sync(build, f"{pipe}_S")
    if not isinstance(op, ttl.ElementWriteOp):
        value = build.make(ascendc.GetValueOp, block, at, result=f32).results[0]
        return [
            value
            if is_wide
            else build.value(arith.TruncFOp(value, f16 if ttl.dtype_of(op.block) == "f16" else bf16))
        ]
    value = new[op.value] if is_wide else build.value(arith.ExtFOp(new[op.value], f32))
    build.make(ascendc.SetFloatOp, block, at, value)
    for pipe in pipes:
        sync(build, f"S_{pipe}")
    return []


def lower_iota(bounce: Bounce, op: ttl.IotaOp, block: SSAValue) -> None:
    """The scalar pipe numbers one data block of a row, and the vector unit doubles that."""
    build, (rows, columns) = bounce.build, element_shape(op.block)
    count, stride = (columns, 1) if op.axis.value.data else (rows, columns)
    first = count if stride > 1 or is_far(block) else ascendc.DATA_BLOCK_BYTES // 4
    sync(build, "V_S")
    with build.loop(0, first, 1, "i") as i, ExitStack() as staged:
        near, at = block, build.calculate(i, "*", stride)
        if is_far(block):
            near, at = staged.enter_context(bounce.window(block, at, 1, 1, is_write=True)), 0
        number = build.value(arith.SIToFPOp(build.value(arith.IndexCastOp(i, i32)), f32))
        build.make(ascendc.SetFloatOp, near, at, number)
        if is_far(block):
            sync(build, "S_MTE3")
    sync(build, "S_V")
    while first < count:
        operands = (
            view(build, block, first),
            block,
            build.number(float(first), f32),
            min(first, count - first),
        )
        build.make(ascendc.VectorOp, *operands, function=StringAttr("Adds"))
        first *= 2


def print_tile(bounce: Bounce, op: ttl.PrintTileOp, block: SSAValue) -> None:
    width, kind = element_shape(op.block)[-1], INDEX if ttl.dtype_of(op.block) in INTEGERS else f32
    staged_buffer(op)
    if is_far(block):
        with bounce.window(block, 0, TILE_SIDE, width) as near:
            _print(bounce.build, near, TILE_SIDE, kind)
    else:
        _print(bounce.build, block, width, kind)


def _print(build: FoldingBuilder, block: SSAValue, width: int, kind: Attribute) -> None:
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
