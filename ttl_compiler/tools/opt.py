"""ttl-opt: runs passes and prints IR, with the habits of mlir-opt."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ttl_compiler.diagnostics import InputError
from ttl_compiler.registry import TARGETS
from ttl_compiler.target import Options
from ttl_compiler.tools.command import (
    add_python_options,
    execute,
    is_python,
    make_parser,
    read_input,
    wrong_call,
)

if TYPE_CHECKING:
    from ttl_compiler.passes.manager import Registry


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser(
        "ttl-opt", "Run passes on IR and print it. Each pass is a flag: --NAME or --NAME='a=1 b=2'."
    )
    add = parser.add_argument
    add("file", nargs="?", default="-", help="a .py or an MLIR file; default: standard input")
    add("-o", "--output", default="-", metavar="OUT", help="default: standard output")
    add(
        "-p",
        "--pass-pipeline",
        action="append",
        default=[],
        metavar="PASSES",
        help="a{option=1},b or builtin.module(...)",
    )
    add(
        "-t",
        "--target",
        choices=TARGETS,
        help="print C++; IR that is not lowered yet goes through the whole pipeline",
    )
    add(
        "--load-pass-plugin",
        action="append",
        default=[],
        metavar="FILE.py",
        help="run it, and offer its passes",
    )
    add("--list-passes", action="store_true", help="name each pass and its options")
    add("--split-input-file", action="store_true", help="treat the parts between '// -----' lines separately")
    add("--verify-diagnostics", action="store_true", help="match messages against expected-* comments")
    add("--mlir-print-ir-before-all", action="store_true", help="print the IR to stderr before each pass")
    add("--mlir-print-ir-after-all", action="store_true", help="print the IR to stderr after each pass")
    add("--mlir-timing", action="store_true", help="print the time of each pass to stderr")
    add("--mlir-print-op-generic", action="store_true", help="print ops in their generic form")
    add("--mlir-print-debuginfo", action="store_true", help="print locations")
    add_python_options(parser)
    return execute(parser, lambda: _opt(parser, sys.argv[1:] if argv is None else argv))


def _opt(parser: argparse.ArgumentParser, argv: Sequence[str]) -> int:
    from ttl_compiler.driver.files import read_python, read_source
    from ttl_compiler.driver.opt import Optimizer
    from ttl_compiler.driver.plugins import load_plugin, located_in
    from ttl_compiler.passes.manager import known_passes, parse_passes

    flags = [flag for action in parser._actions for flag in action.option_strings if flag.startswith("--")]  # pyright: ignore[reportPrivateUsage]
    # As with mlir-opt, a long flag may have one dash.
    words = ["-" + word if "-" + word.partition("=")[0] in flags else word for word in argv]
    known, plugin_files = known_passes(), list[str]()
    with wrong_call(parser):
        # Plugins come first, since their passes are flags too.
        early, _ = parser.parse_known_args([word for word in words if not re.match(r"-\w[\w-]+", word)])
        for source in early.load_pass_plugin:
            offered, file = load_plugin(source, known)
            known |= offered
            plugin_files.append(file)
        args = parser.parse_args(list(_as_pipelines(words, known, flags)))
        passes = [step for text in args.pass_pipeline for step in parse_passes(text, known)]
    if args.list_passes:
        print(_pass_list(known))
        return 0
    with located_in(plugin_files):
        if is_python(parser, args):
            options = args.target and Options(args.target)
            Optimizer(args, passes, args.file, lambda: read_input(parser, args, options)[0]).run(
                read_python(args.file)
            )
        else:
            text, name = read_source(args.file)
            Optimizer(args, passes, name).run(text)
    return 0


def _as_pipelines(words: Sequence[str], known: Registry, flags: Sequence[str]) -> Iterator[str]:
    """The arguments with each pass flag as a pipeline of one pass, so that their order is kept."""
    from ttl_compiler.passes.manager import suggestion

    for word in words:
        flag, _, options = word.partition("=")
        if word.startswith("-") and flag.lstrip("-") in known:
            braced = f"{{{options.removeprefix('{').removesuffix('}')}}}" if options else ""
            yield f"--pass-pipeline={flag.lstrip('-')}{braced}"
        elif re.fullmatch(r"--[\w-]+|-\w+-[\w-]+", flag) and flag not in flags:
            names = [*flags, *(f"--{name}" for name in known)]
            raise InputError.at(None, f"unknown pass or option '{flag}'{suggestion(flag, names)}")
        else:
            yield word


def _pass_list(known: Registry) -> str:
    from ttl_compiler.passes.manager import pass_options

    lines: list[str] = []
    for name, load in known.items():
        summary = (load().__doc__ or "").strip().partition("\n")[0]
        options = " ".join(f"{option}=" for option in pass_options(load()))
        lines += [f"--{name}" + (f"='{options}'" if options else ""), f"    {summary}"]
    return "\n".join(lines)
