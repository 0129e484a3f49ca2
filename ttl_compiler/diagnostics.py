"""Located messages, and the exceptions that carry them."""

from __future__ import annotations

import linecache
import os
import re
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

if TYPE_CHECKING:
    from xdsl.ir import Operation

Severity: TypeAlias = Literal["error", "warning", "remark", "note"]
Place: TypeAlias = "Operation | Position | None"

_PARTICULARS = re.compile(
    r", because .*|\b(buffer|tensor|pipe of) \w+((,| and) buffer \w+)*|\b(ttl|arith|math)\.\w+"
    r"|\d+ (block|core)s?|(?<![\w^])(arg)?\d+|^\S+(?= is read )"
)
"""What differs between remarks of one kind: reasons, names and numbers."""
_QUOTED_COLUMNS = 160
_QUOTED_FILE_BYTES = 16 << 20


class SourceName(str):
    """A file name that remembers the text read under it, so that messages can quote standard input too."""

    lines: list[str]

    @classmethod
    def of(cls, name: str, text: str) -> Self:
        made = cls(name)
        made.lines = text.split("\n")
        return made


@dataclass(frozen=True)
class Position:
    """A place in a file. Lines and columns count from 1."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    """One message. `str()` gives it as the commands print it: place, text, source line, caret, notes."""

    severity: Severity
    message: str
    position: Position | None = None
    notes: tuple[Diagnostic, ...] = ()

    def __str__(self) -> str:
        head = f"{self.severity}: {self.message}"
        lines = [f"{self.position}: {head}", *_quote(self.position)] if self.position else [head]
        return "\n".join([*lines, *map(str, self.notes)])


class Error(Exception):
    """The base of every exception that ttl-compiler raises on purpose."""

    diagnostics: tuple[Diagnostic, ...]

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    @classmethod
    def at(cls, place: Place, message: str, *notes: Diagnostic) -> Self:
        """An exception with one error, placed at an op or a position."""
        return cls(diagnostic("error", place, message, *notes))


class InputError(Error):
    """A file, an array or an option cannot be read as what it should be."""


class CompileError(Error):
    """The program is wrong, or cannot be compiled for the target."""


class NoRoomError(CompileError):
    """A kernel's buffers and intermediates do not fit a core."""


class RunError(Error):
    """A kernel failed to build, or broke a rule while running."""


def position(place: Place) -> Position | None:
    """Where an op stands in the IR text that it came from."""
    return next(iter(_positions(place)), None)


def diagnostic(severity: Severity, place: Place, message: str, *notes: Diagnostic) -> Diagnostic:
    """A message at `place`, with notes for the calls that lead there, or the line that its `loc` names."""
    first, *origins = _positions(place) or [None]
    if first and first.file.endswith(".py"):
        notes = (*called_from(origins), *notes)
    elif severity != "note":
        notes = (*(Diagnostic("note", "written here", origin) for origin in origins[:1]), *notes)
    return Diagnostic(severity, message, first, notes)


def called_from(calls: Sequence[Position | None]) -> list[Diagnostic]:
    """Notes for a chain of calls, from the inside out. A call that recurs has one."""
    return [Diagnostic("note", "called from here", call) for call in dict.fromkeys(calls)]


def error(place: Place, message: str, *notes: Diagnostic) -> CompileError:
    """The exception for a pass to raise."""
    return CompileError.at(place, message, *notes)


def note(place: Place, message: str) -> Diagnostic:
    """A note to attach to another message."""
    return diagnostic("note", place, message)


def warn(place: Place, message: str, *notes: Diagnostic) -> None:
    """Report a warning, and go on."""
    report(diagnostic("warning", place, message, *notes))


def remark(place: Place, message: str, *notes: Diagnostic) -> None:
    """Say what the compiler decided and why."""
    report(diagnostic("remark", place, message, *notes))


def report(message: Diagnostic) -> None:
    """Report a warning or a remark that is made already."""
    _handler.get()(message)


def _print(message: Diagnostic) -> None:
    print(message, file=sys.stderr)


_handler: ContextVar[Callable[[Diagnostic], None]] = ContextVar("handler", default=_print)


@contextmanager
def collect_diagnostics() -> Generator[list[Diagnostic]]:
    """Gather the warnings and remarks of a `with` block in a list. Otherwise they go to stderr."""
    gathered: list[Diagnostic] = []
    token = _handler.set(gathered.append)
    try:
        yield gathered
    finally:
        _handler.reset(token)


@contextmanager
def folded_remarks() -> Generator[None]:
    """Of the remarks that a `with` block would print, prints the first of each kind, with their count."""
    if _handler.get() is not _print:
        yield
        return
    with collect_diagnostics() as messages:
        try:
            yield
        finally:
            kinds: dict[object, list[Diagnostic]] = {}
            for number, message in enumerate(messages):
                kind = _PARTICULARS.sub("", message.message) if message.severity == "remark" else number
                kinds.setdefault(kind, []).append(message)
            for first, *rest in kinds.values():
                count = f" (and {len(rest)} more like it)" if rest else ""
                _print(replace(first, message=first.message + count))


def plural(count: int, noun: str) -> str:
    """`1 block`, `2 blocks`."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _positions(place: Place) -> list[Position]:
    if place is None or isinstance(place, Position):
        return [place] if place else []
    from ttl_compiler.locations import file_locations

    op: Operation | None = place
    while op is not None:
        if found := file_locations(op.location):
            return [Position(at.filename.data, at.line.data, at.column.data) for at in found]
        op = op.parent_op()
    return []


def _quote(at: Position) -> list[str]:
    """The source line and a caret under the column, cut to a readable width."""
    line = source_line(at).rstrip()
    if not line:
        return []
    column = max(0, min(at.column - 1, len(line)))
    start = max(0, column - _QUOTED_COLUMNS // 2) if column > _QUOTED_COLUMNS - 20 else 0
    shown = "".join(c if c.isprintable() else " " for c in line[start : start + _QUOTED_COLUMNS])
    before, after = "..." if start > 0 else "", "..." if len(line) > start + _QUOTED_COLUMNS else ""
    return [before + shown + after, " " * (len(before) + column - start) + "^"]


def source_line(at: Position) -> str:
    if isinstance(at.file, SourceName):
        return at.file.lines[at.line - 1] if 0 < at.line <= len(at.file.lines) else ""
    # A `loc` may name anything, a device or a huge file included.
    if os.path.isfile(at.file) and os.path.getsize(at.file) <= _QUOTED_FILE_BYTES:
        linecache.checkcache(at.file)
        return linecache.getline(at.file, at.line)
    return ""


def first_line(problem: BaseException) -> str:
    """What an exception from xDSL says, without the IR that it may carry."""
    lines = str(problem).strip().splitlines()
    return " ".join(line.strip() for line in lines[:2]) if lines else "this op is malformed"


def whole_file(path: str | os.PathLike[str]) -> Position:
    """The place for a message about a file as a whole. No line of it is quoted."""
    return Position(SourceName.of("<stdin>" if path == "-" else os.fspath(path), ""))
