"""Calls of Python operations: each is compiled once, run, and has its results written back."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.program import Program
from ttl_compiler.driver.compile import Compiled, compile_in_place
from ttl_compiler.driver.folder import write_for_run
from ttl_compiler.frontends.python.captures import snapshot
from ttl_compiler.frontends.python.operation import DEFAULT_GRID, LAST_GRID, Declaration, is_tensor
from ttl_compiler.frontends.python.tensors import format_of
from ttl_compiler.ir.text import to_text
from ttl_compiler.ir.threads import launch_grid
from ttl_compiler.passes.manager import deep_recursion
from ttl_compiler.registry import TARGETS
from ttl_compiler.target import Device, Options, find_chip, load_target

if TYPE_CHECKING:
    from ttl_compiler.driver.run import Result
    from ttl_compiler.host.recording import Profiling


def full_grid(options: Options | None) -> tuple[int, int]:
    """What `grid="full"` means for a target, or for the interpreter."""
    if options is None:
        return DEFAULT_GRID
    return find_chip(load_target(options.target).chips, options.chip, options.target).full_grid


@dataclass
class Launcher:
    """Where operations run."""

    options: Options | None = None
    """None for the interpreter."""
    check: bool = False
    profiling: Profiling | None = None
    device: Device | None = None
    report: Callable[[Result], None] = lambda _: None

    @property
    def grid(self) -> tuple[int, int]:
        return self.device.grid if self.device else full_grid(self.options)


_LAUNCHER: ContextVar[Launcher] = ContextVar("launcher")
_default = [Launcher()]


def launcher() -> Launcher:
    return _LAUNCHER.get(_default[-1])


@contextmanager
def launching(chosen: Launcher, *, in_all_threads: bool = False) -> Generator[None]:
    token = _LAUNCHER.set(chosen)
    _default.append(chosen if in_all_threads else _default[-1])
    try:
        yield
    finally:
        _default.pop()
        _LAUNCHER.reset(token)


@dataclass
class _Kernel:
    module: ModuleOp
    text: str


@dataclass
class Kernels:
    """Those of one operation."""

    declared: Declaration
    _kernels: dict[Hashable, _Kernel] = field(default_factory=dict[Hashable, _Kernel])
    _captured: list[object] = field(default_factory=list[object])
    """The host's values, as they were when the body had last run."""
    _compiled: dict[Hashable, Compiled] = field(default_factory=dict[Hashable, Compiled])
    _folders: dict[Hashable, tempfile.TemporaryDirectory[str]] = field(default_factory=dict[Hashable, Any])

    @deep_recursion()
    def call(self, arguments: Sequence[Any], keywords: Mapping[str, Any], options: str | None) -> None:
        where = launcher()
        tensors = [value for value in (*arguments, *keywords.values()) if is_tensor(value)]
        for target in map(load_target, TARGETS):
            if attached := target.attached(tensors):
                chosen = (
                    where.options
                    if where.options and where.options.target == target.name
                    else Options(target.name)
                )
                chosen = replace(chosen, chip=attached.chip)
                kernel = self._kernel(arguments, keywords, attached.grid, options)
                return attached.launch(self._folder(kernel, chosen), tensors)
        kernel = self._kernel(arguments, keywords, where.grid, options)
        self._run(kernel, tensors, where)

    def _kernel(
        self,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        grid: tuple[int, int],
        options: str | None,
    ) -> _Kernel:
        given = [*arguments, *keywords.values()]
        firsts = [next(n for n, other in enumerate(given) if other is value) for value in given]
        described = [_described(value) if is_tensor(value) else value for value in given]
        key = tuple(snapshot(described, firsts, [*keywords], grid, options))
        roots = self.declared.function, self.declared.grid
        if self._captured != snapshot(*roots):
            self._kernels.clear()
        if key not in self._kernels:
            module = self.declared.module(arguments, keywords, grid, options)
            self._kernels[key] = _Kernel(module, to_text(module, locations=True))
            self._captured = snapshot(*roots)
        LAST_GRID.set(launch_grid(self._kernels[key].module))
        return self._kernels[key]

    def _compile(self, kernel: _Kernel, options: Options) -> Compiled:
        if (key := (kernel.text, options)) not in self._compiled:
            self._compiled[key] = compile_in_place(kernel.module.clone(), kernel.text, options)
        return self._compiled[key]

    def _folder(self, kernel: _Kernel, options: Options) -> Path:
        if (key := (kernel.text, options)) not in self._folders:
            compiled, self._folders[key] = (
                self._compile(kernel, options),
                tempfile.TemporaryDirectory(prefix="ttl-"),
            )
            write_for_run(Path(self._folders[key].name), compiled.files)
        return Path(self._folders[key].name)

    def _run(self, kernel: _Kernel, tensors: Sequence[Any], where: Launcher) -> None:
        import numpy as np

        from ttl_compiler.arrays import from_host
        from ttl_compiler.driver.compare import compare
        from ttl_compiler.driver.run import Inputs, interpret, run_compiled

        pairs = enumerate(zip(tensors, Program.of(kernel.module).tensors, strict=False))
        used = {f"arg{n}": tensor for n, (tensor, spec) in pairs if spec.access != "none"}
        inputs = Inputs({key: np.atleast_2d(from_host(tensor)) for key, tensor in used.items()}, copy=False)
        if (options := where.options) is None:
            result = interpret(kernel.module, inputs)
        else:
            options = replace(
                options, chip=options.chip or (where.device and where.device.chip_for(kernel.module))
            )
            result = run_compiled(self._compile(kernel, options), inputs, where.profiling, where.device)
            if where.check:
                print(*compare(kernel.module, result, options.target, fast_math=options.fast_math), sep="\n")
        for key, values in result.outputs.items():
            _write_back(used[key], values)
        where.report(result)


def _described(tensor: Any) -> tuple[object, ...]:
    placed = tensor.memory_config() if hasattr(tensor, "memory_config") else None
    return (
        tuple(tensor.shape),
        format_of(tensor.dtype),
        str(tensor.dtype),
        str(getattr(tensor, "layout", "")),
        str(placed),
    )


def _write_back(tensor: Any, values: Any) -> None:
    import numpy as np

    values = values.reshape(tuple(tensor.shape))
    if hasattr(tensor, "detach"):
        tensor.detach().copy_(
            tensor.new_tensor(values.astype(np.int64) if values.dtype.kind == "u" else values)
        )
    else:
        np.asarray(tensor)[...] = values
