"""Runs an Ascend C kernel on the model in models/ascendc/include and models/ascendc/src."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ttl_compiler.arrays import Array, decode, encode, parts
from ttl_compiler.host.build import Library, build
from ttl_compiler.host.manifest import Manifest
from ttl_compiler.host.process import launch
from ttl_compiler.host.program import HostProgram, Outcome
from ttl_compiler.host.recording import Lane, Layout, Peaks, Profiling
from ttl_compiler.limits import MAX_TENSORS
from ttl_compiler.targets.ascendc.chips import ASCEND_CHIPS, AscendChip, ascend_chip
from ttl_compiler.targets.ascendc.costs import COSTS
from ttl_compiler.targets.ascendc.scalar_check import check_dump, dump_flags
from ttl_compiler.tensors import SIZE, TensorSpec, scalar_type

_MAX_BLOCK_DIM = 65535
_MAX_WORKSPACE = 1 << 32
_VECTOR_PIPES = (
    ("scalar", "S", False),
    ("compute", "V", False),
    ("reader", "MTE2", True),
    ("writer", "MTE3", True),
)
_CUBE_PIPES = (
    ("scalar", "S", False),
    ("reader", "MTE2", True),
    ("loader", "MTE1", True),
    ("compute", "M", False),
    ("writer", "FIX", True),
)
KERNEL_TYPES = {
    "vector": {"": _VECTOR_PIPES},
    "cube": {"": _CUBE_PIPES},
    "mix_1_1": {"AIC ": _CUBE_PIPES, "AIV ": _VECTOR_PIPES},
    "mix_1_2": {"AIC ": _CUBE_PIPES, "AIV0 ": _VECTOR_PIPES, "AIV1 ": _VECTOR_PIPES},
}
"""The cores that run one block, by what their lanes' names start with in a profile."""
_EXPORT = 'extern "C" [[gnu::visibility("default")]]'


@dataclass(frozen=True)
class AscendProgram(HostProgram):
    chip: AscendChip
    file: str
    tiling_file: str | None
    source: str
    """C++ that includes the kernel and exports the two functions that models/ascendc/src/launch.cpp calls."""
    workspace: int
    kernel_type: str

    def run(self, arrays: Sequence[Array], profiling: Profiling | None) -> Outcome:
        inspect = partial(check_dump, self.folder, self.tiling_file)
        # The time of a run is spent in the model, and optimising a long kernel can take a minute.
        kernel = Library(self.file, self.source, ("-O0", *dump_flags()), inspect)
        pairs = list(zip(self.tensors, arrays, strict=True))
        regions: list[Iterable[Array]] = [_stored(spec, array) for spec, array in pairs]
        length = next((array.size for spec, array in pairs if spec.shape), 0)
        writable = [int(bool(spec.shape) and spec.access not in ("read", "none")) for spec in self.tensors]
        # The model has the workspace as one more tensor, which starts as poison.
        poison = np.broadcast_to(np.uint8(0xFF), self.workspace)
        regions.append(poison[part] for part in parts(poison.shape))
        rows = [array.shape[-1] if array.ndim > 1 else 0 for array in arrays]
        facts = [fact for pair in zip([*writable, 1], [*rows, 0], strict=True) for fact in pair]
        chip, kind = self.chip, list(KERNEL_TYPES).index(self.kernel_type)
        sizes = (chip.vector_cores, chip.cube_cores, chip.megahertz, chip.ub_bytes, chip.l2_bytes)
        with build("ascendc", self.folder, [kernel]) as (runner, (library,)):
            arguments = [library, self.file, *sizes, kind, length, *facts]
            after, stats, recording = launch(runner, arguments, regions, self.folder, profiling)
        written = {
            i: decode(after[i], spec.dtype).reshape(array.shape)
            for i, (spec, array) in enumerate(pairs)
            if writable[i]
        }
        return Outcome(written, stats, recording)

    def layout(self, wall_clock: bool) -> Layout:
        lanes = [
            Lane(self.file, f"{core}kernel") if wall_clock else Lane(self.file, core + thread, unit, copies)
            for core, pipes in KERNEL_TYPES[self.kernel_type].items()
            for thread, unit, copies in pipes
        ]
        chip, has_cube = self.chip, self.kernel_type != "vector"
        peaks = Peaks(
            memory="GM",
            memory_rate=COSTS["ChipBytesPerSecond"] / (chip.megahertz * 1e6),
            cores=chip.cube_cores if has_cube else chip.vector_cores,
            link_rate=COSTS["CubeL2BytesPerCycle" if has_cube else "CoreBytesPerCycle"],
            is_duplex=False,
            has_pipes=False,
            # The cube reads its operands from GM for each product, whatever a buffer holds.
            spare_bytes=0 if has_cube else chip.ub_bytes // 3,
            product_tiles=16,
            overheads={"vector_calls": COSTS["VectorStart"]},
        )
        return Layout(chip.name, [f"core {core}" for core in range(peaks.cores)], lanes, {}, peaks)


