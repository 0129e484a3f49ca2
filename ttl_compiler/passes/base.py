"""The base of our passes, and how one says what must have run before it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ttl_compiler import registry
from ttl_compiler.diagnostics import CompileError, error, warn
from ttl_compiler.dialects.ttl.launches import LAUNCH_OPS
from ttl_compiler.ir.launches import kernels_of
from ttl_compiler.target import Target, load_target


@dataclass(frozen=True)
class Need:
    """Something that holds once the pass `provider` has run."""

    provider: str
    problem: str
    """What is wrong with an op that shows it missing."""
    find: Callable[[ModuleOp], Operation | None] = lambda _: None
    """Gives such an op. Where only the work itself shows one, the pass raises `missing`."""
    otherwise: Literal["refuse", "skip", "run"] = "refuse"

    @property
    def or_skip(self) -> Need:
        """For a pass that has nothing to do until then. It warns, and leaves the module alone."""
        return replace(self, otherwise="skip")

    @property
    def or_run(self) -> Need:
        """For a pass that runs the provider itself."""
        return replace(self, otherwise="run")

    def missing(self, op: Operation) -> CompileError:
        return error(op, f"{self.problem}: run {self.provider} first")


@dataclass(frozen=True)
class Pass(ModulePass):
    """Its fields are its options, and its docstring is its entry in the manual.

    In a tiled tensor program it runs on each kernel.
    """

    needs: ClassVar[tuple[Need, ...]] = ()

    @abstractmethod
    def run(self, module: ModuleOp) -> None: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if isinstance(op.body.block.first_op, LAUNCH_OPS):
            for kernel in kernels_of(op).values():
                self.apply(ctx, kernel)
            return
        for need in self.needs:
            if (early := need.find(op)) is None:
                continue
            if need.otherwise == "refuse":
                raise need.missing(early)
            if need.otherwise == "skip":
                warn(early, f"{self.name} does nothing, as {need.problem}: run {need.provider} first")
                return
            registry.passes()[need.provider]()().apply(ctx, op)
        self.run(op)


def named_target(name: str, at: Operation) -> Target:
    """The target that an option of a pass names."""
    if name not in registry.TARGETS:
        raise error(at, f"the target is '{name}', but must be {' or '.join(registry.TARGETS)}")
    return load_target(name)
