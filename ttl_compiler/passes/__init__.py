"""Private. A file per pass: `ttl-insert-cb-sync` is the `ModulePass` of `ttl_insert_cb_sync.py`."""

from __future__ import annotations

import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xdsl.passes import ModulePass


def pass_names() -> list[str]:
    """The names of all passes, found without importing any."""
    modules = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name.replace("_", "-") for name in modules if name[0] != "_" and name != "pipelines")


def load_pass(name: str) -> type[ModulePass]:
    """The class of one of `pass_names()`."""
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    return next(found for found in vars(module).values() if getattr(found, "name", None) == name)
