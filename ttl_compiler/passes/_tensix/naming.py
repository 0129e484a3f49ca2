"""Names tensors and buffers for the reader of the kernels."""

import re
from collections.abc import Iterable, Mapping

from xdsl.ir import SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program, Thread
from ttl_compiler.dialects import ttl


def tensor_names(program: Program) -> list[str]:
    """By global index: an argument's own name, or else `in`, `out` or `inout`, numbered if need be."""
    roles = [{"write": "out", "readwrite": "inout"}.get(spec.access or "", "in") for spec in program.tensors]
    names = [role + str(roles[:i].count(role)) * (roles.count(role) > 1) for i, role in enumerate(roles)]
    for thread in program.threads:
        for argument, index in zip(thread.func.args, thread.tensors, strict=True):
            names[index] = _own_name(argument) or names[index]
    return names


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
        index: f"{(_own_name(buffer.bind.cb) or moved.get(index, 'stage')).removesuffix('_buf')}_buf"
        for index, buffer in program.buffers.items()
    }


def _own_name(value: SSAValue) -> str | None:
    return None if re.fullmatch(r"(arg|cb)?[_\d]*", value.name_hint or "") else value.name_hint
