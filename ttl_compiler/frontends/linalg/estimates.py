"""Estimates the cycles and the memory that a kernel takes with one choice of blocks."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple, TypeAlias

from ttl_compiler.dialects.ttl.functions import UNARY_FUNCTIONS
from ttl_compiler.formats import FORMATS
from ttl_compiler.frontends.linalg.accesses import Access, Way
from ttl_compiler.frontends.linalg.indices import Variable
from ttl_compiler.frontends.linalg.nests import Layout, Scope, Step
from ttl_compiler.integers import ceil_div, round_up
from ttl_compiler.ir.polynomials import value_at
from ttl_compiler.target import Machine
from ttl_compiler.tensors import TILE_ELEMENTS, TILE_SIDE

_SLOW = UNARY_FUNCTIONS.keys() - {"abs", "neg", "square", "relu", "sign", "signbit"} | {"div"}
_NO_WORK = ("fill", "splat", "retype", "iota", "load", "store", "matmul")
_READ_BUFFERS = ("matmul", "reduce", "spread", "transpose")
_MOST_BUFFERS = 24
_MISFIT = 1e12

Pair: TypeAlias = tuple[int, int]


class Choice(NamedTuple):
    blocks: Mapping[Variable, int]
    """The elements of a block along each variable that lies in one."""
    height: int = TILE_SIDE
    """Of a tile."""
    spreads: bool = True
    """Whether cores share out the columns too."""
    columns_first: bool = False
    keeps: bool = False
    depth: int = 2
    """Of the buffers that are filled in a loop."""

    def blocks_of(self, variable: Variable, size: int = 0) -> int:
        """Its blocks, or its values if it lies in none, at that open size."""
        return ceil_div(value_at(variable.size, size), self.blocks.get(variable, 1))


class Schedule(NamedTuple):
    cycles: float
    layout: Layout
    choice: Choice
    nest: Scope
    groups: Pair
    """Among how many the items, and the blocks of columns, are shared out."""
    grid: Pair


class Work(ABC):
    """What holds of a nest whatever its blocks. An open size is taken to be `usual`."""

    def __init__(self, layout: Layout, nest: Scope, machine: Machine, usual: int) -> None:
        self.layout, self.nest, self.machine, self.usual = layout, nest, machine, usual
        self.steps, self.users = [*nest.steps()], defaultdict[Step, list[Step]](list)
        for step in self.steps:
            for each in step.inputs if step.kind != "recall" else ():
                self.users[each].append(step)
        self.copies = [step for step in self.steps if step.kind in ("load", "store")]
        self.matmuls = [step for step in self.steps if step.kind == "matmul"]

    @abstractmethod
    def core(self, choice: Choice) -> Core: ...

    def is_held(self, step: Step) -> bool:
        """Whether it lies in a buffer without being computed."""
        if step.kind in ("cast", "retype") and _is_free_cast(step):
            return self.is_held(step.inputs[0])
        return step.kind in ("load", "recall", "total", "iota")


class TiledWork(Work):
    """On Tensix, where a matmul, a reduce or a broadcast needs its operand whole in memory."""

    def __init__(self, layout: Layout, nest: Scope, machine: Machine, usual: int) -> None:
        super().__init__(layout, nest, machine, usual)
        self.parked = {step for step in self.steps if self._is_parked(step)}
        """The computed blocks that need memory."""
        self.prices = {step: price for step in self.steps if (price := self._price(step))}
        """For a tile."""

    def core(self, choice: Choice) -> Core:
        return _TiledCore(self, choice)

    def _is_parked(self, step: Step) -> bool:
        users = self.users[step]
        if step.kind in ("fill", "splat") or self.is_held(step):
            return False
        reads_buffer = any(user.kind in _READ_BUFFERS for user in users)
        if step.kind == "spread":
            return reads_buffer
        is_elsewhere = any(user.scope is not step.scope and user.kind != "total" for user in users)
        return step.kind == "reduce" or reads_buffer or is_elsewhere or len({*users}) > 1

    def _price(self, step: Step) -> float:
        machine, kind = self.machine, step.kind
        if kind in _NO_WORK or (kind == "total" and step.inputs[0].kind == "matmul"):
            return 0
        if kind == "transpose":
            return machine.transpose
        if kind == "div" and step.inputs[1].kind in ("spread", "fill") and self.layout.is_narrow:
            kind = "mul"
        if kind == "cast" and (_is_free_cast(step) or self.users[step][0].kind in ("store", "matmul")):
            return 0
        in_buffers = all(self.is_held(x) or x in self.parked or x.kind == "spread" for x in step.inputs)
        if kind == "recall":
            return machine.simple * (1 if step.inputs[0].kind in ("load", "recall") else 2) / 2
        if self.layout.is_narrow and in_buffers and kind in ("spread", "reduce", "add", "sub", "mul"):
            return machine.simple / 4
        return machine.slow if kind in _SLOW else machine.simple


def _is_free_cast(step: Step) -> bool:
    return step.kind == "retype" or (step.dtype == "f32" and step.inputs[0].dtype in ("bf16", "f16"))


def estimate(work: Work, choice: Choice, *, is_least: bool) -> Schedule:
    """Of all that do not fit, the one that `is_least` is best, as the back end may yet find room for it."""
    core = work.core(choice)
    buffers = sum(step.kind in ("load", "store", "iota", "recall", "total") for step in work.steps)
    cycles, excess = core.cycles() * (1 + max(buffers - _MOST_BUFFERS, 0)), core.bytes() / work.machine.memory
    cycles += _MISFIT / 1e3 * core.repeats_parts
    if excess > 1:
        cycles += _MISFIT * excess / (1e3 if is_least and choice.depth == 1 else 1)
    return Schedule(cycles, work.layout, choice, work.nest, core.groups, core.grid)


@cache
def _share(counts: Pair, are_open: tuple[bool, bool], cores: int, grid: Pair) -> tuple[Pair, Pair]:
    """The groups that leave the busiest core least to do, and a grid that has just so many cores."""
    (items, columns), (widest, tallest) = counts, grid
    options: list[tuple[object, Pair, Pair]] = []
    for across in range(1, (cores if are_open[1] else min(columns, cores)) + 1):
        most = cores // across
        least = most if are_open[0] else ceil_div(items, ceil_div(items, most))
        for down in (*range(least, most + 1), *range(least - 1, 0, -1)):
            used = down * across
            widths = [n for n in range(widest, 0, -1) if used % n == 0 and used // n <= tallest]
            if widths:
                width = across if across > 1 and across in widths else widths[0]
                shares = ceil_div(items, down), ceil_div(columns, across)
                rank = math.prod(shares), -(down if are_open[0] else across * are_open[1]), sum(shares)
                options.append((rank, (down, across), (width, used // width)))
                break
    return min(options)[1:]


class _Moves(NamedTuple):
    cycles: float
    edges: float
    """Of one block of each copy."""
    most: int
    """The times that one is made."""
    by_loop: defaultdict[Scope, float]
    """The cycles of the chip's memory."""


