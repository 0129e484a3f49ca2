"""Finds passes by name, reads pipelines as mlir-opt and xDSL write them, and runs them."""

import difflib
import re
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from typing import TypeAlias, get_type_hints

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec, ParameterListType, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from ttl_compiler import registry
from ttl_compiler.diagnostics import CompileError, InputError, first_line, note
from ttl_compiler.ir.pipes import needs_expanding
from ttl_compiler.ir.verify import verify
from ttl_compiler.limits import MAX_NESTING
from ttl_compiler.passes.base import Pass

Registry: TypeAlias = dict[str, Callable[[], type[ModulePass]]]

PREPARATION = ("ttl-expand-pipes", "ttl-stage-prints", "ttl-drop-prints", "ttl-promote-variables")
"""They remove what only a front end's threads have. Every other pass relies on them."""
_UNPREPARED = ("ttl.dprint", "ttl.print_tile", "memref.alloca")
_GENERIC_PASSES = ("canonicalize", "cse", "dce", "licm")
_KINDS: dict[type, str] = {bool: "true or false", int: "an integer", float: "a number", str: "one word"}
_NESTING = re.compile(r'\{((?:"[^"]*"|[^"}])*+)\}|(?:builtin\.module|func\.func|any)\s*\(|\)|\s+')


def known_passes() -> Registry:
    """Our passes and four of xDSL's, each imported when first asked for."""

    def generic(name: str) -> type[ModulePass]:
        from xdsl.transforms import get_all_passes

        return get_all_passes()[name]()

    return registry.passes() | {name: partial(generic, name) for name in _GENERIC_PASSES}


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), 1)
    return f"; did you mean '{close[0]}'?" if close else ""


def parse_passes(text: str, known: Registry) -> list[ModulePass]:
    """The passes of `a{option=1},b`, with or without `builtin.module(func.func(...))` around them."""
    bare = re.sub(r'"[^"]*"', "", text)
    if bare.count("(") != bare.count(")"):
        raise InputError.at(None, f"the brackets of the pipeline '{text}' do not match")
    flat = _NESTING.sub(lambda match: "{" + match[1].strip() + "}" if match[1] else "", text)
    try:
        specs = list(parse_pipeline(re.sub(r",(?=,|$)|^,", "", flat)))
    except ArgSpecParseError:
        raise InputError.at(None, f"cannot read the pipeline '{text}': write it as a{{x=1 y=2}},b") from None
    passes: list[ModulePass] = []
    for spec in specs:
        if spec.name not in known:
            raise InputError.at(None, f"unknown pass '{spec.name}'{suggestion(spec.name, known)}")
        passes.append(_configured(known[spec.name](), spec))
    return passes


def pass_options(step: type[ModulePass]) -> dict[str, object]:
    """The type of each option, by the name that a pipeline gives it."""
    types = get_type_hints(step)
    return {field.name.replace("_", "-"): types[field.name] for field in fields(step) if field.init}


def _configured(step: type[ModulePass], spec: ArgSpec) -> ModulePass:
    options = pass_options(step)
    given: dict[str, ParameterListType] = {}
    for key, values in spec.parameters.items():
        key = key.replace("_", "-")
        if key not in options:
            offered = f"its options are {', '.join(options)}" if options else "it has none"
            raise InputError.at(None, f"{step.name} has no option '{key}': {offered}")
        given[key] = _converted(values, options[key], f"the option '{key}' of {step.name}")
    try:
        return step.from_spec(ArgSpec(spec.name, given))
    except ValueError as problem:
        raise InputError.at(None, f"wrong options for {step.name}: {first_line(problem)}") from None


def _converted(values: ParameterListType, wanted: object, option: str) -> ParameterListType:
    """Reads an option of one plain type as mlir-opt would. Any other is left to xDSL."""
    kind = next((kind for kind in _KINDS if wanted in (kind, kind | None)), None)
    match values:
        case _ if kind is None:
            return values
        case () | (0,) | (1,) if kind is bool:
            return (values != (0,),)
        case (value,) if kind in (str, type(value)) or (kind, type(value)) == (float, int):
            return (kind(value),)
        case _:
            raise InputError.at(None, f"{option} takes {_KINDS[kind]}")


def named_pass(name: str, **options: object) -> ModulePass:
    return registry.passes()[name]()(**options)


def prepared(steps: Sequence[ModulePass], module: ModuleOp) -> list[ModulePass]:
    """`steps`, with `PREPARATION` put before the first of our other passes, if `module` needs it."""
    ours = [isinstance(step, Pass) and step.name not in PREPARATION for step in steps]
    if not any(ours) or not any(op.name in _UNPREPARED or needs_expanding(op) for op in module.walk()):
        return list(steps)
    first = ours.index(True)
    return [*steps[:first], *map(named_pass, PREPARATION), *steps[first:]]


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
def deep_recursion(more_frames: int = 0) -> Generator[None]:
    """Makes room for recursive walks of IR that nests as deeply as the limit allows."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, 50 * MAX_NESTING) + more_frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
