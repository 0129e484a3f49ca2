"""Builds the ops of one thread, each at the line of Python that it stands for."""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from xdsl.dialects import func
from xdsl.dialects.builtin import CallSiteLoc, FileLineColLoc, IntAttr, LocationAttr, StringAttr, i1
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ttl_compiler.diagnostics import CompileError, Diagnostic, Position, Severity, called_from
from ttl_compiler.dialects import ttl
from ttl_compiler.frontends.python.source import position_in
from ttl_compiler.ir.cores import whole_grid
from ttl_compiler.ir.folding import FoldingBuilder
from ttl_compiler.limits import MAX_THREAD_OPS, MAX_THREAD_STEPS

_Op = TypeVar("_Op", bound=Operation)


@dataclass(frozen=True)
class Site:
    """A place in the user's code, and the call that led there."""

    file: str
    line: int
    offset: int
    caller: Site | None = None

    @property
    def position(self) -> Position:
        return position_in(self.file, self.line, self.offset)

    @property
    def calls(self) -> list[Position]:
        return [self.caller.position, *self.caller.calls] if self.caller else []

    @cached_property
    def location(self) -> LocationAttr:
        at = self.position
        here = FileLineColLoc(StringAttr(at.file), IntAttr(at.line), IntAttr(at.column))
        return CallSiteLoc(here, self.caller.location) if self.caller else here

    def message(self, severity: Severity, text: str, *notes: Diagnostic) -> Diagnostic:
        return Diagnostic(severity, text, self.position, (*called_from(self.calls), *notes))


class LimitError(CompileError):
    """No other way to compile the thread is tried after this."""


class Signal(BaseException):
    """Steers the compile of a thread. It passes through library code that catches Exception."""


class Raised(Signal):
    """Python would raise here. That is an error only if some core gets here."""

    def __init__(self, site: Site, text: str) -> None:
        self.site, self.text = site, text


class Grid(NamedTuple):
    size: tuple[int, int]
    nets: dict[object, int]
    """A number for each that a thread has used."""


class ThreadBuilder(FoldingBuilder):
    when: Callable[[Any, Callable[[], None]], object]
    """Calls a function under a condition that may be known only at run time."""

    def __init__(self, function: func.FuncOp, site: Site, is_compute: bool, grid: Grid) -> None:
        super().__init__(InsertPoint.at_end(function.body.block), function)
        self.function, self.site, self.is_compute = function, site, is_compute
        self.grid, self.cores = grid, set(whole_grid(grid.size).cores)
        """The cores that the callbacks of nets let come here."""
        self.tensors: dict[int, SSAValue] = {}
        """The arguments so far, by global index."""
        self.remarks: dict[Diagnostic, None] = {}
        self.released: dict[Operation, SSAValue] = {}
        """The block that each `block.pop()` or `block.push()` names."""
        self.effects = 0
        """Counts the ops that are more than arithmetic on scalars."""
        self.ops = self._steps = 0
        self._declared: dict[Hashable, SSAValue] = {}

    def add(self, op: _Op) -> _Op:
        for operand in op.operands:
            home = operand.owner if isinstance(operand.owner, Block) else operand.owner.parent
            if home is not self.point.block and not (home and home.is_ancestor(self.point.block)):
                op.drop_all_references()
                raise self.error(
                    "this value has left the loop or branch that made it, inside an object or a closure: "
                    "pass it out in a variable, a tuple or a list"
                )
        self.spend()
        self.ops += 1
        self.effects += not op.name.startswith(
            ("arith.", "scf.", "ttl.assert", "ttl.core", "ttl.create_pipe")
        )
        op.location = self.site.location
        return self.insert(op)

    def insert(self, op: _Op) -> _Op:
        """Of an op that has been added before, and is detached."""
        return super().add(op)

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self.ops > MAX_THREAD_OPS or self._steps > MAX_THREAD_STEPS:
            limits = f"{MAX_THREAD_OPS} ops, and {MAX_THREAD_STEPS} steps to make them"
            text = f"this unrolls too far: the limit for a thread is {limits}; loop over a range() instead"
            raise LimitError(self.site.message("error", text))

    def error(self, text: str) -> CompileError:
        return CompileError(self.site.message("error", text))

    def remark(self, text: str) -> None:
        self.remarks[self.site.message("remark", text)] = None

    def fail(self, raised: Raised, unless: SSAValue | None = None) -> None:
        """Leaves it to the verifier to say whether a core gets here."""
        with self.at(raised.site):
            self.add(ttl.AssertOp(unless or self.number(0, i1), raised.text))

    @contextmanager
    def at(self, site: Site) -> Generator[None]:
        before, self.site = self.site, site
        try:
            yield
        finally:
            self.site = before

    @contextmanager
    def inserting(self, point: InsertPoint, *, is_nested: bool = True) -> Generator[None]:
        """Unless the place `is_nested` in the present one, nothing that is known here is in scope there."""
        outer, known, count = self.point, self._known, len(self._known)
        self.point, self._known = point, known if is_nested else {}
        try:
            yield
        finally:
            self.point, self._known = outer, known
            while len(known) > count:
                known.popitem()

    def declared(self, key: Hashable, make: Callable[[], Operation]) -> SSAValue:
        """The result of an op that the thread has once, at its top."""
        if key not in self._declared:
            op, body = make(), self.function.body.block
            last = next(reversed(self._declared.values()), None)
            if last and isinstance(last.owner, Operation):
                body.insert_op_after(op, last.owner)
            elif body.first_op:
                body.insert_op_before(op, body.first_op)
            else:
                body.add_op(op)
            self._declared[key] = op.results[0]
        return self._declared[key]

    def argument(self, index: int, type: Attribute, name: str) -> SSAValue:
        if index not in self.tensors:
            self.tensors[index] = hinted(self.function.body.block.insert_arg(type, len(self.tensors)), name)
        return self.tensors[index]

    def discard(self, op: Operation) -> None:
        self.ops -= sum(1 for _ in op.walk())
        op.detach()
        op.drop_all_references()


CURRENT: ContextVar[ThreadBuilder] = ContextVar("thread")


def builder() -> ThreadBuilder:
    if (found := CURRENT.get(None)) is None:
        raise RuntimeError(
            "this works only inside a thread: a function under @ttl.compute or @ttl.datamovement"
        )
    return found


def hinted(value: SSAValue, name: str) -> SSAValue:
    """Names `value` after the user's variable, where MLIR can."""
    if value.name_hint is None and name.isascii() and name.isidentifier() and name.strip("_"):
        value.name_hint = name.lstrip("_") if name.lstrip("_").isidentifier() else name
    return value
