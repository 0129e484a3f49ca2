"""Keeps xDSL's lexer and parser from taking time or memory out of all proportion to the text."""

# pyright: reportPrivateUsage=false

import re

from xdsl.context import Context
from xdsl.ir import TypeAttribute
from xdsl.parser import Parser, ParserState
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind

from ttl_compiler.limits import MAX_FILE_BYTES

_MOST_DIGITS = 1000
_WIDEST_INTEGER = 128


class _Lexer(MLIRLexer):
    # xDSL's own backtrack: an open string of 30 characters takes for ever, and white space takes memory.
    _whitespace_regex = re.compile(r"(?://[^\n]*+|\s++)*+", re.ASCII)
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        """MLIR prints text that is not ASCII as escaped bytes. It is still text."""
        token = super()._lex_string_literal(start_pos)
        if token.kind == MLIRTokenKind.BYTES_LIT:
            try:
                MLIRTokenKind.STRING_LIT.get_string_literal_value(token.span)
            except UnicodeDecodeError:
                return token
        return Token(MLIRTokenKind.STRING_LIT, token.span)

    def _lex_number(self, start_pos: int) -> MLIRToken:
        token = super()._lex_number(start_pos)
        if token.span.len > _MOST_DIGITS:
            raise ParseError(token.span, f"this number has more than {_MOST_DIGITS} digits")
        return token


class GuardedParser(Parser):
    def __init__(self, context: Context, text: str, name: str) -> None:
        super().__init__(context, "", name)
        self._text = text
        self._parser_state = ParserState(_Lexer(Input(text, name)))
        self._alias_sizes: dict[str, int] = {}

    def _parse_alias_def(self) -> None:
        name, start = self._current_token.text, self.pos
        super()._parse_alias_def()
        used = re.findall(r"[#!][\w$.-]+", self._text[start + len(name) : self.pos])
        self._alias_sizes[name] = self.pos - start + sum(self._alias_sizes.get(alias, 0) for alias in used)
        if self._alias_sizes[name] > MAX_FILE_BYTES:
            self.raise_error(f"written out, {name} is over the limit of {MAX_FILE_BYTES >> 20} MiB", start)

    def _parse_optional_integer_or_float_type(self) -> TypeAttribute | None:
        width = re.fullmatch(r"[su]?i(\d+)", self._current_token.text)
        if width and (len(width[1]) > 3 or int(width[1]) > _WIDEST_INTEGER):
            self.raise_error(f"integers of more than {_WIDEST_INTEGER} bits are not supported")
        return super()._parse_optional_integer_or_float_type()
