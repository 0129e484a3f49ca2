"""The functions of the Python API. Import them from `ttl_compiler`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttl_compiler.diagnostics import InputError, whole_file
from ttl_compiler.driver import files
from ttl_compiler.driver.compile import Compiled, compile_in_place
from ttl_compiler.ir import text as ir_text
from ttl_compiler.ir.verify import verify
from ttl_compiler.passes import manager
from ttl_compiler.passes.manager import deep_recursion
from ttl_compiler.target import Options

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ttl_compiler.driver.run import Result


@deep_recursion()
def parse(text: str, *, name: str = "<string>") -> ModuleOp:
    """The verified module in MLIR text. Messages call the text `name`."""
    return ir_text.parse(text, name, ir_text.make_context())


def load(path: str | os.PathLike[str]) -> ModuleOp:
    """The verified module in an MLIR file."""
    text, name = files.read_source(os.fspath(path))
    return parse(text, name=name)


@deep_recursion()
def from_torch(
    model: Callable[..., object], example_inputs: object, *, dynamic_shapes: object = None
) -> ModuleOp:
    """A PyTorch function or module in linalg. The rest is as `torch.export.export` takes it."""
    from ttl_compiler.frontends.torch import exporting

    return exporting.from_torch(model, example_inputs, dynamic_shapes)


@deep_recursion()
def to_text(module: ModuleOp, *, generic: bool = False, locations: bool = False) -> str:
    """The module as MLIR text."""
    return ir_text.to_text(module, generic=generic, locations=locations)


@deep_recursion()
def run_passes(module: ModuleOp, *passes: str | ModulePass) -> ModuleOp:
    """A copy of `module` after the passes. Each is a pass object, or a pipeline as `ttl-opt -p` takes it."""
    known, context = manager.known_passes(), ir_text.make_context()
    steps = [
        s
        for given in passes
        for s in (manager.parse_passes(given, known) if isinstance(given, str) else [given])
    ]
    result = _checked_copy(module)
    for step in manager.prepared(steps, result):
        manager.apply_pass(step, context, result, checked=True)
    return result


@deep_recursion()
def compile(
    module: ModuleOp,
    target: str,
    *,
    chip: str | None = None,
    cores: int | None = None,
    ub_blocks: int | None = None,
    length: int | None = None,
    checks: bool = False,
    optimize: bool = True,
    grow_rings: bool = True,
    fast_math: bool = False,
) -> Compiled:
    """Compiles for `ttmetal` or `ascendc`, with the options of `ttl-compile`. `module` is left as it is."""
    options = Options(target, chip, cores, ub_blocks, length, checks, optimize, grow_rings, fast_math)
    return compile_in_place(_checked_copy(module), to_text(module), options)


@deep_recursion()
def run(
    kernel: ModuleOp | Compiled | str | os.PathLike[str],
    inputs: Mapping[str, ArrayLike] | Sequence[ArrayLike] | None = None,
    *,
    profile: bool = False,
) -> Result:
    """Runs a module in the interpreter, or the C++ of a compiled kernel or folder on its host model.

    `inputs` are arrays by key (`arg0`, `arg1`, ...) or in that order. Without them, inputs are seeded noise.
    With `profile`, a compiled kernel's result has a profile in modelled cycles.
    """
    from ttl_compiler.driver import run as running

    if inputs is not None and not isinstance(inputs, Mapping):
        inputs = {f"arg{index}": array for index, array in enumerate(inputs)}
    given = running.Inputs(inputs)
    if isinstance(kernel, ModuleOp):
        if profile:
            raise InputError.at(None, "the interpreter has no profiler: compile() the module first")
        verify(kernel)
        return running.interpret(kernel, given)
    from ttl_compiler.host.recording import Profiling

    profiling = Profiling() if profile else None
    if isinstance(kernel, Compiled):
        return running.run_compiled(kernel, given, profiling)
    if Path(kernel).is_file():
        raise InputError.at(whole_file(kernel), "this is a file, not a compiled folder: load() it first")
    return running.run_folder(Path(kernel), given, profiling)


def _checked_copy(module: ModuleOp) -> ModuleOp:
    verify(module)
    return module.clone()
