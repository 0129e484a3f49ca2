"""Runs a module or a compiled folder on NumPy arrays, and compares a result with the interpreter's."""

from __future__ import annotations

import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.program import Program
from ttl_compiler.arrays import Array, as_array, complete
from ttl_compiler.diagnostics import Diagnostic, InputError, Place, RunError, SourceName
from ttl_compiler.driver.compile import Compiled
from ttl_compiler.driver.folder import SOURCE_FILE, folder_names, load_folder, write_for_run
from ttl_compiler.driver.npz import Stored
from ttl_compiler.ir.launches import Launches
from ttl_compiler.ir.names import parameter_names
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.tensors import TensorSpec

if TYPE_CHECKING:
    from ttl_compiler.host.recording import Profiling
    from ttl_compiler.profile import Profile
    from ttl_compiler.target import Device


@dataclass(frozen=True)
class Result:
    """What one run read and wrote. Arrays have their logical shape, and bf16 comes as float32."""

    inputs: Mapping[str, Array]
    """Every tensor as it was at the start, by key: `arg0`, `arg1`, ..."""
    outputs: Mapping[str, Array]
    """The tensors that the kernel wrote."""
    stats: Mapping[str, float]
    """What `ttl-run --stats` writes."""
    profile: Profile | None = None
    """Where the time went, if that was asked for."""


@dataclass(frozen=True)
class Inputs:
    """The arrays that the user gave, or None for noise, and where to place a complaint about them."""

    given: Mapping[str, ArrayLike] | None = None
    place: Place = None
    length: int | None = None
    copy: bool = True
    """Whether the result must have copies of them. A run changes none."""

    def named(self, names: Sequence[str]) -> Inputs:
        """With `argN` for each key that is the name of a parameter."""
        keys = {name: f"arg{index}" for index, name in enumerate(names) if not re.fullmatch(r"arg\d+", name)}
        if twice := [name for name, key in keys.items() if {name, key} <= (self.given or {}).keys()]:
            raise InputError.at(
                self.place, f"{twice[0]} and {keys[twice[0]]} are one tensor, and both are given"
            )
        return replace(
            self, given=self.given and {keys.get(key, key): value for key, value in self.given.items()}
        )

    @property
    def shapes(self) -> dict[int, tuple[int, ...]]:
        return {
            int(key[3:]): value.shape if isinstance(value, Stored) else as_array(key, value, self.place).shape
            for key, value in (self.given or {}).items()
            if re.fullmatch(r"arg[0-9]{1,9}", key)
        }

    def for_tensors(self, tensors: Sequence[TensorSpec], reason: str = "") -> list[Array]:
        return complete(tensors, self.given, self.place, self.length, reason, copy=self.copy)


def interpret(module: ModuleOp, inputs: Inputs) -> Result:
    from ttl_compiler import interp

    inputs = inputs.named(parameter_names(module))
    arrays = inputs.for_tensors(_tensors(module, inputs))
    start = time.perf_counter()
    written = {index: np.asarray(array, order="C") for index, array in interp.run(module, arrays).items()}
    return _result(arrays, written, {"run_seconds": time.perf_counter() - start})


def expected_outputs(module: ModuleOp, result: Result) -> dict[str, Array]:
    """What the interpreter makes of the inputs of a run. It prints nothing."""
    from ttl_compiler import interp

    inputs = Inputs(result.inputs, copy=False)
    written = interp.run(module, inputs.for_tensors(_tensors(module, inputs)), is_quiet=True)
    return {f"arg{index}": array for index, array in written.items()}


def run_folder(
    folder: Path, inputs: Inputs, profiling: Profiling | None = None, device: Device | None = None
) -> Result:
    """Runs on `device`, or else on the host model."""
    program = load_folder(folder)
    if inputs.given is None and inputs.length is None:
        inputs = replace(inputs, length=program.length)
    arrays = inputs.named(folder_names(folder)).for_tensors(program.tensors, program.reason)
    outcome = device.run(program, arrays) if device else program.run(arrays, profiling)
    result = _result(arrays, outcome.written, {"launches": 1, **outcome.stats})
    if not any(each.recording for each in (outcome, *(each for _, each in outcome.launches))):
        return result
    from ttl_compiler.profile import profile_of

    is_compiled = (folder / SOURCE_FILE).is_file()
    return replace(result, profile=profile_of(program, outcome, is_compiled=is_compiled))


def run_compiled(
    compiled: Compiled, inputs: Inputs, profiling: Profiling | None = None, device: Device | None = None
) -> Result:
    with tempfile.TemporaryDirectory(prefix="ttl-run-") as folder:
        write_for_run(Path(folder), compiled.files)
        try:
            return run_folder(Path(folder), inputs, profiling, device)
        except RunError as fault:
            raise RunError(*(_rehomed(message, folder, compiled) for message in fault.diagnostics)) from None


def _tensors(module: ModuleOp, inputs: Inputs) -> Sequence[TensorSpec]:
    if thread_functions(module):
        return Program.of(module).tensors
    if launches := Launches.of(module):
        return launches.signature
    from ttl_compiler.analysis.functions import required_function
    from ttl_compiler.driver.shapes import run_signature

    return run_signature(required_function(module), inputs.shapes, inputs.length)


def _result(arrays: Sequence[Array], written: Mapping[int, Array], stats: Mapping[str, float]) -> Result:
    inputs = {f"arg{index}": array for index, array in enumerate(arrays)}
    return Result(inputs, {f"arg{index}": written[index] for index in sorted(written)}, stats)


def _rehomed(message: Diagnostic, folder: str, compiled: Compiled) -> Diagnostic:
    """`message`, able to quote its kernel's line after the temporary folder has gone."""
    at = message.position
    if at is not None and Path(at.file).resolve().is_relative_to(Path(folder).resolve()):
        name = Path(at.file).resolve().relative_to(Path(folder).resolve()).as_posix()
        at = replace(at, file=SourceName.of(name, compiled.files.get(name, "")))
    return replace(
        message, position=at, notes=tuple(_rehomed(note, folder, compiled) for note in message.notes)
    )
