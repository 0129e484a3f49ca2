import math
from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, TensorType, UnitAttr, bf16
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import CONSTANT_TILE, NARROW
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.scf import loops_around
from ttl_compiler.ir.threads import compute_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import THREADS
from ttl_compiler.targets.ttmetal.dialect import api
from ttl_compiler.targets.ttmetal.planning.ops import (
    fill_value,
    held_block,
    is_short,
    is_short_fill,
    rounds,
    tile_axes,
)
from ttl_compiler.targets.ttmetal.planning.precision import BF16, STORES, Precision
from ttl_compiler.targets.ttmetal.planning.selection import tile_count

_MOST_CONSTANT_TILES = 8
_MOST_BUFFERS = 24
"""Constant tiles take a buffer, which a kernel with more than this may not be able to spare."""
_TILES_TO_REPAY = 4
"""A constant tile takes about as long to make as the FPU saves on this many tiles."""


@dataclass(frozen=True)
class CheapenArithmetic(Pass):
    """Replaces arithmetic with what a Tensix core does faster.

    x / broadcast(y)          =>   x * broadcast(recip(y))
    x / fill(c)               =>   x * (1 / c)
    exp(broadcast(y))         =>   broadcast(exp(y))
    matmul(a, transpose(b))   =>   matmul(a, b) {transpose_rhs}
    x + fill(c)               =>   x + fill(c) {ttl.constant_tile}, for the FPU

    And in a `ttl.narrow` thread:

    matmul(a, b) / 8          =>   matmul(a / 8, b), if a is the smaller
    reduce(x), x * y          =>   both of x rounded to bf16, if no result could tell

    A reciprocal adds one rounding, so x / x need no longer be 1. Without `fast-math` a division therefore
    stays, unless c is a power of two or the quotient reaches no f32 result, and no op that magnifies that
    rounding.
    """

    name = "ttl-cheapen-arithmetic"
    needs = (THREADS.or_skip,)
    fast_math: bool = False

    def run(self, module: ModuleOp) -> None:
        if (thread := compute_thread(module)) is None:
            return
        precision = Precision(thread, fast_math=False)
        divisions = () if self.fast_math else (o for o in thread.walk() if isinstance(o, ttl.BINARY["div"]))
        sensitive = {o for o in divisions if precision.needed(o.result) >= STORES["f32"]}
        for old in list(thread.walk()):
            if isinstance(old, ttl.ArithmeticOp) and (new := _cheaper(old, exact=old in sensitive)):
                old.result.replace_all_uses_with(new)
                inputs = {operand.owner for operand in old.operands}
                Rewriter.erase_op(old)
                for left in inputs:
                    if isinstance(left, ttl.BroadcastOp) and left.result.first_use is None:
                        Rewriter.erase_op(left)
        if NARROW in thread.attributes:
            precision = Precision(thread, fast_math=False)
            for op in list(thread.walk()):
                if isinstance(op, ttl.ScaleOp):
                    _scale_operand(op)
                elif isinstance(op, ttl.ReduceOp) and precision.needed(op.input) <= BF16:
                    _round_terms(op)
        if len({bind.index for bind in module.walk() if isinstance(bind, ttl.BindOp)}) <= _MOST_BUFFERS:
            _mark_constants(thread)


def _cheaper(op: ttl.ArithmeticOp, *, exact: bool) -> SSAValue | None:
    here = Builder.before(op)
    if isinstance(op, ttl.BINARY["div"]):
        divisor = op.rhs.owner
        if isinstance(divisor, ttl.FillOp) and 1e-30 < abs(number := fill_value(divisor)) < 1e30:
            is_power_of_two = abs(math.frexp(number)[0]) == 0.5
            return here.value(ttl.ScaleOp(op.lhs, 1 / number)) if is_power_of_two or not exact else None
        if isinstance(divisor, ttl.BroadcastOp) and not exact and (tile_axes(divisor) or _is_bf16(op)):
            return here.value(ttl.BINARY["mul"](op.lhs, _before_broadcast(ttl.UNARY["recip"], divisor)))
    elif isinstance(op, ttl.UnaryOp) and isinstance(spread := op.input.owner, ttl.BroadcastOp):
        if _is_bf16(op) and tile_count(spread.input) < tile_count(op.result):
            return _before_broadcast(type(op), spread)
    elif isinstance(op, ttl.MatmulOp) and (transpose := _fresh_transpose(op)):
        return here.value(ttl.MatmulOp(op.lhs, transpose.input, transpose_rhs=op.transpose_rhs is None))
    return None


