"""Names buffers for the reader of the kernels."""

from collections.abc import Iterable, Mapping

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.naming import own_name
from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.dialects import ttl


def buffer_names(
    program: Program, tensors: list[str], lives: Iterable[tuple[Thread, Lifetimes]]
) -> Mapping[int, str]:
    """By index: a buffer's own name, or that of the first tensor that it moves."""
    moved: dict[int, str] = {}
    for thread, life in lives:
        for op in () if thread.is_compute else thread.func.walk():
            if isinstance(op, ttl.CopyOp) and (view := op.slice):
                moved.setdefault(life.uses.used_by(op)[0].buffer, tensors[thread.tensor_of(view.tensor)])
    return {
        index: f"{(own_name(buffer.bind.cb) or moved.get(index, 'stage')).removesuffix('_buf')}_buf"
        for index, buffer in program.buffers.items()
    }
