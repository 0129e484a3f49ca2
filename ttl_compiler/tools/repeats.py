"""Spares the parser the ops that it has read before under other value names."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue

_NAME = re.compile(r"%([\w$.-]+)")
# A whole op on one line, up to its location or the line's end. What follows must not be able to continue it.
_LINE = re.compile(
    r"(?:%([\w$.-]+) = )?((?:ttl|arith)\.[^\n\"/]* : [^\n\"/]*?)(?= loc\(|[ \t]*\n\s*+[%}a-km-z/])", re.ASCII
)


class Line(NamedTuple):
    result: str | None
    operands: list[str]
    shape: str
    """The text without the value names."""
    end: int


def line_at(text: str, start: int) -> Line | None:
    found = _LINE.match(text, start)
    return found and Line(found[1], _NAME.findall(found[2]), _NAME.sub("%", found[2]), found.end())


class _Template(NamedTuple):
    op: type[Operation]
    operand_types: Sequence[Attribute]
    result_types: Sequence[Attribute]
    properties: Mapping[str, Attribute]
    attributes: Mapping[str, Attribute]


class Repeats:
    def __init__(self) -> None:
        self._templates: dict[str, _Template] = {}

    def learn(self, line: Line, op: Operation, values: Mapping[str, Sequence[SSAValue]]) -> None:
        """Remembers an op that was parsed from exactly that line."""
        if len(op.results) == (line.result is not None) and _named(line, values) == list(op.operands):
            template = _Template(type(op), op.operand_types, op.result_types, op.properties, op.attributes)
            self._templates[line.shape] = template

    def make(self, line: Line, values: Mapping[str, Sequence[SSAValue]]) -> Operation | None:
        """The op on that line; None unless one with the same text and operand types is known."""
        template = self._templates.get(line.shape)
        operands = template and _named(line, values)
        if template is None or operands is None or len(template.result_types) != (line.result is not None):
            return None
        if tuple(operand.type for operand in operands) != template.operand_types:
            return None
        return template.op.create(
            operands=operands,
            result_types=template.result_types,
            properties=template.properties,
            attributes=template.attributes,
        )


def _named(line: Line, values: Mapping[str, Sequence[SSAValue]]) -> list[SSAValue] | None:
    found = [values.get(name, ()) for name in line.operands]
    return [group[0] for group in found] if all(len(group) == 1 for group in found) else None
