"""ttl-run: runs a module or a compiled folder, on this computer or on a Tenstorrent device."""

from __future__ import annotations

import argparse
import gc
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ttl_compiler.registry import TARGETS
from ttl_compiler.target import load_target
from ttl_compiler.tools.command import (
    add_compile_options,
    add_python_options,
    compile_options,
    execute,
    is_python,
    make_parser,
    read_input,
)

_DEVICE_TARGETS = [name for name in TARGETS if load_target(name).has_device]


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser(
        "ttl-run",
        "Run a kernel: in the interpreter, or its C++ on a host model of the target or on a device.",
    )
    parser.add_argument(
        "file", help="a .py or an MLIR file, - for standard input, or a compiled folder (its C++ is run)"
    )
    parser.add_argument("--target", choices=("interp", *TARGETS), help="default: interp, or the folder's own")
    parser.add_argument(
        "--device",
        action="store_true",
        help="run through ttnn, on a card or on $TT_METAL_SIMULATOR",
    )
    parser.add_argument("--inputs", metavar="IN.npz", help="arrays arg0, arg1, ...; default: seeded noise")
    parser.add_argument("-o", "--output", metavar="OUT.npz", help="gets every tensor that the kernel writes")
    parser.add_argument("--check", action="store_true", help="compare the result with the interpreter's")
    parser.add_argument("--stats", metavar="S.json", help="gets run time, call counts and modelled cycles")
    _add_profile_options(parser)
    add_python_options(parser)
    add_compile_options(parser)
    parser.epilog = "With no --tensor, a .py file is run as a script, and gets the arguments after --."
    words = list(sys.argv[1:] if argv is None else argv)
    own = (
        words.index("--")
        if "--" in words and any(w.lower().endswith(".py") for w in words[: words.index("--")])
        else len(words)
    )
    args = parser.parse_args(words[:own])
    args.script = words[own + 1 :] if is_python(parser, args) and not (args.tensor or args.kernel) else None
    if args.script is None and words[own + 1 :]:
        parser.error("only a script takes arguments after --, and with --tensor the file is not run as one")
    if args.script is not None and (args.inputs or args.output):
        parser.error("a script makes its own tensors: --inputs and -o need --tensor")
    if not _is_profiled(args) and (args.clock or args.profile_level or args.lossy):
        parser.error("--clock, --profile-level and --lossy need --profile, --trace or --timeline")
    if args.device:
        if args.target not in (None, *_DEVICE_TARGETS):
            parser.error(f"--device runs kernels for {' or '.join(_DEVICE_TARGETS)}, not for {args.target}")
        if _is_profiled(args):
            parser.error("only the host models have a profiler: --device cannot be profiled")
        args.target = args.target or _DEVICE_TARGETS[0]
    if _is_profiled(args) and _is_interpreted(args):
        parser.error(f"the interpreter has no profiler: give --target {' or '.join(TARGETS)}")
    return execute(parser, lambda: _run(parser, args))


def _run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    from ttl_compiler.driver.folder import load_folder
    from ttl_compiler.driver.job import Job

    options = None
    if Path(args.file).is_dir():
        flags = (args.chip, args.cores, args.ub_blocks, args.checks, args.no_grow_rings, args.fast_math)
        if any(flags) or not args.level:
            parser.error("a folder is compiled already: give the options for compiling to ttl-compile")
        target = load_folder(Path(args.file)).target
        if args.device and target not in _DEVICE_TARGETS:
            kinds = " or ".join(_DEVICE_TARGETS)
            parser.error(f"--device runs kernels for {kinds}, and {args.file} was compiled for {target}")
        if args.target not in (None, "interp", target):
            parser.error(f"{args.file} was compiled for {target}, not {args.target}")
        args.target = args.target or target
    elif not _is_interpreted(args):
        options = compile_options(parser, args)
    job = Job(args, parser.error)
    if args.script is not None:
        from ttl_compiler.lang._files import run_script

        gc.set_threshold(50_000, 20, 100)
        return job.run_script(options, partial(run_script, args.file, args.script))
    job.run(options, partial(read_input, parser, args))
    return 0


def _add_profile_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("profiling").add_argument
    add("--profile", action="store_true", help="print busy and stalled time, and the likely bottleneck")
    add("--trace", metavar="T.json", help="gets a trace for Perfetto")
    add("--timeline", metavar="T.svg", help="gets a picture of the lanes")
    add("--clock", choices=("model", "wall"), help="modelled cycles (the default), or this computer's time")
    add(
        "--profile-level",
        type=int,
        choices=(1, 2, 3, 4),
        help="record tasks (1, the default), also their dispatch (2), scheduler phases (3), the launch (4)",
    )
    add("--lossy", action="store_true", help="lose records rather than wait for their collector")


def _is_profiled(args: argparse.Namespace) -> bool:
    return bool(args.profile or args.trace or args.timeline)


def _is_interpreted(args: argparse.Namespace) -> bool:
    return args.target == "interp" or (args.target is None and not Path(args.file).is_dir())
