"""What the passes for Tensix may need."""

from xdsl.dialects import scf
from xdsl.ir import Operation

from ttl_compiler.dialects import ttl
from ttl_compiler.passes.base import Need
from ttl_compiler.passes.needs import any_op, lowered_by
from ttl_compiler.targets.ttmetal.planning.ops import buffer_operands, held_block


def _carries_value(op: Operation) -> bool:
    carried = op.operands if isinstance(op, scf.ForOp | scf.YieldOp) else ()
    return any(isinstance(value.owner, ttl.ArithmeticOp) for value in carried)


def _is_unplaced(op: Operation) -> bool:
    if not isinstance(op, ttl.ArithmeticOp) or op.result.first_use is None:
        return False
    return not isinstance(op.next_op, ttl.ArithmeticOp | ttl.StoreOp) or not all(
        map(held_block, buffer_operands(op))
    )


FIFO = Need("ttl-fit-rings", "a ring cannot hold its blocks in this order")
CARRIED = Need("ttl-carry-in-buffers", "this carries a computed value", any_op(_carries_value))
PLACED = Need("ttl-place-values", "this value has no place on Tensix yet", any_op(_is_unplaced))
FPU_INPUTS = Need("ttl-copy-fpu-inputs", "the FPU and the SFPU cannot share an f32 buffer")
LOWERED = lowered_by("convert-ttl-to-ttkernel")
SHARED = Need("ttkernel-share-buffers", "this buffer has no place yet")
