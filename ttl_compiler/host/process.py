"""Runs a model's runner as a process of its own, so that a kernel can neither crash nor hold up Python."""

import json
import mmap
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from ttl_compiler.arrays import Array
from ttl_compiler.diagnostics import Diagnostic, Position, RunError, diagnostic, warn
from ttl_compiler.host.progress import Progress
from ttl_compiler.host.recording import Profiling, Recording, Usage
from ttl_compiler.host.toolchain import worker_count

_ALIGNMENT = 4096


def launch(
    runner: Path,
    arguments: Iterable[str | int | Path],
    regions: Iterable[Iterable[Array]],
    folder: Path,
    profiling: Profiling | None,
) -> tuple[list[Array], dict[str, int | float], Recording | None]:
    """The bytes of each region as the run left them, its statistics, and what the profiler recorded.

    `arguments` and `regions` arrive as `ttl::Launch`. A region is given in parts, so that only the shared
    memory holds all of it. Messages are placed at the files of `folder`.
    """
    layout: list[tuple[int, int]] = []
    size = 0
    try:
        with _shared_file() as file, _shared_file() if profiling else nullcontext() as records:
            for region in regions:
                file.seek(size)
                length = sum(file.write(np.ravel(part).view(np.uint8).data) for part in region)
                layout.append((size, length))
                size += (length // _ALIGNMENT + 1) * _ALIGNMENT
            file.truncate(size := size + _ALIGNMENT)
            file.flush()
            profiler = [*profiling.arguments(), records.fileno()] if profiling and records else [0]
            head = [worker_count(), *profiler, file.fileno(), size, len(layout), *chain(*layout)]
            shared = [each.fileno() for each in (file, records) if each]
            stats, usage = _supervise(runner, [*head, *arguments], shared, folder)
            recording = Recording.read(records, profiling, usage) if profiling and records else None
            memory = mmap.mmap(file.fileno(), size)
    except OSError as problem:
        raise RunError.at(None, f"cannot run the host model: {problem.strerror}") from None
    return [np.frombuffer(memory, np.uint8, length, at) for at, length in layout], stats, recording


def _shared_file() -> IO[bytes]:
    # A Python that was built for an old glibc, as conda's is, lacks this on Linux too.
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return open(os.memfd_create("ttl-run"), "w+b")
    return tempfile.TemporaryFile()


def _supervise(
    runner: Path, arguments: Sequence[object], shared: Sequence[int], folder: Path
) -> tuple[dict[str, int | float], Usage]:
    report = _Report(folder)
    reading, writing = os.pipe()
    with open(reading, encoding="utf-8", errors="replace") as lines, Progress("running") as progress:
        try:
            command = [runner, str(writing), *map(str, arguments)]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=(writing, *shared))
        finally:
            os.close(writing)
        with process:
            try:
                for line in lines:
                    report.read(line, progress)
                process.wait()
            finally:
                process.kill()
                process.wait()  # After an interrupt, Popen itself waits only for a moment.
    return report.conclude(process.returncode), report.usage


@dataclass
class _Report:
    """What the runner has said, in the lines that models/common/src/report.cpp writes."""

    folder: Path
    messages: list[Diagnostic] = field(default_factory=list[Diagnostic])
    stats: dict[str, int | float] | None = None
    usage: Usage = field(default_factory=Usage)
    crashed: tuple[str, str] = ("", "")
    """The core and the kernel."""

    def read(self, line: str, progress: Progress) -> None:
        if line.startswith("crash\t"):
            core, _, kernel = line.removeprefix("crash\t").rstrip("\n").partition("\t")
            self.crashed = (core, kernel)
        elif line.startswith("[") and line.endswith("]\n"):
            kind, *fields = json.loads(line)
            if kind == "progress":
                progress.text = "running, {} of {} {}".format(*fields)
            elif kind == "print":
                sys.stdout.write(bytes.fromhex(fields[0]).decode(errors="replace"))
            elif kind == "usage":
                self.usage = Usage.of(*fields)
            elif kind == "done":
                self.stats = fields[0]
            else:
                file, number, text = fields
                self.messages.append(diagnostic(kind, self._place(file, number), text))

    def conclude(self, status: int) -> dict[str, int | float]:
        for i, message in enumerate(self.messages):
            if message.severity == "error":
                raise RunError.at(message.position, message.message, *self.messages[i + 1 :])
            warn(message.position, message.message)
        if status == 0 and self.stats is not None:
            return self.stats
        if status == -signal.SIGINT:
            raise KeyboardInterrupt
        if status >= 0:
            raise RunError.at(
                None, f"a kernel ended the process with status {status} before the run was over"
            )
        core, kernel = self.crashed
        subject = f"{kernel or 'a kernel'} on {core}" if core else "the run"
        raise RunError.at(self._place(kernel, 1), f"{subject} crashed: {signal.strsignal(-status)}")

    def _place(self, file: str, line: int) -> Position | None:
        return Position(str(self.folder / file), max(line, 1)) if file else None
