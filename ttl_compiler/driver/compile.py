"""Takes a module through the whole pipeline to the files of a compiled folder."""

import importlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttl_compiler.analysis.program import thread_functions
from ttl_compiler.diagnostics import InputError
from ttl_compiler.driver.files import write_folder
from ttl_compiler.driver.pipeline import Options, pipeline
from ttl_compiler.ir.text import make_context
from ttl_compiler.passes.manager import apply_pass
from ttl_compiler.registry import TARGETS
from ttl_compiler.targets.ttmetal.chips import ascend_chip, tensix_chip
from ttl_compiler.targets.ttmetal.limits import warn_of_other_chip

SOURCE_FILE = "source.mlir"
"""The input, kept in the folder so that `ttl-run --check` has something to interpret."""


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
    if options.target not in TARGETS:
        raise InputError.at(
            None, f"there is no target '{options.target}': the targets are {', '.join(TARGETS)}"
        )
    (tensix_chip if options.target == "ttmetal" else ascend_chip)(options.chip)
    for name, value, least in (
        ("cores", options.cores, 1),
        ("ub-blocks", options.ub_blocks, 1),
        ("length", options.length, 0),
    ):
        if value is not None and value < least:
            raise InputError.at(None, f"{name} is {value}, but must be at least {least}")


def emitter(target: str) -> ModuleType:
    return importlib.import_module(f"ttl_compiler.targets.{target}.emitter")


def passes_for(module: ModuleOp, options: Options) -> list[ModulePass]:
    """The passes that take `module` to the target's dialect."""
    check_options(options)
    if options.target == "ttmetal":
        warn_of_other_chip(module, options.chip)
    elementwise = not thread_functions(module)
    if not elementwise and (options.cores, options.ub_blocks, options.length) != (None, None, None):
        raise InputError.at(
            module, "cores, ub-blocks and length are for elementwise functions; this kernel has its own grid"
        )
    return pipeline(options, elementwise=elementwise)


def compile_in_place(module: ModuleOp, source: str, options: Options) -> Compiled:
    """Compiles `module`, whose text is `source`, and leaves it lowered."""
    context, steps = make_context(), passes_for(module, options)
    for step in steps:
        apply_pass(step, context, module, checked=step is steps[-1])
    target = emitter(options.target)
    files: dict[str, str] = {**target.files(module), SOURCE_FILE: source}
    description = json.loads(files.pop("program.json")) | {
        "fast_math": options.fast_math,
        "files": sorted(files),
    }
    files["program.json"] = _json_text(description)
    return Compiled(options.target, files, target.summary(module))


def _json_text(description: Mapping[str, object]) -> str:
    """JSON with a line for each key, and for each entry of a list of objects."""

    def value(item: object) -> str:
        text = json.dumps(item)
        if not text.startswith("[{"):
            return text
        return "[\n" + ",\n".join(f"    {json.dumps(entry)}" for entry in json.loads(text)) + "\n  ]"

    return (
        "{\n"
        + ",\n".join(f"  {json.dumps(key)}: {value(item)}" for key, item in description.items())
        + "\n}\n"
    )
