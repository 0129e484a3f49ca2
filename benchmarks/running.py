"""How long kernels take to run on the host model and on tt-lang's simulator, and to build."""

import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from emitted import stats_of
from measuring import NO_PEER, BenchError, Setup, compile_case, execute, ours, ratios, spread, table

KERNELS = ("bench/fma", "bench/matmul", "bench/softmax", "bench/stream")
BUILT = "math/layer_norm"


def report(setup: Setup) -> Iterator[str]:
    folders = [compile_case(case, "ttmetal", setup.scratch / "running" / case) for case in KERNELS]
    mine: list[list[float]] = []
    theirs: list[list[float]] = []
    for _ in range(setup.repeats):
        mine.append([1000 * stats_of(folder)["run_seconds"] for folder in folders])
        if setup.peer and setup.kernels:
            theirs.append([1000 * seconds for seconds in _simulate(setup, setup.kernels)])
    header = ["Case", "Host model"]
    rows = [[case, spread(times, " ms")] for case, *times in zip(KERNELS, *mine, strict=True)]
    if theirs:
        header += ["tt-lang's simulator", "Simulator / model"]
        gains = list(map(ratios, theirs, mine))
        for number, row in enumerate(rows):
            row += [spread([run[number] for run in theirs], " ms"), spread([g[number] for g in gains], "x")]
        rows.append(["Geometric mean", "", "", spread(list(map(statistics.geometric_mean, gains)), "x")])
    yield "Time in the kernels alone (`run_seconds`)."
    yield table(header, rows)
    if not theirs:
        yield "tt-lang's simulator was not measured: give `--kernels`." if setup.peer else NO_PEER
    yield f"The whole `ttl-run` process on the compiled folder of {BUILT}, with a cache of its own."
    yield table(
        ["Target", "First use", "New kernel", "Unchanged kernel", "New less unchanged"],
        (_builds(setup, target) for target in ("ttmetal", "ascendc")),
    )


def _simulate(setup: Setup, kernels: Path) -> list[float]:
    """Each case runs twice and the faster counts, so that the simulator's warming up does not."""
    output = execute(
        *setup.peer, "sim", *(kernels / f"{case}.py" for case in KERNELS for _ in range(2))
    ).output
    times = [float(seconds) for seconds in re.findall(r"matches, ([\d.]+) s", output)]
    if len(times) != 2 * len(KERNELS):
        raise BenchError(f"tt-lang's simulator did not match every reference:\n{output}")
    return list(map(min, times[::2], times[1::2]))


def _builds(setup: Setup, target: str) -> list[str]:
    folder = compile_case(BUILT, target, setup.scratch / f"built_{target}")
    environment = {"TTL_CACHE_DIR": str(setup.scratch / f"cache_{target}")}

    def run() -> float:
        return execute(ours("ttl-run"), folder, environment=environment).seconds

    first = run()
    new: list[float] = []
    unchanged: list[float] = []
    for number in range(setup.repeats):
        for source in folder.glob("*.cpp"):
            source.write_text(f"{source.read_text()}// Edit {number}.\n")
        new.append(run())
        unchanged.append(run())
    built = [a - b for a, b in zip(new, unchanged, strict=True)]
    return [target, f"{first:.1f} s", *(spread(times, " s") for times in (new, unchanged, built))]
