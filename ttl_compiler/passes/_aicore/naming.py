"""Names for tensors and buffers: the program's own where it has any, and otherwise ones that say the role."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from xdsl.ir import SSAValue

from ttl_compiler.analysis.program import Program

_ROLES = {"read": "input", "write": "output"}


def own_name(value: SSAValue) -> str | None:
    """What the program calls `value`, unless that is only a number."""
    name = value.name_hint or ""
    return (
        name
        if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and not re.fullmatch(r"(arg|cb|v)\d*", name)
        else None
    )


def distinct(names: Sequence[str], numbers: Sequence[int]) -> list[str]:
    """`names`, each with its number if any two are the same."""
    counts = Counter(names)
    marked = [name if counts[name] == 1 else f"{name}_cb{n}" for name, n in zip(names, numbers, strict=True)]
    return (
        marked
        if len(set(marked)) == len(marked)
        else [f"{name}_n{n}" for name, n in zip(names, numbers, strict=True)]
    )


def tensor_names(program: Program) -> list[str]:
    """By global index."""
    given = {
        t.tensor_of(value): name
        for t in program.threads
        for value in t.func.args
        if (name := own_name(value))
    }
    if len(set(given.values())) < len(given):
        given = {}
    roles = [_ROLES.get(spec.access or "", "tensor") if spec.shape else "scalar" for spec in program.tensors]
    return distinct(
        [given.get(index, f"{role}{index}") for index, role in enumerate(roles)], range(len(roles))
    )
