"""Runs the statements of a thread, and of each function that it calls."""

from __future__ import annotations

import ast
import contextlib
import importlib
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

from xdsl.ir import Operation

from ttl_compiler.dialects import ttl
from ttl_compiler.frontends.python import scalars
from ttl_compiler.frontends.python.blocks import Block
from ttl_compiler.frontends.python.building import LimitError, Raised
from ttl_compiler.frontends.python.expressions import OPERATORS, Expressions
from ttl_compiler.frontends.python.flow import CONTAINERS, forced
from ttl_compiler.frontends.python.iteration import Body, Stream
from ttl_compiler.frontends.python.merging import Choice, is_dynamic
from ttl_compiler.frontends.python.printing import Text
from ttl_compiler.frontends.python.scalars import Integer
from ttl_compiler.frontends.python.scopes import UNBOUND, Call, Function, Scope
from ttl_compiler.frontends.python.source import definition_of, is_generator, is_library, local_names
from ttl_compiler.frontends.python.standard import STANDARD, equal, identical, subscript
from ttl_compiler.limits import MAX_CALL_DEPTH

_JUMPS = (ast.Return, ast.Break, ast.Continue, ast.Raise)
_UNREPEATABLE = ("random.", "_random.", "numpy.random.", "time.")
"""A call of theirs would be made once, at compile time, and not on each core and in each iteration."""


