"""What the profiler adds to a run of bench/fma, and what it allocates when it is off and on."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from measuring import CASES, execute, ratios, spread, table

import ttl_compiler as ttl
from ttl_compiler.driver.run import Inputs, run_folder
from ttl_compiler.host.recording import Profiling
from ttl_compiler.host.toolchain import Compiler

VARIANTS = {
    "off": None,
    "off again (the noise)": None,
    "on": Profiling(),
    "level 4": Profiling(level=4),
    "wall clock": Profiling(wall_clock=True),
}
_RUNS_PER_SAMPLE = 5


def measure(repeats: int) -> str:
    rows: list[list[str]] = []
    with tempfile.TemporaryDirectory(prefix="ttl-bench-") as scratch:
        counter = build_counter(Path(scratch)) if sys.platform == "linux" else None
        for target in ("ttmetal", "ascendc"):
            with ttl.collect_diagnostics():
                ttl.compile(ttl.load(CASES / "bench/fma.mlir"), target).save(folder := Path(scratch, target))
            kernels, calls = _time(folder, repeats)
            for name, profiling in VARIANTS.items():
                cells = (spread(kernels[name], " ms"), spread(ratios(kernels[name], kernels["off"]), "x"))
                allocated = allocations(counter, folder, profiling) if counter else "not counted"
                rows.append([target, name, *cells, spread(calls[name], " ms"), str(allocated)])
    heads = ("bench/fma", "Profiler", "`run_seconds`", "Against off", "Whole call", "Its allocations")
    return table(heads, rows)


def _time(folder: Path, repeats: int) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """Milliseconds in the runner, and in the whole call. A sample is the median of a few runs."""
    inputs = Inputs(run_folder(folder, Inputs()).inputs)
    kernels: dict[str, list[float]] = {name: [] for name in VARIANTS}
    calls: dict[str, list[float]] = {name: [] for name in VARIANTS}
    for _ in range(repeats * _RUNS_PER_SAMPLE):
        for name, profiling in VARIANTS.items():
            start = time.perf_counter()
            kernels[name].append(1e3 * run_folder(folder, inputs, profiling).stats["run_seconds"])
            calls[name].append(1e3 * (time.perf_counter() - start))
    for runs in (*kernels.values(), *calls.values()):
        runs[:] = [
            statistics.median(runs[i : i + _RUNS_PER_SAMPLE]) for i in range(0, len(runs), _RUNS_PER_SAMPLE)
        ]
    return kernels, calls


def build_counter(scratch: Path) -> Path:
    """A library that counts the profiler's allocations from outside. It needs glibc."""
    source, library = Path(__file__).with_name("count_allocations.cpp"), scratch / "counter.so"
    execute(*Compiler.find().command, "-O1", "-shared", "-fPIC", source, "-ldl", "-o", library)
    return library


def allocations(counter: Path, folder: Path, profiling: Profiling | None) -> int:
    """How often the profiler's code asks for memory in one run of a folder that has been built."""
    (log := counter.with_name("allocations")).write_bytes(b"")
    with mock.patch.dict(os.environ, LD_PRELOAD=str(counter), TTL_ALLOCATION_LOG=str(log)):
        run_folder(folder, Inputs(), profiling)
    return log.stat().st_size


if __name__ == "__main__":
    print(measure(int(sys.argv[1]) if sys.argv[1:] else 5))