def _scale_operand(scale: ttl.ScaleOp) -> None:
    """A small power of two costs a bf16 operand no bit."""
    cast, number = scale.input.owner, scale.value.value.data
    if not (isinstance(cast, ttl.TypecastOp) and isinstance(matmul := cast.input.owner, ttl.MatmulOp)):
        return
    power = next((2.0**-n for n in range(1, 9) if math.isclose(number, 2.0**-n, rel_tol=2**-23)), None)
    is_alone = cast.result.has_one_use() and matmul.result.has_one_use() and not rounds(cast)
    if power and is_alone and _is_bf16(matmul) and 2 * tile_count(matmul.lhs) <= tile_count(matmul.result):
        here = Builder.before(matmul)
        scaled = here.value(ttl.ScaleOp(matmul.lhs, power))
        matmul.operands[0] = here.value(ttl.TypecastOp(scaled, ttl.tensor_type(scaled).element_type))
        Rewriter.replace_op(scale, [], [scale.input])


def _round_terms(reduce: ttl.ReduceOp) -> None:
    """They wait in a buffer for it and for their other users, and 16 bits are read in half the time."""
    wide, scaler = reduce.operands
    is_plain = isinstance(scaler.owner, ttl.FillOp) and fill_value(scaler.owner) == 1
    if (
        not is_plain
        or is_short(wide)
        or held_block(wide)
        or wide.has_one_use()
        or tile_count(wide) < _TILES_TO_REPAY
    ):
        return
    assert isinstance(wide.owner, Operation)
    uses, tile, short = [*wide.uses], ttl.tensor_type(wide).element_type, ttl.TileType(bf16)
    rounded = Builder.after(wide.owner).value(ttl.TypecastOp(wide, short))
    for user, index in ((use.operation, use.index) for use in uses):
        here = Builder.before(user)
        if user is reduce:
            one = here.value(ttl.FillOp(1, TensorType(short, (1, 1))))
            total = here.value(ttl.ReduceOp(rounded, one, reduce.kind, reduce.axes))
            Rewriter.replace_op(reduce, ttl.TypecastOp(total, tile))
        elif rounds(user) and user.results[0].type == rounded.type:
            Rewriter.replace_op(user, [], [rounded])
        elif isinstance(user, ttl.RearrangeOp):
            part = ttl.RearrangeOp(
                rounded, ttl.shape_of(user.result), user.strides.get_values(), user.first.value.data
            )
            Rewriter.replace_op(user, ttl.TypecastOp(here.value(part), tile))
        else:
            user.operands[index] = here.value(ttl.TypecastOp(rounded, tile))


def _before_broadcast(unary: type[ttl.UnaryOp], spread: ttl.BroadcastOp) -> SSAValue:
    builder, users = Builder.before(spread), (use.operation for use in spread.input.uses)
    made = (op for op in users if type(op) is unary and op.parent is spread.parent)
    earlier = next((op.results[0] for op in made if op.is_before_in_block(spread)), None)
    small = earlier or builder.value(unary(spread.input))
    return builder.value(ttl.BroadcastOp(small, spread.axes, spread.shape.get_values()))


def _fresh_transpose(matmul: ttl.MatmulOp) -> ttl.TransposeOp | None:
    """The transpose that is the right side, if nothing has been popped since."""
    transpose = matmul.rhs.owner
    if not isinstance(transpose, ttl.TransposeOp):
        return None
    op = transpose.next_op
    while op is not None and op is not matmul and not op.regions and not isinstance(op, ttl.PopOp):
        op = op.next_op
    return transpose if op is matmul else None


def _mark_constants(thread: func.FuncOp) -> None:
    marked: set[str] = set()
    for op in thread.walk():
        if not (isinstance(op, ttl.BinaryOp) and op.kind in api.FPU_KINDS and _repays(op)):
            continue
        if _is_bf16(op) or NARROW in thread.attributes:
            for fill in (value.owner for value in op.operands if isinstance(value.owner, ttl.FillOp)):
                if (
                    is_short_fill(fill)
                    and len(more := marked | {repr(fill_value(fill))}) <= _MOST_CONSTANT_TILES
                ):
                    fill.attributes[CONSTANT_TILE], marked = UnitAttr(), more


def _repays(op: ttl.ArithmeticOp) -> bool:
    return bool(loops_around(op)) or tile_count(op.result) >= _TILES_TO_REPAY


def _is_bf16(op: ttl.ArithmeticOp) -> bool:
    return ttl.dtype_of(op.result) == "bf16"
