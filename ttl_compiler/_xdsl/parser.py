"""The last of the subclasses of xDSL's parser, after those of `guards`, `constants` and `spellings`."""

# pyright: reportPrivateUsage=false

import bisect
import difflib
import re
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    ArrayAttr,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    ModuleOp,
    NoneAttr,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, AttributeInvT, Operation, Region, SSAValue, TypeAttribute
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ttl_compiler._xdsl.op_cache import OpCache, line_at
from ttl_compiler._xdsl.spellings import SpellingParser
from ttl_compiler.diagnostics import InputError, Position, SourceName, first_line
from ttl_compiler.dialects import ttl
from ttl_compiler.limits import MAX_NESTING
from ttl_compiler.locations import with_origin

_NOT_SUPPORTED = {
    r"ttl\.(compute|tile_|dst_|accumulation_scope).*": "ops from inside tt-lang's own pipeline",
}
_HIGHER_DIALECTS = ("torch.", "torch_c.", "tosa.", "stablehlo.", "mhlo.", "onnx.", "ttir.", "ttnn.")
_LOCATION_ALIAS = re.compile(r"^[ \t]*(#[\w$.-]+)\s*=\s*(?=loc\s*\()", re.MULTILINE)
_OP_NAME = re.compile(r'(?:%[^=\n]*+=)?\s*"?([\w.]+)')
_NESTED = r"[^<>\n]*+(?:<{}>[^<>\n]*+)*+"
_REPEATED_TYPE = re.compile(
    r"(?:tensor|!ttl\.\w+|)<" + _NESTED.format(_NESTED.format(_NESTED.format(r"[^<>\n]*+"))) + ">"
)


_number = lru_cache(maxsize=256)(IntAttr[int])


