"""Names for the reader of a kernel: the program's own where it has any, or else ones that say the role."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from xdsl.ir import SSAValue

from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.dialects import ttl

_ROLES = {"write": "out", "readwrite": "inout"}


def own_name(value: SSAValue) -> str | None:
    """What the program calls `value`, unless that is only a number."""
    name = value.name_hint or ""
    is_word = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and not re.fullmatch(r"(arg|cb|v)[_\d]*", name)
    return name if is_word else None


def distinct(names: Sequence[str], numbers: Sequence[int]) -> list[str]:
    """`names`, each with its number if any two are the same."""
    counts, pairs = Counter(names), list(zip(names, numbers, strict=True))
    marked = [name if counts[name] == 1 else f"{name}_{number}" for name, number in pairs]
    return marked if len(set(marked)) == len(marked) else [f"{name}_{number}" for name, number in pairs]


def tensor_names(program: Program) -> list[str]:
    """By global index: an argument's own name, or else its role, numbered if need be."""
    roles = [_ROLES.get(spec.access or "", "in") if spec.shape else "scalar" for spec in program.tensors]
    names = [role + str(roles[:i].count(role)) * (roles.count(role) > 1) for i, role in enumerate(roles)]
    for thread in program.threads:
        for argument, index in zip(thread.func.args, thread.tensors, strict=True):
            names[index] = own_name(argument) or names[index]
    return distinct(names, range(len(names)))


def moved_tensors(lives: Iterable[Lifetimes], names: Mapping[SSAValue, str]) -> dict[int, str]:
    """For each buffer that is copied to or from a tensor, the name of the first such tensor."""
    moved: dict[int, str] = {}
    for life in lives:
        for op in life.uses.func.walk():
            if isinstance(op, ttl.CopyOp) and op.slice:
                moved.setdefault(life.uses.used_by(op)[0].buffer, names[op.slice.tensor])
    return moved
