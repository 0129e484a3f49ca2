"""Spares the parser the ops that it has read before under other value names."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue

_NAME = re.compile(r"%([\w$.-]+)")
# One line, with what follows it unable to continue its op: not a bracket, a type or a location.
_LINE = re.compile(r"(?:%([\w$.-]++) = )?((?:ttl|arith)\.[^\n]*+)(?=\s++[%}a-km-z/])", re.ASCII)


class Line(NamedTuple):
    result: str | None
    operands: list[str]
    shape: str
    """The text without the value names."""
    end: int


def line_at(text: str, start: int) -> Line | None:
    """The op at `start` up to its location, if that line holds its types and no string or comment."""
    found = _LINE.match(text, start)
    body = found[2].partition(" loc(")[0].rstrip() if found else ""
    if found is None or " : " not in body or '"' in body or "/" in body:
        return None
    parts = _NAME.split(body)
    return Line(found[1], parts[1::2], "%".join(parts[::2]), found.start(2) + len(body))


class _Template(NamedTuple):
    op: type[Operation]
    operand_types: Sequence[Attribute]
    result_types: Sequence[Attribute]
    properties: Mapping[str, Attribute]
    attributes: Mapping[str, Attribute]


class OpCache:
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
