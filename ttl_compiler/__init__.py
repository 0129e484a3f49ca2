"""A compiler for tile kernels that pass blocks between threads through circular buffers.

The names in `__all__`, and those of `ttl_compiler.dialects.ttl`, are public. Every other module is private.
"""

import importlib
from typing import TYPE_CHECKING

from ttl_compiler.diagnostics import (
    CompileError,
    Diagnostic,
    Error,
    InputError,
    Position,
    RunError,
    collect_diagnostics,
    note,
    remark,
    warn,
)

if TYPE_CHECKING:
    from ttl_compiler.analysis.tiling import CoreGroup, Tiling, compute_tiling
    from ttl_compiler.api import compile, from_torch, load, parse, run, run_passes, to_text
    from ttl_compiler.driver.compile import Compiled
    from ttl_compiler.driver.queries import Analysis, Buffer, Lifetime
    from ttl_compiler.driver.run import Result
    from ttl_compiler.ir.builder import Builder
    from ttl_compiler.profile import Profile
    from ttl_compiler.tensors import TensorSpec

__version__ = "0.1.0"

__all__ = [
    "Analysis",
    "Buffer",
    "Builder",
    "CompileError",
    "Compiled",
    "CoreGroup",
    "Diagnostic",
    "Error",
    "InputError",
    "Lifetime",
    "Position",
    "Profile",
    "Result",
    "RunError",
    "TensorSpec",
    "Tiling",
    "collect_diagnostics",
    "compile",
    "compute_tiling",
    "from_torch",
    "load",
    "note",
    "parse",
    "remark",
    "run",
    "run_passes",
    "to_text",
    "warn",
]

_HOMES = {
    "analysis.tiling": ("CoreGroup", "Tiling", "compute_tiling"),
    "ir.builder": ("Builder",),
    "profile": ("Profile",),
    "tensors": ("TensorSpec",),
    "api": ("compile", "from_torch", "load", "parse", "run", "run_passes", "to_text"),
    "driver.compile": ("Compiled",),
    "driver.queries": ("Analysis", "Buffer", "Lifetime"),
    "driver.run": ("Result",),
}


def __getattr__(name: str) -> object:
    """Imports on first use: xDSL and NumPy take half a second."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
