"""Finds passes by name, reads pipelines as mlir-opt and xDSL write them, and runs them."""

import difflib
import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from ttl_compiler.diagnostics import CompileError, InputError, note
from ttl_compiler.limits import MAX_NESTING
from ttl_compiler.passes import load_pass, pass_names
from ttl_compiler.tools.verifying import first_line, verify

Registry: TypeAlias = dict[str, Callable[[], type[ModulePass]]]

_GENERIC_PASSES = ("canonicalize", "cse", "dce", "licm")
_NESTING = re.compile(r'("[^"]*"|\{[^}]*\})|(?:builtin\.module|func\.func|any)\s*\(|(\))|\s+')


def registry() -> Registry:
    """Our passes and four of xDSL's, each imported when first asked for."""

    def generic(name: str) -> type[ModulePass]:
        from xdsl.transforms import get_all_passes

        return get_all_passes()[name]()

    ours: Registry = {name: partial(load_pass, name) for name in pass_names()}
    return ours | {name: partial(generic, name) for name in _GENERIC_PASSES}


def load_plugin(source: str) -> Registry:
    """The passes that a Python file, or an importable module, defines."""
    try:
        spec = importlib.util.spec_from_file_location(f"_ttl_plugin_{Path(source).stem}", source)
        if spec is None or spec.loader is None:
            plugin = importlib.import_module(source)
        else:
            plugin = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(plugin)
    except Exception as problem:
        raise InputError.at(None, f"cannot load the plugin {source}: {first_line(problem)}") from None
    classes = (found for _, found in inspect.getmembers(plugin, inspect.isclass))
    passes = [found for found in classes if issubclass(found, ModulePass) and hasattr(found, "name")]
    if not passes:
        raise InputError.at(None, f"the plugin {source} defines no subclass of ModulePass with a name")
    return {found.name: (lambda found=found: found) for found in passes}


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), 1)
    return f"; did you mean '{close[0]}'?" if close else ""


def parse_passes(text: str, known: Registry) -> list[ModulePass]:
    """The passes of `a{option=1},b`, with or without `builtin.module(func.func(...))` around them."""
    if text.count("(") != text.count(")"):
        raise InputError.at(None, f"the brackets of the pipeline '{text}' do not match")
    flat = _NESTING.sub(lambda match: match[1] or "", text)
    try:
        specs = list(parse_pipeline(re.sub(r",(?=,|$)|^,", "", flat)))
    except ArgSpecParseError:
        raise InputError.at(None, f"cannot read the pipeline '{text}': write it as a{{option=1}},b") from None
    passes: list[ModulePass] = []
    for spec in specs:
        if spec.name not in known:
            raise InputError.at(None, f"unknown pass '{spec.name}'{suggestion(spec.name, known)}")
        try:
            passes.append(known[spec.name]().from_spec(spec))
        except ValueError as problem:
            raise InputError.at(None, f"wrong options for {spec.name}: {first_line(problem)}") from None
    return passes


def apply_pass(step: ModulePass, context: Context, module: ModuleOp, *, checked: bool) -> None:
    """Runs one pass. With `checked`, new ops get their neighbour's location and the result is verified."""
    step.apply(context, module)
    if not checked:
        return
    for op in module.walk():
        if isinstance(op.location, UnknownLoc) and (neighbour := op.prev_op or op.parent_op()):
            op.location = neighbour.location
    try:
        verify(module)
    except CompileError as problem:
        (first,) = problem.diagnostics
        raise CompileError.at(
            first.position, first.message, note(None, f"after the pass {step.name}")
        ) from None


@contextmanager
def deep_recursion() -> Generator[None]:
    """Makes room for recursive walks of IR that nests as deeply as the limit allows."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, 50 * MAX_NESTING))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
