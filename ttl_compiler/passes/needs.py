"""What passes for any target may need."""

from collections.abc import Callable

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.dialects import ttl
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.passes.base import Need


def any_op(test: Callable[[Operation], object]) -> Callable[[ModuleOp], Operation | None]:
    return lambda module: next(filter(test, module.body.block.walk()), None)


def _untiled(module: ModuleOp) -> Operation | None:
    functions = (op for op in module.ops if isinstance(op, func.FuncOp) and op.function_type.outputs)
    return None if thread_functions(module) else next(functions, None)


def _may_be_indirect(op: Operation) -> bool:
    if isinstance(op, ttl.CopyOp):
        return any(isinstance(end.owner, ttl.BindOp) for end in op.operands)
    if isinstance(op, ttl.ReserveOp):
        users = op.block.uses
        return any(use.index != 1 or not isinstance(use.operation, ttl.StoreOp | ttl.CopyOp) for use in users)
    if op.regions:
        return any(isinstance(result.type, TensorType) for result in op.results)
    return isinstance(op, ttl.AttachOp) or op.name == "tensor.extract_slice"


def _indirect(module: ModuleOp) -> Operation | None:
    return any_op(_may_be_indirect)(module) if thread_functions(module) else None


def _unreleased(module: ModuleOp) -> Operation | None:
    for life in map(Lifetimes.of, thread_functions(module)):
        acquires = (block.acquire for blocks in life.missing.values() for block in blocks)
        if found := next(iter((*life.conditional, *acquires)), None):
            return found
    return None


THREADS = Need("ttl-tile-tensors", "this function has no threads yet", _untiled)
ONE_NAME = Need(
    "ttl-drop-attach", "this block has two names", any_op(lambda op: isinstance(op, ttl.AttachOp))
)
RESOLVED = Need("ttl-resolve-blocks", "this op does not name its block directly")
RESOLVE_FIRST = Need(RESOLVED.provider, RESOLVED.problem, _indirect, "run")
RELEASED = Need("ttl-insert-cb-sync", "the releases of this buffer are not settled", _unreleased)


def lowered_by(conversion: str) -> Need:
    return Need(conversion, "this op is not lowered yet", any_op(lambda op: op.name.startswith("ttl.")))
