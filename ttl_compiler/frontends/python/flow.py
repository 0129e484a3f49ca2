"""Python's state, across the branches and loops that are left for run time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NamedTuple, cast

from xdsl import ir
from xdsl.dialects import scf
from xdsl.ir import Operation, OpResult, Region, SSAValues
from xdsl.rewriter import InsertPoint

from ttl_compiler.frontends.python import scalars
from ttl_compiler.frontends.python.blocks import Block
from ttl_compiler.frontends.python.building import LimitError, Raised, Signal, Site, ThreadBuilder, hinted
from ttl_compiler.frontends.python.merging import UNSET, Choice, Results, Same, is_same, joined, parts
from ttl_compiler.frontends.python.scalars import Float, Int, Integer, compare
from ttl_compiler.ir.scalars import constant
from ttl_compiler.ir.scf import terminator
from ttl_compiler.limits import MAX_NESTING

CONTAINERS = (list, dict, set, deque)


class Binding(NamedTuple):
    value: Any
    since: int
    """When the oldest assignment that it may come from was made."""


class Cell:
    """A variable."""

    def __init__(self, name: str, born: int, value: Any) -> None:
        self.name, self.born, self.binding = name, born, Binding(value, born)


class Contents(Cell):
    """What a list, a dict or a set holds, as a copy of it."""

    def __init__(self, container: Any, born: int) -> None:
        self.name, self.born, self.container = f"this {type(container).__name__}", born, container

    @property
    def binding(self) -> Binding:
        return Binding(
            dict(self.container) if isinstance(self.container, dict) else tuple(self.container), self.born
        )

    @binding.setter
    def binding(self, new: Binding) -> None:  # pyright: ignore[reportIncompatibleVariableOverride]
        self.container.clear()
        (self.container.update if isinstance(self.container, dict | set) else self.container.extend)(
            new.value
        )


class Deferred:
    """A value that is worked out when it is first read, so that nothing is carried in vain."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make: Callable[[], Any] | None = make

    def get(self) -> Any:
        if self._make:
            self._value, self._make = self._make(), None
        return self._value


def forced(value: Any) -> Any:
    return value.get() if isinstance(value, Deferred) else value


class Abandoned(Signal):
    """This path is of no more interest."""


@dataclass
class Arm:
    """A body of a branch or a loop, and what running it changes."""

    start: int
    block: ir.Block
    before: dict[Cell, Binding] = field(default_factory=dict[Cell, Binding])
    after: dict[Cell, Binding] = field(default_factory=dict[Cell, Binding])
    exposed: set[Cell] = field(default_factory=set[Cell])
    """The variables that it may read as they were when it began."""
    result: Any = None
    end: Raised | Abandoned | None = None


