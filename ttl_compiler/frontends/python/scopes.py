"""The variables of one call in a thread, and where a name is looked up."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from ttl_compiler.frontends.python.building import Site
from ttl_compiler.frontends.python.flow import Cell
from ttl_compiler.frontends.python.source import Definition

UNBOUND: Any = object()


@dataclass(eq=False)
class Call:
    """What a `return`, a `yield`, a `break` or a `continue` in a function acts on."""

    left: Cell
    result: Cell
    on_yield: Callable[[Any], object] | None
    loops: list[tuple[Cell, Cell]] = field(default_factory=list[tuple[Cell, Cell]])
    """The exits of each open loop, and of its iteration."""


@dataclass(eq=False)
class Scope:
    host: Any
    """The outermost function round it that Python itself has made. It has the globals and the captures."""
    names: Collection[str]
    parent: Scope | None
    caller: Site | None
    born: int
    call: Call
    cells: dict[str, Cell] = field(default_factory=dict[str, Cell])
    _sites: dict[ast.AST, Site] = field(default_factory=dict[ast.AST, Site])

    def site(self, node: ast.expr | ast.stmt | ast.pattern) -> Site:
        if node not in self._sites:
            self._sites[node] = Site(
                self.host.__code__.co_filename, node.lineno, node.col_offset, self.caller
            )
        return self._sites[node]

    def cell(self, name: str) -> Cell | None:
        """None unless it is a variable of the thread."""
        if name not in self.names:
            return self.parent and self.parent.cell(name)
        if name not in self.cells:
            self.cells[name] = Cell(name, self.born, UNBOUND)
        return self.cells[name]

    def captured(self, name: str) -> Any:
        """The value of a name of the host's, or UNBOUND."""
        for free, cell in zip(self.host.__code__.co_freevars, self.host.__closure__ or (), strict=True):
            if free == name:
                try:
                    return cell.cell_contents
                except ValueError:
                    return UNBOUND
        return self.host.__globals__.get(name, vars(builtins).get(name, UNBOUND))

    def visible(self) -> list[str]:
        return [
            *self.names,
            *(
                self.parent.visible()
                if self.parent
                else (*self.host.__code__.co_freevars, *self.host.__globals__)
            ),
        ]


@dataclass(eq=False)
class Function:
    """A function whose source is compiled wherever it is called."""

    node: Definition
    host: Any
    scope: Scope | None
    defaults: tuple[Any, ...] | None
    keyword_defaults: dict[str, Any] | None
    run: Callable[..., Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.run(self, arguments, keywords)

    @property
    def __name__(self) -> str:
        return getattr(self.node, "name", "<lambda>")

    def bind(self, *arguments: Any, **keywords: Any) -> dict[str, Any]:
        """The value of each parameter. Python itself does that, and words the errors."""
        binder = FunctionType(_binder(self.node), {"__builtins__": builtins}, self.__name__, self.defaults)
        binder.__kwdefaults__, binder.__qualname__ = self.keyword_defaults, self.__name__
        return binder(*arguments, **keywords)


@cache
def _binder(node: Definition) -> CodeType:
    given = node.args
    plain = [arg.arg for arg in (*given.posonlyargs, *given.args)]
    rest = [f"*{given.vararg.arg}"] if given.vararg else ["*"] * bool(given.kwonlyargs)
    rest += [arg.arg for arg in given.kwonlyargs] + ([f"**{given.kwarg.arg}"] if given.kwarg else [])
    names = [name.lstrip("*") for name in (*plain, *rest) if name != "*"]
    if given.posonlyargs:
        plain.insert(len(given.posonlyargs), "/")
    values = ", ".join(f"{name!r}: {name}" for name in names)
    return eval(f"lambda {', '.join(plain + rest)}: {{{values}}}").__code__
