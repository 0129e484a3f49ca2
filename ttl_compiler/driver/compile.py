"""Takes a module through the whole pipeline to the files of a compiled folder."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttl_compiler.analysis.outline import Outline, outline_of
from ttl_compiler.diagnostics import (
    Diagnostic,
    InputError,
    NoRoomError,
    collect_diagnostics,
    folded_remarks,
    plural,
    report,
)
from ttl_compiler.driver.folder import described, write_folder
from ttl_compiler.driver.shipping import Origin, package_of, shipped_files
from ttl_compiler.ir.launches import Launches, kernels_of
from ttl_compiler.ir.text import make_context
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.passes.manager import PREPARATION, apply_pass, named_pass
from ttl_compiler.target import Emitted, Options, Package, find_chip, load_target

_HEADROOMS = 1, 2, 4, 16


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


def passes_for(module: ModuleOp, options: Options, headroom: int = 1) -> list[ModulePass]:
    """The passes that take `module` to the target's dialect."""
    check_options(options)
    is_function = not thread_functions(module)
    if not is_function and (options.cores, options.ub_blocks, options.length) != (None, None, None):
        raise InputError.at(
            module, "cores, ub-blocks and length are for functions over tensors; this kernel has its own grid"
        )
    return pipeline(options, elementwise=is_function, headroom=headroom)


def pipeline(options: Options, *, elementwise: bool, headroom: int = 1) -> list[ModulePass]:
    """Every pass to the target's dialect: from threads, or with `elementwise` from a tensor function."""
    shared = {name: getattr(options, name) for name in ("target", "chip")}
    tiling = {name: getattr(options, name) for name in ("cores", "ub_blocks", "length", "fast_math")}
    tiling["headroom"] = headroom
    return [
        *map(named_pass, PREPARATION),
        *(named_pass(f"ttl-{verb}-tensors", **shared, **tiling) for verb in ("fuse", "tile") if elementwise),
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
    """Compiles `module`, whose text is `source`. Threads are left lowered, and a function as it is.

    The tiling only estimates what the back end will keep in memory, so it may have to leave more room.
    """
    with folded_remarks():
        if thread_functions(module):
            return _compile(module, source, options)
        for headroom in _HEADROOMS[:-1]:
            messages: list[Diagnostic] = []
            try:
                with collect_diagnostics() as messages:
                    return _compile(module.clone(), source, options, headroom)
            except NoRoomError:
                messages.clear()
            finally:
                for message in messages:
                    report(message)
        return _compile(module.clone(), source, options, _HEADROOMS[-1])


def _compile(module: ModuleOp, source: str, options: Options, headroom: int = 1) -> Compiled:
    context, steps, origin = make_context(), passes_for(module, options, headroom), Origin.of(module, options)
    is_tiled_by_user, outline = bool(thread_functions(module)), None
    for step in steps:
        apply_pass(step, context, module, checked=step is steps[-1])
        if is_tiled_by_user and step.name == "ttl-verify-protocol":
            outline = outline_of(module)
    return emit(module, source, options, origin, outline)


def emit(
    lowered: ModuleOp,
    source: str,
    options: Options,
    origin: Origin | None = None,
    outline: Outline | None = None,
) -> Compiled:
    emitter, origin = load_target(options.target).emitter, origin or Origin.of(lowered, options)
    program = Launches.of(lowered)
    modules = kernels_of(lowered) if program else {"": lowered}
    kernels = {name: Emitted(module, *emitter.folder(module)) for name, module in modules.items()}
    package = package_of(origin, program, kernels, options)
    if program:
        files, fields, summary = _emit_program(package)
    else:
        files, fields, summary = kernels[""].files, kernels[""].fields, emitter.summary(lowered)
    count = len(package.program.signature) if program or origin.is_function else 0
    names = [*origin.parameters, *package.names[len(origin.parameters) : count]]
    fields = {**fields, "parameters": names} if names else fields
    files = {**files, **shipped_files(package, origin, source)}
    if outline and "lines.json" in files:
        table = json.loads(kernels[""].files["lines.json"]) | {"outline": outline}
        files["lines.json"] = json.dumps(table, separators=(",", ":")) + "\n"
    return Compiled(options.target, described(files, fields, options), summary)


def _emit_program(package: Package) -> tuple[dict[str, str], dict[str, object], str]:
    from ttl_compiler.driver.programs import program_files

    program, options = package.program, package.options
    target, made, lines = load_target(options.target), dict[str, str](), list[str]()
    for name, (module, files, own) in package.kernels.items():
        made |= {f"{name}/{path}": text for path, text in described(files, own, options).items()}
        plans = [launch.plan for launch in program.launches if launch.kernel == name]
        first, *rest = f"{''.join(plans[:1])}\n{target.emitter.summary(module)}".split("\n")
        lines += [
            f"{name}{f', launched {len(plans)} times' * (len(plans) > 1)}: {first}",
            *(f"  {line}" for line in rest),
        ]
    files, fields = program_files(program, {name: kernel.fields for name, kernel in package.kernels.items()})
    count = sum(held.role == "workspace" for held in program.tensors)
    head = (
        f"{len(program.launches)} launch{'es' * (len(program.launches) != 1)}"
        + f", and {plural(count, 'tensor')} in the workspace" * bool(count)
    )
    limits = [f"The open size is limited: {program.reason}"] * bool(program.reason)
    return (
        made | files,
        {"chip": package.chip} | fields,
        "\n".join([head, *lines, *limits]),
    )
