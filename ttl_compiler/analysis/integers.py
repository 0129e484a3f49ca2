"""What the compute thread may do with tiles of integers. It is exact, and wraps round."""

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import PackedType, TileType
from ttl_compiler.formats import INTEGERS, listed

_UNSIGNED = "add", "sub", "mul", "square", "mul_unary_const", "fill", "snapshot", "rearrange", "store"
_OPS = {"i32": (*_UNSIGNED, "neg", "abs", "relu", "max", "min"), "u32": _UNSIGNED}


def check_integers(op: ttl.ArithmeticOp | ttl.StoreOp) -> None:
    for value in op.operands[:1] if isinstance(op, ttl.StoreOp) else (op.result, *op.operands[:1]):
        tile = getattr(value.type, "element_type", None)
        if not isinstance(tile, TileType) or not isinstance(tile.element, PackedType):
            continue
        if (dtype := tile.element.data) in INTEGERS and op.name.removeprefix("ttl.") not in _OPS.get(
            dtype, ()
        ):
            others = (
                f"only {listed(_OPS[dtype])} are" if dtype in _OPS else "only data-movement threads take them"
            )
            raise error(op, f"{op.name} is not supported on tiles of {dtype}: {others}")
        if dtype in INTEGERS and isinstance(op, ttl.FillOp | ttl.ScaleOp):
            number, least = op.value.value.data, -(2**31) * (dtype == "i32")
            if not number.is_integer() or not least <= number < least + 2**32:
                raise error(op, f"{number:g} is no {dtype}")
