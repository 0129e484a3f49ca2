"""The syntax tree of a user's function, and the names that it binds."""

from __future__ import annotations

import ast
import dis
import linecache
import os
import sys
from collections.abc import Iterator
from functools import cache, lru_cache
from types import CodeType, FunctionType
from typing import TypeAlias

from ttl_compiler.diagnostics import Position

Definition: TypeAlias = ast.FunctionDef | ast.Lambda

_LIBRARIES = sys.stdlib_module_names | {"numpy", "torch", "xdsl", "ttl_compiler"}
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def is_library(module: object) -> bool:
    """Whether code of the module with that name is called, and never compiled."""
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


def shown_path(file: str) -> str:
    """From the working folder, if the file is in it."""
    return file.removeprefix(os.path.join(os.getcwd(), ""))


def position_in(file: str, line: int | None, offset: int | None) -> Position:
    """Python counts an offset in bytes."""
    before = linecache.getline(file, line or 1).encode(errors="replace")[: offset or 0]
    return Position(shown_path(file), line or 1, len(before.decode(errors="ignore")) + 1)


def definition_of(function: FunctionType) -> Definition | None:
    """None if the source cannot be found, or is no longer what the function was made from."""
    return _definition(
        function.__code__, "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))
    )


@lru_cache(maxsize=1024)
def _definition(code: CodeType, text: str) -> Definition | None:
    nodes, compiled = _parsed(text)
    # pytest rewrites the asserts of a test file, and leaves names that no source could have.
    is_rewritten = any("@" in name for name in code.co_names)
    if not is_rewritten and _essence(code) not in map(_essence, compiled.get(code.co_firstlineno, ())):
        return None
    places = [
        (line, column) for line, _, column, end in code.co_positions() if line and column and column != end
    ]
    for node in reversed(nodes.get(code.co_firstlineno, ())):
        if isinstance(node, ast.FunctionDef):
            if node.name == code.co_name:
                return node
        elif code.co_name == "<lambda>" and all(_holds(node.body, place) for place in places):
            return node
    return None


def _holds(node: ast.expr, place: tuple[int, int]) -> bool:
    return (node.lineno, node.col_offset) <= place <= (node.end_lineno or 0, node.end_col_offset or 0)


@lru_cache(maxsize=64)
def _parsed(text: str) -> tuple[dict[int, list[Definition]], dict[int, list[CodeType]]]:
    """The functions of a file and their code, by first line, outer ones first."""
    nodes, compiled = dict[int, list[Definition]](), dict[int, list[CodeType]]()
    try:
        tree = ast.parse(text)
        work = [compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)]
    except (SyntaxError, ValueError):
        return nodes, compiled
    for code in work:
        compiled.setdefault(code.co_firstlineno, []).append(code)
        work += (inner for inner in code.co_consts if isinstance(inner, CodeType))
    for node in ast.walk(tree):
        if isinstance(node, Definition):
            first = (
                node.decorator_list[0] if isinstance(node, ast.FunctionDef) and node.decorator_list else node
            )
            nodes.setdefault(first.lineno, []).append(node)
    return nodes, compiled


def _essence(code: CodeType) -> list[object]:
    """What an edit would change. The opcodes for a call depend on the code around the function."""
    skipped = ("PUSH_NULL", "EXTENDED_ARG", "MAKE_FUNCTION")
    steps = (step for step in dis.get_instructions(code) if step.opname not in skipped)
    return [
        step.argval
        for step in steps
        if (step.opcode not in dis.hasjrel and isinstance(step.argval, int | str | None))
        or isinstance(step.argval, float)
    ]


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those inside `node` that are not inside a function of their own."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES):
            yield from own_nodes(child)


@cache
def local_names(node: Definition) -> frozenset[str]:
    names, others = set[str](), set[str]()
    inner = {
        id(target)
        for c in own_nodes(node)
        if isinstance(c, _COMPREHENSIONS)
        for g in c.generators
        for target in ast.walk(g.target)
    }
    for child in own_nodes(node):
        match child:
            case ast.Name(name, ast.Store() | ast.Del()) if id(child) not in inner:
                names.add(name)
            case (
                ast.arg(name) | ast.FunctionDef(name) | ast.MatchAs(name=str(name)) | ast.MatchStar(str(name))
            ):
                names.add(name)
            case ast.alias(name, other):
                names.add(other or name.partition(".")[0])
            case ast.Global(declared) | ast.Nonlocal(declared):
                others.update(declared)
            case _:
                pass
    return frozenset(names - others)


@cache
def is_generator(node: Definition) -> bool:
    return any(isinstance(child, ast.Yield | ast.YieldFrom) for child in own_nodes(node))
