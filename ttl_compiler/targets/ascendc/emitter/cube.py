"""Prints the cube core's part of a kernel, and an entry that runs it beside the vector core's."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation

from ttl_compiler.diagnostics import error
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.emitter.statements import Members, Statements, element_of
from ttl_compiler.tensors import SIZE, scalar_type

_CONVERSIONS = {"float": "NoQuant", "half": "F322F16", "bfloat16_t": "F322BF16"}
_ONES = {"float": 0x3F800000, "half": 0x3C003C00, "bfloat16_t": 0x3F803F80}
"""Four bytes of them."""


def ring_bytes(cube: ascendc.CubeOp) -> int:
    """Of the workspace, for one block of the launch."""
    return sum(size * ascendc.RINGS[ring] for ring, size in cube.slot_bytes.items())


def support(cube: ascendc.CubeOp) -> str:
    """The classes that both cores use."""
    slots, size = (
        given.value.data if given else most for given, most in ((cube.l1_slots, 3), (cube.l1_bytes, 131072))
    )
    text = f"constexpr uint32_t kL1Slots = {slots}, kL1SlotBytes = {size};\n\n"
    text += Path(__file__).with_name("cube.inc").read_text() + "\n"
    if not ring_bytes(cube):
        return text
    rings = (
        f"    Ring<{2 * number}, {ascendc.RINGS[ring]}, {size}> {ring};\n"
        for number, (ring, size) in enumerate(cube.slot_bytes.items())
    )
    return (
        f"{text}{Path(__file__).with_name('ring.inc').read_text()}\nstruct Rings {{\n{''.join(rings)}}};\n\n"
    )


class CubeStatements(Statements):
    """`parameters` has the name of each tensor's address."""

    def __init__(self, cube: ascendc.CubeOp, members: Members, parameters: list[str]) -> None:
        self._parameters = parameters
        super().__init__(cube.body.block, replace(members, names={name: name for name in parameters}))

    def target_op(self, op: Operation) -> None:
        if isinstance(op, ascendc.CubeTensorOp):
            if not 0 <= (index := op.index.value.data) < len(self._parameters):
                raise error(op, f"the kernel has no tensor {index}")
            if isinstance(op.result.type, IndexType):
                self.bind(op.result, self._parameters[index], scalar_type(SIZE))
            else:
                self.bind(op.result, f"At<{element_of(op.result.type)}>({self._parameters[index]})")
        elif isinstance(op, ascendc.MatrixOp):
            element, sizes = (
                element_of(op.result.type),
                (self.typed(size, "uint32_t") for size in (op.pitch, op.rows, op.columns)),
            )
            start, fill = (self[op.start], 0) if op.start else ("{}", hex(_ONES[element]))
            self.declare(op.result, f"{{{', '.join(map(str, (start, *sizes, fill)))}}}", "matrix")
        elif isinstance(op, ascendc.BeginSumOp):
            arguments = [self[op.rows], self[op.columns], *([] if op.half is None else [op.half.value.data])]
            self.bind(op.sum, name := self.name(op.sum, "sum"), "Sum")
            self.line(f"Sum {name} = cube.Begin({', '.join(map(str, arguments))});")
        elif isinstance(op, ascendc.MmadOp):
            flips = (
                str("transposed" in getattr(side.owner, "properties", ())).lower()
                for side in (op.lhs, op.rhs)
            )
            arguments = [*(str(self[v]) for v in (op.sum, op.lhs, op.rhs)), str(op.depth.value.data)]
            if op.keeps:
                place, trip = (self.typed(value, "uint32_t") for value in op.kept)
                arguments.append(f"Kept{{Kept::{op.keeps.data.title()}, {place}, {trip}}}")
            self.call(f"cube.Multiply<{', '.join(flips)}>", arguments)
        elif isinstance(op, ascendc.SyncOp):
            self.line(f"cube.Order<HardEvent::{op.event.data}>();")
        elif isinstance(op, ascendc.FixpipeOp):
            if op.ordered is not None:
                self.line("PipeBarrier<PIPE_FIX>();")
            arguments = [str(self[op.sum]), str(self[op.target]), str(op.relu is not None).lower()]
            self.call(f"cube.Store<QuantMode_t::{_CONVERSIONS[element_of(op.target.type)]}>", arguments)
        else:
            super().target_op(op)
