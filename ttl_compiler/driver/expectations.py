"""Matches diagnostics against `expected-error {{text}}` comments, as mlir-opt's --verify-diagnostics does."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ttl_compiler.diagnostics import Diagnostic, InputError, Position, SourceName

_EXPECTATION = re.compile(
    r"expected-(error|warning|note|remark)(-re)?\s*(?:@([+-]\d+|above|below|unknown))?\s*\{\{(.*)\}\}"
)


@dataclass(frozen=True)
class _Expectation:
    severity: str
    line: int | None
    pattern: re.Pattern[str]
    text: str
    position: Position


def mismatches(text: str, name: str, produced: Iterable[Diagnostic]) -> list[Diagnostic]:
    """An error for each diagnostic that `text` does not expect, and for each expected one that is missing."""
    waiting = list(_expectations(SourceName.of(name, text)))
    problems: list[Diagnostic] = []
    for message in _flattened(produced, name):
        line = message.position and message.position.line
        met = next(
            (
                e
                for e in waiting
                if (e.severity, e.line) == (message.severity, line) and e.pattern.search(message.message)
            ),
            None,
        )
        if met is None:
            problems.append(
                Diagnostic("error", f"unexpected {message.severity}: {message.message}", message.position)
            )
        else:
            waiting.remove(met)
    return problems + [
        Diagnostic("error", f'expected {e.severity} "{e.text}" was not produced', e.position) for e in waiting
    ]


def _flattened(messages: Iterable[Diagnostic], name: str) -> Iterator[Diagnostic]:
    """The messages and those of their notes that a comment in the file could stand beside."""
    for message in messages:
        yield message
        yield from (note for note in message.notes if note.position and note.position.file == name)


def _expectations(source: SourceName) -> Iterator[_Expectation]:
    found = {
        n: match
        for n, line in enumerate(source.lines, 1)
        if ("//" in line or source.endswith(".py")) and (match := _EXPECTATION.search(line))
    }
    for number, match in found.items():
        severity, is_regex, where, text = match.groups()
        position = Position(source, number, match.start() + 1)
        line: int | None = number
        if where in ("above", "below"):
            while line in found:
                line += 1 if where == "below" else -1
        elif where:
            line = None if where == "unknown" else number + int(where)
        parts = re.split(r"\{\{(.*?)\}\}", text) if is_regex else [text]
        try:
            pattern = re.compile(
                "".join(f"(?:{part})" if i % 2 else re.escape(part) for i, part in enumerate(parts))
            )
        except re.error as problem:
            raise InputError.at(
                position, f"the expectation has a wrong regular expression: {problem}"
            ) from None
        yield _Expectation(severity, line, pattern, text, position)
