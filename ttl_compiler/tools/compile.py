"""ttl-compile: the whole pipeline, from a Python or an MLIR file to a folder of kernels."""

import argparse
from collections.abc import Sequence

from ttl_compiler.registry import TARGETS
from ttl_compiler.tools.command import (
    add_compile_options,
    add_python_options,
    compile_options,
    execute,
    make_parser,
    read_input,
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser(
        "ttl-compile", "Compile a tt-lang kernel, TTL IR or an elementwise MLIR function to kernel code."
    )
    parser.add_argument("file", help="a .py or an MLIR file, or - for standard input")
    parser.add_argument("--target", required=True, choices=TARGETS)
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder to write")
    add_python_options(parser)
    add_compile_options(parser)
    args = parser.parse_args(argv)
    if not args.output:
        parser.error("the name of the folder is empty")
    return execute(parser, lambda: _compile(parser, args))


def _compile(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    from ttl_compiler.driver.compile import compile_in_place

    options = compile_options(parser, args)
    compiled = compile_in_place(*read_input(parser, args, options), options)
    compiled.save(args.output)
    if compiled.summary:
        print(compiled.summary.rstrip("\n"))
    return 0
