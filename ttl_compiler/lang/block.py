"""`ttl.block`: the functions on blocks. `ttl.math`, `ttl.block` and `ttl` itself each have them all."""

from typing import Any

from ttl_compiler.frontends.python.functions import FUNCTIONS
from ttl_compiler.lang._names import lacking


def __getattr__(name: str) -> Any:
    if name not in FUNCTIONS:
        raise lacking("ttl.block", name, FUNCTIONS)
    return FUNCTIONS[name]
