"""Prints `ascendc` ops as the statements of one member function."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IndexType, f32, f64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ttl_compiler.analysis.ranges import Range
from ttl_compiler.diagnostics import error
from ttl_compiler.formats import FORMATS
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.planning.bounds import known_range
from ttl_compiler.targets.cpp.expressions import cast
from ttl_compiler.targets.cpp.printer import Printer
from ttl_compiler.targets.cpp.scalars import scalar_expression
from ttl_compiler.targets.cpp.text import comment, string_literal
from ttl_compiler.tensors import SIZE, scalar_type

_CLASSES = {
    ascendc.GlobalType: "GlobalTensor",
    ascendc.LocalType: "LocalTensor",
    ascendc.SlotType: "Slot",
    ascendc.MatrixType: "Matrix",
}
_FROM_FLOAT = {"bfloat16_t": "ToBfloat16({})", "half": "static_cast<half>({})"}
_TO_FLOAT = {"bfloat16_t": "ToFloat({})", "half": "static_cast<float>({})"}
LOCAL_NAMES = (
    "pipe",
    "tiling",
    "moved",
    "half",
    "to",
    "from",
    "given",
    "kernel",
    "unlikely",
    "cube",
    "rings",
    "place",
    "workspace_rings",
    "cube_slots",
    "cube_group",
)


def element_of(type: Attribute) -> str:
    assert isinstance(type, ascendc.TensorType)
    return str(FORMATS[type.dtype].ascend)


def tensor_class(type: Attribute) -> str:
    return next(f"{name}<{element_of(type)}>" for kind, name in _CLASSES.items() if isinstance(type, kind))


def part_of(buffer: str, type: Attribute, offset: int) -> str:
    """A tensor that starts `offset` bytes into a `TBuf` or the workspace."""
    assert isinstance(type, ascendc.TensorType)
    start = f"[{offset // FORMATS[type.dtype].bytes}]" if offset else ""
    return f"{buffer}.Get<{element_of(type)}>(){start}"


def _special_bits(op: Operation) -> int | None:
    """The bits of a constant `float` that is infinite or NaN."""
    if not isinstance(op, arith.ConstantOp) or not isinstance(op.value, FloatAttr) or op.result.type == f64:
        return None
    number = op.value.value.data
    return None if math.isfinite(number) else struct.unpack("I", struct.pack("f", number))[0]


@dataclass(frozen=True)
class Members:
    """The kernel's members, by symbol."""

    ops: Mapping[str, ascendc.MemberOp]
    names: Mapping[str, str]
    arguments: Mapping[str, str]
    """Kept apart, because the program names them."""
    core: str = "GetBlockIdx()"
    """Which of the grid's cores this is."""

    def name(self, op: ascendc.MemberUseOp) -> str:
        names = self.arguments if isinstance(op, ascendc.ParameterOp) else self.names
        if op.member.data not in names:
            raise error(op, f'the kernel has no member "{op.member.data}"')
        return names[op.member.data]


