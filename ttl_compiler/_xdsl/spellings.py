"""Reads the spellings of standard ops that MLIR accepts and xDSL does not."""

# pyright: reportPrivateUsage=false

from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineMap
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import PunctuationSpelling

from ttl_compiler._xdsl.affine import AffineParser
from ttl_compiler._xdsl.constants import ConstantParser

_T = TypeVar("_T")

_HINT_WORDS = frozenset({"exact", "nneg", "overflow", "fastmath", "to_nearest_even"})
_HINT_PROPERTIES = ("isExact", "nonNeg", "overflowFlags", "fastmath", "no_inline")
"""Promises and permissions. An op without them still gives a result that they allow."""
_NEAREST_EVEN = IntegerAttr(0, i32)
_ROUNDING_WORDS = frozenset({"downward", "upward", "toward_zero", "to_nearest_away"})
_ROUNDING = "only the rounding mode to_nearest_even is supported"
_UNSIGNED = "an scf.for that compares its bounds as unsigned is not supported"
_HINTED = ("arith.", "math.", "tensor.empty")


class SpellingParser(ConstantParser):
    _op_name = ""
    """The op that was begun last."""

    def parse_affine_map(self) -> AffineMap:
        return AffineParser(self._parser_state).parse_affine_map()

    def _begin(self, op: type[Operation]) -> None:
        self._op_name = op.name
        if op.name == "scf.for" and self._current_token.text == "unsigned":
            self.raise_error(_UNSIGNED)

    def _finish(self, op: Operation, start: int) -> None:
        """Deals with the same flags in generic form."""
        if not isinstance(op, IRDLOperation) or op.name.startswith("ttl."):
            return
        for found in op.properties, op.attributes:
            if found.pop("roundingmode", _NEAREST_EVEN) != _NEAREST_EVEN:
                self.raise_error(_ROUNDING, start)
            if "unsignedCmp" in found:
                self.raise_error(_UNSIGNED, start)
        for name in _HINT_PROPERTIES:
            if name in op.properties and name not in op.get_irdl_definition().properties:
                del op.properties[name]

    def parse_optional_attr_dict(self) -> dict[str, Attribute]:
        if self._op_name.startswith(_HINTED):
            self._skip_hints()
        return super().parse_optional_attr_dict()

    def parse_punctuation(self, punctuation: PunctuationSpelling, context_msg: str = "") -> Any:
        if punctuation == ":" and self._current_token.text != ":" and self._op_name.startswith(_HINTED):
            self.parse_optional_attr_dict()
        return super().parse_punctuation(punctuation, context_msg)

    def _skip_hints(self) -> None:
        while (word := self._current_token.text) in _HINT_WORDS:
            self._consume_token()
            if word in ("overflow", "fastmath"):
                self.parse_comma_separated_list(self.Delimiter.ANGLE, self.parse_identifier)
        if word in _ROUNDING_WORDS:
            self.raise_error(_ROUNDING)

    def parse_identifier(self, *, context_msg: str = "") -> str:
        """A comparison's predicate may be in quotes."""
        quoted = self.parse_optional_str_literal() if self._op_name.startswith("arith.cmp") else None
        return quoted or super().parse_identifier(context_msg=context_msg)

    def parse_comma_separated_list(
        self, delimiter: Parser.Delimiter, parse: Callable[[], _T], context_msg: str = ""
    ) -> list[_T]:
        """The one result type of a loop or a branch needs no parentheses."""
        is_results = self._op_name in ("scf.for", "scf.if") and parse in (
            self.parse_type,
            self.parse_attribute,
        )
        if is_results and delimiter is self.Delimiter.PAREN and self._current_token.text != "(":
            return [parse()]
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def parse_dimension_list(self) -> list[int]:
        """There may be space after the last `x` of a shape."""
        start, sizes = self.pos, super().parse_dimension_list()
        if (passed := self._text[start : self.pos].rstrip()).endswith("x"):
            self._resume_from(start + len(passed) - 1)
        return sizes