class Flow:
    def __init__(self, build: ThreadBuilder) -> None:
        self.build, self._clock = build, count()
        self._arms: list[Arm] = []
        self.exits: list[Cell] = []
        """For each open call, loop and iteration: whether a `return`, `break` or `continue` has left it."""
        self.owned: dict[int, tuple[Any, Cell]] = {}
        """By id: the containers and iterators that the thread has made."""
        self.frozen: dict[int, Any] = {}
        """By id: the containers that may have become one with another, and so must not change."""
        self.assignments = 0
        self.open_cases = 0
        """How many branches are open that the user did not write, and whose arms may never run."""

    def now(self) -> int:
        return next(self._clock)

    def cell(self, value: Any = UNSET, name: str = "a value") -> Cell:
        return Cell(name, self.now(), value)

    def load(self, cell: Cell) -> Any:
        value, since = cell.binding
        for arm in self._arms:
            if since < arm.start:
                arm.exposed.add(cell)
        return forced(value)

    def store(self, cell: Cell, value: Any, since: int | None = None) -> None:
        self.changes(cell, cell.binding)
        cell.binding = Binding(value, self.now() if since is None else since)

    def named(self, cell: Cell, value: Any) -> None:
        if isinstance(value, Int | Float | Block) and constant(value.value) is None:
            hinted(value.value, cell.name)

    def changes(self, cell: Cell, before: Binding) -> None:
        self.assignments += 1
        if self._arms and cell.born < self._arms[-1].start:
            self._arms[-1].before.setdefault(cell, before)

    def own(self, made: Any) -> Any:
        """Records that the thread has just made `made`."""
        container = made if isinstance(made, CONTAINERS) else getattr(made, "__dict__", made)
        if id(container) not in self.owned:
            is_container = isinstance(container, CONTAINERS)
            self.owned[id(container)] = made, Contents(container, self.now()) if is_container else self.cell()
        return made

    def is_local(self, thing: object) -> bool:
        """Whether `thing` was made in the innermost open arm."""
        found = self.owned.get(id(getattr(thing, "__dict__", thing)))
        return found is not None and (not self._arms or found[1].born > self._arms[-1].start)

    def freeze(self, value: Any) -> Any:
        if found := parts(value):
            if not isinstance(value, tuple | slice):
                self.frozen[id(cast(object, value) if isinstance(value, CONTAINERS) else vars(value))] = value
            for part in found[1]:
                self.freeze(part)
        elif isinstance(value, Choice):
            self.freeze(tuple(value.options))
        return cast(Any, value)

    def run_arm(self, block: ir.Block, run: Callable[[], Any]) -> Arm:
        """Builds `block`, and leaves every variable as it was."""
        if len(self._arms) >= MAX_NESTING - 4:
            raise LimitError(
                self.build.site.message("error", f"this nests more than {MAX_NESTING - 4} loops and branches")
            )
        arm, site = Arm(self.now(), block), self.build.site
        self._arms.append(arm)
        try:
            with self.build.inserting(InsertPoint.before(terminator(block))):
                arm.result = run()
        except (Raised, Abandoned) as end:
            arm.end = end
        finally:
            self._arms.pop()
            self.build.site = site
            for cell, before in arm.before.items():
                arm.after[cell], cell.binding = cell.binding, before
        return arm

    def branch(self, holds: Integer, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """What one of two functions gives, by a `bool`. Its merged result is Deferred."""
        if not isinstance(holds := scalars.known(holds), Int):
            return then() if holds else otherwise()
        blocks = [ir.Block([scf.YieldOp.create()]) for _ in range(2)]
        op = self.build.add(scf.IfOp.create(operands=[holds.value], regions=[*map(Region, blocks)]))
        arms = [self.run_arm(block, run) for block, run in zip(blocks, (then, otherwise), strict=True)]
        if any(arm.end for arm in arms):
            return self._without_branch(op, holds, arms)
        site = self.build.site
        for cell in dict.fromkeys((*arms[0].after, *arms[1].after)):
            sides = [arm.after.get(cell, cell.binding) for arm in arms]
            merged = self._merged(
                op,
                site,
                holds.is_counter,
                *(side.value for side in sides),
                is_copy=isinstance(cell, Contents),
            )
            self.store(cell, self.contents(cell, merged), min(side.since for side in sides))
        return self._merged(op, site, holds.is_counter, *(arm.result for arm in arms))

    def contents(self, cell: Cell, merged: Any) -> Any:
        if isinstance(cell, Contents) and (
            isinstance(merged := forced(merged), Choice) or isinstance(cell.container, set)
        ):
            raise self.build.error(f"the size of {cell.name} would depend on the path that a core takes")
        return merged

    def _without_branch(self, op: scf.IfOp, holds: Int, arms: list[Arm]) -> Any:
        """An arm that raises is an assert, and the other runs as if there were no branch."""
        live = next((arm for arm in arms if arm.end is None), None)
        with self.build.inserting(InsertPoint.before(op)):
            for arm, avoided in zip(arms, (scalars.negated(holds), holds), strict=True):
                if isinstance(arm.end, Raised) and (live or arm is arms[0]):
                    self.build.fail(arm.end, unless=scalars.condition(avoided))
        for inner in list(live.block.ops)[:-1] if live else ():
            inner.detach()
            self.build.point.block.insert_op_before(inner, op)
        self.build.discard(op)
        if live is None:
            raise cast(Signal, arms[1].end)
        for cell, binding in live.after.items():
            self.store(cell, *binding)
        return live.result

    def _merged(
        self, op: Operation, site: Site, is_counter: bool, first: Any, second: Any, is_copy: bool = False
    ) -> Any:
        if is_same(first, second):
            return first

        def make() -> Any:
            sides = forced(first), forced(second)
            form = joined(Same(sides[0]), sides[1])
            ends = [terminator(region.block) for region in op.regions]
            for end, side in zip(ends, sides, strict=True):
                with self.build.at(site), self.build.inserting(InsertPoint.before(end), is_nested=False):
                    end.operands = (*end.operands, *form.operands(side))
            new = [OpResult(v.type, op, n) for n, v in enumerate(ends[0].operands) if n >= len(op.results)]
            op.results = SSAValues((*op.results, *new))
            merged = form.build(Results(iter(new), self.split, is_counter and scalars.is_counter(*sides)))
            return merged if is_copy or isinstance(form, Same) else self.freeze(merged)

        for side in () if is_copy else (first, second):
            self.freeze(side)
        return Deferred(make)

    def cases(self, selector: Int, numbers: range, run: Callable[[int], Any]) -> Any:
        """What `run` gives for the selector's value, which is one of `numbers`."""
        if len(numbers) == 1:
            return run(numbers[0])
        low, high = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
        is_low = scalars.negated(selector) if selector.is_bool else compare("<", selector, high[0])
        self.open_cases += 1
        try:
            return forced(
                self.branch(is_low, *(partial(self.cases, selector, part, run) for part in (low, high)))
            )
        finally:
            self.open_cases -= 1

    def split(self, value: Any, run: Callable[[Any], Any]) -> Any:
        """What `run` gives for `value`, or for each option of a Choice."""
        if not isinstance(value, Choice):
            return run(value)
        return self.cases(value.selector, range(len(value.options)), lambda n: run(value.options[n]))

    @contextmanager
    def leavable(self) -> Generator[Cell]:
        """The `with` block is a call, a loop or an iteration. Storing True in the cell leaves it."""
        self.exits.append(self.cell(False))
        try:
            yield self.exits[-1]
        finally:
            self.exits.pop()

    @contextmanager
    def leaving(self, exits: Iterable[Cell] = ()) -> Generator[list[Cell]]:
        """The `with` block runs even if all has been left, but for `exits`. Gives the exits that it hides."""
        hidden, self.exits = self.exits, list(exits)
        try:
            yield hidden
        finally:
            self.exits = hidden

    def has_left(self) -> Integer:
        left: Integer = False
        for cell in self.exits:
            left = scalars.either(left, self.load(cell))
        return left

    def unless_left(self, run: Callable[[], object]) -> None:
        if not isinstance(left := self.has_left(), Int):
            _ = left or run()
            return
        open_ = [cell for cell in self.exits if isinstance(self.load(cell), Int)]

        def go_on() -> None:
            for cell in open_:
                self.store(cell, False)
            run()

        self.branch(
            scalars.negated(left), go_on, lambda: self.store(open_[0], True) if len(open_) == 1 else None
        )
