"""Buffers that the compiler makes: one for each value, until `ttkernel-share-buffers` finds them room."""

from collections.abc import Collection, Sequence
from itertools import count

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import SCRATCH
from ttl_compiler.dialects.ttl.types import ELEMENT_TYPES
from ttl_compiler.formats import FLOATS, DType
from ttl_compiler.ir.builder import Builder
from ttl_compiler.targets.ttmetal.chips import TensixChip
from ttl_compiler.targets.ttmetal.planning.ops import is_short, shares_exponents
from ttl_compiler.targets.ttmetal.planning.precision import BF16, Precision

_LOWERING_BYTES, _LOWERING_BUFFERS = 64 * 1024, 4
"""Left for constant tiles, spills and broadcasts."""


class Scratch:
    """Makes buffers in the compute thread."""

    def __init__(self, module: ModuleOp, thread: func.FuncOp) -> None:
        self._body = thread.body.block
        self._declared = {op.index: op.cb.type for op in module.walk() if isinstance(op, ttl.BindOp)}
        self._indices = count(1 + max(self._declared, default=-1))
        self._wide: set[SSAValue] = set()
        self._widened: dict[SSAValue, Attribute] = {}
        """The buffers that have another type than their values, with the values' own."""

    def choose_types(self, values: Sequence[SSAValue], precision: Precision, chip: TensixChip) -> None:
        """Decides which of the bf16 `values` wait in f32: all that have more bits than bf16.

        Where the chip may lack room for that, those stay bf16 whose users cannot tell the difference.
        """
        wide = [value for value in values if is_short(value) and not precision.is_bf16(value)]
        size = sum(ring.block_bytes * ring.block_count for ring in self._declared.values())
        size += sum(_ring(value, "f32", 1).block_bytes for value in values)
        is_tight = (
            size + _LOWERING_BYTES > chip.buffer_bytes
            or len(self._declared) + len(values) + _LOWERING_BUFFERS > chip.buffer_count
        )
        self._wide = {value for value in wide if not is_tight or precision.needed(value) > BF16}

    def bind(self, like: SSAValue, source: Operation, role: str, block_count: int = 1) -> SSAValue:
        """A new buffer for the value `like`."""
        own = ttl.dtype_of(like)
        if isinstance(like.owner, Operation) and shares_exponents(like.owner):
            dtype = own
        else:
            dtype = "f32" if like in self._wide else "bf16" if is_short(like) else own
        bind = ttl.BindOp(next(self._indices), _ring(like, dtype, block_count))
        bind.attributes[SCRATCH] = UnitAttr()
        if dtype != own:
            self._widened[bind.cb] = ttl.tensor_type(like).element_type
        return Builder.at_start(self._body, source).value(bind, role)

    def restore_types(self) -> None:
        """The users of a value have been given its wider block. Each gets a view of the old type."""
        waits = [use.operation for cb in self._widened for use in cb.uses]
        for wait in (wait for wait in waits if isinstance(wait, ttl.WaitOp)):
            for use in list(wait.block.uses):
                user = use.operation
                if not (isinstance(user, ttl.StoreOp) and user.block.type == wait.block.type):
                    view = ttl.TypecastOp(wait.block, self._widened[wait.cb], unrounded=True)
                    user.operands[use.index] = Builder.before(user).value(view)


def _element(like: SSAValue, dtype: DType) -> Attribute:
    is_tiled = isinstance(ttl.tensor_type(like).element_type, ttl.TileType)
    return ttl.TileType(ELEMENT_TYPES[dtype]) if is_tiled else ELEMENT_TYPES[dtype]


def _ring(like: SSAValue, dtype: DType, block_count: int) -> ttl.BufferType:
    return ttl.BufferType.of(ttl.shape_of(like), _element(like, dtype), block_count)


def store(builder: Builder, value: SSAValue, block: SSAValue, *, accumulate: bool = False) -> None:
    """Stores `value`, with all its bits that `block` can hold."""
    if ttl.dtype_of(value) != (dtype := ttl.dtype_of(block)) and dtype in FLOATS and is_short(value):
        value = builder.value(ttl.TypecastOp(value, _element(block, dtype), unrounded=dtype != "f32"))
    builder.add(ttl.StoreOp(value, block, accumulate=accumulate))


def write(builder: Builder, buffer: SSAValue, value: SSAValue) -> None:
    """Makes `value` the next block of `buffer`."""
    store(builder, value, builder.value(ttl.ReserveOp(buffer)))
    builder.add(ttl.PushOp(buffer))


def pop_after_last_use(thread: func.FuncOp, waits: Collection[ttl.WaitOp]) -> None:
    """Releases the block of each of `waits`, at the level of the wait."""
    last: dict[SSAValue, Operation] = {wait.block: wait for wait in waits}
    current: dict[Block | None, Operation] = {}
    for op in thread.walk():
        current[op.parent] = op
        for operand in op.operands:
            if operand in last:
                last[operand] = current[last[operand].parent]
    for wait in waits:
        op = last[wait.block]
        # An expression is computed at its store, and so reads its blocks until then.
        while isinstance(op, ttl.ArithmeticOp) and isinstance(op.next_op, ttl.ArithmeticOp | ttl.StoreOp):
            op = op.next_op
        Builder.after(op).add(ttl.PopOp(wait.cb))
