"""Measures this compiler and tt-lang 1.1.6 in one run, as Markdown for docs/reference/performance.md."""

import argparse
import compileall
import importlib
import os
import platform
import re
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import compiling
import emitted
import running
import tensor_programs
from measuring import BenchError, Setup, execute

import ttl_compiler


def _profiler(setup: Setup) -> Iterator[str]:
    for name, caption in (
        ("profiler_cost", "What the profiler costs."),
        ("head_line", "The profiler's counters on the cache line of a ring's head, and on their own."),
        ("cold_paths", "The host models, built with and without their marks on cold paths."),
    ):
        yield caption
        yield importlib.import_module(name).measure(setup.repeats)


# The profiler's section comes last because it imports the product, which would count in the others' memory.
SECTIONS: dict[str, tuple[str, Callable[[Setup], Iterable[str]]]] = {
    "emitted": ("Emitted kernels", emitted.report),
    "tensors": ("Tensor programs", tensor_programs.report),
    "running": ("Running", running.report),
    "compiling": ("Compiling", compiling.report),
    "profiler": ("Profiler and cold paths", _profiler),
}


def _machine(repeats: int) -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    compiler = execute(*shlex.split(os.environ.get("CXX", "c++")), "--version").output.splitlines()[0]
    return (
        f"Machine: {model[1] if model else platform.machine()}, {os.cpu_count()} processors, "
        f"{platform.system()}, load {os.getloadavg()[0]:.1f} at the start. "
        f"Python {platform.python_version()}; {compiler}.\n"
        f"Timed figures are the median (least to greatest) of up to {repeats} runs."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)"
    )
    parser.add_argument("--peer", type=shlex.split, default=[], metavar="COMMAND", help="drives tt-lang")
    parser.add_argument(
        "--kernels", type=Path, metavar="DIR", help="has bench/fma.py and so on, for tt-lang's simulator"
    )
    parser.add_argument(
        "--repeats", type=int, default=5, metavar="N", help="runs for a timed figure (default: 5)"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"there is no section '{min(unknown)}': the sections are {', '.join(SECTIONS)}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    # pip does this for tt-lang and xDSL, but not for an editable install.
    compileall.compile_dir(ttl_compiler.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory(prefix="ttl-bench-") as scratch:
        setup = Setup(options.peer, options.kernels, options.repeats, Path(scratch))
        try:
            print(_machine(options.repeats), flush=True)
            for name, (title, report) in SECTIONS.items():
                if name in (options.sections or SECTIONS):
                    print(f"\n### {title}", flush=True)
                    for paragraph in report(setup):
                        print(f"\n{paragraph}", flush=True)
        except BenchError as problem:
            sys.exit(f"error: {problem}")


if __name__ == "__main__":
    main()
