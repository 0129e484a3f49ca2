"""Chooses the blocks, the split over cores and the depth of buffers, by an estimate of the cycles."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import NamedTuple

from ttl_compiler.dialects.ttl.functions import UNARY_FUNCTIONS
from ttl_compiler.formats import FORMATS
from ttl_compiler.frontends.linalg.accesses import Access, Way
from ttl_compiler.frontends.linalg.indices import Variable
from ttl_compiler.frontends.linalg.nests import Layout, Scope, Shape, Step
from ttl_compiler.integers import ceil_div, round_up
from ttl_compiler.ir.polynomials import Size, value_at
from ttl_compiler.target import Machine
from ttl_compiler.tensors import TILE_ELEMENTS, TILE_SIDE

_QUICK = frozenset({"abs", "neg", "square", "relu", "sign", "signbit"})
_SLOW = UNARY_FUNCTIONS.keys() - _QUICK | {"div"}
_NO_WORK = ("fill", "splat", "retype", "iota", "load", "store")
_READ_BUFFERS = ("matmul", "reduce", "spread", "transpose")
_MOST_TILES = 128
"""Along one side of a block. A copy on an AICore has at most 4095 rows, so that side has half as many."""
_MOST_BUFFERS = 24
_MISFIT = 1e12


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


class Schedule(NamedTuple):
    cycles: float
    layout: Layout
    choice: Choice
    nest: Scope
    groups: tuple[int, int]
    """Among how many the items, and the blocks of columns, are shared out."""
    grid: tuple[int, int]
    bytes: int

    def count(self, variable: Variable, size: int) -> int:
        """Its blocks, or its values if it lies in none."""
        return ceil_div(size, self.choice.blocks.get(variable, 1))


def is_ragged(variable: Variable, block: int) -> bool:
    return not isinstance(variable.size, int) or variable.size % block != 0


@dataclass
class Search:
    """An open size is taken to be `usual`."""

    layout: Layout
    machine: Machine
    usual: int
    _nests: dict[Shape, tuple[Scope, list[Step], Counter[Step]]] = field(
        default_factory=dict[Shape, tuple[Scope, list[Step], Counter[Step]]]
    )
    _known: dict[object, Schedule] = field(default_factory=dict[object, Schedule])

    def __post_init__(self) -> None:
        steps = self._nest(Shape(frozenset()))[1]
        rows, columns = ({step.axes[axis]: None for step in steps} for axis in (0, 1))
        self._tiled = [variable for variable in rows | columns if variable]
        self._rows = [variable for variable in rows if variable]
        kinds = {step.kind for step in steps}
        self._multiplies = "matmul" in kinds
        is_plain = not kinds & {"matmul", "transpose"} and not columns.keys() & {*self._rows}
        self._heights = self.machine.heights if is_plain else (TILE_SIDE,)
        self._cores = (self._multiplies and self.machine.matrix_cores) or self.machine.cores

    @property
    def is_sound(self) -> bool:
        """Loops that share a variable must agree on whether it lies in a block."""
        return self.layout.untiled.isdisjoint(self._tiled)

    def start(self) -> Schedule:
        return min(map(self._schedule, self._starts()), key=_cycles)

    def best(self) -> Schedule:
        """Goes downhill from each start."""
        found: list[Schedule] = []
        for schedule in map(self._schedule, self._starts()):
            while (
                better := min(map(self._schedule, self._near(schedule.choice)), key=_cycles)
            ).cycles < schedule.cycles:
                schedule = better
            found.append(schedule)
        return min(found, key=_cycles)

    def _size(self, size: Size) -> int:
        return value_at(size, self.usual)

    def _options(self, variable: Variable, height: int) -> list[int]:
        if variable in self._rows and height < TILE_SIDE:
            return [height]
        tiles, most = (
            ceil_div(self._size(variable.size), TILE_SIDE),
            _MOST_TILES // (1 + (variable in self._rows)),
        )
        divisors = (
            n for n in range(1, min(tiles, most) + 1) if tiles % n == 0 and isinstance(variable.size, int)
        )
        powers = (1 << n for n in range(most.bit_length()) if 1 << n <= tiles)
        return sorted(n * TILE_SIDE for n in {1, *divisors, *powers})

    def _starts(self) -> Iterator[Choice]:
        def blocks(rows: int, columns: int, height: int = TILE_SIDE) -> dict[Variable, int]:
            wanted = {v: TILE_SIDE * (rows if v in self._rows else columns) for v in self._tiled}
            return {
                v: min(self._options(v, height), key=lambda n: abs(n - size)) for v, size in wanted.items()
            }

        yield Choice(blocks(4, 4) if self._multiplies else blocks(1, 8), keeps=not self._multiplies)
        height = self._heights[-1]
        whole = blocks(_MOST_TILES if self._multiplies else 1, _MOST_TILES, height)
        yield Choice(
            whole | {v: self._options(v, height)[0] for v in self.layout.axes[:1] if v}, height, spreads=False
        )

    def _near(self, choice: Choice) -> Iterator[Choice]:
        def beside(variable: Variable) -> list[int]:
            options = self._options(variable, choice.height)
            at = options.index(choice.blocks[variable])
            return [*options[max(at - 1, 0) : at], *options[at + 1 : at + 2]]

        yield from (
            choice._replace(**{key: not getattr(choice, key)})
            for key in ("spreads", "columns_first", "keeps")
        )
        yield from (choice._replace(depth=depth) for depth in (1, 2, 4))
        for height in self._heights:
            yield choice._replace(
                height=height, blocks={**choice.blocks, **dict.fromkeys(self._rows, height)}
            )
        for variable in self._tiled:
            for size in self._options(variable, choice.height):
                yield choice._replace(blocks={**choice.blocks, variable: size})
        for pair in combinations(self._tiled, 2):
            for sizes in product(*map(beside, pair)):
                yield choice._replace(blocks={**choice.blocks, **dict(zip(pair, sizes, strict=True))})

    def _nest(self, shape: Shape) -> tuple[Scope, list[Step], Counter[Step]]:
        if shape not in self._nests:
            steps = [*(nest := self.layout.nest(shape)).steps()]
            users = Counter[Step]()
            for step in steps:
                for each in step.inputs if step.kind != "recall" else ():
                    reads_buffer = step.kind in _READ_BUFFERS and (
                        self.machine.parks_operands or step.kind == "transpose"
                    )
                    users[each] += 2 if reads_buffer or each.scope is not step.scope else 1
            self._nests[shape] = nest, steps, users
        return self._nests[shape]

    def _schedule(self, choice: Choice) -> Schedule:
        if (key := (*choice.blocks.values(), *choice[1:])) not in self._known:
            self._known[key] = _Estimate(self, choice).schedule
        return self._known[key]


def _cycles(schedule: Schedule) -> float:
    return schedule.cycles


class _Estimate:
    """Of the slowest core. Its copies overlap its arithmetic, but for the first and the last."""

    # pyright: reportPrivateUsage=false
    def __init__(self, search: Search, choice: Choice) -> None:
        self._search, self._choice, self._machine, layout = search, choice, search.machine, search.layout
        blocks, column = choice.blocks, layout.axes[1]
        whole = frozenset(v for v, size in blocks.items() if isinstance(v.size, int) and v.size <= size)
        keeps = choice.keeps and not choice.columns_first and not layout.part
        nest, self._steps, self._users = search._nest(Shape(whole, choice.columns_first, keeps))
        self._own = [v for v in (layout.part, *layout.variables) if v and v is not column]
        self._items, self._columns = (
            math.prod(map(self._count, self._own)),
            self._count(column) if column else 1,
        )
        recalls = any(step.kind == "recall" and step.scope.role == "columns" for step in self._steps)
        self._groups, grid = self._share(choice.spreads and not recalls)
        self._times: dict[Scope, float] = {nest: 1}
        size = self._bytes()
        buffers = sum(step.kind in ("load", "store", "iota", "recall", "total") for step in self._steps)
        is_least = (
            all(size == search._options(v, choice.height)[0] for v, size in blocks.items()) and not keeps
        )
        cycles = self._cycles() * (1 + max(buffers - _MOST_BUFFERS, 0))
        if size > self._machine.memory:
            cycles += _MISFIT * size / self._machine.memory / (1e3 if is_least and choice.depth == 1 else 1)
        self.schedule = Schedule(cycles, layout, choice, nest, self._groups, grid, size)

    def _count(self, variable: Variable) -> int:
        return max(1, ceil_div(self._search._size(variable.size), self._choice.blocks.get(variable, 1)))

    def _share(self, spreads: bool) -> tuple[tuple[int, int], tuple[int, int]]:
        """The groups that leave the busiest core least to do, and a grid that has just so many cores."""
        cores, (widest, tallest) = self._search._cores, self._machine.grid
        column = self._search.layout.axes[1]
        items = self._items if all(isinstance(v.size, int) for v in self._own) else max(self._items, cores)
        columns = self._columns if not column or isinstance(column.size, int) else max(self._columns, cores)
        options: list[tuple[object, tuple[int, int], tuple[int, int]]] = []
        for across in range(1, min(columns, cores) + 1 if spreads else 2):
            each = ceil_div(items, cores // across)
            least = (
                ceil_div(items, each)
                if items == self._items and all(isinstance(v.size, int) for v in self._own)
                else cores // across
            )
            for down in (*range(least, cores // across + 1), *range(least - 1, 0, -1)):
                used = down * across
                widths = (
                    n for n in range(min(widest, used), 0, -1) if used % n == 0 and used // n <= tallest
                )
                if width := next(widths, None):
                    width = across if across <= widest and down <= tallest and across > 1 else width
                    rank = (
                        ceil_div(self._items, down) * ceil_div(self._columns, across),
                        -used if items > self._items else 0,
                    )
                    options.append(
                        (
                            (*rank, ceil_div(self._items, down) + ceil_div(self._columns, across)),
                            (down, across),
                            (width, used // width),
                        )
                    )
                    break
        return min(options)[1:]

    def _repeats(self, scope: Scope) -> float:
        if scope not in self._times:
            assert scope.parent is not None
            if scope.role == "reduction":
                part = self._search.layout.part
                is_shared = self._search.layout.is_shared(scope)
                trips = ceil_div(
                    self._count(scope.variables[0]), self._count(part) if part and is_shared else 1
                )
            else:
                trips = ceil_div(
                    *(
                        (self._items, self._groups[0])
                        if scope.role == "items"
                        else (self._columns, self._groups[1])
                    )
                )
            self._times[scope] = self._repeats(scope.parent) * trips
        return self._times[scope]

    def _sides(self, step: Step) -> tuple[int, int]:
        (row, column), blocks = step.axes, self._choice.blocks
        return blocks[row] if row else self._choice.height, blocks[column] if column else TILE_SIDE

    def _is_far(self, step: Step) -> bool:
        """Whether a matrix core moves it, past the memory of the core that runs the threads."""
        if not self._machine.matrix_cores or not self._search._multiplies:
            return False
        plain = step.inputs[0] if step.kind in ("store", "cast", "retype", "total", "relu") else step
        if plain is not step:
            return plain.kind != "load" and self._is_far(plain)
        users = (user.kind for user in self._steps if step in user.inputs)
        return step.kind == "matmul" or (
            step.kind == "load" and step.detail.way is not Way.ELEMENTS and {*users} <= {"matmul"}
        )

    def _bytes(self) -> int:
        total, widest = 0, 0
        for step in self._steps:
            rows, columns = self._sides(step)
            own, widest = rows * columns * FORMATS[step.dtype].bytes, max(widest, columns)
            if self._is_far(step) and step.kind != "total":
                continue
            if step.kind in ("load", "store", "iota"):
                total += own * (self._choice.depth if self._repeats(step.scope) > 1 else 1)
            elif step.kind == "recall":
                is_exact = step.inputs[0].kind in ("load", "recall")
                total += (own if is_exact else 4 * rows * columns) * self._count(step.scope.variables[0])
            elif step.kind == "total":
                total += 4 * rows * columns * (1 + self._machine.parks_operands * (step.detail[1] != "add"))
            elif step.kind == "reduce" or (self._users[step] > 1 and step.kind not in ("fill", "splat")):
                is_view = (
                    step.kind in ("cast", "retype")
                    and step.inputs[0].kind in ("load", "recall", "total")
                    and step.dtype == "f32" != step.inputs[0].dtype != "u8"
                )
                is_again = step.kind == "spread" and not self._machine.parks_operands
                total += 0 if is_view or is_again else 4 * rows * columns
            if self._machine.parks_operands and step.kind in ("spread", "matmul"):
                total += sum(4 * math.prod(self._sides(each)) for each in step.inputs if each.dtype == "f32")
        return total + widest * self._machine.column_bytes

    def _cycles(self) -> float:
        machine, work, products = self._machine, 0.0, 0.0
        chip_bytes = own_time = matrix_time = edges = 0.0
        cores, waits = math.prod(self._groups), dict[tuple[Scope, str], float]()
        for step in self._steps:
            times, (rows, columns) = self._repeats(step.scope), self._sides(step)
            tiles = rows * columns / TILE_ELEMENTS
            if step.kind in ("load", "store"):
                size, time, sharers = self._copy(step, step.detail, rows, columns)
                chip_bytes += times * size * cores / sharers
                edges += size * cores / sharers / machine.rate if times > 1 else 0
                waits[step.scope, step.kind] = times
                if self._is_far(step) and step.kind == "store":
                    matrix_time += times * size / machine.shared_rate
                elif not self._is_far(step):
                    own_time += times * time
            elif step.kind == "matmul":
                depth = self._sides(step.inputs[0])[1]
                size = FORMATS[step.dtype].bytes
                products += times * tiles * depth / TILE_SIDE * machine.product[size > 2]
                if side := machine.matrix_side:
                    loaded = depth * size * (rows * ceil_div(columns, side) + columns * ceil_div(rows, side))
                    matrix_time += times * (loaded / machine.shared_rate + machine.call * 8)
                    for each in step.inputs:
                        own_time += (
                            0
                            if self._is_far(each)
                            else times
                            * (math.prod(self._sides(each)) * size / machine.core_rate + machine.latency)
                        )
                else:
                    work += times * (machine.call + tiles * machine.simple / 2)
            elif step.kind == "total" and step.inputs[0].kind == "matmul":
                pass
            elif step.kind not in _NO_WORK:
                times = self._repeats(step.detail[0]) if step.kind == "total" else times
                tiles = (
                    math.prod(self._sides(step.inputs[0])) / TILE_ELEMENTS if step.kind == "reduce" else tiles
                )
                is_skipped = step.kind == "mask" and not is_ragged(
                    v := step.axes[step.detail[0]], self._choice.blocks[v]
                )
                price = (
                    machine.slow
                    if step.kind in _SLOW
                    else machine.transpose
                    if step.kind == "transpose"
                    else machine.simple
                )
                if machine.is_dense and step.kind not in ("reduce", "transpose") and not all(step.axes):
                    tiles /= 8
                work += 0 if is_skipped else times * (machine.call + tiles * price)
            if machine.matrix_side and step.kind not in ("matmul", "total", "store"):
                for each in (
                    each for each in step.inputs if each.kind in ("matmul", "total") and self._is_far(each)
                ):
                    own_time += (
                        0
                        if self._is_far(step) and self._is_direct()
                        else self._repeats(each.scope)
                        * (4 * math.prod(self._sides(each)) / machine.core_rate + machine.latency)
                    )
        own_time += (
            sum(waits.values())
            * machine.latency
            / (self._choice.depth**2 if machine.is_dense else 1 + (self._choice.depth > 1))
        )
        moving = max(chip_bytes / machine.rate, own_time, matrix_time)
        work = max(work, products) if machine.matrix_side else work + products
        trips = max(waits.values())
        overlap = (
            min(moving, work)
            if self._choice.depth == 1
            else max(min(moving, work) / trips, min(edges, moving, work))
        )
        return max(moving, work) + overlap + 2 * machine.latency + cores

    def _is_direct(self) -> bool:
        return all(self._is_far(step) for step in self._steps if step.kind == "store")

    def _copy(self, step: Step, access: Access, rows: int, columns: int) -> tuple[float, float, int]:
        """The bytes of a block, the time that a core takes for it, and how many cores one read serves."""
        machine, layout, size = self._machine, self._search.layout, FORMATS[step.dtype].bytes
        real = [
            min(side, self._search._size(axis.size)) if axis else 1
            for side, axis in zip((rows, columns), step.axes, strict=True)
        ]
        if access.way is Way.ELEMENTS:
            return size * math.prod(real), machine.latency * real[0] + machine.gather * math.prod(real), 1
        moved = (
            real[0] * round_up(real[1] * size, 32)
            if machine.is_dense
            else size * math.prod(round_up(n, TILE_SIDE) for n in real)
        )
        variables, (down, across) = access.load.number.variables, self._groups
        sharers = (1 if layout.axes[1] in variables else across) * max(
            1, down // math.prod(self._count(v) for v in self._own if v in variables)
        )
        if machine.matrix_cores:
            return moved, moved / machine.core_rate, sharers if self._search._multiplies else 1
        is_whole = all(
            not axis
            or (isinstance(axis.size, int) and ceil_div(axis.size, TILE_SIDE) % (side // TILE_SIDE) == 0)
            for side, axis in zip((rows, columns), step.axes, strict=True)
        )
        is_fixed = all(isinstance(v.size, int) for v in (*layout.variables, *self._choice.blocks))
        sharers = min(sharers, machine.grid[0]) if is_whole and is_fixed and not access.load.guards else 1
        return moved, moved / (machine.shared_rate if sharers > 1 else machine.core_rate), sharers
