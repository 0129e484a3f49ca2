"""Tensix, through tt-metal's kernel API."""

from ttl_compiler.target import Target
from ttl_compiler.targets.ttmetal.chips import TENSIX_CHIPS

TARGET = Target(
    "ttmetal",
    TENSIX_CHIPS,
    keeps_padding=True,
    has_exact_matmul=False,
    run_time_checks={
        "progress": "a data-movement thread traps if it waits too long, but the compute thread cannot"
    },
    library="ttnn",
)
