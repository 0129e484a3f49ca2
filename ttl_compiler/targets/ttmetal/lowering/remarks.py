"""Remarks on the ops whose results a limit of the hardware can change."""

import math

from xdsl.dialects import func
from xdsl.ir import SSAValue

from ttl_compiler.diagnostics import position, remark
from ttl_compiler.dialects import ttl
from ttl_compiler.targets.ttmetal.dialect import api
from ttl_compiler.targets.ttmetal.planning import precision
from ttl_compiler.targets.ttmetal.planning.config import ComputeConfig
from ttl_compiler.targets.ttmetal.planning.ops import kind_of

_MATMUL = "Tensix multiplies matrices with 10 bits of mantissa, so this is good to about 1e-3, not to f32"
_ANGLE = "Tensix reduces angles exactly only up to 300,000 radians, and gives noise beyond 4,000,000"
_NAN = "a bf16 NaN becomes an infinity in Tensix's FPU and packer: use f32 where NaN matters"
_WIDE = "fp32_dest_acc_en is turned on after all, because this would lose bits in a 16-bit DST"
_ZERO = "a bf16 -0 becomes +0 in Tensix's FPU and packer: use f32 where its sign matters"


def remark_on_limits(thread: func.FuncOp, config: ComputeConfig) -> None:
    """One remark for each place in the source, however often its op has been copied."""
    ops = (op for op in thread.walk() if isinstance(op, ttl.ArithmeticOp))
    found = {(position(op), text): op for op in ops if (text := _limit(op, config))}
    for (_, text), op in found.items():
        remark(op, text)
    if config.wish is False and config.needs_32_bits:
        remark(config.needs_32_bits, _WIDE)


def _limit(op: ttl.ArithmeticOp, config: ComputeConfig) -> str | None:
    kind = kind_of(op)
    if kind == "matmul":
        loses = not all(map(config.precision.is_bf16, op.operands))
        shows = ttl.dtype_of(op.result) == "f32" or (loses and config.precision.needed(op.result) == math.inf)
        return _MATMUL if shows and config.precision.needed(op.result) > precision.FPU else None
    if kind in ("sin", "cos", "tan"):
        return _ANGLE
    if kind in api.COMPARISONS and op.operands[0] is op.operands[1] and _was_bf16(op.operands[0]):
        return _NAN
    if kind == "signbit" and _was_bf16(op.operands[0]):
        return _ZERO
    if isinstance(op, ttl.FillOp) and ttl.dtype_of(op.result) == "bf16":
        value = op.value.value.data
        return _NAN if math.isnan(value) else _ZERO if value == 0 and math.copysign(1, value) < 0 else None
    return None


def _was_bf16(value: SSAValue) -> bool:
    cast = value.owner
    return ttl.dtype_of(cast.input if isinstance(cast, ttl.TypecastOp) else value) == "bf16"
