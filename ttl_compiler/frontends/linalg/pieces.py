"""Plans how a core with few blocks of results finishes each in pieces, which are written meanwhile."""

from __future__ import annotations

import math
from typing import NamedTuple

from ttl_compiler.frontends.linalg.estimates import Schedule
from ttl_compiler.frontends.linalg.indices import Variable
from ttl_compiler.frontends.linalg.nests import Step
from ttl_compiler.tensors import TILE_SIDE

_WHOLE = ("load", "iota", "recall", "total", "reduce", "matmul", "transpose", "mask", "splat")
_MOST_BLOCKS, _MOST_PIECES, _LEAST_TILES = 2, 4, 4


class Pieces(NamedTuple):
    variable: Variable
    number: int
    steps: list[Step]
    """The elementwise ones that lead only to the store, and that store, in order."""


def pieces_of(schedule: Schedule) -> Pieces | None:
    layout, choice, steps = schedule.layout, schedule.choice, [*schedule.nest.steps()]
    store, *others = (step for step in steps if step.kind == "store")
    if layout.is_dense or others or not all(store.axes) or any(v.is_open for v in layout.variables):
        return None
    tiles = {v: choice.blocks[v] // TILE_SIDE for v in store.axes if v}
    variable = max(tiles, key=lambda v: tiles[v] > 1)
    number = math.gcd(tiles[variable], _MOST_PIECES)
    if (
        number == 1
        or math.prod(tiles.values()) < number * _LEAST_TILES
        or math.prod(map(choice.blocks_of, layout.variables)) > _MOST_BLOCKS * math.prod(schedule.groups)
        or choice.blocks_of(variable) * choice.blocks[variable] != variable.size
    ):
        return None
    last, needed = [store], set[Step]()
    for step in reversed(steps[: steps.index(store)]):
        if step.kind not in _WHOLE and step.scope is store.scope and all(step.axes) and step not in needed:
            last.insert(0, step)
        else:
            needed.update(step.inputs)
    has_work = any(step.kind not in ("cast", "retype", "store") for step in last)
    return Pieces(variable, number, last) if has_work else None
