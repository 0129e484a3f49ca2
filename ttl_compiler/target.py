"""All that the rest of the compiler may know of a target."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from ttl_compiler.diagnostics import InputError
from ttl_compiler.registry import TARGETS

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.dialects.func import FuncOp
    from xdsl.passes import ModulePass

    from ttl_compiler.analysis.program import Program
    from ttl_compiler.arrays import Array
    from ttl_compiler.host.manifest import Manifest
    from ttl_compiler.host.program import HostProgram, Outcome
    from ttl_compiler.ir.expressions import Node
    from ttl_compiler.ir.launches import Launches
    from ttl_compiler.tensors import TensorSpec


@dataclass(frozen=True)
class Options:
    target: str
    chip: str | None = None
    cores: int | None = None
    ub_blocks: int | None = None
    length: int | None = None
    checks: bool = False
    optimize: bool = True
    grow_rings: bool = True
    fast_math: bool = False


@dataclass(frozen=True)
class Chip:
    name: str

    @property
    def full_grid(self) -> tuple[int, int]:
        """What `grid="full"` means: columns and rows."""
        raise NotImplementedError

    @property
    def aliases(self) -> tuple[str, ...]:
        """What `--chip` takes for it, in lower case."""
        return (self.name.lower(),)


_Chip = TypeVar("_Chip", bound=Chip)


def find_chip(chips: Sequence[_Chip], name: str | None, target: str) -> _Chip:
    """The chip of that name, or with none the first."""
    for chip in chips:
        if not name or name.lower() in chip.aliases:
            return chip
    names = ", ".join(chip.name for chip in chips)
    raise InputError.at(None, f"there is no {target} chip '{name}': the chips are {names}")


class Split(NamedTuple):
    """How the elements of a flat kernel are shared out."""

    grid: tuple[int, int]
    align: int
    tile_length: int


class FlatFunction(NamedTuple):
    """An elementwise function that is waiting for its Split."""

    function: FuncOp
    tensors: Sequence[TensorSpec]
    results: Sequence[Node]
    length: int | None
    tiled: Callable[[Split], ModuleOp]


LAUNCH_CYCLES = 2000
"""For each launch of a folder after the first. It is an assumption."""


class Cube(NamedTuple):
    """Cores of their own that do the matmuls, from and to tensors."""

    cores: int
    side: int
    """Of a sum that one holds."""
    memory: int
    """For an operand that stays."""
    slots: int
    """For results that are handed over."""
    core_rate: float
    load_rates: tuple[float, float]
    """Bytes a cycle: from memory, and of each operand into the multiplier."""
    off_line: float
    """The part of its rate that a copy has whose rows are not whole lines."""


class Machine(NamedTuple):
    """What the tiling of a tensor program needs to know, in the cycle model's bytes and cycles."""

    cores: int
    grid: tuple[int, int]
    """The most columns and rows."""
    memory: int
    """Of a core, for buffers and intermediates."""
    column_bytes: int
    """What the lowering needs beside those, for each column of the widest block."""
    is_dense: bool
    """Whether tensors lie in row-major order, and not in tiles."""
    heights: tuple[int, ...]
    """Of the tiles that blocks may have, the shortest last."""
    rate: float
    core_rate: float
    shared_rate: float
    """Bytes a cycle: for the chip, for a core, and for a core that gets what others read too."""
    latency: int
    gather: float
    """For an element that is moved alone."""
    call: int
    simple: float
    slow: float
    transpose: float
    """For starting an op, and for a tile of each kind."""
    product: tuple[float, float]
    """Of two tiles, in 16 bits and in f32."""
    cube: Cube | None = None
    passes: Mapping[str, float] = {}
    """How many simple ops each elementwise one is as dear as, where the machine is dense."""


class Limits(Protocol):
    def check(self, program: Program, chip: str | None) -> None:
        """Raises CompileError for declarations that no pass could make fit."""

    def split(self, flat: FlatFunction, options: Options) -> Split: ...

    def machine(self, module: ModuleOp, options: Options) -> Machine: ...


class Pipeline(Protocol):
    def lowering(self, options: Options) -> list[ModulePass]:
        """From synchronised TTL threads to the target's dialect, `finishing` included."""
        ...

    def finishing(self, options: Options) -> list[ModulePass]:
        """What lowered IR needs before it is printed. Each leaves finished IR as it is."""
        ...


