"""Refuses scalar code that a host compiler accepts and the device's does not.

No warning of GCC covers an explicit cast, so this reads its dump of the kernel's functions in SSA form.
Constants have been folded by then, as they are for the device.
"""

import re
import sys
from pathlib import Path

from ttl_compiler.diagnostics import Position, RunError
from ttl_compiler.host.toolchain import Compiler

_DUMP = "functions.ssa"

_DECLARATION = re.compile(r"(?:^  |[(,] ?)([\w :]+) ([\w.]+)(?=[;,)])", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^  \[(?:\./)?([^/\]][^\]]*):(\d+):(\d+)[^\]]*\] ([\w.]+) = (.*);$", re.MULTILINE)
_TO_FLOAT = re.compile(r"\(float\) ([\w.]+)(?:\(D\))?")
_DOUBLE = re.compile(r"\bdouble\b")
_UNSIGNED = re.compile(r"\b(unsigned|uint\d+_t|size_t)\b")


def dump_flags() -> tuple[str, ...]:
    """The flag that makes the dump, if the compiler is GCC."""
    name = Path(Compiler.find().command[0]).resolve().name
    is_gcc = "g++" in name and "clang" not in name and sys.platform != "darwin"
    return (f"-fdump-tree-ssa-lineno={_DUMP}",) if is_gcc else ()


def check_dump(folder: Path, host_file: str | None, build_folder: Path) -> None:
    """Raise at the first such statement in a file of `folder` other than `host_file`."""
    dump = build_folder / _DUMP
    if dump.exists():
        for function in dump.read_text(errors="replace").split("\n;; Function "):
            declarations = function.partition("<bb ")[0]
            types = {name: spelling for spelling, name in _DECLARATION.findall(declarations)}
            for file, line, column, result, value in _ASSIGNMENT.findall(function):
                if file != host_file and (problem := _problem(types, result, value)):
                    place = Position(str(folder / file), int(line), int(column))
                    raise RunError.at(place, f"the device's compiler {problem} [scalar]")


def _problem(types: dict[str, str], result: str, value: str) -> str | None:
    def type_of(name: str) -> str:
        # The versions of a variable `x` are `x_1`, `x_2` and so on.
        return types.get(name) or types.get(name.rpartition("_")[0], "")

    converted = _TO_FLOAT.fullmatch(value)
    operand = type_of(converted[1]) if converted else ""
    if _DOUBLE.search(type_of(result)) or _DOUBLE.search(operand):
        return "has no double: use float"
    if _UNSIGNED.search(operand):
        return "cannot convert unsigned to float: go through int32_t"
    return None
