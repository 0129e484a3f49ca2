"""`torch.compile(model, backend="ttl")`. PyTorch finds `backend` by its entry point."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import InputError, collect_diagnostics, report
from ttl_compiler.driver.compile import Compiled, check_options, compile_in_place
from ttl_compiler.driver.folder import load_folder
from ttl_compiler.driver.run import Inputs, interpret
from ttl_compiler.formats import listed
from ttl_compiler.frontends.torch.graphs import Program, compile_graph
from ttl_compiler.host.program import HostProgram
from ttl_compiler.ir.text import to_text
from ttl_compiler.passes.manager import deep_recursion
from ttl_compiler.registry import DEFAULT_TARGET, TARGETS
from ttl_compiler.target import Options

_DEFAULTS = {"target": DEFAULT_TARGET, "chip": None, "output": None, "fallback": False, "fast_math": False}


def backend(
    module: Any, inputs: Any, *, options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """PyTorch's `mode` has no meaning here."""
    chosen: dict[str, Any] = {**_DEFAULTS, **(options or {})}
    if strangers := chosen.keys() - _DEFAULTS.keys():
        raise InputError.at(
            None, f"there is no option '{min(strangers)}': the options are {listed([*_DEFAULTS])}"
        )
    if chosen["target"] not in (targets := [*TARGETS, "interp"]):
        raise InputError.at(
            None, f"there is no target '{chosen['target']}': the targets are {listed(targets)}"
        )
    compiler: Callable[[ModuleOp], Program] = _interpreted
    if chosen["target"] in TARGETS:
        check_options(own := Options(chosen["target"], chosen["chip"], fast_math=bool(chosen["fast_math"])))
        compiler = partial(_compiled, own, chosen["output"] and os.path.abspath(chosen["output"]))
    return compile_graph(module, inputs, compiler, fallback=bool(chosen["fallback"]))


def _inputs(arrays: Sequence[Array]) -> Inputs:
    return Inputs({f"arg{number}": array for number, array in enumerate(arrays)})


def _interpreted(module: ModuleOp) -> Program:
    return lambda arrays: [*interpret(module, _inputs(arrays)).outputs.values()]


@dataclass
class _Folder:
    """A private copy, so that nothing done to the user's can change a model's results."""

    compiled: Compiled
    _scratch: tempfile.TemporaryDirectory[str] = field(
        default_factory=lambda: tempfile.TemporaryDirectory(prefix="ttl-")
    )
    _program: HostProgram = field(init=False)

    def __post_init__(self) -> None:
        self.compiled.save(self._scratch.name)
        self._program = load_folder(Path(self._scratch.name))

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        program = self._program
        written = program.run(_inputs(arrays).for_tensors(program.tensors, program.reason), None).written
        return [written[number] for number in sorted(written)]


_FOLDERS: dict[str, _Folder] = {}
"""By their IR without its locations, which equal layers share."""


@deep_recursion()
def _compiled(options: Options, output: str | None, module: ModuleOp) -> Program:
    key = hashlib.sha256(f"{options}{to_text(module)}".encode()).hexdigest()
    if key not in _FOLDERS:
        with collect_diagnostics() as messages:
            _FOLDERS[key] = _Folder(compile_in_place(module, to_text(module, locations=True), options))
        # A model has many ops of a kind, and each is deep in calls.
        for text in dict.fromkeys(each.message for each in messages):
            report(next(replace(each, notes=()) for each in messages if each.message == text))
    if output:
        _FOLDERS[key].compiled.save(Path(output, f"graph_{key[:12]}"))
    return _FOLDERS[key]