class Core(ABC):
    """The slowest."""

    def __init__(self, work: Work, choice: Choice) -> None:
        self._work, self._choice, self._machine, layout = work, choice, work.machine, work.layout
        column = layout.axes[1]
        self._rows = [v for v in (layout.part, *layout.variables) if v and v is not column]
        self._counts = math.prod(map(self._count, self._rows)), self._count(column) if column else 1
        recalls = any(step.kind == "recall" and step.scope.role == "columns" for step in work.steps)
        spread = column if choice.spreads and not recalls else None
        self.groups, self.grid = _share(
            (self._counts[0], self._counts[1] if spread else 1),
            (any(v.is_open for v in self._rows), spread is not None and spread.is_open),
            work.machine.cube.cores if work.matmuls and work.machine.cube else work.machine.cores,
            work.machine.grid,
        )
        self.repeats_parts = layout.part is not None and self._counts[0] > self.groups[0]
        """The verifier could not follow shares of an open size that change from trip to trip."""
        self._times: dict[Scope, int] = {work.nest: 1}

    def _count(self, variable: Variable) -> int:
        return max(1, self._choice.blocks_of(variable, self._work.usual))

    def _repeats(self, scope: Scope) -> int:
        if scope not in self._times:
            assert scope.parent is not None
            layout, axis = self._work.layout, scope.role == "columns"
            if scope.role == "reduction":
                parts = self._count(layout.part) if layout.part and layout.is_shared(scope) else 1
                trips = ceil_div(self._count(scope.variables[0]), parts)
            else:
                trips = ceil_div(self._counts[axis], self.groups[axis])
            self._times[scope] = self._repeats(scope.parent) * trips
        return self._times[scope]

    def _sides(self, step: Step) -> Pair:
        (row, column), blocks = step.axes, self._choice.blocks
        return blocks[row] if row else self._choice.height, blocks[column] if column else TILE_SIDE

    def _elements(self, step: Step) -> int:
        rows, columns = self._sides(step)
        return rows * columns

    def _sharers(self, copy: Step) -> int:
        """How many cores move the same blocks."""
        variables, (down, across) = copy.detail.load.number.variables, self.groups
        different = math.prod(self._count(v) for v in self._rows if v in variables)
        return (1 if self._work.layout.axes[1] in variables else across) * max(1, down // different)

    @abstractmethod
    def bytes(self) -> float: ...

    @abstractmethod
    def cycles(self) -> float: ...


class _TiledCore(Core):
    """Its copies overlap its arithmetic, but for the first and the last."""

    def __init__(self, work: TiledWork, choice: Choice) -> None:
        super().__init__(work, choice)
        self._tiled = work

    def bytes(self) -> int:
        work, total = self._tiled, 0
        for step in work.steps:
            size, own = self._elements(step), FORMATS[step.dtype].bytes
            if step.kind == "total":
                total += 4 * size * (1 + (step.inputs[0].kind != "matmul"))
            elif step.kind in ("load", "store", "iota"):
                total += own * size * (self._choice.depth if self._repeats(step.scope) > 1 else 1)
            elif step.kind == "recall":
                own = own if step.inputs[0].kind in ("load", "recall") else 4
                total += own * size * self._count(step.scope.variables[0])
            elif step in work.parked:
                total += 4 * size
        return total

    def cycles(self) -> float:
        """Tensix multicasts only where that promises a gain of a tenth."""
        machine, work = self._machine, self._arithmetic()
        busy, moves = sum(work.values()), self._moves(shares=False)
        if moves.cycles > busy:
            shared = self._moves(shares=True)
            moves = shared if 1.1 * max(busy, shared.cycles) <= moves.cycles else moves
        shorter, depth = min(moves.cycles, busy), self._choice.depth
        exposed = shorter if depth == 1 else max(shorter / moves.most, min(moves.edges, shorter))
        # Loops that follow each other overlap only by the blocks that their buffers hold.
        in_turn = sum(
            max(work[loop], moves.by_loop[loop] * (1 - depth / self._trips(loop)))
            for loop in {*work, *moves.by_loop}
        )
        total = max(max(moves.cycles, busy) + exposed, in_turn + moves.edges)
        return total + 2 * machine.latency + math.prod(self.groups)

    def _trips(self, loop: Scope) -> float:
        return self._repeats(loop) / self._repeats(loop.parent or loop) if loop.role != "items" else 1

    def _moves(self, *, shares: bool) -> _Moves:
        machine, work, depth = self._machine, self._work, self._choice.depth
        own, edges, by_loop = 0.0, 0.0, defaultdict[Scope, float](float)
        waits, sends = dict[tuple[Scope, str], int](), defaultdict[Scope, float](float)
        for step in work.copies:
            times, (size, time, sharers) = self._repeats(step.scope), self._copy(step, step.detail)
            each = size * math.prod(self.groups) / (sharers if shares else 1) / machine.rate
            by_loop[step.scope] += times * each
            edges += max(each, time)
            waits[step.scope, step.kind] = times
            if shares and sharers > 1:
                sends[step.scope] = max(
                    sends[step.scope], times * (time + size / machine.shared_rate + 2 * machine.latency)
                )
            else:
                own += times * time
        own += sum(waits.values()) * machine.latency / min(depth, 2)
        cycles = max(sum(by_loop.values()) + sum(sends.values()), own)
        return _Moves(cycles, edges, max(waits.values()), by_loop)

    def _arithmetic(self) -> defaultdict[Scope, float]:
        """By the loop that it is in."""
        totals, machine = defaultdict[Scope, float](float), self._machine
        for step, price in self._tiled.prices.items():
            tiles = self._elements(step.inputs[0] if step.kind == "reduce" else step) / TILE_ELEMENTS
            scope = step.detail[0] if step.kind == "total" else step.scope
            totals[scope] += self._repeats(scope) * (machine.call + tiles * price)
        for step in self._work.matmuls:
            tiles, depth = self._elements(step) / TILE_ELEMENTS, self._sides(step.inputs[0])[1]
            each = tiles * depth / TILE_SIDE * machine.product[FORMATS[step.dtype].bytes > 2]
            totals[step.scope] += self._repeats(step.scope) * (
                each + machine.call + tiles * machine.simple / 2
            )
        return totals

    def _copy(self, step: Step, access: Access) -> tuple[float, float, int]:
        """The bytes of a block, the time that a core takes for it, and how many cores one read serves."""
        machine, layout, size = self._machine, self._work.layout, FORMATS[step.dtype].bytes
        sides = [*zip(self._sides(step), step.axes, strict=True)]
        rows, columns = (min(side, value_at(v.size, self._work.usual)) if v else 1 for side, v in sides)
        if access.way is Way.ELEMENTS:
            return size * rows * columns, rows * (machine.latency + machine.gather * columns), 1
        if step.kind == "load" and access.is_row:
            moved = rows * round_up(columns * size, 32)
        else:
            moved = size * round_up(rows, TILE_SIDE) * round_up(columns, TILE_SIDE)
        sharers = self._sharers(step)
        is_fixed = not any(v.is_open for v in (*layout.variables, *self._choice.blocks))
        is_whole = all(not v or round_up(value_at(v.size, 0), TILE_SIDE) % side == 0 for side, v in sides)
        if sharers == 1 or not (is_whole and is_fixed) or access.load.guards or access.is_row:
            return moved, moved / machine.core_rate, 1
        return moved, moved / machine.core_rate, min(sharers, machine.grid[0])
