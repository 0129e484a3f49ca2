"""Reads program.json. Every field is checked as it is taken, and a refusal gives the field's path."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar, cast, get_args

from ttl_compiler.diagnostics import InputError, Position
from ttl_compiler.formats import FORMATS, DType
from ttl_compiler.limits import MAX_FILE_BYTES, MAX_RANK, MAX_TENSORS
from ttl_compiler.tensors import Access, Memory, TensorSpec

FORMAT = 2
"""The latest. A folder has the earliest that can describe it."""

_Choice = TypeVar("_Choice", bound=str)


@dataclass(frozen=True)
class Manifest:
    """A folder's program.json, or one of the values in it."""

    folder: Path
    value: object
    path: str = ""

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        file = folder / "program.json"
        place = Position(str(file))
        try:
            if not file.is_file():
                raise InputError.at(None, f"{folder} has no program.json: it is not a compiled folder")
            if file.stat().st_size > MAX_FILE_BYTES:
                raise InputError.at(place, f"program.json is over the limit of {MAX_FILE_BYTES >> 20} MiB")
            manifest = cls(folder, json.loads(file.read_bytes()))
        except OSError as problem:
            raise InputError.at(None, f"cannot read {file}: {problem.strerror}") from None
        except json.JSONDecodeError as problem:
            place = Position(str(file), problem.lineno, problem.colno)
            raise InputError.at(place, f"program.json is damaged: {problem.msg}") from None
        except (ValueError, RecursionError):
            raise InputError.at(place, "program.json is damaged: it cannot be read as JSON") from None
        if (found := manifest["format"].integer(1)) > FORMAT:
            raise InputError.at(
                place,
                f"program.json has format {found}, but this version of ttl-compiler reads up to {FORMAT}: "
                "upgrade it, or compile the kernel again",
            )
        return manifest

    def refuse(self, problem: str) -> NoReturn:
        """Raise an error whose text is this field's path followed by `problem`."""
        place = Position(str(self.folder / "program.json"))
        raise InputError.at(place, f"program.json is damaged: {self.path or 'it'} {problem}")

    def __getitem__(self, key: str) -> Manifest:
        return self.get(key) or self.refuse(f"has no '{key}'")

    def get(self, key: str) -> Manifest | None:
        """The field `key`, or None if it is absent or null."""
        if not isinstance(fields := self.value, dict):
            self._expected("an object")
        value = cast(dict[str, object], fields).get(key)
        return None if value is None else Manifest(self.folder, value, f"{self.path}.{key}".lstrip("."))

    def items(self, most: int) -> list[Manifest]:
        if not isinstance(items := self.value, list) or len(values := cast(list[object], items)) > most:
            self._expected(f"a list of at most {most} items")
        return [Manifest(self.folder, value, f"{self.path}[{i}]") for i, value in enumerate(values)]

    def integer(self, least: int = 0, most: int = 2**63 - 1) -> int:
        if type(self.value) is not int or not least <= self.value <= most:
            self._expected(f"an integer from {least} to {most}")
        return self.value

    def flag(self, key: str) -> bool:
        """The boolean field `key`. An absent one is false."""
        field = self.get(key)
        if field and not isinstance(field.value, bool):
            field._expected("true or false")
        return bool(field and field.value)

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value.isprintable() or len(self.value) > 4096:
            self._expected("a line of text")
        return self.value

    def choice(self, *choices: _Choice) -> _Choice:
        for choice in choices:
            if self.value == choice:
                return choice
        self._expected(f"one of {', '.join(choices)}")

    def identifier(self) -> str:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z_0-9]*", self.text()):
            self._expected("a C++ name")
        return self.text()

    def file(self) -> str:
        """The relative path of a file in the folder, fit to stand in an `#include`."""
        name = self.text()
        if re.search(r'["\\]', name) or not is_inside(self.folder, name):
            self._expected("the relative path of a file inside the folder")
        return Path(name).as_posix()

    def tensors(self) -> tuple[TensorSpec, ...]:
        """The field "tensors", which both targets have."""
        return tuple(entry.tensor() for entry in self["tensors"].items(MAX_TENSORS))

    def tensor(self) -> TensorSpec:
        sizes, access = self["shape"].items(MAX_RANK), self.get("access")
        shape = tuple(None if size.value is None else size.integer() for size in sizes)
        if math.prod(size or 1 for size in shape) >= 2**60:
            self["shape"].refuse("has more elements than any memory")
        return TensorSpec(
            shape,
            self["dtype"].dtype(*FORMATS),
            cast(Access, access.choice(*get_args(Access))) if access else None,
            cast(Memory, memory.choice(*get_args(Memory))) if (memory := self.get("memory")) else "dram",
            tuple(line._line() for line in lines.items(MAX_RANK)) if (lines := self.get("open")) else (),
        )

    def _line(self) -> tuple[int, int]:
        if len(numbers := [number.integer() for number in self.items(2)]) < 2:
            self._expected("a factor and an offset")
        return numbers[0], numbers[1]

    def dtype(self, *allowed: DType) -> DType:
        """A folder of tt-lang's spells it as a tile's type does."""
        return next(
            (name for name in allowed if self.value == (FORMATS[name].in_tile or name)), None
        ) or self.choice(*allowed)

    def _expected(self, wanted: str) -> NoReturn:
        containers: dict[type, str] = {list: "a list", dict: "an object"}
        shown = containers.get(type(self.value)) or json.dumps(self.value)[:80]
        self.refuse(f"is {shown}, but must be {wanted}")


def is_inside(folder: Path, name: str) -> bool:
    """Whether `name` is a file in `folder`, reached by no `..` and by no link that leads out."""
    if Path(name).is_absolute() or ".." in Path(name).parts:
        return False
    try:
        return (folder / name).is_file() and (folder / name).resolve().is_relative_to(folder.resolve())
    except (OSError, ValueError):
        return False