class Statements(Expressions):
    _depth = 0

    def call(self, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        if isinstance(function, Choice):
            return self.split(function, lambda option: self.call(option, arguments, keywords))
        if isinstance(function, partial):
            inner: Any = function
            return self.call(inner.func, [*inner.args, *arguments], inner.keywords | dict(keywords))
        if isinstance(function, MethodType) and _is_users(function.__func__):
            return self.call(function.__func__, [function.__self__, *arguments], keywords)
        if not isinstance(function, type) and _is_users(method := getattr(type(function), "__call__", None)):  # noqa: B004
            return self.call(method, [function, *arguments], keywords)
        if found := self._compiled(function):
            return (
                self._generator(found, arguments, keywords)
                if is_generator(found.node)
                else self.run(found, arguments, keywords)
            )
        if wrapped := self._compiled(_managed(function)):
            return _Manager(partial(self.run, wrapped, arguments, keywords))
        owner = getattr(function, "__self__", None)
        if f"{getattr(function, '__module__', None) or type(owner).__module__}.".startswith(_UNREPEATABLE):
            raise self.build.error("this would run once, at compile time: call it in the operation's body")
        if not isinstance(owner, CONTAINERS):
            arguments, keywords = (
                [*map(self._callback, arguments)],
                {k: self._callback(v) for k, v in keywords.items()},
            )
        if isinstance(function, type | type(len)) and (standard := STANDARD.get(function)):
            count = len(arguments)

            def applied(*given: Any) -> Any:
                return standard(self, *given[:count], **dict(zip(keywords, given[count:], strict=True)))

            return self.apply(applied, *arguments, *keywords.values())
        return self.invoke(function, *arguments, **keywords)

    def _callback(self, value: Any) -> Any:
        return self._compiled(value) or value

    def _compiled(self, function: Any) -> Function | None:
        if not _is_users(function):
            return function if isinstance(function, Function) else None
        if (node := definition_of(function)) is None:
            raise self.build.error(
                f"the source of {function.__name__} cannot be found, or has changed since it was imported: "
                "a thread and all that it calls must be defined in files"
            )
        return Function(node, function, None, function.__defaults__, function.__kwdefaults__, self.call)

    def run(
        self,
        function: Function,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        on_yield: Body | None = None,
    ) -> Any:
        site = self.build.site
        self.build.spend()
        if self._depth > MAX_CALL_DEPTH:
            text = f"this recursion is too deep: the limit for calls inside one another is {MAX_CALL_DEPTH}"
            raise LimitError(site.message("error", text))
        try:
            given = function.bind(*arguments, **keywords)
        except TypeError as problem:
            raise self.raised(problem) from None
        node = function.node
        self._depth += 1
        try:
            with self.leavable() as left:
                call = Call(left, self.cell(name="result"), on_yield)
                caller = site if self._depth > 1 else None
                scope = Scope(function.host, local_names(node), function.scope, caller, self.now(), call)
                for name, value in given.items():
                    self.assign(
                        ast.Name(name),
                        self.own(value) if node.args.kwarg and name == node.args.kwarg.arg else value,
                        scope,
                    )
                if isinstance(node, ast.Lambda):
                    return self.evaluate(node.body, scope)
                self.block(node.body, scope)
                if on_yield is None and not _always_jumps(node.body):
                    self.unless_left(lambda: self.store(call.result, None))
            return None if on_yield else self.load(call.result)
        finally:
            self._depth -= 1
            self.build.site = site

    def _generator(self, function: Function, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Stream:
        push = partial(self.run, function, arguments, keywords)

        def pull() -> Iterator[Any]:
            effects, items = self.build.effects, self.listed(self.own(Stream(push, pull)))
            if self.build.effects != effects:
                raise TypeError(
                    "a generator that works on blocks must go straight to a loop, a sum or a list"
                )
            return iter(items)

        return self.own(Stream(push, pull))

    def called(self, node: ast.Call, function: Any, scope: Scope) -> Any:
        """In `buffer.reserve().store(value)` the value comes first, as it may free the slot to reserve."""
        arguments, keywords = self.arguments(node, scope)
        match node.func, getattr(function, "__self__", None):
            case ast.Attribute(ast.Call(), "store"), Block(value=value) if not value.first_use:
                if isinstance(value.owner, ttl.ReserveOp) and value.owner.parent is self.build.point.block:
                    self._sink(value.owner)
            case _:
                pass
        return self.call(function, arguments, keywords)

    def _sink(self, reserve: ttl.ReserveOp) -> None:
        op: Operation | None = reserve.next_op
        while op is not None and op is not self.build.point.insert_before:
            if any(isinstance(inner, ttl.SyncOp) and inner.end == reserve.end for inner in op.walk()):
                return
            op = op.next_op
        reserve.detach()
        self.build.insert(reserve)

    def block(self, statements: Sequence[ast.stmt], scope: Scope) -> None:
        for number, node in enumerate(statements):
            if isinstance(node, ast.If) and _always_jumps(node.body) != _always_jumps(node.orelse):
                # What follows goes in the arm that stays, so that no flag has to guard it.
                arms = [
                    arm if _always_jumps(arm) else [*arm, *statements[number + 1 :]]
                    for arm in (node.body, node.orelse)
                ]
                return self._if(node, arms, scope)
            self._statement(node, scope)
            if number + 1 < len(statements) and self.has_left() is not False:
                return self.unless_left(partial(self.block, statements[number + 1 :], scope))

    def _if(self, node: ast.If, arms: Sequence[Sequence[ast.stmt]], scope: Scope) -> None:
        holds = self.test(node.test, scope)
        self.here(node, scope)
        self.branch(holds, *(partial(self.block, arm, scope) for arm in arms))

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        self.here(node, scope)
        match node:
            case ast.Expr(value):
                self.evaluate(value, scope)
            case ast.Assign(targets, value):
                result = self.evaluate(value, scope)
                for target in targets:
                    self.assign(target, result, scope)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.assign(target, self.evaluate(value, scope), scope)
            case ast.AugAssign():
                self._update(node, scope)
            case ast.If():
                self._if(node, (node.body, node.orelse), scope)
            case ast.For() | ast.While():
                self._loop(node, scope)
            case ast.With(items, body):
                self._with(items, body, scope)
            case ast.Return(value):
                self.store(scope.call.result, self.evaluate(value, scope))
                self.leave(scope.call.left)
            case ast.Break() | ast.Continue():
                self.leave(scope.call.loops[-1][isinstance(node, ast.Continue)])
            case ast.FunctionDef(name):
                decorators, made = (
                    [self.evaluate(each, scope) for each in node.decorator_list],
                    self.function(node, scope),
                )
                for decorator in reversed(decorators):
                    made = self.call(decorator, [made], {})
                self.assign(ast.Name(name), made, scope)
            case ast.Assert(test):
                self.branch(self.test(test, scope), lambda: None, partial(self._raise, node, scope))
            case ast.Raise(ast.expr()):
                self._raise(node, scope)
            case ast.Try(body, [], [], final):
                self.block(body, scope)
                with self.leaving():
                    self.block(final, scope)
            case ast.Match(subject, cases):
                self._match(self.evaluate(subject, scope), cases, scope)
            case ast.Delete(targets):
                for target in targets:
                    self.assign(target, UNBOUND, scope)
            case ast.Import(names):
                for alias in names:
                    module = self.apply(importlib.import_module, alias.name)
                    top = alias.name.partition(".")[0]
                    self.assign(
                        ast.Name(alias.asname or top), module if alias.asname else __import__(top), scope
                    )
            case ast.ImportFrom(module, names, level):
                found = self.apply(
                    __import__, module or "", scope.host.__globals__, {}, [a.name for a in names], level
                )
                for alias in names:
                    self.assign(
                        ast.Name(alias.asname or alias.name), self.apply(getattr, found, alias.name), scope
                    )
            case ast.Pass() | ast.AnnAssign() | ast.Nonlocal() | ast.Global():
                pass
            case _:
                words = "try with except" if isinstance(node, ast.Try) else ast.unparse(node).split()[0]
                raise self.build.error(f"{words} is not supported in a thread")

    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        """UNBOUND deletes."""
        match target:
            case ast.Name(name):
                if (cell := scope.cell(name)) is None:
                    raise self.build.error(f"a thread cannot assign to '{name}', which belongs to the host")
                self.named(cell, value)
                self.store(cell, value)
            case ast.Tuple(targets) | ast.List(targets):
                self.split(value, lambda option: self._unpack(targets, option, scope))
            case ast.Subscript(items, key):
                self._put(self.evaluate(items, scope), self.evaluate(key, scope), value)
            case _:
                assert isinstance(target, ast.Attribute)
                self._put(self.apply(vars, self.evaluate(target.value, scope)), target.attr, value)

    def _put(self, items: Any, key: Any, value: Any) -> None:
        action = (operator.delitem,) if value is UNBOUND else (operator.setitem, value)
        subscript(self, items, key, *action)

    def _unpack(self, targets: Sequence[ast.expr], value: Any, scope: Scope) -> None:
        items = [value] * len(targets) if value is UNBOUND else self.listed(value)
        star = next((n for n, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
        if star is not None and (stop := len(items) - len(targets) + star + 1) >= star:
            items[star:stop] = [self.own(items[star:stop])]
        if len(items) != len(targets):
            raise self.raised(ValueError(f"{len(items)} values are unpacked into {len(targets)} targets"))
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item, scope)

    def _update(self, node: ast.AugAssign, scope: Scope) -> None:
        def updated(old: Any) -> Any:
            value = self.evaluate(node.value, scope)
            self.here(node, scope)
            return self.invoke(getattr(operator, f"i{OPERATORS[type(node.op)]}"), old, value)

        match target := node.target:
            case ast.Name():
                self.assign(target, updated(self.evaluate(target, scope)), scope)
            case ast.Subscript():
                items, key = self.evaluate(target.value, scope), self.evaluate(target.slice, scope)
                self._put(items, key, updated(subscript(self, items, key)))
            case _:
                owner = self.evaluate(target.value, scope)
                self._put(
                    self.apply(vars, owner), target.attr, updated(self.apply(getattr, owner, target.attr))
                )

    def _loop(self, node: ast.For | ast.While, scope: Scope) -> None:
        def body(item: Any = None) -> None:
            with self.leavable() as skipped:
                scope.call.loops.append((broken, skipped))
                try:
                    if isinstance(node, ast.For):
                        self.assign(node.target, item, scope)
                    self.block(node.body, scope)
                finally:
                    scope.call.loops.pop()

        with self.leavable() as broken:
            if isinstance(node, ast.For):
                items = self.evaluate(node.iter, scope)
                self.here(node, scope)
                self.each(items, body)
            else:
                with self.leavable() as ended:
                    self.repeat(
                        lambda: self.branch(self.test(node.test, scope), body, partial(self.leave, ended)),
                        ended,
                    )
            has_broken = self.load(broken) if node.orelse else True
        self.branch(
            has_broken, lambda: None, lambda: self.unless_left(partial(self.block, node.orelse, scope))
        )

    def _with(self, items: Sequence[ast.withitem], body: Sequence[ast.stmt], scope: Scope) -> None:
        if not items:
            return self.block(body, scope)
        expression, target = items[0].context_expr, items[0].optional_vars

        def inside(value: Any) -> None:
            if target:
                self.assign(target, value, scope)
            self._with(items[1:], body, scope)

        def managed(manager: Any) -> None:
            self.here(expression, scope)
            if isinstance(manager, _Manager):
                with self.leaving() as exits:

                    def resumed(value: Any) -> None:
                        with self.leaving(exits):
                            inside(value)

                    manager.run(resumed)
                return
            enter, leave = (self.apply(getattr, manager, name) for name in ("__enter__", "__exit__"))
            inside(self.call(enter, [], {}))
            self.here(expression, scope)
            with self.leaving():
                self.call(leave, [None] * 3, {})

        if isinstance(expression, ast.Call):
            # Where the buffer depends on the path, each gets the whole statement, and no block is passed on.
            function = self.evaluate(expression.func, scope)
            self.split(function, lambda option: self.split(self.called(expression, option, scope), managed))
        else:
            self.split(self.evaluate(expression, scope), managed)

    def _raise(self, node: ast.Assert | ast.Raise, scope: Scope) -> None:
        if isinstance(node, ast.Assert):
            problem = AssertionError(self.evaluate(node.msg, scope) if node.msg else ast.unparse(node.test))
        else:
            problem = self.evaluate(node.exc, scope)
            problem = problem() if isinstance(problem, type) else problem
        self.here(node, scope)
        shown = (
            part.outline if isinstance(part, Text) else "..." if is_dynamic(part) else str(part)
            for part in getattr(problem, "args", ())
        )
        raise Raised(self.build.site, ": ".join(filter(None, (type(problem).__name__, ", ".join(shown)))))

    def _match(self, subject: Any, cases: Sequence[ast.match_case], scope: Scope) -> None:
        if cases:
            case, holds = cases[0], self._matches(subject, cases[0].pattern, scope)
            if guard := case.guard:
                holds = forced(self.branch(holds, lambda: self.test(guard, scope), lambda: False))
            self.branch(
                holds, partial(self.block, case.body, scope), partial(self._match, subject, cases[1:], scope)
            )

    def _matches(self, subject: Any, pattern: ast.pattern, scope: Scope) -> Integer:
        self.here(pattern, scope)
        match pattern:
            case ast.MatchValue(value):
                return equal(self, subject, self.evaluate(value, scope))
            case ast.MatchSingleton(value):
                return self.apply(partial(identical, self), subject, value)
            case ast.MatchAs(None, name):
                if name:
                    self.assign(ast.Name(name), subject, scope)
                return True
            case ast.MatchOr(options) if not any(getattr(node, "name", None) for node in ast.walk(pattern)):
                return reduce(scalars.either, (self._matches(subject, option, scope) for option in options))
            case ast.MatchSequence(parts) if isinstance(subject, tuple | list) and not any(
                isinstance(part, ast.MatchStar) for part in parts
            ):
                items: Sequence[Any] = subject
                return len(items) == len(parts) and reduce(
                    scalars.both, map(self._matches, items, parts, [scope] * len(parts)), True
                )
            case _:
                raise self.build.error("this pattern is not supported in a thread: use if")


class _Manager:
    """What a function under `contextlib.contextmanager` gives. Its `yield` runs the body of the `with`."""

    def __init__(self, run: Callable[[Body], object]) -> None:
        self.run = run


def _managed(function: Any) -> Any:
    is_manager = getattr(function, "__code__", None) is contextlib.contextmanager(iter).__code__  # pyright: ignore
    return function.__wrapped__ if is_manager else None


def _is_users(function: object) -> bool:
    return isinstance(function, FunctionType) and not is_library(function.__globals__.get("__name__"))


def _always_jumps(statements: Sequence[ast.stmt]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, ast.If):
        return _always_jumps(last.body) and _always_jumps(last.orelse)
    return _always_jumps(last.body) if isinstance(last, ast.With) else isinstance(last, _JUMPS)
