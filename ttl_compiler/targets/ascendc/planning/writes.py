"""Finds the tensors whose writes have to keep their order."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import chain

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ttl_compiler.analysis.footprints import touch_once
from ttl_compiler.analysis.program import Program, unproven
from ttl_compiler.analysis.protocol import Protocol
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.dialects import ttl


def rewritten_tensors(
    module: ModuleOp, tensor_of: Mapping[SSAValue, int], program: Callable[[ModuleOp], Program]
) -> set[int]:
    """Those that a core may write twice in one place. Two such copies need a barrier between them."""
    writes: dict[int, list[ttl.CopyOp]] = defaultdict(list)
    for op in module.walk():
        if isinstance(op, ttl.CopyOp) and op.is_write and op.slice:
            writes[tensor_of[op.slice.tensor]].append(op)
    doubtful = {tensor: copies for tensor, copies in writes.items() if not touch_once(copies)}
    if doubtful and not unproven(module):
        with suppress(UnprovenError):
            protocol = Protocol(program(module), copies=set(chain(*doubtful.values())))
            if protocol.finishes_alone:
                return {tensor for tensor, copies in doubtful.items() if not protocol.touch_once(copies)}
    return set(doubtful)
