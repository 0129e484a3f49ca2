"""Times whole processes, and writes what was measured as Markdown."""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

CASES = Path(__file__).parents[1] / "test" / "cases"
NO_PEER = "tt-lang was not measured: give its command with `--peer`."


class BenchError(Exception):
    """A command that the benchmark needs has failed."""


@dataclass(frozen=True)
class Setup:
    peer: Sequence[str]
    """The command that drives tt-lang; empty if there is none."""
    kernels: Path | None
    """The Python sources of the cases, for tt-lang's simulator."""
    repeats: int
    scratch: Path


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    """Peak resident memory."""
    output: str


def execute(*command: object, environment: Mapping[str, str] | None = None) -> Finished:
    """A child's peak memory is at least this process's, so the sections import nothing large."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        try:
            child = subprocess.Popen(
                words, stdout=output, stderr=errors, env={**os.environ, **(environment or {})}
            )
        except OSError as problem:
            raise BenchError(f"cannot run {words[0]}: {problem.strerror}") from None
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise BenchError(f"{' '.join(words)} failed:\n{errors.read()}")
        return Finished(
            seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024), output.read()
        )


def ours(name: str) -> Path:
    """One of this project's commands."""
    return Path(sysconfig.get_path("scripts"), name)


def compile_case(case: str, target: str, folder: Path, *options: object) -> Path:
    execute(ours("ttl-compile"), CASES / f"{case}.mlir", "--target", target, "-o", folder, *options)
    return folder


def spread(samples: Sequence[float], unit: str = "") -> str:
    """The median, then the least and the greatest."""
    middle, low, high = (_digits(pick(samples)) for pick in (statistics.median, min, max))
    return f"{middle}{unit} ({low} to {high})"


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Of samples that were taken in alternation, pair by pair."""
    return [a / b for a, b in zip(above, below, strict=True)]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _digits(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")
