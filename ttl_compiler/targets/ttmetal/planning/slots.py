"""Gives each step of an expression a DST slot, and cuts the expression into sections where they run out."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from ttl_compiler.targets.ttmetal.dialect import api
from ttl_compiler.targets.ttmetal.planning.selection import ZERO, Source, Step, dst_format


class Placed(NamedTuple):
    step: Step
    inputs: tuple[int, ...]
    slot: int


@dataclass
class Section:
    """What happens between one acquire of DST and its release, for one tile."""

    steps: list[Placed] = field(default_factory=list[Placed])
    packs: dict[Step, int] = field(default_factory=dict[Step, int])
    """The results that leave DST, with their slots. The last section has only the expression's."""
    slots: int = 0


def dst_capacity(wide: bool) -> int:
    """Tiles in the half of DST that the math unit fills while the packer drains the other."""
    return 4 if wide else 8


def allocate(order: list[Step], *, wide: bool, tiles: int) -> list[Section]:
    """Places the steps that `select` gave, for a result of `tiles` tiles."""
    allocator = _Allocator(order, wide, tiles)
    for step in order:
        allocator.place(step)
    allocator.sections[-1].packs = allocator.held
    return allocator.sections


class _Allocator:
    def __init__(self, order: list[Step], wide: bool, tiles: int) -> None:
        self.sections = [Section()]
        self.held: dict[Step, int] = {}
        self._busy: set[int] = set()
        self._users = Counter(input for step in order for input in set(step.inputs))
        self._wide, self._tiles = wide, tiles

    def place(self, step: Step) -> None:
        inputs = list(dict.fromkeys(step.inputs))
        self._users.subtract(inputs)
        if step.function == "transpose_tile" and inputs:
            self.held[step] = self._add(Step(step.function, sources=self._in_buffer(*inputs)), ())
            return
        loads = sum(input not in self.held for input in inputs)
        frees = loads or any(not self._users[input] for input in inputs)
        if len(self.held) + loads + (not frees) > dst_capacity(self._wide):
            self._spill()
        slots = {input: self.held[input] if input in self.held else self._load(input) for input in inputs}
        for input, slot in slots.items():
            if input not in self.held or not self._users[input]:
                self.held.pop(input, None)
                self._busy.remove(slot)
        operands = tuple(slots[input] for input in step.inputs)
        if not step.in_place:
            self.held[step] = self._add(step, operands)
            return
        (slot,) = operands
        if slot in self._busy:
            held_as = api.DATA_FORMATS["i32"] if inputs[0].integers else dst_format(self._wide)
            slot = self._add(Step("copy_dest_values", held_as), operands)
        self.held[step] = self._add(step, (), slot)

    def _in_buffer(self, step: Step) -> tuple[Source, ...]:
        """For a call that cannot read DST."""
        if step in self.held:
            self._spill()
        return step.sources if step.is_load else (Source(step),)

    def _spill(self) -> None:
        """Nothing survives a release of DST, so all that is held goes to buffers."""
        self.sections[-1].packs, self.held = self.held, {}
        self.sections.append(Section())
        self._busy.clear()

    def _load(self, step: Step) -> int:
        return self._add(step if step.is_load else Step("copy_tile", sources=(Source(step),)), ())

    def _add(self, step: Step, inputs: tuple[int, ...], slot: int | None = None) -> int:
        section = self.sections[-1]
        if slot is None:
            slot = next(slot for slot in count() if slot not in self._busy)
            if step.accumulates and slot < section.slots:
                if (section.slots + 1) * self._tiles <= dst_capacity(self._wide):
                    slot = section.slots
                else:
                    zero = Step("copy_tile", sources=(Source(ZERO),))
                    section.steps.append(Placed(zero, (), slot))
        section.steps.append(Placed(step, inputs, slot))
        section.slots = max(section.slots, slot + 1)
        self._busy.add(slot)
        return slot
