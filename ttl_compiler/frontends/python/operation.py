"""Runs an operation's body on the host, and makes a module of the threads that it defines."""

from __future__ import annotations

import inspect
import math
import operator
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from types import FrameType, FunctionType
from typing import Any, TypeVar

from xdsl.dialects.builtin import BoolAttr, ModuleOp

from ttl_compiler.analysis.naming import distinct
from ttl_compiler.analysis.ranges import Range
from ttl_compiler.diagnostics import CompileError, folded_remarks, report
from ttl_compiler.dialects import ttl
from ttl_compiler.frontends.python.buffers import Buffer, copy, raw_element_read, raw_element_write
from ttl_compiler.frontends.python.building import CURRENT, Grid, Site, builder
from ttl_compiler.frontends.python.functions import FUNCTIONS
from ttl_compiler.frontends.python.options import ignored_options
from ttl_compiler.frontends.python.pipes import PipeNet
from ttl_compiler.frontends.python.scalars import Int
from ttl_compiler.frontends.python.source import is_library
from ttl_compiler.frontends.python.tensors import Tensor
from ttl_compiler.frontends.python.threads import compile_thread, pin_releases, update_signature
from ttl_compiler.integers import row_major
from ttl_compiler.ir.names import name_kernel, name_parameters
from ttl_compiler.ir.threads import ThreadKind, kernel_module, launch_grid, make_thread
from ttl_compiler.ir.verify import verify

_Function = TypeVar("_Function")

DEFAULT_GRID = 8, 8
"""What "full" means where no chip is named."""


def site_of(frame: FrameType) -> Site:
    """Where the user's code stands, in this frame or in the first that has called it."""
    while is_library(frame.f_globals.get("__name__")) and frame.f_back:
        frame = frame.f_back
    _, _, offset, _ = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    return Site(frame.f_code.co_filename, frame.f_lineno, offset or 0)


