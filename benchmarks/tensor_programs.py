"""Tensor programs on both targets, against the limit that the chip's memory or matrix unit sets."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from emitted import CHIP_BYTES_A_CYCLE, stats_of
from measuring import Setup, execute, ours, spread, table

CASES = {
    "matmul": (2 * 3 * 1024**2, 1024**3),
    "linear_gelu": (2 * (3 * 1024**2 + 1024), 1024**3),
    "rms_norm": (2 * (2 * 4096**2 + 4096), 0),
    "softmax": (2 * 2 * 4096 * 2048, 0),
    "attention": (2 * 4 * 8 * 512 * 64, 2 * 8 * 512**2 * 64),
}
"""The bytes of all tensors, and the multiply-adds."""
CHIPS = {
    "ttmetal": ("Wormhole", 288, 64 * 32**3 / 48),
    "ascendc": ("Ascend910B1", CHIP_BYTES_A_CYCLE, 24 * 16**3),
}
"""The bytes and the multiply-adds in a cycle, from each model's costs.h. Wormhole multiplies at HiFi3."""


def report(setup: Setup) -> Iterator[str]:
    for target, (chip, *rates) in CHIPS.items():
        rows, ratios = list[list[object]](), list[float]()
        for name, work in CASES.items():
            folder, file = (
                setup.scratch / "tensor" / target / name,
                Path(__file__).parent / "tensor" / f"{name}.mlir",
            )
            command = ours("ttl-compile"), file, "--target", target, "-o", folder
            seconds = [execute(*command).seconds for _ in range(setup.repeats)]
            stats = stats_of(folder, "--check")
            cycles, limit = stats["model_cycles"], max(n / rate for n, rate in zip(work, rates, strict=True))
            ratios.append(cycles / limit)
            figures = (
                f"{cycles:,}",
                f"{limit:,.0f}",
                f"{ratios[-1]:.2f}x",
                stats["launches"],
                spread(seconds, " s"),
            )
            rows.append([name, *figures])
        rows.append(["Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}x", "", ""])
        yield f"Modelled cycles on {chip}. Every result matched the interpreter's."
        yield table(["Case", "ours", "Limit", "ours / limit", "Launches", "`ttl-compile`"], rows)
