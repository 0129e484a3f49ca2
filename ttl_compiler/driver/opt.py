"""The work of `ttl-opt`: parse, run passes and print, for each part of a file."""

import argparse
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttl_compiler.diagnostics import Diagnostic, Error, collect_diagnostics
from ttl_compiler.driver.compile import passes_for
from ttl_compiler.driver.expectations import mismatches
from ttl_compiler.driver.files import write_file
from ttl_compiler.ir.launches import Launches, kernels_of
from ttl_compiler.ir.text import clean, make_context, parse, to_text
from ttl_compiler.passes.manager import apply_pass, prepared
from ttl_compiler.registry import TARGETS
from ttl_compiler.target import Options, load_target

SPLIT = "// -----"


def _parts(text: str, split: bool) -> Iterator[str]:
    """The parts of the file, each padded so that its lines keep their numbers."""
    line = 0
    for part in re.split(rf"(?m)^[ \t]*{SPLIT}[ \t]*$", text) if split else [text]:
        yield "\n" * line + part
        line += part.count("\n")


@dataclass
class Optimizer:
    args: argparse.Namespace
    passes: list[ModulePass]
    name: str
    load: Callable[[], ModuleOp] | None = None
    """Gives the module, where the text is not MLIR."""
    problems: list[Diagnostic] = field(default_factory=list[Diagnostic])
    nanoseconds: Counter[str] = field(default_factory=Counter[str])

    def run(self, text: str) -> None:
        """Writes the output, and raises Error if any part has failed."""
        parts = [text] if self.load else _parts(clean(text, self.name), self.args.split_input_file)
        outputs = [self._part(part) for part in parts]
        if self.args.mlir_timing:
            print(self._timing(), file=sys.stderr)
        printed = f"{SPLIT}\n".join(outputs).encode(errors="replace")
        if self.args.output == "-":
            sys.stdout.buffer.write(printed)
        elif not self.problems:
            write_file(self.args.output, printed)
        if self.problems:
            raise Error(*self.problems)

    def _part(self, text: str) -> str:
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

    def _timing(self) -> str:
        total = self.nanoseconds.total()
        rows = [
            f"{t / 1e9:10.4f} ({t / total:6.1%})  {name}"
            for name, t in (*self.nanoseconds.items(), ("Total", total))
        ]
        return "\n".join(["Execution time report, in seconds of wall time", *rows])

    def _process(self, text: str) -> str:
        context = make_context()
        with self._timed("Parser"):
            module = self.load() if self.load else parse(text, self.name, context)
        for step in self._steps(module):
            self._dump(self.args.mlir_print_ir_before_all, f"Before {step.name}", module)
            with self._timed(step.name):
                apply_pass(step, context, module, checked=True)
            self._dump(self.args.mlir_print_ir_after_all, f"After {step.name}", module)
        with self._timed("Output"):
            if self.args.target:
                source = load_target(self.args.target).emitter.source
                kernels = (f"// {name}\n{source(kernel)}" for name, kernel in kernels_of(module).items())
                return "\n".join(kernels) if Launches.of(module) else source(module)
            return self._text(module)

    def _steps(self, module: ModuleOp) -> Iterator[ModulePass]:
        yield from prepared(self.passes, module)
        if self.args.target:
            is_lowered = any(op.dialect_name() in TARGETS.values() for op in module.walk())
            options = Options(self.args.target)
            yield from (
                load_target(options.target).pipeline.finishing(options)
                if is_lowered
                else passes_for(module, options)
            )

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
