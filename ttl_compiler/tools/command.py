"""What the three commands share: options, exit statuses, and errors with no traceback."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import re
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ttl_compiler import __version__
from ttl_compiler.diagnostics import Error, InputError
from ttl_compiler.formats import listed
from ttl_compiler.registry import TARGETS
from ttl_compiler.target import Options, load_target
from ttl_compiler.tensors import TensorFlag

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

_DTYPES = ("bf16", "f16", "f32", "bfp8", "bfp4", "i32", "u32", "u16", "u8", "bool", "i8", "i16", "i64")
_PLACES = ("dram", "l1", "height_sharded", "width_sharded", "block_sharded")


def make_parser(name: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=name, description=description, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"{name} {__version__}")
    return parser


def count(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"{text} is negative")
    return int(text)


def tensor_flag(text: str) -> TensorFlag:
    found = re.fullmatch(r"((?:(?:\d{1,18}|\?)x)*)(\w+)(?::(\w+))?", text.strip().lower(), re.ASCII)
    if not found or found[2] not in _DTYPES or found[3] not in (None, *_PLACES):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not SHAPExDTYPE[:PLACE], as in 64x256xbf16: DTYPE is {listed(_DTYPES, 'or')}, "
            f"and PLACE is {listed(_PLACES, 'or')}"
        )
    shape = tuple(None if size == "?" else int(size) for size in found[1].split("x")[:-1])
    return TensorFlag(shape, found[2], found[3] or "dram")


def add_python_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a Python file, which is run").add_argument
    add("--kernel", metavar="NAME", help="an operation, or a PyTorch function; default: the only operation")
    add(
        "--tensor",
        type=tensor_flag,
        action="append",
        default=[],
        metavar="SHAPExDTYPE[:PLACE]",
        help="one for each parameter, such as 64x256xbf16",
    )


def is_python(parser: argparse.ArgumentParser, args: argparse.Namespace) -> bool:
    found = args.file.lower().endswith(".py") and not os.path.isdir(args.file)
    if not found and (args.kernel or (args.tensor and os.path.isdir(args.file))):
        parser.error(f"--kernel and --tensor are for a Python file, and {args.file} does not end in .py")
    return found


def read_input(
    parser: argparse.ArgumentParser, args: argparse.Namespace, options: Options | None
) -> tuple[ModuleOp, str]:
    """The module of an MLIR or a Python file, and its text."""
    if is_python(parser, args):
        from ttl_compiler.lang._files import load_kernel

        return load_kernel(args.file, args.kernel, args.tensor, options)
    from ttl_compiler.driver.files import read_module

    module, text = read_module(args.file)
    if args.tensor:
        from ttl_compiler.driver.shapes import apply_flags

        apply_flags(module, args.tensor)
    return module, text


def add_compile_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("compiling").add_argument
    defaults = ", or ".join(load_target(name).chips[0].name for name in TARGETS)
    add("--chip", metavar="NAME", help=f"default: {defaults}")
    add("--cores", type=int, metavar="C", help="cores for a tensor program; default: all of the chip's")
    add("--ub-blocks", type=int, metavar="U", help="32-byte blocks in one tile of an elementwise function")
    add(
        "--length",
        type=count,
        metavar="N",
        help="elements in each tensor of an elementwise function; else the open size to tune for",
    )
    add("--checks", action="store_true", help="check at run time what cannot be proved at compile time")
    add("--no-grow-rings", action="store_true", help="keep every block_count as it is written")
    add("--fast-math", action="store_true", help="trade the last bits of accuracy for speed")
    add("-O", type=int, choices=(0, 1), default=1, dest="level", help="-O0 turns the optimisations off")


def compile_options(parser: argparse.ArgumentParser, args: argparse.Namespace) -> Options:
    from ttl_compiler.driver.compile import check_options

    options = Options(
        args.target,
        args.chip,
        args.cores,
        args.ub_blocks,
        args.length,
        args.checks,
        args.level > 0,
        not args.no_grow_rings,
        args.fast_math,
    )
    with wrong_call(parser):
        check_options(options)
    return options


@contextmanager
def wrong_call(parser: argparse.ArgumentParser) -> Generator[None]:
    """An InputError in the block is a fault of the call, and exits with status 2."""
    try:
        yield
    except InputError as problem:
        parser.exit(2, f"{parser.prog}: {problem}\n")


def prepare_process() -> None:
    """Settings that suit a command, and that the library must not force on its caller."""
    # Nearly every object that a compile makes lives to its end, so collections find nothing.
    gc.set_threshold(5_000_000, 20, 100)
    atexit.register(gc.freeze)
    from ttl_compiler._xdsl.speedups import speed_up_xdsl

    speed_up_xdsl()


def execute(parser: argparse.ArgumentParser, work: Callable[[], int]) -> int:
    """Runs a command's work, and gives its exit status."""
    try:
        prepare_process()
        from ttl_compiler.passes.manager import deep_recursion

        with deep_recursion():
            status = work()
        sys.stdout.flush()
        return status
    except Error as problem:
        for message in problem.diagnostics:
            print(message if message.position else f"{parser.prog}: {message}", file=sys.stderr)
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted", file=sys.stderr)
        return 130
    except OSError as problem:
        if not isinstance(problem, BrokenPipeError):
            what = problem.filename or "cannot write the output"
            print(f"{parser.prog}: error: {what}: {problem.strerror}", file=sys.stderr)
        # What is still in stdout's buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError:
        print(f"{parser.prog}: error: out of memory", file=sys.stderr)
    except Exception as problem:
        if os.environ.get("TTL_TRACEBACK"):
            raise
        print(
            f"{parser.prog}: error: internal error: {type(problem).__name__}: {str(problem)[:300]}\n"
            "note: this is a bug; set TTL_TRACEBACK=1 to see where it is",
            file=sys.stderr,
        )
    return 1
