"""What the compute thread may do with tiles of integers. It is exact, and wraps round."""

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import PackedType, TileType
from ttl_compiler.formats import FORMATS, INTEGER_CASTS, INTEGERS, listed

_MOVES = "fill", "snapshot", "rearrange", "store"
_UNSIGNED = "add", "sub", "mul", "square", "mul_unary_const", *_MOVES
_OPS = {
    "i32": (*_UNSIGNED, "neg", "abs", "relu", "max", "min", "typecast"),
    "u32": _UNSIGNED,
    "u8": (*_MOVES, "typecast"),
}


def check_integers(op: ttl.ArithmeticOp | ttl.StoreOp) -> None:
    for value in op.operands[:1] if isinstance(op, ttl.StoreOp) else (op.result, *op.operands[:1]):
        tile = getattr(value.type, "element_type", None)
        if not isinstance(tile, TileType) or not isinstance(tile.element, PackedType):
            continue
        if (dtype := tile.element.data) not in INTEGERS:
            continue
        if op.name.removeprefix("ttl.") not in _OPS.get(dtype, ()):
            others = (
                f"only {listed(_OPS[dtype])} are" if dtype in _OPS else "only data-movement threads take them"
            )
            raise error(op, f"{op.name} is not supported on tiles of {dtype}: {others}")
        if isinstance(op, ttl.StoreOp) and op.accumulate is not None and "add" not in _OPS[dtype]:
            raise error(op, f"a store cannot add to tiles of {dtype}")
        if isinstance(op, ttl.TypecastOp) and op.dtypes not in INTEGER_CASTS:
            raise error(op, f"there is no cast from {' to '.join(op.dtypes)}: go through f32")
        if isinstance(op, ttl.TypecastOp) and op.unrounded is not None:
            raise error(op, f"a cast from {' to '.join(op.dtypes)} cannot be unrounded")
        if isinstance(op, ttl.FillOp | ttl.ScaleOp):
            number, least = op.value.value.data, -(2**31) * (dtype == "i32")
            if not number.is_integer() or not least <= number < least + 256 ** FORMATS[dtype].bytes:
                raise error(op, f"{number:g} is no {dtype}")
