"""What the Tensix back end needs to know about TTL's ops, and how it computes each."""

import math
from collections.abc import Sequence

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from ttl_compiler import floats
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.structured import StructuredOp
from ttl_compiler.formats import BLOCK_FLOATS, INTEGERS
from ttl_compiler.targets.ttmetal.dialect import api

SFPU_UNARY = {kind: f"{row.stem or kind}_tile" for kind, row in api.UNARY.items()}
SFPU_BINARY = {
    kind: f"binary_{kind}_tile" if kind in ("max", "min") else f"{kind}_binary_tile" for kind in ttl.BINARY
}

_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
SFPU_WITH_SCALAR = {
    **{kind: (f"{kind}_unary_tile",) * 2 for kind in ("add", "mul")},
    "sub": ("sub_unary_tile", "rsub_unary_tile"),
    **{
        kind: (f"unary_{kind}_tile", f"unary_{_MIRRORED.get(kind, kind)}_tile")
        for kind in ("max", "min", *api.COMPARISONS)
    },
}
"""By the op, and by which of its operands is not the scalar."""

INTEGER_BINARY = {
    kind: f"{kind}_int_tile" if kind in api.FPU_KINDS else f"binary_{kind}_int32_tile"
    for kind in (*api.FPU_KINDS, "max", "min")
}

SUPPORT = {
    **{f"ttl.{kind}": f"SFPU `{function}`" for kind, function in (SFPU_UNARY | SFPU_BINARY).items()},
    **{
        f"ttl.{kind}": f"FPU `{kind}_tiles`, or SFPU `{SFPU_BINARY[kind]}` where more bits are needed"
        for kind in api.FPU_KINDS
    },
    "ttl.select": "SFPU `where_tile`",
    "ttl.mul_unary_const": "SFPU `mul_unary_tile`",
    "ttl.fill": "SFPU `fill_tile`",
    "ttl.splat": "SFPU `fill_tile`",
    "ttl.typecast": "SFPU `typecast_tile`, or the packer",
    "ttl.snapshot": "`copy_tile`",
    "ttl.rearrange": "`copy_tile`",
    "ttl.transpose": "`transpose_tile`",
    "ttl.block.broadcast": "FPU `add_tiles_bcast`, or fused into its user; `unary_bcast` for f32",
    "ttl.reduce": "FPU `reduce_tile`, or `sfpu_reduce` where more bits are needed",
    "ttl.matmul": "FPU `matmul_block`",
    "ttl.store": "`pack_tile`; the packer accumulates",
}
"""How each arithmetic op is computed, for the table in the docs."""


def tile_axes(op: ttl.BroadcastOp) -> tuple[int, ...]:
    """The axes that it spreads inside a tile: 0 is down the rows, 1 along the columns."""
    first = len(ttl.shape_of(op.result)) - 2
    return tuple(axis - first for axis in op.axes if axis >= first)


def buffer_operands(op: Operation) -> Sequence[SSAValue]:
    """The operands that `op` can only read from a buffer, never from DST."""
    if isinstance(op, ttl.MatmulOp):
        return op.operands
    return op.operands[:1] if isinstance(op, StructuredOp) else ()


def kind_of(op: ttl.ArithmeticOp) -> str:
    """The last word of its name, or `reduce_sum`, `reduce_max` or `integer_cast`."""
    if casts_integers(op):
        return "integer_cast"
    return f"reduce_{op.kind}" if isinstance(op, ttl.ReduceOp) else op.name.rpartition(".")[2]


def casts_integers(op: Operation) -> bool:
    return isinstance(op, ttl.TypecastOp) and op.has_integers


def rounds(op: Operation) -> bool:
    """Whether `op` is a cast that can change a number, or how DST holds it."""
    if casts_integers(op):
        return True
    if (
        not isinstance(op, ttl.TypecastOp)
        or op.unrounded is not None
        or (dtype := ttl.dtype_of(op.result)) == "f32"
    ):
        return False
    is_packed = isinstance(op.input.owner, ttl.WaitOp) and ttl.dtype_of(op.input) in BLOCK_FLOATS
    return not (is_packed and dtype == "bf16")


def shares_exponents(op: Operation) -> bool:
    """Whether `op` is a cast that only the packer can do."""
    return rounds(op) and ttl.dtype_of(op.results[0]) in BLOCK_FLOATS


def is_short(value: SSAValue) -> bool:
    """Whether its type holds only bf16 numbers."""
    return ttl.dtype_of(value) in ("bf16", *BLOCK_FLOATS)


def uncast(value: SSAValue) -> SSAValue:
    """`value` before the casts that change only its type."""
    while isinstance(cast := value.owner, ttl.TypecastOp) and not rounds(cast):
        value = cast.input
    return value


def held_block(value: SSAValue) -> SSAValue | None:
    """The block in a buffer that has the numbers of `value`, unless those have to be computed."""
    value = uncast(value)
    return None if isinstance(value.owner, ttl.ArithmeticOp) else value


def is_view(op: Operation) -> bool:
    """Whether `op` only gives another type to a block in a buffer."""
    return isinstance(op, ttl.TypecastOp) and held_block(op.result) is not None


def block_inputs(op: Operation) -> Sequence[SSAValue]:
    """The blocks whose tiles an arithmetic op or a store reads."""
    if isinstance(op, ttl.ReduceOp | ttl.StoreOp):
        return op.operands[:1]
    return op.operands if isinstance(op, ttl.ArithmeticOp) and not isinstance(op, ttl.SplatOp) else ()


def expression_of(store: ttl.StoreOp) -> list[ttl.ArithmeticOp]:
    """The ops that `ttl-place-values` has put before `store`, in order."""
    expression: list[ttl.ArithmeticOp] = []
    op = store.prev_op
    while isinstance(op, ttl.ArithmeticOp):
        expression.append(op)
        op = op.prev_op
    return expression[::-1]


def is_block(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


def is_short_fill(op: object) -> bool:
    """Whether `op` is a constant that bf16 holds."""
    if not isinstance(op, ttl.FillOp) or ttl.dtype_of(op.result) in INTEGERS:
        return False
    return is_short(op.result) or (
        math.isfinite(number := fill_value(op)) and floats.nearest(number, "bf16") == number
    )


def fill_value(op: ttl.FillOp) -> float:
    """The constant, converted to the block's type."""
    value = op.value.value.data
    return value if math.isnan(value) else floats.nearest(value, ttl.dtype_of(op.result))
