"""Loads a user's passes, and places what they raise in the user's own file."""

import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Collection, Generator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from xdsl.passes import ModulePass

from ttl_compiler.diagnostics import Error, InputError, Position
from ttl_compiler.passes.manager import Registry


def load_plugin(source: str, known: Registry) -> tuple[Registry, str]:
    """The passes that a Python file, or an importable module, defines; and the file's name."""
    try:
        with located_in([os.path.abspath(source)]):
            plugin = _imported(source)
    except Error:
        raise
    except Exception as problem:
        raise InputError.at(None, f"cannot load the plugin {source}: {problem}") from None
    classes = (found for _, found in inspect.getmembers(plugin, inspect.isclass))
    passes = {
        found.name: found for found in classes if issubclass(found, ModulePass) and hasattr(found, "name")
    }
    if not passes:
        raise InputError.at(None, f"the plugin {source} defines no subclass of ModulePass with a name")
    for name in passes.keys() & known.keys():
        if known[name]() is not passes[name]:
            raise InputError.at(None, f"the plugin {source} defines '{name}', and that name is taken")
    return {name: (lambda found=found: found) for name, found in passes.items()}, plugin.__file__ or source


@contextmanager
def located_in(files: Collection[str]) -> Generator[None]:
    """An exception that passes through one of `files` becomes an error at that line."""
    try:
        yield
    except Error:
        raise
    except Exception as problem:
        frames = [frame for frame in traceback.extract_tb(problem.__traceback__) if frame.filename in files]
        if not frames or os.environ.get("TTL_TRACEBACK"):
            raise
        at = Position(frames[-1].filename, frames[-1].lineno or 1, (frames[-1].colno or 0) + 1)
        raise InputError.at(at, f"the plugin raised {type(problem).__name__}: {problem}") from None


def _imported(source: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"_ttl_plugin_{Path(source).stem}", os.path.abspath(source))
    if spec is None or spec.loader is None:
        return importlib.import_module(source)
    plugin = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(plugin)
    return plugin
