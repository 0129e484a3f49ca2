"""Writes a plan of vector calls out as ops."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from ttl_compiler.ir.folding import FoldingBuilder, Int
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.lowering.buffers import integer
from ttl_compiler.targets.ascendc.lowering.copies import sync, view
from ttl_compiler.targets.ascendc.planning.calls import Area, Call, Index, Loop, Scalar, Steps, Term, View

SCRATCH = "scratch"


class Arithmetic:
    """`lowered` gives the new value of each block and scalar that the plans name."""

    def __init__(self, build: FoldingBuilder, lowered: Mapping[SSAValue, SSAValue]) -> None:
        self._build, self._lowered = build, lowered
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
        self._declare(steps)
        self._write(steps)

    def _declare(self, steps: Steps) -> None:
        for step in steps:
            if isinstance(step, Loop):
                self._declare(step.body)
                continue
            for operand in step.operands:
                if isinstance(operand, View) and isinstance(operand.base, Area):
                    self._area(operand.base)

    def _write(self, steps: Steps) -> None:
        for step in steps:
            if isinstance(step, Call):
                operands = [self._operand(operand) for operand in _typed(step)]
                mode = None if step.mode is None else StringAttr(step.mode)
                self._build.make(ascendc.VectorOp, *operands, function=StringAttr(step.function), mode=mode)
            else:
                with self._build.loop(step.start, step.stop, step.step, step.name) as self._counters[step]:
                    self._write(step.body)

    def _area(self, area: Area) -> SSAValue:
        area = area.replaces or area
        known = self._areas.get(area)
        if known is None or not self._in_scope(known):
            tensor = ascendc.LocalType(ascendc.ELEMENTS[area.dtype])
            place = {
                "member": StringAttr(SCRATCH),
                "offset": integer(area.offset),
                "length": integer(area.length),
            }
            known = self._areas[area] = self._build.make(ascendc.GetOp, result=tensor, **place).results[0]
            known.name_hint = area.name
        return known

    def _in_scope(self, value: SSAValue) -> bool:
        home = value.owner.parent
        return home is not None and home.is_ancestor(self._build.point.block)

    def _operand(self, operand: View | Scalar | Index) -> Int:
        if isinstance(operand, View):
            base = self._area(operand.base) if isinstance(operand.base, Area) else self._lowered[operand.base]
            return view(self._build, base, self._operand(operand.start), operand.dtype)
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
