"""The kernels that both compilers emit, on one host model: modelled cycles and exact call counts."""

import json
import re
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from measuring import CASES, NO_PEER, BenchError, Setup, compile_case, execute, ours, table

KERNELS = (
    *("bench/fma", "bench/matmul", "bench/softmax", "bench/stream"),
    *("math/rms_norm", "math/layer_norm", "math/swiglu", "math/matmul_bias_relu", "sync/uneven_grid"),
)
SPANNING = ("bench/thin_linear", "pipes/bench_matmul_multicast")
"""These are left out of the mean."""
F32_KERNELS = ("math/gelu_f32", "faults/angle_to_row_maximum", "faults/tanh_near_zero")
COUNTS = {
    "cb_calls": "Buffer calls",
    "noc_barriers": "Barriers",
    "inits": "Inits",
    "dst_sections": "DST sections",
    "dram_bytes": "DRAM bytes",
}
ADD_LENGTH = 1 << 24
AICORE_LIMITS = {"bench/matmul": 10_923, "bench/stream": 196_608, "bench/softmax": 32_768}
"""The cycles that the cube unit, or else the tensors' bytes, alone would take on the case's cores."""

# host/models/ascendc/src/costs.h, and the clock of the default chip.
CORE_BYTES_A_CYCLE, CHIP_BYTES_A_CYCLE = 32, 1.6e12 / 1.85e9

Stats = dict[str, float]


def stats_of(folder: Path, *options: str) -> Stats:
    file = folder.with_suffix(".json")
    execute(ours("ttl-run"), folder, "--stats", file, *options)
    return json.loads(file.read_text())


def report(setup: Setup) -> Iterator[str]:
    runs = {case: _runs(setup, case) for case in (*KERNELS, *SPANNING)}
    names = list(runs[KERNELS[0]])
    cycles = {case: [run["model_cycles"] for run in found.values()] for case, found in runs.items()}
    gains = {case: [other / row[-1] for other in row[:-1]] for case, row in cycles.items()}
    for case in runs:
        gains[case].append(cycles[case][-1] / _limit(setup.scratch / "emitted" / case / "ours"))
    rows = [[case, *(f"{n:,}" for n in cycles[case]), *(f"{n:.3f}x" for n in gains[case])] for case in runs]
    means = map(statistics.geometric_mean, zip(*(gains[case] for case in KERNELS), strict=True))
    rows.insert(len(KERNELS), ["Geometric mean of these", *[""] * len(names), *(f"{n:.3f}x" for n in means)])
    yield "Modelled cycles on Tensix. Every result matched the interpreter's."
    yield table(["Case", *names, *(f"{name} / ours" for name in names[:-1]), "ours / limit"], rows)
    yield from _cost_of_accuracy(setup, {case: found["ours"] for case, found in runs.items()})
    yield f"Calls executed, summed over cores: {', '.join(names)}."
    yield table(
        ["Case", *COUNTS.values()],
        (
            [case, *(" / ".join(f"{run[key]}" for run in found.values()) for key in COUNTS)]
            for case, found in runs.items()
        ),
    )
    if not setup.peer:
        yield NO_PEER
    yield "Modelled cycles on AICore. Every result matched the interpreter's."
    yield table(
        ["Case", "-O0", "ours", "Limit", "ours / limit"], (_aicore(setup, case) for case in AICORE_LIMITS)
    )
    yield f"AICore add of {ADD_LENGTH:,} elements, against the time that its bytes alone take in the model."
    yield table(
        ["Code", "Modelled cycles", "Memory bound", "Cycles / bound"],
        [["-O0", *_aicore_add(setup, "-O0")], ["ours", *_aicore_add(setup)]],
    )


def _limit(folder: Path) -> int:
    """The profile's roofline."""
    found = re.search(r"The chip needs ([\d,]+) cycles", execute(ours("ttl-run"), folder, "--profile").output)
    if found is None:
        raise BenchError(f"the profile of {folder} has no roofline")
    return int(found[1].replace(",", ""))


def _cost_of_accuracy(setup: Setup, exact: dict[str, Stats]) -> Iterator[str]:
    rows: list[list[str]] = []
    for target, cases in (("ttmetal", (*KERNELS, *F32_KERNELS)), ("ascendc", F32_KERNELS)):
        for case in cases:
            home = setup.scratch / "accuracy" / target / case
            known = exact.get(case) if target == "ttmetal" else None
            slow = (known or stats_of(compile_case(case, target, home / "exact")))["model_cycles"]
            fast = stats_of(compile_case(case, target, home / "fast", "--fast-math"))["model_cycles"]
            rows.append([case, target, f"{slow:,}", f"{fast:,}", f"{slow / fast:.2f}x"])
    yield "The cost of accuracy, in modelled cycles."
    yield table(["Case", "Target", "ours", "`--fast-math`", "ours / `--fast-math`"], rows)


def _runs(setup: Setup, case: str) -> dict[str, Stats]:
    home = setup.scratch / "emitted" / case
    folders = {"tt-lang": _peer_folder(setup, case, home / "peer")} if setup.peer else {}
    folders["-O0"] = compile_case(case, "ttmetal", home / "plain", "-O0")
    folders["ours"] = compile_case(case, "ttmetal", home / "ours")
    return {name: stats_of(folder, "--check") for name, folder in folders.items()}


def _peer_folder(setup: Setup, case: str, folder: Path) -> Path:
    execute(*setup.peer, "cpp", CASES / f"{case}.mlir", "-o", folder)
    if not folder.is_dir():
        raise BenchError(f"the peer's command wrote no folder for {case}")
    shutil.copy(CASES / f"{case}.mlir", folder / "source.mlir")
    return folder


def _aicore(setup: Setup, case: str) -> list[str]:
    folders = (compile_case(case, "ascendc", setup.scratch / "aicore" / case / o, o) for o in ("-O0", "-O1"))
    plain, best = (stats_of(folder, "--check")["model_cycles"] for folder in folders)
    return [case, f"{plain:,}", f"{best:,}", f"{AICORE_LIMITS[case]:,}", f"{best / AICORE_LIMITS[case]:.2f}"]


def _aicore_add(setup: Setup, *options: str) -> list[str]:
    folder = setup.scratch / f"add{len(options)}"
    compile_case("elementwise/add", "ascendc", folder, "--length", ADD_LENGTH, *options)
    program = json.loads((folder / "program.json").read_text())
    moved = ADD_LENGTH * sum(4 if tensor["dtype"] == "f32" else 2 for tensor in program["tensors"])
    bound = moved / min(CORE_BYTES_A_CYCLE * program["tiling"]["blockDim"], CHIP_BYTES_A_CYCLE)
    cycles = stats_of(folder, "--check", "--length", str(ADD_LENGTH))["model_cycles"]
    return [f"{cycles:,}", f"{bound:,.0f}", f"{cycles / bound:.3f}"]