def is_tensor(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not _is_number(value)


def _is_number(value: Any) -> bool:
    return any(kind.__name__ == "generic" for kind in type(value).__mro__)


@dataclass(frozen=True)
class Declaration:
    """What `@ttl.operation` is given."""

    function: Callable[..., object]
    site: Site
    grid: Any
    wishes: Mapping[str, bool | None]
    options: str | None

    def parameters(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> list[str]:
        """A name for each argument. Raises TypeError unless the function takes them."""
        signature = inspect.signature(self.function)
        signature.bind(*arguments, **keywords)
        names = [name for name, p in signature.parameters.items() if p.kind <= p.VAR_POSITIONAL]
        fixed = len(names) - (
            bool(names) and signature.parameters[names[-1]].kind is inspect.Parameter.VAR_POSITIONAL
        )
        return [
            *(names[n] if n < fixed else f"{names[-1]}{n - fixed}" for n in range(len(arguments))),
            *keywords,
        ]

    @folded_remarks()
    def module(
        self,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        full_grid: tuple[int, int],
        options: str | None = None,
    ) -> ModuleOp:
        """Its tensors are those of the arguments, in order. One that is given twice has its first name."""
        tensors: list[Tensor] = []
        first: dict[int, Tensor] = {}
        given = [*arguments, *keywords.values()]
        for place, name in enumerate(self.parameters(arguments, keywords)):
            if is_tensor(given[place]):
                tensors.append(Tensor(name, len(tensors), given[place]))
                given[place] = first.setdefault(id(given[place]), tensors[-1])
        arguments, keywords = (
            given[: len(arguments)],
            dict(zip(keywords, given[len(arguments) :], strict=True)),
        )
        for text in ignored_options(self.site, self.options, options):
            report(self.site.message("remark", text))
        body = _Body(
            self._grid(self.grid(*arguments, **keywords) if callable(self.grid) else self.grid, full_grid)
        )
        token = _BODY.set(body)
        try:
            self.function(*arguments, **keywords)
            body.name_buffers()
            module = self._module(body, tensors)
        finally:
            _BODY.reset(token)
        return module

    def _grid(self, grid: Any, full: tuple[int, int]) -> tuple[int, ...]:
        if isinstance(grid, str) and grid in ("auto", "full"):
            return full
        given: Any = [grid] if isinstance(grid, int) else grid
        try:
            sizes = tuple(map(operator.index, given))
        except TypeError:
            sizes = ()
        if min(sizes, default=0) < 1:
            text = f'the grid is {grid!r}, but must be (columns, rows), each at least 1, or "auto" or "full"'
            raise CompileError(self.site.message("error", text))
        return sizes

    def _module(self, body: _Body, tensors: Sequence[Tensor]) -> ModuleOp:
        if not body.threads:
            text = (
                "this operation defines no thread: put functions under @ttl.compute() and @ttl.datamovement()"
            )
            raise CompileError(self.site.message("error", text))
        names = distinct([function.__name__ for function, _, _ in body.threads], range(len(body.threads)))
        grid = Grid(body.cores, {})
        variables = [name for frame in body.frames for name in frame.f_locals]
        builds = [
            compile_thread(function, name, site, kind is ThreadKind.COMPUTE, grid, VOCABULARY, variables)
            for name, (function, kind, site) in zip(names, body.threads, strict=True)
        ]
        for tensor in tensors:
            if not any(tensor.number in build.tensors for build in builds):
                with suppress(TypeError):
                    min(builds, key=lambda build: build.is_compute).argument(
                        tensor.number, tensor.type(), tensor.name
                    )
        for build, (_, kind, _) in zip(builds, body.threads, strict=True):
            update_signature(build.function)
            make_thread(build.function, kind, build.tensors)
            for key, wish in self.wishes.items():
                if build.is_compute and wish is not None:
                    build.function.attributes[key] = BoolAttr.from_bool(bool(wish))
        module = kernel_module([build.function for build in builds], body.cores)
        module.location = self.site.location
        name_kernel(module, self.function.__name__)
        name_parameters(module, [tensor.name for tensor in tensors])
        launch_grid(module)
        verify(module)
        for build in builds:
            pin_releases(build)
        return module


@dataclass
class _Body:
    """What the body has declared so far."""

    grid: tuple[int, ...]
    threads: list[tuple[FunctionType, ThreadKind, Site]] = field(default_factory=list[Any])
    buffers: list[Buffer] = field(default_factory=list[Buffer])
    frames: dict[FrameType, None] = field(default_factory=dict[FrameType, None])
    """Those that have made buffers, outer ones first."""

    @property
    def cores(self) -> tuple[int, int]:
        """Columns and rows. A grid of another rank is folded into rows of up to 8 cores."""
        if len(self.grid) == 2:
            return self.grid[0], self.grid[1]
        total = math.prod(self.grid)
        columns = max(n for n in range(1, DEFAULT_GRID[0] + 1) if total % n == 0)
        return columns, total // columns

    def name_buffers(self) -> None:
        for depth in range(3):
            for frame in self.frames:
                for name, value in (*frame.f_locals.items(), *_nets(frame.f_globals)):
                    for path, part in _reached(name, value, depth):
                        if isinstance(part, Buffer | PipeNet) and part.name is None and name.isidentifier():
                            part.name = path


def _nets(variables: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in variables.items() if isinstance(value, PipeNet)]


def _reached(name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    """What lies `depth` subscripts or attributes inside `value`, each with the expression for it."""
    if not depth:
        yield name, value
        return
    inner: Any = value
    if isinstance(value, list | tuple | dict):
        parts = (
            (f"{name}[{key!r}]", part)
            for key, part in (inner.items() if isinstance(value, dict) else enumerate(inner))
        )
    else:
        parts = (
            (f"{name}.{key}", part) for key, part in getattr(value, "__dict__", dict[str, Any]()).items()
        )
    for path, part in islice(parts, 100):
        yield from _reached(path, part, depth - 1)


_BODY: ContextVar[_Body] = ContextVar("body")
LAST_GRID: ContextVar[tuple[int, ...]] = ContextVar("last_grid")
"""Of the operation that was last called. Host code asks for it after a call with `grid="auto"`."""


def _body(what: str) -> _Body:
    if (found := _BODY.get(None)) is None:
        raise RuntimeError(f"{what} works only while the body of a @ttl.operation runs")
    return found


def _declaring(what: str) -> _Body:
    if CURRENT.get(None):
        raise RuntimeError(f"{what} belongs in the operation's body, and not in a thread")
    return _body(what)


def _thread(kinds: Sequence[ThreadKind], what: str, function: Any) -> Any:
    site = site_of(sys._getframe())  # pyright: ignore[reportPrivateUsage]

    def register(function: _Function) -> _Function:
        body = _declaring(f"@ttl.{what}")
        free = [kind for kind in kinds if all(kind is not taken for _, taken, _ in body.threads)]
        if not free:
            text = "a core has only one compute thread and two data-movement threads"
            raise CompileError(site.message("error", text))
        if not isinstance(function, FunctionType) or inspect.isgeneratorfunction(function):
            raise CompileError(site.message("error", "a thread must be a plain function"))
        body.threads.append((function, free[0], site))
        return function

    return register(function) if callable(function) else register


def compute(verbose: Any = False) -> Any:
    """Makes a function the thread that does arithmetic."""
    return _thread([ThreadKind.COMPUTE], "compute", verbose)


def datamovement(verbose: Any = False) -> Any:
    """Makes a function one of the two threads that copy."""
    return _thread([ThreadKind.READER, ThreadKind.WRITER], "datamovement", verbose)


def make_dataflow_buffer_like(
    tensor: Any, shape: Sequence[int], block_count: int = 2, *, buffer_factor: int | None = None
) -> Buffer:
    """A buffer of `block_count` blocks, each of `shape` tiles of the tensor's type."""
    body, frames = _declaring("ttl.make_dataflow_buffer_like"), list[FrameType]()
    if not is_tensor(tensor):
        raise TypeError(f"a buffer is made like a tensor, not like {type(tensor).__name__}")
    frame = sys._getframe(1)  # pyright: ignore[reportPrivateUsage]
    site = site_of(frame)
    while frame and frame.f_code is not Declaration.module.__code__:
        frames.append(frame)
        frame = frame.f_back
    body.frames |= dict.fromkeys(reversed(frames))
    like = tensor if isinstance(tensor, Tensor) else Tensor("the tensor", -1, tensor)
    count = block_count if buffer_factor is None else buffer_factor
    body.buffers.append(Buffer(like, shape, count, len(body.buffers), site))
    return body.buffers[-1]


def grid_size(dims: int = 2) -> Any:
    """`(columns, rows)`. With fewer `dims` the last sizes are multiplied, and with more the rest are 1."""
    grid = (not _BODY.get(None) and LAST_GRID.get(None)) or _body("ttl.grid_size").grid
    if dims < 1:
        raise ValueError(f"dims is {dims}, but must be at least 1")
    sizes = (*grid, *[1] * dims)[: dims - 1]
    last = math.prod(grid[dims - 1 :])
    return last if dims == 1 else (*sizes, last)


def node(dims: int = 2) -> Any:
    """This core's `(column, row)`. Fewer `dims` count the first together, and more add zeros."""
    body, build = _body("ttl.node"), builder()
    if dims < 1:
        raise ValueError(f"dims is {dims}, but must be at least 1")
    kinds = zip((ttl.CoreXOp, ttl.CoreYOp), body.cores, strict=True)
    place: list[Any] = [
        Int(build.unique(kind())[0], Range(0, size - 1)) if size > 1 else 0 for kind, size in kinds
    ]
    if len(body.grid) != 2:
        number = place[1] * body.cores[0] + place[0]
        place = [
            number // stride % size for stride, size in zip(row_major(body.grid), body.grid, strict=True)
        ]
    joined = max(len(place) - dims + 1, 1)
    first = (
        sum(part * stride for part, stride in zip(place, row_major(body.grid[:joined]), strict=False))
        if joined > 1
        else place[0]
    )
    return first if dims == 1 else (first, *place[joined:], *[0] * dims)[:dims]


@contextmanager
def signpost(name: str) -> Generator[None]:
    """A region of a thread, for the profiler."""
    build, label = builder(), f"ttl_{name}"
    build.add(ttl.SignpostOp(label))
    yield
    build.add(ttl.SignpostOp(label, is_end=True))


VOCABULARY: dict[str, Any] = FUNCTIONS | {
    "copy": copy,
    "raw_element_read": raw_element_read,
    "raw_element_write": raw_element_write,
    "node": node,
    "core": node,
    "grid_size": grid_size,
    "signpost": signpost,
}
