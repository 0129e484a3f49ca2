"""A plan of vector calls, and the memory that they name. It is cheap to make and to throw away."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from xdsl.ir import SSAValue

from ttl_compiler.formats import FORMATS, DType
from ttl_compiler.integers import round_up
from ttl_compiler.targets.ascendc.dialect import DATA_BLOCK_BYTES

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": int.__floordiv__,
    "%": operator.mod,
}


@dataclass(eq=False)
class Area:
    """A piece of the scratch buffer, or of the workspace. `scratch.py` fills in where it lies."""

    name: str
    dtype: DType
    length: int
    offset: int = 0
    replaces: Area | None = None
    """The area that this one overwrites in place."""
    in_workspace: bool = False

    @property
    def bytes(self) -> int:
        return round_up(self.length * FORMATS[self.dtype].bytes, DATA_BLOCK_BYTES)

    @property
    def view(self) -> View:
        return View(self, self.dtype)


@dataclass(eq=False)
class Loop:
    """Counts from `start` up to `stop`. As an index, it stands for its counter."""

    name: str
    start: int
    stop: int
    step: int = 1
    body: Steps = field(default_factory=list["Step"])


class Term(NamedTuple):
    symbol: str
    left: Index
    right: Index


Index: TypeAlias = "int | Loop | Term | SSAValue"


def term(left: Index, symbol: str, right: Index) -> Index:
    """`left symbol right`, folded where both are known. No index is negative."""
    if isinstance(left, int) and isinstance(right, int):
        return _OPERATORS[symbol](left, right)
    return right if (left, symbol) == (0, "+") else Term(symbol, left, right)


class View(NamedTuple):
    """An area or an acquired block, from the element `start` on."""

    base: Area | SSAValue
    dtype: DType
    start: Index = 0

    def at(self, index: Index, stride: int = 1) -> View:
        return self._replace(start=term(self.start, "+", term(index, "*", stride)))


class Scalar(NamedTuple):
    """One number for every element: a constant, or an `f32` of the program."""

    value: float | SSAValue


class Call(NamedTuple):
    """One of `ascendc.FUNCTIONS`. The first operand is its destination."""

    function: str
    operands: tuple[View | Scalar | Index, ...]
    mode: str | None = None


class Move(NamedTuple):
    """Copies a window of a matrix in the workspace, whose rows are `pitch` apart, to or from UB."""

    near: View
    far: View
    rows: int
    columns: int
    pitch: int
    is_write: bool = False


class Flag(NamedTuple):
    """The second pipe of an event such as `V_MTE2` waits for the first."""

    event: str


Step: TypeAlias = Call | Loop | Move | Flag
Steps: TypeAlias = list[Step]


def bases_of(step: Step) -> list[Area | SSAValue]:
    """The areas and blocks that it names, each once. A loop names what its body does."""
    if isinstance(step, Loop):
        return list(dict.fromkeys(base for inner in step.body for base in bases_of(inner)))
    views = (each for each in (step.operands if isinstance(step, Call) else step) if isinstance(each, View))
    return list(dict.fromkeys(view.base for view in views))


def areas_of(step: Step) -> list[Area]:
    return [base for base in bases_of(step) if isinstance(base, Area)]
