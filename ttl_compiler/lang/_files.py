"""Runs a user's Python file for a command, with our `ttl` and `ttnn` in place of Tenstorrent's."""

from __future__ import annotations

import importlib.abc
import importlib.util
import inspect
import linecache
import os
import sys
import traceback
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.diagnostics import Error, InputError, Position, called_from, whole_file
from ttl_compiler.driver.files import read_python
from ttl_compiler.driver.launcher import Launcher, launching
from ttl_compiler.driver.tracebacks import calls_of, located, users_traceback
from ttl_compiler.formats import FORMATS
from ttl_compiler.frontends.python.source import is_library, shown_path
from ttl_compiler.ir.text import to_text
from ttl_compiler.lang import Operation
from ttl_compiler.passes.manager import suggestion
from ttl_compiler.target import Options
from ttl_compiler.tensors import TensorFlag

_STAND_INS = {
    **{f"ttl{part}": part for part in ("", ".math", ".block", ".utils")},
    **{f"ttl.{part}": "" for part in ("ttl", "ttl_api", "operators")},
    **{f"ttl.utils.{part}": ".utils" for part in ("correctness", "block_allocation")},
    "ttnn": "._ttnn",
}


class _StandIns(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        if fullname.partition(".")[0] not in ("ttl", "ttnn"):
            return None
        if fullname not in _STAND_INS:
            raise ModuleNotFoundError(f"ttl-compiler's stand-in has no module '{fullname}'", name=fullname)
        return ModuleSpec(fullname, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = ours = importlib.import_module(
            f"ttl_compiler.lang{_STAND_INS[module.__name__]}"
        )
        vars(ours).setdefault("__path__", [])


@contextmanager
def _running(path: str, name: str, arguments: Sequence[str]) -> Generator[ModuleType]:
    """Gives the module, which the `with` block must `_execute`."""
    module = ModuleType(name)
    module.__file__ = os.path.abspath(path)
    replaced = {key: sys.modules.pop(key, None) for key in (*_STAND_INS, name)}
    before = sys.argv, sys.path, sys.meta_path
    sys.argv, sys.path = [path, *arguments], [os.path.dirname(os.path.realpath(path)), *sys.path]
    sys.meta_path, sys.modules[name] = [_StandIns(), *sys.meta_path], module
    try:
        yield module
    finally:
        sys.argv, sys.path, sys.meta_path = before
        for key, old in replaced.items():
            sys.modules.pop(key, None)
            sys.modules.update({key: old} if old else {})


def _execute(module: ModuleType, path: str) -> None:
    text, file = read_python(path), str(module.__file__)
    linecache.cache[file] = len(text), None, [f"{line}\n" for line in text.split("\n")], file
    linecache.cache[shown_path(file)] = linecache.cache[file]
    if (nul := text.find("\0")) >= 0:
        at = Position(path, 1 + text.count("\n", 0, nul), 1)
        raise InputError.at(at, "this line has a NUL byte, which Python refuses: save the file as UTF-8")
    exec(compile(text, file, "exec", dont_inherit=True), vars(module))


def load_kernel(
    path: str, kernel: str | None, tensors: Sequence[TensorFlag], options: Options | None
) -> tuple[ModuleOp, str]:
    """The IR of an operation or a model, and its text. Any exception of the user's is a located error."""
    name = Path(path).stem
    with (
        _running(
            path,
            f"_{name}" if name in (*sys.modules, "__main__", *_STAND_INS) or is_library(name) else name,
            (),
        ) as module,
        launching(Launcher(options)),
    ):
        try:
            _execute(module, path)
            if (model := _torch_model(module, path, kernel)) is not None:
                from ttl_compiler.frontends.torch.exporting import from_flags

                made = from_flags(model, tensors, whole_file(path))
            else:
                operation = _operation(module, path, kernel)
                made = operation.to_module(*_arguments(operation, tensors))
        except Error:
            raise
        except (Exception, SystemExit) as problem:
            raise located(problem) or problem from None
    return made, to_text(made, locations=True)


def _torch_model(module: ModuleType, path: str, name: str | None) -> object:
    """The model of that name, if there is one: any callable but a function that uses `ttl`."""
    found = vars(module).get(name or "")
    if not callable(found) or isinstance(found, Operation):
        return None
    if inspect.isfunction(found) and "ttl" in found.__code__.co_names:
        return None
    if importlib.util.find_spec("torch") is None:
        raise InputError.at(
            whole_file(path), f"'{name}' is no @ttl.operation, and a PyTorch function needs the package torch"
        )
    return found() if inspect.isclass(found) else found


def _operation(module: ModuleType, path: str, name: str | None) -> Operation:
    found = {key: value for key, value in vars(module).items() if isinstance(value, Operation)}
    if name in found or (name is None and len(set(found.values())) == 1):
        return found[name or next(iter(found))]
    if name is None:
        text = f"choose an operation with --kernel: {', '.join(found)}"
    elif name in vars(module):
        text = (
            f"'{name}' is not an operation: it needs @ttl.operation, or must be what a factory has returned"
        )
    else:
        text = f"the file has no operation '{name}'{suggestion(name, found or vars(module))}"
    if not (found or name):
        text = "the file defines no @ttl.operation at its top level, and --kernel names no PyTorch function"
    raise InputError.at(whole_file(path), text)


def _arguments(operation: Operation, flags: Sequence[TensorFlag]) -> list[Any]:
    from ttl_compiler.lang._ttnn import kinds

    declared = operation._kernels.declared  # pyright: ignore[reportPrivateUsage]
    try:
        declared.parameters(flags, {})
    except TypeError:
        signature = (
            f"{declared.function.__name__}({', '.join(inspect.signature(declared.function).parameters)})"
        )
        text = f"{signature} needs a flag such as --tensor 64x256xbf16 for each tensor, and has {len(flags)}"
        raise InputError(declared.site.message("error", text)) from None
    made: list[Any] = []
    for shape, dtype, place in flags:
        if None in shape:
            raise InputError(
                declared.site.message(
                    "error", "an operation is compiled for fixed shapes, so no size may be ?"
                )
            )
        layout = kinds.TensorMemoryLayout.__members__.get(place.upper(), kinds.TensorMemoryLayout.INTERLEAVED)
        placed = kinds.MemoryConfig(layout, kinds.BufferType.DRAM if place == "dram" else kinds.BufferType.L1)
        row = FORMATS.get(dtype)
        made.append(
            kinds.Tensor(
                [size or 0 for size in shape],
                kinds.DataType((row and row.ttnn) or dtype),
                kinds.TILE_LAYOUT,
                placed,
            )
        )
    return made


def run_script(path: str, arguments: Sequence[str], launcher: Launcher) -> int:
    """Runs the file as Python would, and gives the exit status."""
    with _running(path, "__main__", arguments) as module, launching(launcher, in_all_threads=True):
        try:
            _execute(module, path)
        except SystemExit as end:
            if not isinstance(end.code, int | None):
                print(end.code, file=sys.stderr)
            return end.code or 0 if isinstance(end.code, int | None) else 1
        except Error as problem:
            *others, last = problem.diagnostics
            raise type(problem)(
                *others, replace(last, notes=(*last.notes, *called_from(calls_of(problem))))
            ) from None
        except BrokenPipeError:
            raise
        except Exception as problem:
            if isinstance(problem, SyntaxError):
                raise located(problem) or problem from None
            sys.stdout.flush()
            link: BaseException | None = problem
            while link:
                link.__traceback__, link = users_traceback(link), link.__cause__ or link.__context__
            traceback.print_exception(problem)
            return 1
    return 0
