"""ttl-opt: runs passes and prints IR, with the habits of mlir-opt."""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ttl_compiler.diagnostics import Diagnostic, Error, InputError, collect_diagnostics
from ttl_compiler.driver.expectations import mismatches
from ttl_compiler.driver.files import read_source, write_file
from ttl_compiler.driver.pipeline import Options, finishing
from ttl_compiler.ir.text import clean, parse, to_text
from ttl_compiler.registry import TARGETS
from ttl_compiler.tools.command import execute, make_parser, wrong_call

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.passes import ModulePass

    from ttl_compiler.passes.manager import Registry

_SPLIT = "// -----"


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser(
        "ttl-opt", "Run passes on IR and print it. Each pass is a flag: --NAME or --NAME='a=1 b=2'."
    )
    add = parser.add_argument
    add("file", nargs="?", default="-", help="an MLIR file; default: standard input")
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
    add(
        "--split-input-file", action="store_true", help=f"treat the parts between '{_SPLIT}' lines separately"
    )
    add("--verify-diagnostics", action="store_true", help="match messages against expected-* comments")
    add("--mlir-print-ir-before-all", action="store_true", help="print the IR to stderr before each pass")
    add("--mlir-print-ir-after-all", action="store_true", help="print the IR to stderr after each pass")
    add("--mlir-timing", action="store_true", help="print the time of each pass to stderr")
    add("--mlir-print-op-generic", action="store_true", help="print ops in their generic form")
    add("--mlir-print-debuginfo", action="store_true", help="print locations")
    return execute(parser, lambda: _opt(parser, sys.argv[1:] if argv is None else argv))


def _opt(parser: argparse.ArgumentParser, argv: Sequence[str]) -> int:
    from ttl_compiler.driver.plugins import blamed, load_plugin
    from ttl_compiler.passes.manager import known_passes, parse_passes

    flags = re.findall(r"(?<![\w-])--[a-z-]{4,}", parser.format_help().partition("options:")[2])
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
    text, name = read_source(args.file)
    run = _Run(args, passes, name)
    with blamed(plugin_files):
        outputs = [run.part(part) for part in _parts(clean(text, name), args.split_input_file)]
    if args.mlir_timing:
        print(run.timing(), file=sys.stderr)
    printed = f"{_SPLIT}\n".join(outputs).encode(errors="replace")
    if args.output == "-":
        sys.stdout.buffer.write(printed)
    elif not run.problems:
        write_file(args.output, printed)
    if run.problems:
        raise Error(*run.problems)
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


def _parts(text: str, split: bool) -> Iterator[str]:
    """The parts of the file, each padded so that its lines keep their numbers."""
    line = 0
    for part in re.split(rf"(?m)^[ \t]*{_SPLIT}[ \t]*$", text) if split else [text]:
        yield "\n" * line + part
        line += part.count("\n")


@dataclass
class _Run:
    args: argparse.Namespace
    passes: list[ModulePass]
    name: str
    problems: list[Diagnostic] = field(default_factory=list[Diagnostic])
    nanoseconds: Counter[str] = field(default_factory=Counter[str])

    def part(self, text: str) -> str:
        """The output for one part of the input; empty where it fails."""
        output, errors = "", ()
        with collect_diagnostics() as messages:
            try:
                output = self._process(text)
            except Error as problem:
                errors = problem.diagnostics
        if self.args.verify_diagnostics:
            self.problems += mismatches(text, self.name, [*messages, *errors])
        else:
            self.problems += errors
            for message in messages:
                print(message, file=sys.stderr)
        return output

    def timing(self) -> str:
        total = self.nanoseconds.total()
        rows = [
            f"{t / 1e9:10.4f} ({t / total:6.1%})  {name}"
            for name, t in (*self.nanoseconds.items(), ("Total", total))
        ]
        return "\n".join(["Execution time report, in seconds of wall time", *rows])

    def _process(self, text: str) -> str:
        from ttl_compiler.ir.text import make_context
        from ttl_compiler.passes.manager import apply_pass

        context = make_context()
        with self._timed("Parser"):
            module = parse(text, self.name, context)
        for step in self._steps(module):
            self._dump(self.args.mlir_print_ir_before_all, f"Before {step.name}", module)
            with self._timed(step.name):
                apply_pass(step, context, module, checked=True)
            self._dump(self.args.mlir_print_ir_after_all, f"After {step.name}", module)
        with self._timed("Output"):
            if self.args.target:
                from ttl_compiler.driver.compile import emitter

                return emitter(self.args.target).source(module)
            return self._text(module)

    def _steps(self, module: ModuleOp) -> Iterator[ModulePass]:
        from ttl_compiler.driver.compile import passes_for
        from ttl_compiler.passes.manager import prepared

        yield from prepared(self.passes, module)
        if self.args.target:
            is_lowered = any(op.dialect_name() in ("ttkernel", "ascendc") for op in module.walk())
            options = Options(self.args.target)
            yield from finishing(options) if is_lowered else passes_for(module, options)

    def _text(self, module: ModuleOp) -> str:

        return to_text(
            module, generic=self.args.mlir_print_op_generic, locations=self.args.mlir_print_debuginfo
        )

    def _dump(self, wanted: bool, title: str, module: ModuleOp) -> None:
        if wanted:
            print(f"// -----// IR Dump {title} //----- //\n{self._text(module)}", file=sys.stderr)

    @contextmanager
    def _timed(self, name: str) -> Generator[None]:
        start = time.perf_counter_ns()
        try:
            yield
        finally:
            self.nanoseconds[name] += time.perf_counter_ns() - start
