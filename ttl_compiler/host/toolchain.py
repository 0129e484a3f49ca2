"""Finds this computer's C++ compiler, and calls it."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from ttl_compiler.diagnostics import Position, RunError, note

_MESSAGE = re.compile(r"^(?:\./)?(.+?):(\d+):(?:(\d+):)? +(?:(?:fatal )?error: )?(.*)$", re.MULTILINE)
_SHOWN_LINES = 30

# No contraction into fused multiply-adds: results must not depend on the processor.
COMPILE_FLAGS = (
    *("-std=c++17", "-fPIC", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
    *("-fno-strict-aliasing", "-ftls-model=initial-exec"),
    *(["-march=native"] if platform.machine() in ("x86_64", "amd64") else []),
)
# A kernel's library finds the model's functions in the runner that loads it.
RUNNER_FLAGS = ("-pthread", "-rdynamic", "-ldl")
LIBRARY_FLAGS = (
    ("-bundle", "-undefined", "dynamic_lookup") if sys.platform == "darwin" else ("-shared", "-nodefaultlibs")
)
"""A kernel finds the standard libraries in the runner, which saves a quarter of the time of its build."""


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    identity: str
    """Changes with the compiler, and with the processor that it builds for."""

    @classmethod
    def find(cls) -> Self:
        """`$CXX` if it is set, else g++ or clang++."""
        try:
            chosen = shlex.split(os.environ.get("CXX", ""))
        except ValueError:
            chosen = [os.environ["CXX"]]
        for name, *flags in [chosen] if chosen else [["g++"], ["clang++"]]:
            if path := shutil.which(name):
                status = os.stat(path)
                identity = (os.path.realpath(path), flags, status.st_size, status.st_mtime_ns, _processor())
                return cls((os.path.abspath(path), *flags), repr(identity))
        missing = (
            f"CXX names '{chosen[0]}', which was not found" if chosen else "neither g++ nor clang++ was found"
        )
        raise RunError.at(
            None, f"running emitted code needs a C++ compiler, and {missing}; --target interp needs none"
        )

    def call(self, arguments: Sequence[str | Path], scratch: Path, subject: str, origin: Path) -> None:
        """Run in `scratch`, on copies of files from `origin`. A failure is placed at the original."""
        try:
            done = subprocess.run(
                [*self.command, *arguments],
                cwd=scratch,
                env={**os.environ, "LC_ALL": "C", "TMPDIR": str(scratch)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
            )
        except OSError as problem:
            raise RunError.at(None, f"cannot start {self.command[0]}: {problem.strerror}") from None
        if done.returncode == 0:
            return
        found = list(_MESSAGE.finditer(done.stderr))
        errors = [match for match in found if "error: " in match[0]]
        # An error inside a template of the model is placed at the kernel's line that asked for it.
        own = (m for m in errors[:1] + found if not os.path.isabs(m[1]) and os.path.isfile(origin / m[1]))
        place = next((Position(str(origin / m[1]), int(m[2]), int(m[3] or 1)) for m in own), None)
        reason = errors[0][4] if errors else f"the compiler ended with status {done.returncode}"
        output = "\n".join(done.stderr.splitlines()[:_SHOWN_LINES])
        notes = [note(None, f"{Path(self.command[0]).name} said:\n{output}")] if output else []
        raise RunError.at(place, f"{subject} does not build: {reason}", *notes)


def worker_count() -> int:
    """How many processors this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@cache
def _processor() -> str:
    """The instruction sets, where the system lists them: a home folder may be shared between machines."""
    try:
        with open("/proc/cpuinfo") as lines:
            return next(
                (line for line in lines if line.startswith(("flags", "Features"))), platform.machine()
            )
    except OSError:
        return f"{platform.machine()} {platform.node()}"
