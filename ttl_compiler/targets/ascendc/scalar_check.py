"""Refuses scalar code that a host compiler accepts and the device's does not.

No warning of GCC covers an explicit cast, so this reads its dumps of the kernel's functions.
Constants have been folded by then, as they are for the device.
"""

import re
import sys
from pathlib import Path

from ttl_compiler.diagnostics import Position, RunError
from ttl_compiler.host.toolchain import Compiler

_DUMPS = "cfg-lineno-uid", "ssa-lineno"
"""Only the first tells two variables of one name apart, and only the second has the types of temporaries."""

_DECLARATION = re.compile(r"(?:^  |[(,] ?)([\w :.]+) ([\w.]+)(?=[;,)])", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^  \[(?:\./)?([^/\]][^\]]*):(\d+):(\d+)[^\]]*\] ([\w.]+) = (.*);$", re.MULTILINE)
_TO_FLOAT = re.compile(r"\(float(?:D\.\d+)?\) ([\w.]+)")
_DOUBLE = re.compile(r"\bdoubleD?\b")
_UNSIGNED = re.compile(r"\b(unsigned|uint\d+_t|size_t)D?\b")


def dump_flags() -> tuple[str, ...]:
    """The flags that make the dumps, if the compiler is GCC."""
    name = Path(Compiler.find().command[0]).resolve().name
    is_gcc = "g++" in name and "clang" not in name and sys.platform != "darwin"
    return tuple(f"-fdump-tree-{dump}={dump}" for dump in _DUMPS) if is_gcc else ()


def check_dump(folder: Path, host_file: str | None, build_folder: Path) -> None:
    """Raise at the first such statement in a file of `folder` other than `host_file`."""
    for dump in filter(Path.exists, map(build_folder.joinpath, _DUMPS)):
        for function in dump.read_text(errors="replace").split("\n;; Function "):
            declarations = function.partition("<bb ")[0]
            types = {name: spelling for spelling, name in _DECLARATION.findall(declarations)}
            for file, line, column, result, value in _ASSIGNMENT.findall(function):
                if file != host_file and (problem := _problem(types, result, value)):
                    place = Position(str(folder / file), int(line), int(column))
                    raise RunError.at(place, f"the device's compiler {problem} [scalar]")


def _problem(types: dict[str, str], result: str, value: str) -> str | None:
    converted = _TO_FLOAT.fullmatch(value)
    operand = types.get(converted[1], "") if converted else ""
    if _DOUBLE.search(types.get(result, "")) or _DOUBLE.search(operand):
        return "has no double: use float"
    if _UNSIGNED.search(operand):
        return "cannot convert unsigned to float: go through int32_t"
    return None
