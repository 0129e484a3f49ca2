"""Chooses the blocks, the split over cores and the depth of buffers, by an estimate of the cycles."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, product

from ttl_compiler.frontends.linalg.dense import DenseWork
from ttl_compiler.frontends.linalg.estimates import Choice, Schedule, TiledWork, Work, estimate
from ttl_compiler.frontends.linalg.indices import Variable
from ttl_compiler.frontends.linalg.nests import Layout, Shape
from ttl_compiler.integers import ceil_div
from ttl_compiler.ir.polynomials import Size, value_at
from ttl_compiler.target import Machine
from ttl_compiler.tensors import TILE_SIDE

_MOST_TILES = 128
"""Along one side of a block. A copy on an AICore has at most 4095 rows, so that side has half as many."""


@dataclass
class Search:
    """An open size is taken to be `usual`."""

    layout: Layout
    machine: Machine
    usual: int
    _nests: dict[Shape, Work] = field(default_factory=dict[Shape, Work])
    _known: dict[object, Schedule] = field(default_factory=dict[object, Schedule])

    def __post_init__(self) -> None:
        steps = self._nest(Shape(frozenset(), frozenset())).steps
        rows, columns = ({step.axes[axis]: None for step in steps} for axis in (0, 1))
        self._tiled = [variable for variable in rows | columns if variable]
        self._rows = [variable for variable in rows if variable]
        kinds = {step.kind for step in steps}
        self._multiplies = "matmul" in kinds
        is_plain = not kinds & {"matmul", "transpose"} and not columns.keys() & {*self._rows}
        self._heights = self.machine.heights if is_plain else (TILE_SIDE,)
        self._masked = {v for step in steps if step.kind == "mask" for v in step.inputs[0].axes}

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
        tiles = ceil_div(self._size(variable.size), TILE_SIDE)
        most = _MOST_TILES // (1 + (variable in self._rows))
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

    def _nest(self, shape: Shape) -> Work:
        if shape not in self._nests:
            kind = DenseWork if self.machine.is_dense else TiledWork
            self._nests[shape] = kind(self.layout, self.layout.nest(shape), self.machine, self.usual)
        return self._nests[shape]

    def _schedule(self, choice: Choice) -> Schedule:
        if (key := (*choice.blocks.values(), *choice[1:])) not in self._known:
            fixed = [(v, v.size, block) for v, block in choice.blocks.items() if isinstance(v.size, int)]
            keeps = choice.keeps and not choice.columns_first and not self.layout.part
            shape = Shape(
                frozenset(v for v, size, block in fixed if size <= block),
                frozenset(v for v, size, block in fixed if size % block == 0 and v in self._masked),
                choice.columns_first,
                keeps,
            )
            least = all(size == self._options(v, choice.height)[0] for v, size in choice.blocks.items())
            self._known[key] = estimate(self._nest(shape), choice, is_least=least and not keeps)
        return self._known[key]


def _cycles(schedule: Schedule) -> float:
    return schedule.cycles
