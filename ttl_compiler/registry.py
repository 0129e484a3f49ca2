"""Where each target, dialect and pass lives. Nothing is imported until it is asked for."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xdsl.ir import Dialect
    from xdsl.passes import ModulePass

TARGETS = {"ttmetal": "ttkernel", "ascendc": "ascendc"}
"""Each folder of targets/, with the name of its dialect."""
DEFAULT_TARGET, DEFAULT_FLAT_TARGET = "ttmetal", "ascendc"
"""What a pass assumes if it is given none: for tiles, and for a flat kernel."""
FRONT_ENDS = ("linalg", "python")
"""Each folder of frontends/ that may have passes."""

_DIALECTS = {
    **{name: f"dialects.{name}" for name in ("ttl", "ttcore", "fault")},
    **{name: f"_xdsl.{name}" for name in ("arith", "math", "linalg", "emitc")},
    **{name: f"targets.{target}.dialect" for target, name in TARGETS.items()},
}
_PASS_FOLDERS = ("passes", *(f"frontends/{n}" for n in FRONT_ENDS), *(f"targets/{n}/passes" for n in TARGETS))


def dialects() -> dict[str, Callable[[], Dialect]]:
    """Our dialects. One with the name of a dialect of xDSL's extends it, and takes its place."""
    return {name: partial(_load, module, "DIALECT") for name, module in sorted(_DIALECTS.items())}


@cache
def passes() -> dict[str, Callable[[], type[ModulePass]]]:
    """`ttl-fit-ub` is the pass in ttl_fit_ub.py. A file with no `_` in its name is a helper."""
    found = {
        file.name.replace("_", "-"): f"{folder.replace('/', '.')}.{file.name}"
        for folder in _PASS_FOLDERS
        for file in pkgutil.iter_modules([str(Path(__file__).parent / folder)])
        if "_" in file.name
    }
    return {name: partial(_load_pass, module, name) for name, module in sorted(found.items())}


def _load(module: str, name: str) -> Dialect:
    return getattr(importlib.import_module(f"ttl_compiler.{module}"), name)


def _load_pass(module: str, name: str) -> type[ModulePass]:
    members = vars(importlib.import_module(f"ttl_compiler.{module}")).values()
    return next(member for member in members if getattr(member, "name", None) == name)
