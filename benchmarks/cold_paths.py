"""The size and speed of the host models with and without the cold attribute and the branch hints."""

import os
import shlex
import statistics
import sys
import tempfile
from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path
from unittest import mock

from measuring import CASES, execute, ratios, spread, table

import ttl_compiler as ttl
from ttl_compiler.host import build
from ttl_compiler.host.cache import Lease
from ttl_compiler.host.toolchain import Compiler

VARIANTS = {
    "neither": ("-DTTL_NO_COLD_CODE", "-DTTL_NO_PREDICT"),
    "cold attribute only": ("-DTTL_NO_PREDICT",),
    "hints only": ("-DTTL_NO_COLD_CODE",),
    "both": (),
}
_RUNS_PER_SAMPLE = 5


def measure(repeats: int) -> str:
    """The first call builds each model four times. bench/stream makes the most calls for its arithmetic."""
    rows: list[list[str]] = []
    for target in ("ttmetal", "ascendc"):
        with tempfile.TemporaryDirectory(prefix="ttl-bench-") as scratch:
            folder = Path(scratch, "kernel")
            ttl.compile(ttl.load(CASES / "bench/stream.mlir"), target, optimize=False).save(folder)
            sizes = {name: _sizes(name, target, Path(scratch)) for name in VARIANTS}
            times = _time(folder, repeats)
        for name, own in times.items():
            against = spread(ratios(own, times["neither"]), "x")
            rows.append([target, name, *(f"{size:,}" for size in sizes[name]), spread(own, " ms"), against])
    heads = ("Model", "Build", "Other text, bytes", "`.text.unlikely`", "Stripped runner")
    return table((*heads, "bench/stream at -O0", "Against neither"), rows)


def _variant(name: str) -> AbstractContextManager[object]:
    return mock.patch.dict(os.environ, CXX=shlex.join([*Compiler.find().command, *VARIANTS[name]]))


def _sizes(name: str, model: str, scratch: Path) -> tuple[int, int, int]:
    """Sections are summed over the objects, because linking merges them."""
    with _variant(name), Lease() as lease, build.build(model, scratch, []) as (runner, _):
        sections = execute("size", "-A", *build.objects(model, lease)).output
        execute("strip", "-o", scratch / "stripped", runner)
    by_coldness: Counter[bool] = Counter()
    for line in sections.splitlines():
        if line.startswith(".text"):
            by_coldness[line.startswith(".text.unlikely")] += int(line.split()[1])
    return by_coldness[False], by_coldness[True], (scratch / "stripped").stat().st_size


def _time(folder: Path, repeats: int) -> dict[str, list[float]]:
    """Milliseconds. A sample is the median of a few runs."""
    runs: dict[str, list[float]] = {name: [] for name in VARIANTS}
    inputs = ttl.run(folder).inputs
    for _ in range(repeats * _RUNS_PER_SAMPLE):
        for name, own in runs.items():
            with _variant(name):
                own.append(1e3 * ttl.run(folder, inputs).stats["run_seconds"])
    starts = range(0, repeats * _RUNS_PER_SAMPLE, _RUNS_PER_SAMPLE)
    return {
        name: [statistics.median(own[i : i + _RUNS_PER_SAMPLE]) for i in starts] for name, own in runs.items()
    }


if __name__ == "__main__":
    print(measure(int(sys.argv[1]) if sys.argv[1:] else 5))
