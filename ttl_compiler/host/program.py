"""What both host models take and give."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ttl_compiler.arrays import Array
from ttl_compiler.host.recording import Layout, Profiling, Recording
from ttl_compiler.tensors import TensorSpec


@dataclass(frozen=True)
class Outcome:
    """The result of a run."""

    written: dict[int, Array]
    """The tensors that the kernels write, by index, in their logical shapes."""
    stats: dict[str, int | float]
    recording: Recording | None
    launches: Sequence[tuple["HostProgram", "Outcome"]] = ()
    """Of a tensor program."""
    operands: Sequence[Sequence[int | None]] = ()
    """For each launch, which argument, result or constant each of its tensors is. None for any other."""


@dataclass(frozen=True)
class HostProgram(ABC):
    """A compiled folder whose program.json has been checked."""

    folder: Path
    target: str
    tensors: tuple[TensorSpec, ...]
    length: int | None = field(default=None, kw_only=True)
    """The element count that the kernel was compiled for, where its shapes leave that open."""
    reason: str = field(default="", kw_only=True)
    """What a tensor program needs of its open size."""
    is_padding_undefined: bool = field(default=False, kw_only=True)
    """Whether it must bear any values there, as a tensor program must. The model then gives it NaN."""

    @abstractmethod
    def run(self, arrays: Sequence[Array], profiling: Profiling | None) -> Outcome:
        """Build what is not cached, and run."""

    @abstractmethod
    def layout(self, wall_clock: bool) -> Layout:
        """What the numbers in a recording stand for."""
