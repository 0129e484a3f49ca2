"""Writes a plan of vector calls out as ops."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import cast

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from ttl_compiler.ir.folding import FoldingBuilder, Int
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.lowering.buffers import WORKSPACE, integer
from ttl_compiler.targets.ascendc.lowering.copies import move_window, sync, view
from ttl_compiler.targets.ascendc.planning.calls import (
    Area,
    Call,
    Flag,
    Index,
    Loop,
    Move,
    Scalar,
    Steps,
    Term,
    View,
    areas_of,
)

SCRATCH = "scratch"


class Arithmetic:
    """`lowered` gives the new value of each block and scalar that the plans name.

    Kept values that lie in the workspace start at its byte `spill_offset`.
    """

    def __init__(
        self, build: FoldingBuilder, lowered: Mapping[SSAValue, SSAValue], spill_offset: int
    ) -> None:
        self._build, self._lowered, self._spill_offset = build, lowered, spill_offset
        self._areas: dict[Area, SSAValue] = {}
        self._counters: dict[Loop, SSAValue] = {}

    def fill_tables(self, tables: Mapping[int, Area]) -> None:
        build = self._build
        for stride, table in tables.items():
            tensor = self._area(table)
            with build.loop(0, table.length, 1, "i") as index:
                build.make(ascendc.SetValueOp, tensor, index, build.calculate(index, "*", stride))
        if tables:
            sync(build, "S_V")

    def evaluate(self, steps: Steps) -> None:
        for area in (area for step in steps for area in areas_of(step)):
            self._area(area)
        self._write(steps)

    def _write(self, steps: Steps) -> None:
        for step in steps:
            if isinstance(step, Call):
                operands = [self._operand(operand) for operand in _typed(step)]
                mode = None if step.mode is None else StringAttr(step.mode)
                self._build.make(ascendc.VectorOp, *operands, function=StringAttr(step.function), mode=mode)
            elif isinstance(step, Flag):
                sync(self._build, step.event)
            elif isinstance(step, Move):
                far = view(self._build, self._base(step.far), self._operand(step.far.start))
                # Only a local tensor can change its type.
                near = self._view(step.near._replace(dtype=cast(ascendc.TensorType, far.type).dtype))
                move_window(
                    self._build, near, far, step.rows, step.columns, step.pitch, is_write=step.is_write
                )
            else:
                with self._build.loop(step.start, step.stop, step.step, step.name) as self._counters[step]:
                    self._write(step.body)

    def _area(self, area: Area) -> SSAValue:
        area = area.replaces or area
        known = self._areas.get(area)
        if known is None or not self._in_scope(known):
            kind, member, start = (
                (ascendc.GlobalType, WORKSPACE, self._spill_offset)
                if area.in_workspace
                else (ascendc.LocalType, SCRATCH, 0)
            )
            tensor = kind(ascendc.ELEMENTS[area.dtype])
            place = {
                "member": StringAttr(member),
                "offset": integer(start + area.offset),
                "length": integer(area.length),
            }
            known = self._areas[area] = self._build.make(ascendc.GetOp, result=tensor, **place).results[0]
            known.name_hint = area.name
        return known

    def _in_scope(self, value: SSAValue) -> bool:
        home = value.owner.parent
        return home is not None and home.is_ancestor(self._build.point.block)

    def _base(self, operand: View) -> SSAValue:
        return self._area(operand.base) if isinstance(operand.base, Area) else self._lowered[operand.base]

    def _view(self, operand: View) -> SSAValue:
        return view(self._build, self._base(operand), self._operand(operand.start), operand.dtype)

    def _operand(self, operand: View | Scalar | Index) -> Int:
        if isinstance(operand, View):
            return self._view(operand)
        if isinstance(operand, Scalar):
            if isinstance(operand.value, SSAValue):
                return self._lowered[operand.value]
            return self._build.number(operand.value, ascendc.ELEMENTS["f32"])
        if isinstance(operand, Term):
            return self._build.calculate(
                self._operand(operand.left), operand.symbol, self._operand(operand.right)
            )
        if isinstance(operand, Loop):
            return self._counters[operand]
        return operand if isinstance(operand, int) else self._lowered[operand]


def _typed(call: Call) -> Iterator[View | Scalar | Index]:
    """Its operands, with the scalars of integer arithmetic as integers."""
    is_integer = isinstance(target := call.operands[0], View) and target.dtype == "i32"
    for operand in call.operands:
        if is_integer and isinstance(operand, Scalar) and isinstance(operand.value, float):
            yield (int(operand.value) + 2**31) % 2**32 - 2**31
        else:
            yield operand
