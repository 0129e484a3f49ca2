"""tt-lang's language, for `import ttl_compiler.lang as ttl`. docs/reference/language.md describes it."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import update_wrapper
from importlib import import_module
from sys import _getframe  # pyright: ignore[reportPrivateUsage]
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler import __version__
from ttl_compiler.diagnostics import Error
from ttl_compiler.dialects.ttl.marks import FULL_SYNC, WIDE_DST
from ttl_compiler.driver import launcher as _launcher
from ttl_compiler.driver.compile import check_options
from ttl_compiler.driver.tracebacks import users_traceback
from ttl_compiler.frontends.python.blocks import Block as TensorBlock
from ttl_compiler.frontends.python.buffers import Buffer as DataflowBuffer
from ttl_compiler.frontends.python.buffers import Transfer as CopyTransferHandler
from ttl_compiler.frontends.python.buffers import copy, raw_element_read, raw_element_write
from ttl_compiler.frontends.python.functions import FUNCTIONS
from ttl_compiler.frontends.python.operation import (
    Declaration,
    compute,
    datamovement,
    grid_size,
    make_dataflow_buffer_like,
    node,
    signpost,
    site_of,
)
from ttl_compiler.frontends.python.pipes import Pipe, PipeNet
from ttl_compiler.lang import block, math
from ttl_compiler.lang._names import lacking
from ttl_compiler.passes.manager import deep_recursion
from ttl_compiler.target import Options
from ttl_compiler.tensors import TILE_SIDE

TILE_SHAPE = TILE_SIDE, TILE_SIDE
TILE_LAYOUT, ROW_MAJOR_LAYOUT = "Layout.TILE", "Layout.ROW_MAJOR"
Shape = NodeCoord = NodeRange = tuple
Size = int


class Operation:
    """A function under `@ttl.operation`. A call runs it on its tensors, and writes to those."""

    def __init__(self, declared: Declaration) -> None:
        self._kernels = _launcher.Kernels(declared)
        update_wrapper(self, declared.function)

    def __call__(self, *arguments: Any, options: str | None = None, **keywords: Any) -> None:
        try:
            self._kernels.call(arguments, keywords, options)
        except Exception as problem:
            shown = users_traceback(problem)
            problem.__traceback__ = shown if shown or isinstance(problem, Error) else problem.__traceback__
            raise

    @deep_recursion()
    def to_module(self, *arguments: Any, **keywords: Any) -> ModuleOp:
        """Its TTL for these arguments, for `ttl_compiler.compile`. The tensors' values do not matter."""
        return self._kernels.declared.module(arguments, keywords, _launcher.launcher().grid)


def operation(
    grid: Any = "full",
    fp32_dest_acc_en: bool | None = None,
    dst_full_sync_en: bool | None = None,
    options: str | None = None,
    *,
    num_outs: int = 1,
    memory_space: str = "L1",
    tiled: bool = True,
    indexing_maps: object = None,
    iterator_types: object = None,
) -> Callable[[Callable[..., object]], Operation]:
    """Makes a function an operation. Its body runs on the host, and defines buffers and threads."""
    if num_outs != 1 or not tiled or memory_space not in ("L1", "DRAM"):
        raise ValueError('num_outs must be 1, tiled must be true, and memory_space must be "L1" or "DRAM"')
    site, wishes = site_of(_getframe()), {WIDE_DST: fp32_dest_acc_en, FULL_SYNC: dst_full_sync_en}
    return lambda function: Operation(Declaration(function, site, grid, wishes, options))


@contextmanager
def target(name: str, *, chip: str | None = None, check: bool = False, **options: bool) -> Generator[None]:
    """In the `with` block, operations run on that target's host model, and not in the interpreter.

    `options` are `checks`, `optimize`, `grow_rings` and `fast_math`, as for `ttl_compiler.compile`.
    """
    given: dict[str, Any] = options
    chosen = None if name == "interp" else Options(name, chip, **given)
    if chosen:
        check_options(chosen)
    with _launcher.launching(_launcher.Launcher(chosen, check)):
        yield


class GroupTransfer:
    """Copies that are waited for together."""

    def __init__(self) -> None:
        self._transfers: list[CopyTransferHandler] = []

    def add(self, transfer: CopyTransferHandler) -> None:
        self._transfers.append(transfer)

    def wait_all(self) -> None:
        for transfer in self._transfers:
            transfer.wait()


def Program(*threads: object, **options: object) -> Callable[..., None]:
    """Older kernels end in `return Program(compute, reader, writer)(x, out)`, which adds nothing."""
    return lambda *tensors: None


kernel, core, make_circular_buffer_like = operation, node, make_dataflow_buffer_like
CircularBuffer = DataflowBuffer
SrcPipeIdentity = DstPipeIdentity = Pipe
element_read, element_write = raw_element_read, raw_element_write
globals().update(FUNCTIONS)

__all__ = [
    "ROW_MAJOR_LAYOUT",
    "TILE_LAYOUT",
    "TILE_SHAPE",
    "CircularBuffer",
    "CopyTransferHandler",
    "DataflowBuffer",
    "DstPipeIdentity",
    "GroupTransfer",
    "NodeCoord",
    "NodeRange",
    "Operation",
    "Pipe",
    "PipeNet",
    "Program",
    "Shape",
    "Size",
    "SrcPipeIdentity",
    "TensorBlock",
    "__version__",
    "block",
    "compute",
    "copy",
    "core",
    "datamovement",
    "element_read",
    "element_write",
    "grid_size",
    "kernel",
    "make_circular_buffer_like",
    "make_dataflow_buffer_like",
    "math",
    "node",
    "operation",
    "raw_element_read",
    "raw_element_write",
    "signpost",
    "target",
]  # fmt: skip
# `from ttl import *` must leave Python's own functions alone. They work on blocks as it is.
__all__ += sorted(FUNCTIONS.keys() - {"abs", "max", "min", "round"})  # pyright: ignore


def __getattr__(name: str) -> Any:
    if name in ("utils", "ttl"):
        return import_module(f"{__name__}.utils" if name == "utils" else __name__)
    raise lacking("ttl", name, [*globals()])
