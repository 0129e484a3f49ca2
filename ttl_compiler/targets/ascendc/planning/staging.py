"""Brings windows of a matrix into reach of the vector unit, and takes results back.

A window of the workspace passes through a *stage* in scratch, whose two halves take turns. The flag that
frees a half comes after the copy of the other one, so each copy overlaps the arithmetic of the trip before.
When an evaluation is over, the vector pipe has waited for all of its copies.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ttl_compiler.formats import FORMATS
from ttl_compiler.integers import round_up
from ttl_compiler.targets.ascendc.dialect import DATA_BLOCK_BYTES
from ttl_compiler.targets.ascendc.planning.calls import Area, Call, Flag, Index, Loop, Move, Steps, View, term
from ttl_compiler.targets.ascendc.planning.lanes import temporary

_MOST_STAGES = 6
"""Further sources pass through temporaries, and overlap nothing."""


class Stage(Area):
    """An area that one evaluation has from its start to its end."""


class Body(NamedTuple):
    """Steps, and how often they have run before."""

    steps: Steps
    trip: Index = 0

    def loop(self, name: str, stop: int, step: int = 1) -> tuple[Body, Index]:
        """Appends a loop, unless it has one trip. Gives its body and its counter."""
        if stop == step:
            return self, 0
        self.steps.append(loop := Loop(name, 0, stop, step))
        return self.within(loop), loop

    def within(self, loop: Loop) -> Body:
        before = term(self.trip, "*", loop.stop // loop.step)
        return Body(loop.body, term(before, "+", term(loop, "/", loop.step)))


class Window(NamedTuple):
    """Part of a matrix whose rows are `pitch` elements apart."""

    start: View
    rows: int
    columns: int
    pitch: int

    @property
    def is_dense(self) -> bool:
        return self.rows == 1 or self.columns == self.pitch


@dataclass
class Staging:
    """For one evaluation. `is_far` says whether a view lies in the workspace."""

    is_far: Callable[[View], bool]
    stages: int = 0
    writes: bool = False

    def near(self, body: Body, window: Window) -> Window:
        """`window` in UB, at any pitch."""
        far, rows, columns, _ = window
        if not self.is_far(far):
            return window
        pitch = round_up(columns, DATA_BLOCK_BYTES // FORMATS[far.dtype].bytes)
        steps, flags = body.steps, [Flag("V_MTE2"), Flag("MTE2_V")]
        if self.stages >= _MOST_STAGES:
            near = temporary("staged", far.dtype, rows * pitch)
            steps += [flags[0], Move(near, *window), flags[1]]
        else:
            near = self._stage(body, "staged", far, rows * pitch)
            steps[:0] = [Move(near, *window), *([] if steps and isinstance(steps[0], Move) else flags)]
        return Window(near, rows, columns, pitch)

    def read(self, body: Body, window: Window) -> View:
        """`window` as one run of elements in UB."""
        window = self.near(body, window)
        if window.is_dense:
            return window.start
        part = temporary("part", window.start.dtype, window.rows * window.columns)
        rows, row = body.loop("i", window.rows)
        rows.steps.append(
            Call(
                "DataCopy", (part.at(row, window.columns), window.start.at(row, window.pitch), window.columns)
            )
        )
        return part

    @contextmanager
    def write(self, body: Body, window: Window) -> Generator[View]:
        """A run of elements in UB that becomes `window` after the `with` block."""
        start, length = window.start, window.rows * window.columns
        if self.is_far(start):
            yield (near := self._stage(body, "leaving", start, length))
            body.steps.extend([Flag("V_MTE3"), Flag("MTE3_V"), Move(near, *window, is_write=True)])
            self.writes = True
        elif window.is_dense:
            yield start
        else:
            yield (part := temporary("part", start.dtype, length))
            rows, row = body.loop("i", window.rows)
            rows.steps.append(
                Call("DataCopy", (start.at(row, window.pitch), part.at(row, window.columns), window.columns))
            )

    def fenced(self, steps: Steps) -> Steps:
        return [*[Flag("V_MTE2")] * (self.stages > 0), *steps, *[Flag("MTE3_V")] * self.writes]

    def _stage(self, body: Body, name: str, far: View, length: int) -> View:
        self.stages += 1
        stage = Stage(name, far.dtype, length if body.trip == 0 else 2 * length)
        return stage.view.at(term(body.trip, "%", 2), length)