class LocatingParser(SpellingParser):
    """Stamps each op with its place, reads MLIR's location forms, and parses a repeated type once."""

    def __init__(self, context: Context, text: str, name: str) -> None:
        self._file = StringAttr(SourceName.of(name, text))
        self._line_starts = array("q", (match.end() for match in re.finditer(r"\A|\n", text)))
        self._location_aliases = {match[1]: match.end() for match in _LOCATION_ALIAS.finditer(text)}
        self._locations: dict[str, LocationAttr] = {}
        self._types: dict[str, TypeAttribute] = {}
        self._op_cache = OpCache()
        self._open_ops: list[int] = []
        try:
            super().__init__(context, text, name)
        except ParseError as problem:
            raise self._error(problem.span.start, problem.msg) from None

    def parse_file(self) -> ModuleOp:
        try:
            module = self.parse_module() if self._current_token.kind != MLIRTokenKind.EOF else ModuleOp([])
        except (InputError, MemoryError):
            raise
        except ParseError as problem:
            raise self._error(problem.span.start, problem.msg) from None
        except RecursionError:
            raise self._error(self.pos, "the text nests too deeply") from None
        except Exception as problem:  # xDSL lets constraints, asserts and conversions escape from its parser.
            start = self._open_ops[-1] if self._open_ops else self.pos
            name = _OP_NAME.match(self._text, start) if self._open_ops else None
            raise self._error(start, (f"{name[1]}: " if name else "") + first_line(problem)) from None
        if isinstance(module.location, UnknownLoc):
            module.location = self._location(0)
        return module

    def parse_operation(self) -> Operation:
        start = self.pos
        self._open_ops.append(start)
        line = line_at(self._text, start)
        op = line and self._op_cache.make(line, self.ssa_values)
        if line and op:
            if line.result is not None:
                self._register_ssa_definition(line.result, op.results, self._current_token.span)
            self._resume_from(line.end)
            op.location = self.parse_optional_location() or op.location
        else:
            op = super().parse_operation()
            self._finish(op, start)
            if line and self.pos >= line.end and self._text[line.end : self.pos].lstrip()[:3] in ("", "loc"):
                self._op_cache.learn(line, op, self.ssa_values)
        self._open_ops.pop()
        op.location = with_origin(self._location(start), op.location)
        if op.regions:
            _locate_implied_ops(op)
        return op

    def resolve_operand(self, operand: UnresolvedOperand, type: AttributeInvT) -> SSAValue[AttributeInvT]:
        """No region of ours is a graph, so a use never comes before its definition."""
        if operand.operand_name not in self.ssa_values:
            self.raise_error(f"%{operand.operand_name} is not defined before this use", operand.span)
        return super().resolve_operand(operand, type)

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        if len(self._open_ops) > MAX_NESTING:
            self.raise_error(f"regions nest more than {MAX_NESTING} deep, which is the limit")
        return super().parse_optional_region(arguments)

    def parse_optional_type(self) -> TypeAttribute | None:
        match = _REPEATED_TYPE.match(self._text, self.pos)
        if match is None:
            return super().parse_optional_type()
        if (known := self._types.get(match[0])) is not None:
            self._resume_from(match.end())
            return known
        start = self.pos
        try:
            if match[0].startswith("<"):
                parsed = ttl.BufferType.new(ttl.BufferType.parse_parameters(self))
            else:
                parsed = super().parse_optional_type()
        except ParseError:
            raise
        except Exception as problem:
            self.raise_error(first_line(problem), start)
        if parsed is not None and self.pos >= match.end() and not self._text[match.end() : self.pos].strip():
            self._types[match[0]] = parsed
        return parsed

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if found := self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack):
            self._begin(found)
            return found
        close = difflib.get_close_matches(name, [op.name for op in self.ctx.loaded_ops], 1, 0.75)
        hint = f"; did you mean '{close[0]}'?" if close else ""
        raise self._error(self._open_ops[-1], _unsupported(name) or f"unknown op '{name}'{hint}")

    def _parse_dialect_type_or_attribute_body(self, attr_name: str, *args: Any, **kwargs: Any) -> Any:
        if problem := _unsupported(attr_name):
            self.raise_error(problem)
        return super()._parse_dialect_type_or_attribute_body(attr_name, *args, **kwargs)

    def _parse_location(self) -> LocationAttr:
        token = self._current_token
        if token.kind == MLIRTokenKind.HASH_IDENT and token.text in self._location_aliases:
            self._consume_token()
            if token.text not in self._locations:
                # MLIR prints these definitions after their uses.
                resume = self.pos
                self._resume_from(self._location_aliases[token.text])
                self._locations[token.text] = self.expect(self.parse_optional_location, "expected a location")
                self._resume_from(resume)
            return self._locations[token.text]
        if self.parse_optional_keyword("fused"):
            metadata: Attribute = NoneAttr()
            if self.parse_optional_punctuation("<"):
                metadata = self.parse_attribute()
                self.parse_punctuation(">")
            parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
            return FusedLoc(ArrayAttr(parts), metadata)
        file = self.parse_optional_str_literal()
        if file is None or not self.parse_optional_punctuation(":"):
            self._resume_from(token.span.start)
            return super()._parse_location()
        line = self.parse_integer(False, False)
        column = self.parse_integer(False, False) if self.parse_optional_punctuation(":") else 1
        if self.parse_optional_keyword("to"):
            self.parse_optional_integer(False, False)
            self.parse_punctuation(":")
            self.parse_integer(False, False)
        return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))

    def _position(self, offset: int) -> Position:
        line = bisect.bisect_right(self._line_starts, offset)
        return Position(self._file.data, line, offset - self._line_starts[line - 1] + 1)

    def _location(self, offset: int) -> FileLineColLoc:
        at = self._position(offset)
        # Made field by field: the constructor would check each, and take as long as the rest of a known op.
        location = object.__new__(FileLineColLoc)
        vars(location).update(filename=self._file, line=_number(at.line), column=_number(at.column))
        return location

    def _error(self, offset: int, message: str) -> InputError:
        return InputError.at(self._position(offset), message)


def _locate_implied_ops(op: Operation) -> None:
    """A left-out `scf.yield`, or the body of a named linalg op, is at the place of the op that implies it."""
    for inner in (inner for region in op.regions for body in region.blocks for inner in body.ops):
        if isinstance(inner.location, UnknownLoc):
            inner.location = op.location


def _unsupported(name: str) -> str | None:
    if name.startswith(_HIGHER_DIALECTS):
        return f"{name}: this dialect is not supported; lower it to linalg on tensors first"
    feature = next((what for pattern, what in _NOT_SUPPORTED.items() if re.fullmatch(pattern, name)), None)
    return feature and f"{name}: {feature} are not supported"
