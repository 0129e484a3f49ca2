"""The part of ttnn that scripts use round a kernel, for one device. Tensors are NumPy arrays underneath."""

from importlib import import_module
from typing import Any

from ttl_compiler.lang._names import lacking
from ttl_compiler.lang._ttnn.kinds import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """The ops load on first use, as a compile needs no NumPy."""
    if name.startswith("__"):
        raise AttributeError(name)
    ops = import_module("ttl_compiler.lang._ttnn.ops")
    if name not in ops.__all__:
        raise lacking("ttnn", name, [*globals(), *ops.__all__])
    return getattr(ops, name)
