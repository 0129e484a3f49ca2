"""Runs a module or a compiled folder on NumPy arrays, and compares a result with the interpreter's."""

from __future__ import annotations

import importlib
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from ttl_compiler.analysis.program import Program, thread_functions
from ttl_compiler.arrays import Array, complete
from ttl_compiler.diagnostics import Diagnostic, Place, RunError, SourceName
from ttl_compiler.dialects import ttl
from ttl_compiler.driver.compile import Compiled
from ttl_compiler.host.manifest import Manifest
from ttl_compiler.host.program import HostProgram
from ttl_compiler.registry import TARGETS
from ttl_compiler.tensors import TensorSpec

if TYPE_CHECKING:
    from ttl_compiler.host.recording import Profiling
    from ttl_compiler.profile import Profile
    from ttl_compiler.targets.ttmetal.device import Device

_TOLERANCES = {"bf16": 5e-2, "f16": 1e-2, "f32": 2e-4}
_TF32_TOLERANCE = 1e-2
"""For f32 that keeps about 10 bits: in a matmul on Tensix, and anywhere with --fast-math."""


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

    def for_tensors(self, tensors: Sequence[TensorSpec]) -> list[Array]:
        return complete(tensors, self.given, self.place, self.length)


def interpret(module: ModuleOp, inputs: Inputs) -> Result:
    from ttl_compiler import interp

    arrays = inputs.for_tensors(_tensors(module))
    start = time.perf_counter()
    written = interp.run(module, [array.copy() for array in arrays])
    return _result(arrays, written, {"run_seconds": time.perf_counter() - start})


def run_folder(
    folder: Path, inputs: Inputs, profiling: Profiling | None = None, device: Device | None = None
) -> Result:
    """Runs on `device`, or else on the host model."""

    program = load_folder(folder)
    if inputs.given is None and inputs.length is None:
        inputs = replace(inputs, length=program.length)
    arrays = inputs.for_tensors(program.tensors)
    outcome = device.run(program, arrays) if device else program.run(arrays, profiling)
    result = _result(arrays, outcome.written, outcome.stats)
    if outcome.recording is None:
        return result
    from ttl_compiler.profile import profile_of

    return replace(result, profile=profile_of(program, outcome.recording))


def run_compiled(
    compiled: Compiled, inputs: Inputs, profiling: Profiling | None = None, device: Device | None = None
) -> Result:
    with tempfile.TemporaryDirectory(prefix="ttl-run-") as folder:
        compiled.save(folder)
        try:
            return run_folder(Path(folder), inputs, profiling, device)
        except RunError as fault:
            raise RunError(*(_rehomed(message, folder, compiled) for message in fault.diagnostics)) from None


def has_fast_math(folder: Path) -> bool:
    """A folder that does not say so is from before the option, and has the accuracy of --fast-math."""
    from ttl_compiler.host.manifest import Manifest

    manifest = Manifest.read(folder)
    return manifest.get("fast_math") is None or manifest.flag("fast_math")


def compare(module: ModuleOp, result: Result, target: str, *, fast_math: bool) -> list[str]:
    """A line for each output that agrees with the interpreter's. Raises RunError if one does not."""
    expected = interpret(module, Inputs(result.inputs)).outputs
    tolerance = _tolerance(module, target, fast_math)
    lines: list[str] = []
    for key in sorted(expected.keys() | result.outputs.keys()):
        want, got = (
            np.asarray(side.get(key, result.inputs[key]), np.float64) for side in (expected, result.outputs)
        )
        finite = np.isfinite(want)
        scale = float(np.sqrt(np.mean(want[finite] ** 2))) if finite.any() else 0.0
        wrong = ~np.isclose(got, want, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
        if wrong.any():
            first = tuple(np.argwhere(wrong)[0].tolist())
            raise RunError.at(
                module,
                f"{key} differs from the interpreter's in {wrong.sum()} of {wrong.size} elements "
                f"(tolerance {tolerance:g}); at {list(first)} it is {got[first]:g}, not {want[first]:g}",
            )
        largest = np.abs(got[finite] - want[finite]).max(initial=0)
        lines.append(f"{key} matches the interpreter: {want.size} elements, largest difference {largest:g}")
    return lines


def _tensors(module: ModuleOp) -> Sequence[TensorSpec]:
    if thread_functions(module):
        return Program.of(module).tensors
    from ttl_compiler.analysis.elementwise import signature

    return signature(module)


def _tolerance(module: ModuleOp, target: str, fast_math: bool) -> float:
    """Set by the narrowest type anywhere in the module, since any intermediate may be rounded to its type."""
    tolerance = _TF32_TOLERANCE if fast_math else _TOLERANCES["f32"]
    for kind in {value.type for op in module.walk() for value in (*op.operands, *op.results)}:
        with suppress(VerifyException):  # It holds no floats, or f64.
            tolerance = max(tolerance, _TOLERANCES[ttl.dtype_of(kind)])
    if target == "ttmetal" and any(isinstance(op, ttl.MatmulOp) for op in module.walk()):
        return max(tolerance, _TF32_TOLERANCE)
    return tolerance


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


def load_folder(folder: Path) -> HostProgram:
    """The program in a compiled folder. Raises InputError if its program.json is damaged."""
    manifest = Manifest.read(folder)
    target = manifest["target"].choice(*TARGETS)
    return importlib.import_module(f"ttl_compiler.targets.{target}.runner").load(manifest)
