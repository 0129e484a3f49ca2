"""What the passes for AICore may need."""

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ttl_compiler.ir.threads import tensor_indices, thread_functions
from ttl_compiler.passes.base import Need
from ttl_compiler.passes.needs import lowered_by
from ttl_compiler.targets.ascendc import dialect as ascendc


def _unmerged(module: ModuleOp) -> Operation | None:
    functions = [op for op in module.ops if isinstance(op, func.FuncOp)]
    is_merged = sum(ascendc.TASK not in function.attributes for function in functions) == 1 and all(
        len(function.args) == len(tensor_indices(function)) for function in functions
    )
    is_done = ascendc.CHIP in module.attributes or (is_merged and not thread_functions(module))
    return None if is_done else module


def _unlowered_task(module: ModuleOp) -> Operation | None:
    functions = (op for op in module.ops if isinstance(op, func.FuncOp))
    return next((op for op in functions if ascendc.TASK in op.attributes and op.args), None)


MERGED = Need("ttl-merge-threads", "an AICore runs one instruction stream", _unmerged)
LOWERED = lowered_by("convert-ttl-to-ascendc")
TASKS_LOWERED = Need("convert-ttl-to-ascendc", "this task is not lowered yet", _unlowered_task)