class Emitted(NamedTuple):
    """A lowered kernel, and what `Emitter.folder` made of it."""

    module: ModuleOp
    files: Mapping[str, str]
    fields: Mapping[str, Any]


class Package(NamedTuple):
    """A whole folder, as the code that launches it sees it."""

    name: str
    names: Sequence[str]
    """The user's, for each tensor. Like `name`, each is a lower-case identifier in C++ and in Python."""
    program: Launches
    kernels: Mapping[str, Emitted]
    """By subfolder. That is "" for the only kernel of anything but a tiled tensor program."""
    is_function: bool
    chip: str
    options: Options

    @property
    def is_program(self) -> bool:
        return "" not in self.kernels

    @property
    def fixed_sizes(self) -> dict[int, int]:
        """By axis. An elementwise function's tensors have one shape, of which each type may fix a part."""
        shapes = (spec.shape for spec in self.program.signature)
        return {axis: size for shape in shapes for axis, size in enumerate(shape) if size is not None}

    def is_scalar(self, number: int) -> bool:
        """Whether it is passed as a number. A tensor program has tensors of no axes instead."""
        return not self.is_program and not self.program.tensors[number].spec.shape

    def stored(self, number: int) -> str:
        spec = self.program.tensors[number].spec
        return spec.stored if self.is_program else spec.dtype


class Emitter(Protocol):
    def source(self, module: ModuleOp) -> str:
        """The kernel's own C++, as one text."""
        ...

    def folder(self, module: ModuleOp) -> tuple[dict[str, str], dict[str, object]]:
        """The text of each file by its relative path, and the target's own fields of program.json."""
        ...

    def summary(self, module: ModuleOp) -> str: ...

    def launchers(self, package: Package) -> tuple[dict[str, str], str]:
        """The files that run it on a device, launch.py among them, and the README's sections on those."""
        ...


class Attached(Protocol):
    """The device that the user's own tensors are on."""

    chip: str
    grid: tuple[int, int]

    def launch(self, folder: Path, tensors: Sequence[Any]) -> None: ...


class Device(Protocol):
    grid: tuple[int, int]

    def chip_for(self, module: ModuleOp) -> str | None:
        """The device's chip, unless the module names one."""

    def run(self, program: HostProgram, arrays: Sequence[Array]) -> Outcome: ...


@dataclass(frozen=True)
class Target:
    """The `TARGET` of a folder of targets/. Its modules load on first use, as a command needs only some."""

    name: str
    chips: Sequence[Chip]
    """The first is the default."""
    keeps_padding: bool
    """Whether a tensor is stored in whole tiles."""
    has_exact_matmul: bool
    """Whether an f32 matmul keeps every bit of its operands."""
    run_time_checks: Mapping[str, str]
    """What `--checks` does about each kind of unproven thing, where that falls short of a check."""
    library: str | None = None
    """The vendor's Python package, if kernels can run on a device through it."""

    @property
    def has_device(self) -> bool:
        return self.library is not None

    @property
    def limits(self) -> Limits:
        return self._module("limits")

    @property
    def pipeline(self) -> Pipeline:
        return self._module("pipeline")

    @property
    def emitter(self) -> Emitter:
        return self._module("emitter")

    def host_program(self, manifest: Manifest) -> HostProgram:
        return self._module("runner").load(manifest)

    def open_device(self) -> AbstractContextManager[Device]:
        return self._module("device").open_device()

    def attached(self, tensors: Sequence[Any]) -> Attached | None:
        """None unless the tensors are those of the vendor's own library."""
        is_vendors = any(type(tensor).__module__.partition(".")[0] == self.library for tensor in tensors)
        return self._module("device").attach(tensors) if is_vendors else None

    def _module(self, name: str) -> Any:
        return importlib.import_module(f"ttl_compiler.targets.{self.name}.{name}")


def load_target(name: str) -> Target:
    if name not in TARGETS:
        raise InputError.at(None, f"there is no target '{name}': the targets are {', '.join(TARGETS)}")
    return importlib.import_module(f"ttl_compiler.targets.{name}").TARGET
