from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.formats import FLOATS, INTEGERS
from ttl_compiler.ir.builder import Builder
from ttl_compiler.ir.threads import compute_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.passes.needs import ONE_NAME, THREADS
from ttl_compiler.passes.rewrites.releases import explicit_lifetimes
from ttl_compiler.passes.rewrites.store_forwarding import is_carried, store_at_push, stores_into


@dataclass(frozen=True)
class LowerFormats(Pass):
    """Reduce arithmetic on integers to five binary ops, and take sums out of blocks that cannot be added to.

    %y = ttl.neg %x : I                      %y = ttl.sub (ttl.fill 0), %x
    ttl.store %a, %o {accumulate}      =>    %sum = ttl.add %a, %b
    ttl.store %b, %o {accumulate}            ttl.store %sum, %o

    A block of integers or of block floats gets one store, at its push. Other types are left alone.
    """

    name = "ttl-lower-formats"
    needs = THREADS.or_skip, ONE_NAME.or_run

    def run(self, module: ModuleOp) -> None:
        if (thread := compute_thread(module)) is None:
            return
        for op in list(thread.walk()):
            if isinstance(op, ttl.UnaryOp | ttl.ScaleOp) and ttl.dtype_of(op.result) in INTEGERS:
                Rewriter.replace_op(op, [], [_as_binary(op)])
        if any(isinstance(op, ttl.StoreOp) and _is_barred(op) for op in thread.walk()):
            explicit_lifetimes(module)
            _sum_as_values(Lifetimes.of(thread))


def _as_binary(op: ttl.UnaryOp | ttl.ScaleOp) -> SSAValue:
    build, x = Builder.before(op), op.input

    def binary(kind: str, *sides: SSAValue | float) -> SSAValue:
        lhs, rhs = (n if isinstance(n, SSAValue) else build.value(ttl.FillOp(n, x.type)) for n in sides)
        return build.value(ttl.BINARY[kind](lhs, rhs))

    if isinstance(op, ttl.ScaleOp) or op.kind == "square":
        return binary("mul", x, op.value.value.data if isinstance(op, ttl.ScaleOp) else x)
    if op.kind == "neg":
        return binary("sub", 0.0, x)
    return binary("max", x, 0.0 if op.kind == "relu" else binary("sub", 0.0, x))


def _is_barred(store: ttl.StoreOp) -> bool:
    return store.accumulate is not None and ttl.dtype_of(store.block) not in FLOATS


def _sum_as_values(life: Lifetimes) -> None:
    for block in life.uses.blocks:
        if block.side == "producer" and any(map(_is_barred, stores := stores_into(block))):
            if is_carried(block):
                text = f"not supported: a sum in a carried block of {ttl.dtype_of(block.value)}"
                raise error(stores[0], text)
            store_at_push(life, block)
