"""A snapshot of the host's values that a function can reach, to tell whether its kernel is still the same."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from ttl_compiler.frontends.python.source import is_library

_MOST_BYTES = 1 << 16


def snapshot(*roots: Any) -> list[object]:
    """Equal snapshots give equal kernels, unless the code reads files or the state of a library."""
    found: list[object] = []
    seen: dict[int, Any] = {}
    names: set[str] = set()
    work = deque(roots)
    modules: list[ModuleType] = []
    while work:
        value = work.popleft()
        if isinstance(value, int | float | str | bytes | range | slice | None):
            found.append(repr(value))
        elif id(value) in seen:
            found.append(seen[id(value)][0])
        else:
            seen[id(value)] = len(seen), value
            found.append(type(value))
            if isinstance(value, ModuleType) and not is_library(value.__name__):
                modules.append(value)
            else:
                parts = list(_parts(value, names))
                found.append(len(parts))
                work += parts
        if not work:
            work += (part for module in modules for name, part in vars(module).items() if name in names)
            modules.clear()
    return found


def _parts(value: Any, names: set[str]) -> Iterator[Any]:
    if isinstance(value, FunctionType):
        if not is_library(value.__globals__.get("__name__")):
            own = dict.fromkeys(_names(value.__code__))
            names.update(own)
            yield from (
                id(value.__code__),
                value.__defaults__,
                value.__kwdefaults__,
                *map(value.__globals__.get, own),
            )
        for cell in value.__closure__ or ():
            with suppress(ValueError):
                yield cell.cell_contents
    elif isinstance(value, dict):
        yield from (part for pair in value.items() for part in pair)
    elif isinstance(value, list | tuple | set | frozenset | deque):
        yield from value
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, type):
        is_small = getattr(value, "nbytes", _MOST_BYTES) < _MOST_BYTES and hasattr(value, "tolist")
        yield repr((tuple(value.shape), value.dtype, value.tolist() if is_small else id(value)))
    elif is_library(
        getattr(value if isinstance(value, type) else type(value), "__module__", None)
    ) and not isinstance(value, SimpleNamespace):
        yield id(value) if callable(value) or isinstance(value, ModuleType) else repr(value)
    else:
        yield from (dict(getattr(value, "__dict__", {})), () if isinstance(value, type) else type(value))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
