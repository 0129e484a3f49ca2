"""Runs a ttmetal folder: ours, or tt-lang's with a program.json beside it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ttl_compiler.arrays import Array, check_size, decode, encode, parts, scaled, share_exponents
from ttl_compiler.diagnostics import Position, warn
from ttl_compiler.formats import FORMATS, SHARED_EXPONENT, DType
from ttl_compiler.host.build import Library, build, read_source
from ttl_compiler.host.manifest import Manifest
from ttl_compiler.host.process import launch
from ttl_compiler.host.program import HostProgram, Outcome
from ttl_compiler.host.recording import Lane, Layout, Peaks, Profiling
from ttl_compiler.integers import ceil_div, round_up
from ttl_compiler.limits import MAX_CORES, MAX_TENSORS
from ttl_compiler.targets.ttmetal.chips import FIDELITIES, TENSIX_CHIPS, TensixChip, tensix_chip
from ttl_compiler.targets.ttmetal.costs import COSTS
from ttl_compiler.targets.ttmetal.dialect import PROGRAM_SEMAPHORES
from ttl_compiler.tensors import TILE_ELEMENTS, TILE_SIDE, TensorSpec, tile_bytes

_TENSOR_ADDRESS_SHIFT = 20  # As in models/ttmetal/src/core.h.
_RELEASED_L1_BYTES = 1_466_368
"""What stored folders and tt-lang may take for buffers. It is more than ttnn leaves."""
_MODELLED = ("bf16", "f32", "bfp8", "bfp4", "i32", "u32", "u16", "u8")
"""In the order of `Format` in core.h."""
_WORDS_START, _SEMAPHORE_BYTES = 64 << 22, 16
_PEER_SEMAPHORES, _PEER_SCRATCH_BYTES = 16 + 256, 4096
"""For a folder of tt-lang's that uses semaphores. Its program.json does not say how many."""
_EXPONENTS = TILE_ELEMENTS // SHARED_EXPONENT
_FACE = TILE_SIDE // 2
_UNITS = ("UNPACK", "MATH", "PACK")


@dataclass(frozen=True)
class Buffer:
    name: str
    """Empty if program.json gives none."""
    index: int
    tiles: int
    dtype: DType

    @property
    def label(self) -> str:
        return f"buffer {self.index} ({self.name})" if self.name else f"buffer {self.index}"


@dataclass(frozen=True)
class Kernel:
    file: str
    is_compute: bool
    tensors: tuple[int, ...]
    compile_time_args: tuple[int, ...]

    def library(self) -> Library:
        lines = [
            "#define COMPILE_FOR_TRISC 1" if self.is_compute else "",
            f"#define KERNEL_COMPILE_TIME_ARGS {', '.join(map(str, self.compile_time_args))}",
            f'#include "{self.file}"',
            'extern "C" [[gnu::visibility("default")]] void ttl_kernel_entry() { kernel_main(); }\n',
        ]
        # The time of a run is spent in the model, so the kernel itself is built for a short build.
        return Library(self.file, "\n".join(lines), ("-O0", "-fno-exceptions"))


@dataclass(frozen=True)
class ComputeConfig:
    fp32_dest_acc_en: bool = False
    dst_full_sync_en: bool = False
    unpack_to_dest_fp32: frozenset[int] = frozenset()
    math_fidelity: str = "HiFi4"

    def unpacks_directly(self, buffer: Buffer) -> bool:
        return self.fp32_dest_acc_en and buffer.dtype == "f32" and buffer.index in self.unpack_to_dest_fp32