def load(manifest: Manifest) -> AscendProgram:
    """The program that a program.json with the target ascendc describes."""
    tensors = manifest.tensors()
    kernels = manifest["kernels"].items(1)
    if not kernels:
        manifest["kernels"].refuse("is empty")
    chip, tiling, host_tiling, workspace = map(manifest.get, ("chip", "tiling", "host_tiling", "workspace"))
    return AscendProgram(
        manifest.folder,
        "ascendc",
        tensors,
        ascend_chip(chip and chip.choice(*(row.name for row in ASCEND_CHIPS))),
        kernels[0]["file"].file(),
        host_tiling["file"].file() if host_tiling else None,
        _source(manifest, kernels[0], tensors),
        workspace.integer(0, _MAX_WORKSPACE) if workspace else 0,
        kind.choice(*KERNEL_TYPES) if (kind := manifest.get("kernel_type")) else "vector",
        length=tiling["totalLength"].integer() if tiling and _has_open_shape(tensors) else None,
    )


def _stored(spec: TensorSpec, array: Array) -> Iterator[Array]:
    if spec.shape or spec.dtype == SIZE.dtype:
        yield from (encode(array[(*part, ...)], spec.dtype) for part in parts(array.shape))
    else:
        yield array.astype(np.float32)


def _has_open_shape(tensors: Sequence[TensorSpec]) -> bool:
    return any(None in spec.shape for spec in tensors)


def _source(manifest: Manifest, kernel: Manifest, tensors: Sequence[TensorSpec]) -> str:
    indices = [index.integer(0, len(tensors) - 1) for index in kernel["tensors"].items(MAX_TENSORS)]
    arguments = [
        f"addresses[{i}]" if tensors[i].shape else f"*(const {scalar_type(tensors[i])}*)scalars[{i}]"
        for i in indices
    ]
    if manifest.get("workspace"):
        arguments.append(f"addresses[{len(tensors)}]")
    lines = ["#include <cstdint>"]
    if tiling := manifest.get("host_tiling"):
        arguments.append("ttl_host_tiling")
        # Host code comes first, because the device's rules hold from kernel_operator.h on.
        lines += [
            f'#include "{tiling["file"].file()}"',
            f"static {tiling['struct'].identifier()} ttl_host_tiling;",
        ]
        accepted = f"::{tiling['function'].identifier()}(length, &ttl_host_tiling)"
        blocks = f"{accepted} ? static_cast<int64_t>(ttl_host_tiling.blockDim) : -1"
    else:
        blocks = manifest["block_dim"].integer(1, _MAX_BLOCK_DIM)
    lines += [
        f'#include "{kernel["file"].file()}"',
        f"{_EXPORT} int64_t ttl_host_plan(uint64_t length) {{ return {blocks}; }}",
        f"{_EXPORT} void ttl_host_entry(uint8_t* const* addresses, const float* const* scalars) {{",
        f"    ::{kernel['entry'].identifier()}({', '.join(arguments)});",
        "}",
    ]
    return "\n".join(lines) + "\n"
