"""Takes a module through the whole pipeline to the files of a compiled folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttl_compiler.diagnostics import InputError
from ttl_compiler.driver.folder import described, write_folder
from ttl_compiler.ir.names import parameter_names
from ttl_compiler.ir.text import make_context
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.passes.manager import PREPARATION, apply_pass, named_pass
from ttl_compiler.target import Options, find_chip, load_target


@dataclass(frozen=True)
class Compiled:
    """A kernel compiled for one target."""

    target: str
    files: Mapping[str, str]
    """The text of each file of the folder, by relative path."""
    summary: str
    """What `ttl-compile` prints."""

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the folder, all or nothing. Files that no compile wrote are kept."""
        write_folder(Path(folder), self.files)


def check_options(options: Options) -> None:
    """Raises InputError for options that are wrong whatever the input is."""
    find_chip(load_target(options.target).chips, options.chip, options.target)
    for name, value, least in (
        ("cores", options.cores, 1),
        ("ub-blocks", options.ub_blocks, 1),
        ("length", options.length, 0),
    ):
        if value is not None and value < least:
            raise InputError.at(None, f"{name} is {value}, but must be at least {least}")


def passes_for(module: ModuleOp, options: Options) -> list[ModulePass]:
    """The passes that take `module` to the target's dialect."""
    check_options(options)
    elementwise = not thread_functions(module)
    if not elementwise and (options.cores, options.ub_blocks, options.length) != (None, None, None):
        raise InputError.at(
            module, "cores, ub-blocks and length are for elementwise functions; this kernel has its own grid"
        )
    return pipeline(options, elementwise=elementwise)


def pipeline(options: Options, *, elementwise: bool) -> list[ModulePass]:
    """Every pass from the input, TTL threads or an `elementwise` function, to the target's dialect."""
    shared = {name: getattr(options, name) for name in ("target", "chip")}
    tiling = {name: getattr(options, name) for name in ("cores", "ub_blocks", "length", "fast_math")}
    return [
        *map(named_pass, PREPARATION),
        *([named_pass("ttl-tile-elementwise", **shared, **tiling)] if elementwise else []),
        *map(named_pass, ("ttl-drop-attach", "ttl-insert-copy-wait")),
        named_pass("ttl-verify-protocol", **shared, checks=options.checks),
        named_pass("ttl-drop-asserts"),
        *map(
            named_pass,
            ("ttl-resolve-blocks", "ttl-insert-cb-sync", "ttl-lower-formats", "ttl-coalesce-dfb-acquires"),
        ),
        *load_target(options.target).pipeline.lowering(options),
        *([named_pass("fault-outline")] if options.checks else []),
    ]


def compile_in_place(module: ModuleOp, source: str, options: Options) -> Compiled:
    """Compiles `module`, whose text is `source`, and leaves it lowered."""
    context, steps, names = make_context(), passes_for(module, options), parameter_names(module)
    for step in steps:
        apply_pass(step, context, module, checked=step is steps[-1])
    return emit(module, source, options, names)


def emit(lowered: ModuleOp, source: str, options: Options, names: Sequence[str] = ()) -> Compiled:
    emitter = load_target(options.target).emitter
    files, fields = emitter.folder(lowered)
    fields |= {"parameters": names} if names else {}
    return Compiled(options.target, described(files, fields, source, options), emitter.summary(lowered))
