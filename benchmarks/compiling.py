"""How long both compilers take as whole processes, and how much memory they need."""

from collections.abc import Iterator
from pathlib import Path

from large_module import large_module
from measuring import CASES, NO_PEER, Finished, Setup, execute, ours, ratios, spread, table

SMALL = ("sync/reordered_pair", "bench/stream", "math/layer_norm")
EXAMPLES = Path(__file__).parents[1] / "examples"
PYTHON = {
    "swap_pairs": ["32x256"] * 2,
    "matmul": ["128x128"] * 3,
    "layer_norm": ["96x128", "1x128", "96x128"],
}
GROUPS = 300, 3000
MOST_LARGE_REPEATS = 3


def report(setup: Setup) -> Iterator[str]:
    small = {case: CASES / f"{case}.mlir" for case in SMALL}
    large = {f"{groups} groups": setup.scratch / f"large_{groups}.mlir" for groups in GROUPS}
    for groups, file in zip(GROUPS, large.values(), strict=True):
        file.write_text(large_module(groups))
    _alternate(setup, small, 1)  # Reads both compilers from disk, and lets the peer install itself.
    runs = _alternate(setup, small, setup.repeats)
    runs |= _alternate(setup, large, min(setup.repeats, MOST_LARGE_REPEATS))
    names = ["ours", "tt-lang", "ours / tt-lang"] if setup.peer else ["ours"]
    for title, field, unit in (("Time", "seconds", " s"), ("Peak memory", "megabytes", " MB")):
        rows: list[list[str]] = []
        for case, sides in runs.items():
            samples = [[getattr(run, field) for run in side] for side in sides]
            compared = [spread(ratios(*samples), "x")] if setup.peer else []
            rows.append([case, *(spread(side, unit) for side in samples), *compared])
        yield f"{title} from TTL text to tt-metal C++."
        yield table(["Input", *names], rows)
    fewer, more = ([[run.seconds for run in side] for side in runs[name]] for name in large)
    growth = (f"{name} {spread(ratios(a, b), 'x')}" for name, a, b in zip(names, more, fewer, strict=False))
    yield f"Time for {GROUPS[1] // GROUPS[0]} times the ops: {', '.join(growth)}."
    if not setup.peer:
        yield NO_PEER
    yield "Time from Python to tt-metal C++, against that from the same kernel's IR."
    yield table(["Example", "From Python", "From IR", "Python / IR"], (_python(setup, n) for n in PYTHON))


def _python(setup: Setup, name: str) -> list[str]:
    source = [EXAMPLES / f"{name}.py", *(f"--tensor={shape}xbf16" for shape in PYTHON[name])]
    printed, folder = setup.scratch / f"{name}.mlir", setup.scratch / "compiling" / name
    execute(ours("ttl-opt"), *source, "--mlir-print-debuginfo", "-o", printed)
    runs = [
        execute(ours("ttl-compile"), *given, "--target", "ttmetal", "-o", folder).seconds
        for _ in range(setup.repeats)
        for given in (source, [printed])
    ]
    return [
        name,
        spread(runs[::2], " s"),
        spread(runs[1::2], " s"),
        spread(ratios(runs[::2], runs[1::2]), "x"),
    ]


def _alternate(setup: Setup, files: dict[str, Path], repeats: int) -> dict[str, list[list[Finished]]]:
    """For each input, our runs and then the peer's."""
    runs: dict[str, list[list[Finished]]] = {name: [[], []] if setup.peer else [[]] for name in files}
    for _ in range(repeats):
        for name, file in files.items():
            folder = setup.scratch / "compiling" / file.stem
            runs[name][0].append(execute(ours("ttl-compile"), file, "--target", "ttmetal", "-o", folder))
            if setup.peer:
                runs[name][1].append(execute(*setup.peer, "cpp", file)._replace(output=""))
    return runs