@dataclass(frozen=True)
class TensixProgram(HostProgram):
    chip: TensixChip
    grid: tuple[int, ...]
    flat: bool
    buffers: tuple[Buffer, ...]
    kernels: tuple[Kernel, ...]
    config: ComputeConfig
    semaphores: tuple[int, ...]
    scratch_bytes: int

    def run(self, arrays: Sequence[Array], profiling: Profiling | None) -> Outcome:
        check_size(sum(math.prod(self._padded(array.shape)) for array in arrays), None)
        if (size := _l1_bytes(self.buffers)) > self.chip.buffer_bytes:
            warn(
                Position(str(self.folder / "program.json")),
                f"the buffers take {size} bytes of L1, but ttnn leaves {self.chip.buffer_bytes} on "
                f"{self.chip.name} and will refuse this folder: compile the kernel again",
            )
        regions = [self._to_pages(a, spec.dtype) for a, spec in zip(arrays, self.tensors, strict=True)]
        flags = np.array([spec.access in ("write", "readwrite") for spec in self.tensors], np.bool_)
        with build("ttmetal", self.folder, [each.library() for each in self.kernels]) as (runner, libraries):
            (*pages, flags), stats, recording = launch(
                runner, self._arguments(arrays, libraries), [*regions, [flags]], self.folder, profiling
            )
        written = {
            i: self._from_pages(pages[i], arrays[i], spec.dtype)
            for i, spec in enumerate(self.tensors)
            if flags[i] and spec.shape
        }
        return Outcome(written, stats, recording)

    def layout(self, wall_clock: bool) -> Layout:
        lanes: list[Lane] = []
        for kernel in self.kernels:
            if kernel.is_compute:
                lanes += [Lane(kernel.file, "compute", "" if wall_clock else unit) for unit in _UNITS]
            else:
                lanes.append(Lane(kernel.file, Path(kernel.file).stem))
        width, height = self.grid
        cores = [f"core ({x}, {y})" for y in range(height) for x in range(width)]
        names = {buffer.index: buffer.name or buffer.label for buffer in self.buffers}
        peaks = Peaks(
            memory="DRAM",
            memory_rate=self.chip.rates.dram,
            cores=max(math.prod(self.chip.full_grid), len(cores)),
            link_rate=self.chip.rates.dram_read,
            is_duplex=True,
            has_pipes=True,
            spare_bytes=self.chip.buffer_bytes // 2,
            product_tiles=64,
            overheads={"inits": COSTS["ShortInit"], "dst_sections": 2 * COSTS["Call"]},
            on_chip=[index for index, spec in enumerate(self.tensors) if spec.memory != "dram"],
        )
        return Layout(self.chip.name, cores, lanes, names, peaks)

    def _arguments(self, arrays: Sequence[Array], libraries: Sequence[Path]) -> list[str | int | Path]:
        """What models/ttmetal/src/launch.cpp reads."""
        config, chip = self.config, self.chip
        fields: list[str | int | Path] = [chip.sfpu_column, chip.dram_read_alignment, *map(str, chip.rates)]
        fields += [chip.local_latency, chip.far_latency, chip.hop_latency, *chip.torus]
        fields += [int(chip.has_accumulator_fault), int(chip.masks_each_face), *self.grid]
        fields += [int(config.fp32_dest_acc_en), int(config.dst_full_sync_en)]
        fields.append(1 + FIDELITIES.index(config.math_fidelity))
        fields += [len(self.tensors), *(tile_bytes(spec.dtype) for spec in self.tensors)]
        fields += [int(spec.memory != "dram") for spec in self.tensors]
        outputs = (
            a for a, spec in zip(arrays, self.tensors, strict=True) if spec.access not in ("read", "none")
        )
        fields.append(sum(math.prod(self._padded(array.shape)) for array in outputs) // TILE_ELEMENTS)
        fields += [len(self.semaphores), *self.semaphores, self.scratch_bytes, len(self.buffers)]
        for buffer in self.buffers:
            fields += [buffer.label, buffer.index, buffer.tiles, tile_bytes(buffer.dtype)]
            fields += [1 + _MODELLED.index(buffer.dtype), int(config.unpacks_directly(buffer))]
        # The scratch words lie after the semaphores, and their address comes before those of the global ones.
        *words, scratch = (_WORDS_START + n * _SEMAPHORE_BYTES for n in range(len(self.semaphores) + 1))
        fields.append(len(self.kernels))
        length = next((array.size for array in arrays if array.ndim), 0)
        for kernel, library in zip(self.kernels, libraries, strict=True):
            common = [_runtime_argument(i, arrays[i]) for i in kernel.tensors]
            common += [ceil_div(length, TILE_ELEMENTS)] if self.flat else []
            common += [scratch] * bool(self.scratch_bytes) + words[PROGRAM_SEMAPHORES:]
            fields += [kernel.file, library, int(kernel.is_compute), len(common), *common]
        return fields

    def _padded(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape in whole tiles: pages of a flat tensor, or else batch, rows and columns."""
        if self.flat or not shape:
            return (round_up(math.prod(shape), TILE_ELEMENTS),)
        batch, rows, columns = _as_matrices(shape)
        return (batch, round_up(rows, TILE_SIDE), round_up(columns, TILE_SIDE))

    def _runs(self, array: Array) -> Iterator[tuple[Array, tuple[int, ...]]]:
        """The part of `array` in each run of pages, in their order, and its shape in whole tiles."""
        padded = self._padded(array.shape)
        whole = array.reshape(array.size if len(padded) == 1 else _as_matrices(array.shape))
        tile = (TILE_ELEMENTS,) if len(padded) == 1 else (1, TILE_SIDE, TILE_SIDE)
        for tiles in parts([n // side for n, side in zip(padded, tile, strict=True)], size=math.prod(padded)):
            box = [slice(span.start * side, span.stop * side) for span, side in zip(tiles, tile, strict=True)]
            yield whole[tuple(box)], tuple(span.stop - span.start for span in box)

    def _to_pages(self, array: Array, dtype: DType) -> Iterator[Array]:
        for part, shape in self._runs(array):
            stored = encode(part, dtype)
            pages = padded = np.zeros(shape, stored.dtype)
            if self.is_padding_undefined:
                padded.view(np.uint8)[...] = 0xFF
            padded[tuple(map(slice, part.shape))] = stored
            if padded.ndim > 1:
                pages = np.empty_like(padded)
                _faces(pages)[...] = padded.reshape(_faces(pages).shape)
            yield _packed(pages, dtype)

    def _from_pages(self, data: Array, like: Array, dtype: DType) -> Array:
        array = np.empty(like.shape, like.dtype)
        for part, shape in self._runs(array):
            own, data = np.split(data, [math.prod(shape) // TILE_ELEMENTS * tile_bytes(dtype)])
            pages = _unpacked(own, dtype).reshape(shape)
            padded = _faces(pages).reshape(shape) if pages.ndim > 1 else pages
            part[...] = padded[tuple(map(slice, part.shape))]
        return array


def load(manifest: Manifest) -> TensixProgram:
    named = manifest.get("chip")
    chip = tensix_chip(named.choice(*(chip.name for chip in TENSIX_CHIPS)) if named else None)
    grid = tuple(size.integer(1, 256) for size in manifest["grid"].items(2))
    if len(grid) != 2 or math.prod(grid) > MAX_CORES:
        manifest["grid"].refuse(f"must have two sizes, and at most {MAX_CORES} cores")
    tensors = manifest.tensors()
    if lacking := {spec.dtype for spec in tensors if spec.shape}.difference(_MODELLED):
        manifest["tensors"].refuse(f"has an {min(lacking)} tensor, which ttnn does not have")
    entries = manifest["kernels"].items(3)
    kernels = tuple(_kernel(entry, tensors) for entry in entries)
    compute = [entry for entry, kernel in zip(entries, kernels, strict=True) if kernel.is_compute]
    if len(compute) > 1 or len(kernels) - len(compute) > 2:
        manifest["kernels"].refuse("must have at most one compute and two dm kernels")
    config = _config(compute[0], chip) if compute else ComputeConfig()
    buffers = _buffers(manifest["buffers"], chip)
    flat = manifest.flag("flat")
    words = _words(manifest, kernels)
    return TensixProgram(
        manifest.folder, "ttmetal", tensors, chip, grid, flat, buffers, kernels, config, *words
    )


def _words(manifest: Manifest, kernels: Sequence[Kernel]) -> tuple[tuple[int, ...], int]:
    """The first value of each semaphore, and the bytes of scratch."""
    if given := manifest.get("semaphores"):
        return tuple(value.integer(0, 2**32 - 1) for value in given.items(_PEER_SEMAPHORES)), 0
    if any(b"get_semaphore(" in read_source(manifest.folder / kernel.file) for kernel in kernels):
        return (0,) * _PEER_SEMAPHORES, _PEER_SCRATCH_BYTES
    return (), 0


def _kernel(entry: Manifest, tensors: Sequence[TensorSpec]) -> Kernel:
    return Kernel(
        entry["file"].file(),
        entry["kind"].choice("dm", "compute") == "compute",
        tuple(index.integer(0, len(tensors) - 1) for index in entry["tensors"].items(MAX_TENSORS)),
        tuple(word.integer(0, 2**32 - 1) for word in entry["compile_time_args"].items(80 * MAX_TENSORS)),
    )


def _config(entry: Manifest, chip: TensixChip) -> ComputeConfig:
    direct, fidelity = entry.get("unpack_to_dest_fp32"), entry.get("math_fidelity")
    indices = direct.items(chip.buffer_count) if direct else []
    return ComputeConfig(
        entry.flag("fp32_dest_acc_en"),
        entry.flag("dst_full_sync_en"),
        frozenset(index.integer(0, chip.buffer_count - 1) for index in indices),
        fidelity.choice(*FIDELITIES) if fidelity else ComputeConfig.math_fidelity,
    )


def _buffers(field: Manifest, chip: TensixChip) -> tuple[Buffer, ...]:
    buffers: dict[int, Buffer] = {}
    for entry in field.items(chip.buffer_count):
        index, name = entry["index"].integer(0, chip.buffer_count - 1), entry.get("name")
        if index in buffers:
            entry.refuse(f"declares buffer {index} again")
        text = name.text()[:80] if name else ""
        buffers[index] = Buffer(text, index, entry["tiles"].integer(1), entry["dtype"].dtype(*_MODELLED))
    if (total := _l1_bytes(buffers.values())) > _RELEASED_L1_BYTES:
        field.refuse(f"take {total} bytes of L1, but {chip.name} has {chip.buffer_bytes} for them")
    return tuple(buffers.values())


def _l1_bytes(buffers: Iterable[Buffer]) -> int:
    return sum(buffer.tiles * tile_bytes(buffer.dtype) for buffer in buffers)


def _runtime_argument(index: int, array: Array) -> int:
    """A tensor's address, a size, or a scalar's f32 bits."""
    if array.ndim:
        return (index + 1) << _TENSOR_ADDRESS_SHIFT
    return int(array if array.dtype.kind == "i" else array.astype(np.float32).view(np.uint32))


def _packed(pages: Array, dtype: DType) -> Array:
    """A page of block floats has its exponents, and then a sign and a magnitude for each element."""
    if not (bits := FORMATS[dtype].shared_bits):
        return pages
    exponents, counts = share_exponents(pages.reshape(-1, _EXPONENTS, SHARED_EXPONENT), bits)
    data = (np.abs(counts) | (counts < 0) << bits).astype(np.uint8).reshape(-1, TILE_ELEMENTS)
    return np.hstack(
        [exponents[..., 0].astype(np.uint8), data if bits == 7 else data[:, ::2] | data[:, 1::2] << 4]
    )


def _unpacked(pages: Array, dtype: DType) -> Array:
    """The values in the bytes of some pages."""
    if not (bits := FORMATS[dtype].shared_bits):
        return decode(pages, dtype)
    pages = pages.reshape(-1, tile_bytes(dtype))
    data = pages[:, _EXPONENTS:].astype(np.int16)
    data = (data if bits == 7 else np.stack([data & 15, data >> 4], -1)).reshape(
        -1, _EXPONENTS, SHARED_EXPONENT
    )
    return scaled(pages[:, :_EXPONENTS, None], data % 2**bits * (1 - 2 * (data >> bits)), bits)


def _as_matrices(shape: tuple[int, ...]) -> tuple[int, int, int]:
    *batch, rows, columns = (1, *shape)
    return math.prod(batch), rows, columns


def _faces(pages: Array) -> Array:
    """A view of pages whose axes run in the order of the elements: rows first, then columns."""
    batch, rows, columns = pages.shape
    tiles = pages.reshape(batch, rows // TILE_SIDE, columns // TILE_SIDE, 2, 2, _FACE, _FACE)
    return tiles.transpose(0, 1, 3, 5, 2, 4, 6)
