"""ttl-run: runs a module or a compiled folder on this computer."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ttl_compiler.diagnostics import InputError
from ttl_compiler.passes.pipelines import TARGETS
from ttl_compiler.tools.command import add_compile_options, compile_options, execute, make_parser
from ttl_compiler.tools.files import read_source, whole_file, write_file

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ttl_compiler.tools.running import Inputs, Result


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser(
        "ttl-run",
        "Run a kernel on this computer: in the interpreter, or its C++ on a host model of the target.",
    )
    parser.add_argument(
        "file", help="an MLIR file, - for standard input, or a compiled folder (its C++ is run)"
    )
    parser.add_argument("--target", choices=("interp", *TARGETS), help="default: interp, or the folder's own")
    parser.add_argument("--inputs", metavar="IN.npz", help="arrays arg0, arg1, ...; default: seeded noise")
    parser.add_argument("-o", "--output", metavar="OUT.npz", help="gets every tensor that the kernel writes")
    parser.add_argument("--check", action="store_true", help="compare the result with the interpreter's")
    parser.add_argument("--stats", metavar="S.json", help="gets run time, call counts and modelled cycles")
    add_compile_options(parser)
    args = parser.parse_args(argv)
    return execute(parser, lambda: _run(parser, args))


def _run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    from ttl_compiler.tools import npz, running

    given = npz.read_arrays(args.inputs) if args.inputs else None
    inputs = running.Inputs(given, whole_file(args.inputs or args.file), args.length)
    result = (_run_folder if Path(args.file).is_dir() else _run_module)(parser, args, inputs)
    if args.output:
        npz.write_arrays(args.output, result.outputs)
    if args.stats:
        write_file(args.stats, (json.dumps(result.stats, indent=1) + "\n").encode())
    if not (args.output or args.stats or args.check):
        for key, array in result.outputs.items():
            first = " ".join(f"{value:.4g}" for value in array.flat[:4])
            print(f"{key}: {'x'.join(map(str, array.shape))}: {first}{' ...' * (array.size > 4)}")
    return 0


def _run_module(parser: argparse.ArgumentParser, args: argparse.Namespace, inputs: Inputs) -> Result:
    from ttl_compiler.tools import running
    from ttl_compiler.tools.compiling import compile_in_place

    if args.target in (None, "interp"):
        result = running.interpret(_parse(args.file)[0], inputs)
        if args.check:
            print("ran in the interpreter, which is the reference: give --target to check compiled code")
        return result
    options = compile_options(parser, args)
    module, text = _parse(args.file)
    result = running.run_compiled(
        compile_in_place(module.clone() if args.check else module, text, options), inputs
    )
    if args.check:
        print(*running.compare(module, result), sep="\n")
    return result


def _run_folder(parser: argparse.ArgumentParser, args: argparse.Namespace, inputs: Inputs) -> Result:
    from ttl_compiler import host
    from ttl_compiler.tools import running
    from ttl_compiler.tools.compiling import SOURCE_FILE

    folder = Path(args.file)
    if args.chip or args.cores or args.ub_blocks or args.checks or args.no_grow_rings or not args.level:
        parser.error("a folder is compiled already: give the options for compiling to ttl-compile")
    target = host.load(folder).target
    if args.target not in (None, "interp", target):
        parser.error(f"{folder} was compiled for {target}, not {args.target}")
    if not args.check and args.target != "interp":
        return running.run_folder(folder, inputs)
    if not (folder / SOURCE_FILE).is_file():
        raise InputError.at(
            whole_file(folder), f"the folder has no {SOURCE_FILE}, so there is nothing to interpret"
        )
    module, _ = _parse(str(folder / SOURCE_FILE))
    if args.target == "interp":
        return running.interpret(module, inputs)
    result = running.run_folder(folder, inputs)
    print(*running.compare(module, result), sep="\n")
    return result


def _parse(path: str) -> tuple[ModuleOp, str]:
    from ttl_compiler.tools.parsing import make_context, parse

    text, name = read_source(path)
    return parse(text, name, make_context()), text
