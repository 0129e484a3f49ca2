"""What a lowered module says about its launch, as the attribute `ttkernel.launch`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast, get_args

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.types import open_shape, parse_choice, type_of
from ttl_compiler.tensors import Access, Memory, TensorSpec

LAUNCH = "ttkernel.launch"
WIDE_DST = "ttkernel.fp32_dest_acc_en"
"""A unit attribute of the compute thread: DST holds 32 bits an element."""
FULL_SYNC = "ttkernel.dst_full_sync_en"
"""Another: math and the packer take turns at the whole of DST."""
SEMAPHORES = "ttkernel.semaphores"
"""An integer attribute of the module: how many its pipes need. The first starts at 1, and the others at 0."""
PROGRAM_SEMAPHORES = 16
"""Any more are global ones, whose addresses follow the tensors in a kernel's runtime arguments."""
FIDELITY = "ttkernel.math_fidelity"
"""An attribute of the compute thread, one of `FIDELITIES`."""


@dataclass(frozen=True)
class Launch:
    chip: str
    grid: tuple[int, int]
    flat: bool
    tensors: tuple[TensorSpec, ...]


@irdl_attr_definition
class LaunchAttr(Data[Launch]):
    """`#ttkernel.launch<wormhole, 3, 2, tiled, [read tensor<64x96xbf16>, write tensor<64x96xbf16>]>`"""

    name = "ttkernel.launch"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Launch:
        with parser.in_angle_brackets():
            chip = parser.parse_identifier()
            grid: list[int] = []
            for _ in "xy":
                parser.parse_punctuation(",")
                grid.append(parser.parse_integer(allow_boolean=False, allow_negative=False))
            parser.parse_punctuation(",")
            flat = parse_choice(parser, ("flat", "tiled")) == "flat"
            parser.parse_punctuation(",")
            tensors = parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE, lambda: _parse_tensor(parser)
            )
        return Launch(chip, (grid[0], grid[1]), flat, tuple(tensors))

    def print_parameter(self, printer: Printer) -> None:
        launch = self.data
        tensors = ", ".join(
            f"{spec.access} {type_of(spec)}" + f" {spec.memory}" * (spec.memory != "dram")
            for spec in launch.tensors
        )
        layout = "flat" if launch.flat else "tiled"
        printer.print_string(f"<{launch.chip}, {launch.grid[0]}, {launch.grid[1]}, {layout}, [{tensors}]>")


def launch_of(module: ModuleOp) -> Launch:
    found = module.attributes.get(LAUNCH)
    if not isinstance(found, LaunchAttr):
        raise error(module, "the module has not been lowered: run convert-ttl-to-ttkernel first")
    return found.data


def _parse_tensor(parser: AttrParser) -> TensorSpec:
    access = cast(Access, parse_choice(parser, get_args(Access)))
    tensor = parser.parse_type()
    if not isinstance(tensor, TensorType):
        parser.raise_error("expected a tensor type")
    tensor = cast(TensorType[Attribute], tensor)
    memory = next(filter(parser.parse_optional_keyword, get_args(Memory)), "dram")
    return TensorSpec(open_shape(tensor.get_shape()), ttl.dtype_of(tensor), access, cast(Memory, memory))
