"""What it costs that a pool's counters share a cache line with the head that its core reads."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from measuring import execute, ratios, spread, table

from ttl_compiler.host import MODELS
from ttl_compiler.host.toolchain import COMPILE_FLAGS, Compiler

_THREADS = {"1": "one thread, as in the runner", "2": "a thread each, as on a chip"}
_TASKS = {"0": "empty", "1": "multiply-add of a tile"}


def measure(repeats: int) -> str:
    root, source = MODELS / "common", Path(__file__).with_suffix(".cpp")
    flags = (*COMPILE_FLAGS, "-O3", "-pthread", f"-I{root / 'include'}", f"-I{root}")
    with tempfile.TemporaryDirectory(prefix="ttl-bench-") as scratch:
        execute(*Compiler.find().command, *flags, source, "-o", program := Path(scratch, "head_line"))
        lines = execute(program, repeats).output.splitlines()
    samples: defaultdict[tuple[str, str], list[list[float]]] = defaultdict(list)
    for threads, task, *times in map(str.split, lines):
        samples[_THREADS[threads], _TASKS[task]].append([*map(float, times)])
    rows: list[list[str]] = []
    for case, pairs in samples.items():
        shared, apart = zip(*pairs, strict=True)
        rows.append([*case, spread(shared, " ns"), spread(apart, " ns"), spread(ratios(shared, apart), "x")])
    heads = ("Scheduler and core", "Task", "Counters on the head's line", "On their own", "Ratio")
    return table(heads, rows)


if __name__ == "__main__":
    print(measure(int(sys.argv[1]) if sys.argv[1:] else 5))