class Statements(Printer):
    """`step` is the variable that holds the next step, in a task."""

    qualifiers = "__aicore__ inline"
    unlikely = "unlikely"
    """Ascend C's own macro. Its compiler is not known to take `[[gnu::cold]]`."""

    @staticmethod
    def trap(reason: str) -> list[str]:
        return [f"Trap();  {comment(reason)}"]

    def __init__(self, body: Block, members: Members, step: str = "") -> None:
        self._members, self._step = members, step
        super().__init__(body, [*LOCAL_NAMES, *members.names.values(), *members.arguments.values()])

    def target_range(self, value: SSAValue) -> Range | None:
        variable = (
            self._members.ops.get(value.owner.member.data)
            if isinstance(value.owner, ascendc.LoadOp)
            else None
        )
        if isinstance(variable, ascendc.VariableOp) and variable.bounds is not None:
            return Range(*variable.bounds.get_values())
        return known_range(value)

    def target_type(self, value: SSAValue) -> str:
        return tensor_class(value.type)

    def print_ops(self, ops: Iterable[Operation]) -> None:
        """The device's compiler does not convert an unsigned integer to a float.

        It is not known to have built-ins for infinity and NaN, which the vendor's code makes from their bits.
        """
        for op in ops:
            if isinstance(op, arith.SIToFPOp) and self.is_used(op.result):
                signed = cast(
                    self[op.input], "int32_t" if self.ranges[op.input].magnitude < 1 << 31 else "int64_t"
                )
                self.declare(op.result, scalar_expression(op, [signed], self.ranges), "scalar")
            elif (bits := _special_bits(op)) is not None:
                self.bind(op.results[0], f"GetScalarBitcodeValue<uint32_t, float>({bits:#x}u)")
            else:
                super().print_ops([op])

    def target_op(self, op: Operation) -> None:
        if isinstance(op, ascendc.SpanOp):
            self._span(op)
        elif isinstance(op, ascendc.MemberUseOp):
            self._member_use(op, self._members.name(op))
        elif isinstance(op, ascendc.VectorOp):
            self._vector(op)
        elif isinstance(op, ascendc.ViewOp):
            element = element_of(op.result.type)
            recast = f".ReinterpretCast<{element}>()" * (element != element_of(op.tensor.type))
            self.bind(op.result, f"{self[op.tensor]}[{self[op.start]}]{recast}")
        elif isinstance(op, ascendc.CopyOp):
            self.line(f"DataCopy({self[op.target]}, {self[op.source]}, {self[op.count]});")
        elif isinstance(op, ascendc.CopyRowsOp):
            self._copy_rows(op)
        elif isinstance(op, ascendc.CopyElementOp):
            element = f"{self[op.source]}.GetValue({self[op.number]})"
            self.line(f"{self[op.target]}.SetValue({self[op.at]}, {element});")
        elif isinstance(op, ascendc.BlockIndexOp):
            self.declare(op.result, self._members.core, "core")
        elif isinstance(op, ascendc.SubBlockOp):
            self.declare(op.result, "GetSubBlockIdx()", "sub_block")
        elif isinstance(op, ascendc.SetValueOp):
            self.line(f"{self[op.tensor]}.SetValue({self[op.index]}, {self.typed(op.value, 'uint32_t')});")
        elif isinstance(op, ascendc.SetFloatOp):
            value = _FROM_FLOAT.get(element_of(op.tensor.type), "{}").format(self[op.value])
            self.line(f"{self[op.tensor]}.SetValue({self[op.index]}, {value});")
        elif isinstance(op, ascendc.GetValueOp):
            value = f"{self[op.tensor]}.GetValue({self[op.index]})"
            self.declare(op.result, _TO_FLOAT.get(element_of(op.tensor.type), "{}").format(value), "element")
        elif isinstance(op, ascendc.PrintOp):
            self._print(op)
        elif isinstance(op, ascendc.SyncOp):
            self.line(f"Order<HardEvent::{op.event.data}>();")
        elif isinstance(op, ascendc.BarrierOp):
            self.line(f"PipeBarrier<PIPE_{op.pipe.data}>();")
        elif isinstance(op, ascendc.SignpostOp):
            self.line(
                f"TTL_SIGNPOST_{'BEGIN' if op.is_end is None else 'END'}({string_literal(op.label.data)});"
            )
        elif isinstance(op, ascendc.TakeSlotOp):
            call = f"{'Wait' if op.fills is None else 'Reserve'}<{element_of(op.slot.type)}>"
            self.declare(op.slot, f"rings.{op.ring.data}.{call}()", "slot")
        elif isinstance(op, ascendc.GiveSlotOp):
            push = f"Push<PIPE_{'FIX' if op.ring.data == 'results' else 'MTE3'}>"
            self.line(f"rings.{op.ring.data}.{'Pop' if op.fills is None else push}();")
        elif isinstance(op, ascendc.MoveDataOp):
            self.line("MoveData();")
            self.blank()
        elif isinstance(op, ascendc.NextOp):
            self.line(f"{self._step} = {self[op.step]};")
            self.line("break;")
        else:
            super().target_op(op)

    def _member_use(self, op: ascendc.MemberUseOp, name: str) -> None:
        if isinstance(op, ascendc.ParameterOp):
            self.bind(op.result, name, scalar_type(SIZE) if isinstance(op.result.type, IndexType) else None)
        elif isinstance(op, ascendc.GetOp):
            self.declare(
                op.result, part_of(name, op.result.type, op.offset.value.data), "temporary", prefix=""
            )
        elif isinstance(op, ascendc.AllocOp | ascendc.DequeOp):
            member = self._members.ops[op.member.data]
            is_plain = isinstance(member, ascendc.QueueOp) and member.counted is None
            call = "AllocTensor" if isinstance(op, ascendc.AllocOp) else "DeQue"
            if isinstance(op.prev_op, ascendc.EnqueOp | ascendc.FreeOp):
                self.blank()
            template = f"<{element_of(op.result.type)}>" if is_plain else ""
            self.declare(op.result, f"{name}.{call}{template}()", "block", prefix="")
        elif isinstance(op, ascendc.EnqueOp | ascendc.FreeOp):
            self.line(
                f"{name}.{'EnQue' if isinstance(op, ascendc.EnqueOp) else 'FreeTensor'}({self[op.value]});"
            )
        elif isinstance(op, ascendc.LoadOp):
            is_tensor = isinstance(op.result.type, ascendc.TensorType)
            self.declare(op.result, name, name.partition("_")[2], prefix="" if is_tensor else "const ")
        elif isinstance(op, ascendc.StoreOp):
            self.line(f"{name} = {self[op.value]};")
        elif isinstance(op, ascendc.PauseOp | ascendc.BlockedOp):
            blocked = f"!{name}.{'HasRoom' if op.for_block is None else 'HasBlock'}()"
            if isinstance(op, ascendc.PauseOp):
                self.line(f"if ({blocked}) return moved;")
            else:
                self.declare(op.results[0], blocked, "blocked")
        else:
            self.line(f"{name}.Drain();")

    def _print(self, op: ascendc.PrintOp) -> None:
        """The vendor's format has no escape for a percent sign, so text with one is an argument."""
        fmt, arguments = "", list[str]()
        for text, value in zip_longest(op.texts, op.arguments):
            fmt += "%s" if "%" in text else text
            arguments += [string_literal(text)] if "%" in text else []
            if value is not None:
                fmt += "%f" if value.type == f32 else "%ld"
                arguments.append(self.printed(value))
        self.call("AscendC::printf", [string_literal(fmt), *arguments])

    def _span(self, op: ascendc.SpanOp) -> None:
        core, formers, share = (self.names.fresh(name) for name in ("core", "formers", "share"))
        self.line("// The former cores come first, and the last core stops at the end of the tensors.")
        self.line(f"const uint64_t {core} = GetBlockIdx();")
        self.line(f"const uint64_t {formers} = {core} < tiling.formerNum ? {core} : tiling.formerNum;")
        self.line(
            f"const uint64_t {share} = {core} < tiling.formerNum ? tiling.formerLength : tiling.tailLength;"
        )
        before = f"{formers} * tiling.formerLength + ({core} - {formers}) * tiling.tailLength"
        start = self.declare(op.start, before, "start")
        self.declare(
            op.length,
            f"{start} + {share} < tiling.totalLength ? {share} : tiling.totalLength - {start}",
            "length",
        )
        self.blank()

    def _copy_rows(self, op: ascendc.CopyRowsOp) -> None:
        sizes = (self.typed(value, "uint32_t") for value in (op.bytes, op.source_gap, op.target_gap))
        fields = ", ".join(map(str, (self.typed(op.rows, "uint16_t"), *sizes)))
        arguments = [f"{self[op.target]}, {self[op.source]}", f"DataCopyExtParams{{{fields}, 0}}"]
        if not isinstance(op.target.type, ascendc.GlobalType):
            after, before, *_ = *(self.typed(zeros, "uint8_t") for zeros in op.zeros), 0, 0
            padding = f"{str(bool(op.zeros)).lower()}, {before}, {after}"
            arguments.append(f"DataCopyPadExtParams<{element_of(op.target.type)}>{{{padding}, 0}}")
        self.call("DataCopyPad", arguments)

    def _vector(self, op: ascendc.VectorOp) -> None:
        function = op.function.data
        element = element_of(op.arguments[function == "CompareScalar"].type)
        arguments = [
            str(self[value])
            if isinstance(value.type, ascendc.TensorType) or role == "n"
            else _FROM_FLOAT.get(
                element, "{}" if value.type == f32 else f"static_cast<{element}>({{}})"
            ).format(self[value])
            for role, value in zip(op.roles, op.arguments, strict=True)
        ]
        if op.mode is not None:
            arguments.insert(ascendc.FUNCTIONS[function].parameters.index("m"), op.mode.data)
        if function.endswith(".repeats"):
            arguments[-5:] = [f"BinaryRepeatParams{{1, {', '.join(arguments[-5:])}}}"]
        if function != "Broadcast":
            self.call(function.removesuffix(".repeats"), arguments)
            return
        target, source, rows, columns, given_rows, given_columns, work = arguments
        with self.scope():
            self.line(
                f"const uint32_t to[] = {{{rows}, {columns}}}, from[] = {{{given_rows}, {given_columns}}};"
            )
            axis = int(columns != given_columns)
            self.call(f"Broadcast<{element}, 2, {axis}>", [target, source, "to", "from", work])
