"""Evaluates expressions: on the host where their values are known, and else by building ops."""

from __future__ import annotations

import ast
import difflib
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ttl_compiler.frontends.python import scalars
from ttl_compiler.frontends.python.flow import CONTAINERS, forced
from ttl_compiler.frontends.python.iteration import Iteration, Stream
from ttl_compiler.frontends.python.merging import Choice
from ttl_compiler.frontends.python.printing import Text, text_of
from ttl_compiler.frontends.python.scalars import Float, Int, Integer
from ttl_compiler.frontends.python.scopes import UNBOUND, Function, Scope
from ttl_compiler.frontends.python.source import Definition
from ttl_compiler.frontends.python.standard import contains, equal, identical, subscript

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_RELATIONS: dict[type[ast.AST], Callable[..., Integer]] = {
    ast.Eq: equal,
    ast.NotEq: equal,
    ast.Is: identical,
    ast.IsNot: identical,
    ast.In: contains,
    ast.NotIn: contains,
}
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


class Expressions(Iteration, ABC):
    vocabulary: Mapping[str, Any]
    """The language's functions, which tt-lang's compiler finds by their bare names too."""
    outer_names: Sequence[str]
    """The variables of the operation's body. Python captures only those that are spelt right."""

    @abstractmethod
    def call(self, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None: ...

    def here(self, node: ast.expr | ast.stmt | ast.pattern, scope: Scope) -> None:
        self.build.site = scope.site(node)

    def evaluate(self, node: ast.expr | None, scope: Scope) -> Any:
        if node is None or isinstance(node, ast.Constant):
            return node and node.value
        self.here(node, scope)
        match node:
            case ast.Name(name):
                return self._variable(name, scope)
            case ast.Attribute(owner, name):
                return self.apply(getattr, *self._operands(node, scope, owner), name)
            case ast.Call():
                return self.called(node, self.evaluate(node.func, scope), scope)
            case ast.Subscript(items, key):
                return subscript(self, *self._operands(node, scope, items, key))
            case ast.Slice(lower, upper, step):
                return slice(*self._operands(node, scope, lower, upper, step))
            case ast.BinOp(left, op, right):
                result = self.apply(
                    getattr(operator, f"__{OPERATORS[type(op)]}__"), *self._operands(node, scope, left, right)
                )
                return self.own(result) if isinstance(result, CONTAINERS) else result
            case ast.UnaryOp(ast.Not(), operand):
                return scalars.negated(self.test(operand, scope))
            case ast.UnaryOp(op, operand):
                return self.apply(
                    getattr(operator, OPERATORS[type(op)]), *self._operands(node, scope, operand)
                )
            case ast.BoolOp(op, values):
                return self._short_circuit(isinstance(op, ast.And), values, scope, self.evaluate)
            case ast.Compare(left, ops, others):
                return self._chain(
                    node, self.evaluate(left, scope), list(zip(ops, others, strict=True)), scope
                )
            case ast.IfExp(test, then, otherwise):
                arms = (partial(self.evaluate, arm, scope) for arm in (then, otherwise))
                return forced(self.branch(self.test(test, scope), *arms))
            case ast.Tuple(items):
                return tuple(self._items(items, scope))
            case ast.List(items):
                return self.own(self._items(items, scope))
            case ast.Set(items):
                return self.invoke(set, self._items(items, scope))
            case ast.Dict(keys, values):
                pairs = (self._operands(node, scope, *pair) for pair in zip(keys, values, strict=True))
                rows = [
                    [pair] if key else self.invoke(dict, pair[1]).items()
                    for key, pair in zip(keys, pairs, strict=True)
                ]
                return self.invoke(dict, [pair for row in rows for pair in row])
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return self._comprehension(node, scope)
            case ast.Lambda():
                return self.function(node, scope)
            case ast.NamedExpr(target, value):
                self.assign(target, result := self.evaluate(value, scope), scope)
                return result
            case ast.JoinedStr(values):
                return self.apply(lambda *parts: text_of(parts), *self._operands(node, scope, *values))
            case ast.FormattedValue(value, conversion, spec):
                return self.apply(partial(_formatted, conversion), *self._operands(node, scope, value, spec))
            case ast.Yield(value) if scope.call.on_yield:
                scope.call.on_yield(self.evaluate(value, scope))
            case ast.YieldFrom(value) if scope.call.on_yield:
                self.each(self.evaluate(value, scope), scope.call.on_yield)
            case _:
                raise self.build.error(f"`{ast.unparse(node)}` is not supported in a thread")

    def test(self, node: ast.expr, scope: Scope) -> Integer:
        """The truth of an expression."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(isinstance(node.op, ast.And), node.values, scope, self.test)
        return self.truth(*self._operands(node, scope, node))

    def function(self, node: Definition, scope: Scope) -> Function:
        given = node.args
        defaults = tuple(self.evaluate(value, scope) for value in given.defaults)
        pairs = zip(given.kwonlyargs, given.kw_defaults, strict=True)
        keywords = {arg.arg: self.evaluate(value, scope) for arg, value in pairs if value}
        return Function(node, scope.host, scope, defaults, keywords, self.call)

    def called(self, node: ast.Call, function: Any, scope: Scope) -> Any:
        arguments, keywords = self.arguments(node, scope)
        return self.call(function, arguments, keywords)

    def arguments(self, node: ast.Call, scope: Scope) -> tuple[list[Any], dict[str, Any]]:
        arguments, keywords = self._items(node.args, scope), dict[str, Any]()
        for keyword in node.keywords:
            value = self.evaluate(keyword.value, scope)
            more = {keyword.arg: value} if keyword.arg else self.invoke(dict, value)
            if repeated := keywords.keys() & more.keys():
                raise self.raised(TypeError(f"the keyword '{min(repeated)}' is given twice"))
            keywords |= more
        self.here(node, scope)
        return arguments, keywords

    def _operands(self, node: ast.expr, scope: Scope, *operands: ast.expr | None) -> list[Any]:
        values = [self.evaluate(operand, scope) for operand in operands]
        self.here(node, scope)
        return values

    def _items(self, nodes: Sequence[ast.expr], scope: Scope) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            is_starred = isinstance(node, ast.Starred)
            items += (
                self.listed(self.evaluate(node.value, scope)) if is_starred else [self.evaluate(node, scope)]
            )
        return items

    def _variable(self, name: str, scope: Scope) -> Any:
        def bound(value: Any) -> Any:
            if value is UNBOUND:
                raise self.raised(UnboundLocalError(f"'{name}' is read before it is assigned"))
            return value

        if cell := scope.cell(name):
            value = self.load(cell)
            if isinstance(value, Choice) and any(option is UNBOUND for option in value.options):
                value = self.split(value, bound)
            self.named(cell, value)
            return bound(value)
        if (value := scope.captured(name)) is UNBOUND and (value := self.vocabulary.get(name)) is None:
            close = difflib.get_close_matches(name, [*scope.visible(), *self.outer_names], 1)
            raise self.raised(
                NameError(f"name '{name}' is not defined" + "".join(f"; did you mean '{c}'?" for c in close))
            )
        return value

    def _short_circuit(
        self, is_and: bool, nodes: Sequence[ast.expr], scope: Scope, value_of: Callable[..., Any]
    ) -> Any:
        first = value_of(nodes[0], scope)
        if len(nodes) == 1:
            return first
        settled = not is_and if scalars.is_bool(first) else first
        arms = [lambda: self._short_circuit(is_and, nodes[1:], scope, value_of), lambda: settled]
        return forced(self.branch(self.truth(first), *arms[:: 1 if is_and else -1]))

    def _chain(self, node: ast.expr, left: Any, links: list[tuple[ast.cmpop, ast.expr]], scope: Scope) -> Any:
        (op, other), *rest = links
        (right,) = self._operands(node, scope, other)
        if relation := _RELATIONS.get(type(op)):
            result = self.apply(partial(relation, self), left, right)
            result = scalars.negated(result) if isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn) else result
        else:
            result = self.apply(getattr(operator, OPERATORS[type(op)]), left, right)
        if not rest:
            return result
        return forced(
            self.branch(self.truth(result), lambda: self._chain(node, right, rest, scope), lambda: False)
        )

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, outer: Scope
    ) -> Any:
        clauses, first = node.generators, self.evaluate(node.generators[0].iter, outer)
        names = {n.id for clause in clauses for n in ast.walk(clause.target) if isinstance(n, ast.Name)}
        scope = replace(outer, names=names, parent=outer, born=self.now(), cells={})

        def element() -> Any:
            if isinstance(node, ast.DictComp):
                return self._operands(node, scope, node.key, node.value)
            return self.evaluate(node.elt, scope)

        def items_of(level: int) -> Any:
            return self._operands(node, scope, clauses[level].iter)[0] if level else first

        def passes(level: int, item: Any) -> Integer:
            self.assign(clauses[level].target, item, scope)
            return not clauses[level].ifs or self._short_circuit(True, clauses[level].ifs, scope, self.test)

        def push(body: Callable[[Any], object], level: int = 0) -> None:
            def go_on() -> None:
                _ = body(element()) if level + 1 == len(clauses) else push(body, level + 1)

            is_list = not isinstance(node, ast.GeneratorExp)
            self.each(
                items_of(level),
                lambda item: self.branch(passes(level, item), go_on, lambda: None),
                unroll=is_list,
            )

        def pull(level: int = 0) -> Iterator[Any]:
            for item in items_of(level):
                if passes(level, item):
                    yield from [element()] if level + 1 == len(clauses) else pull(level + 1)

        self.here(node, outer)
        stream = self.own(Stream(push, pull))
        if isinstance(node, ast.GeneratorExp):
            return stream
        found = self.listed(stream)
        return (
            found
            if isinstance(node, ast.ListComp)
            else self.invoke(set if isinstance(node, ast.SetComp) else dict, found)
        )


def _formatted(conversion: int, value: Any, spec: Any) -> str | Text:
    if not spec and (conversion < 0 or isinstance(value, Int | Float)) and not isinstance(value, float):
        return text_of([value]) if isinstance(value, Int | Float | Text | tuple | list) else format(value)
    return format(_CONVERSIONS[conversion](value) if conversion > 0 else value, str(spec or ""))
