"""ttl-run: runs a module or a compiled folder, on this computer or on a Tenstorrent device."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ttl_compiler.diagnostics import InputError, whole_file
from ttl_compiler.driver.files import compiled_files, read_source, write_file
from ttl_compiler.driver.overwrites import find_clash
from ttl_compiler.ir.text import parse
from ttl_compiler.registry import TARGETS
from ttl_compiler.tools.command import add_compile_options, compile_options, execute, make_parser

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ttl_compiler.driver.run import Inputs, Result
    from ttl_compiler.host.recording import Profiling
    from ttl_compiler.targets.ttmetal.device import Device


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser(
        "ttl-run",
        "Run a kernel: in the interpreter, or its C++ on a host model of the target or on a device.",
    )
    parser.add_argument(
        "file", help="an MLIR file, - for standard input, or a compiled folder (its C++ is run)"
    )
    parser.add_argument("--target", choices=("interp", *TARGETS), help="default: interp, or the folder's own")
    parser.add_argument(
        "--device",
        action="store_true",
        help="run for ttmetal through ttnn, on a card or on $TT_METAL_SIMULATOR",
    )
    parser.add_argument("--inputs", metavar="IN.npz", help="arrays arg0, arg1, ...; default: seeded noise")
    parser.add_argument("-o", "--output", metavar="OUT.npz", help="gets every tensor that the kernel writes")
    parser.add_argument("--check", action="store_true", help="compare the result with the interpreter's")
    parser.add_argument("--stats", metavar="S.json", help="gets run time, call counts and modelled cycles")
    _add_profile_options(parser)
    add_compile_options(parser)
    args = parser.parse_args(argv)
    if not _is_profiled(args) and (args.clock or args.profile_level or args.lossy):
        parser.error("--clock, --profile-level and --lossy need --profile, --trace or --timeline")
    if args.device:
        if args.target not in (None, "ttmetal"):
            parser.error(f"--device runs kernels for ttmetal, not for {args.target}")
        if _is_profiled(args):
            parser.error("only the host models have a profiler: --device cannot be profiled")
        args.target = "ttmetal"
    if _is_profiled(args) and _is_interpreted(args):
        parser.error(f"the interpreter has no profiler: give --target {' or '.join(TARGETS)}")
    return execute(parser, lambda: _run(parser, args))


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


def _profiling(args: argparse.Namespace) -> Profiling | None:
    from ttl_compiler.host.recording import Profiling

    return (
        Profiling(args.profile_level or 1, args.clock == "wall", args.lossy) if _is_profiled(args) else None
    )


def _run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    from ttl_compiler.driver import npz
    from ttl_compiler.driver import run as running

    _refuse_overwrites(parser, args)
    given = npz.read_arrays(args.inputs) if args.inputs else None
    inputs = running.Inputs(given, whole_file(args.inputs or args.file), args.length)
    result = (_run_folder if Path(args.file).is_dir() else _run_module)(parser, args, inputs)
    if args.output:
        # A file of nothing but tensors that are updated in place may take its own next state.
        lost = sorted((given or {}).keys() - result.outputs.keys())
        if lost and (clash := find_clash({"-o": args.output}, {args.inputs: "the inputs"})):
            parser.error(f"{clash}, and lose {', '.join(lost)}")
        npz.write_arrays(args.output, result.outputs)
    if args.stats:
        write_file(args.stats, (json.dumps(result.stats, indent=1) + "\n").encode())
    if profile := result.profile:
        if args.trace:
            write_file(args.trace, profile.trace().encode())
        if args.timeline:
            write_file(args.timeline, profile.timeline().encode())
        if args.profile:
            print(profile.report(), end="")
    elif not (args.output or args.stats or args.check):
        for key, array in result.outputs.items():
            first = " ".join(f"{value:.4g}" for value in array.flat[:4])
            print(f"{key}: {'x'.join(map(str, array.shape))}: {first}{' ...' * (array.size > 4)}")
    return 0


def _refuse_overwrites(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    folder = Path(args.file)
    kernel = {args.file: "the kernel"}
    kernel |= {str(folder / name): f"the folder's {name}" for name in compiled_files(folder)}
    reports = {"--stats": args.stats, "--trace": args.trace, "--timeline": args.timeline}
    inputs = {args.inputs: "the inputs"} if args.inputs else {}
    if clash := find_clash({"-o": args.output} | reports, kernel) or find_clash(reports, inputs):
        parser.error(clash)


def _device(args: argparse.Namespace) -> AbstractContextManager[Device | None]:
    if not args.device:
        return nullcontext()
    from ttl_compiler.targets.ttmetal.device import open_device

    return open_device()


def _run_module(parser: argparse.ArgumentParser, args: argparse.Namespace, inputs: Inputs) -> Result:
    from ttl_compiler.driver import run as running
    from ttl_compiler.driver.compile import compile_in_place
    from ttl_compiler.targets.ttmetal.chips import chip_of_architecture
    from ttl_compiler.targets.ttmetal.limits import TARGET_ARCH

    if args.target in (None, "interp"):
        result = running.interpret(_parse(args.file)[0], inputs)
        if args.check:
            print("ran in the interpreter, which is the reference: give --target to check compiled code")
        return result
    options = compile_options(parser, args)
    module, text = _parse(args.file)
    with _device(args) as device:
        if device and not options.chip and TARGET_ARCH not in module.attributes:
            chip = chip_of_architecture(device.architecture)
            options = replace(options, chip=chip and chip.name)
        compiled = compile_in_place(module.clone() if args.check else module, text, options)
        result = running.run_compiled(compiled, inputs, _profiling(args), device)
    if args.check:
        print(*running.compare(module, result, options.target, fast_math=options.fast_math), sep="\n")
    return result


def _run_folder(parser: argparse.ArgumentParser, args: argparse.Namespace, inputs: Inputs) -> Result:
    from ttl_compiler.driver import run as running
    from ttl_compiler.driver.compile import SOURCE_FILE

    folder = Path(args.file)
    flags = (args.chip, args.cores, args.ub_blocks, args.checks, args.no_grow_rings, args.fast_math)
    if any(flags) or not args.level:
        parser.error("a folder is compiled already: give the options for compiling to ttl-compile")
    target = running.load_folder(folder).target
    if args.device and target != "ttmetal":
        parser.error(f"--device runs kernels for ttmetal, and {folder} was compiled for {target}")
    if args.target not in (None, "interp", target):
        parser.error(f"{folder} was compiled for {target}, not {args.target}")
    if not args.check and args.target != "interp":
        with _device(args) as device:
            return running.run_folder(folder, inputs, _profiling(args), device)
    if not (folder / SOURCE_FILE).is_file():
        raise InputError.at(
            whole_file(folder), f"the folder has no {SOURCE_FILE}, so there is nothing to interpret"
        )
    module, _ = _parse(str(folder / SOURCE_FILE))
    if args.target == "interp":
        return running.interpret(module, inputs)
    with _device(args) as device:
        result = running.run_folder(folder, inputs, _profiling(args), device)
    print(*running.compare(module, result, target, fast_math=running.has_fast_math(folder)), sep="\n")
    return result


def _parse(path: str) -> tuple[ModuleOp, str]:
    from ttl_compiler.ir.text import make_context

    text, name = read_source(path)
    return parse(text, name, make_context()), text
