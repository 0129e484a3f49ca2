"""The analyses as the Python API offers them: plain records, which hide how they are worked out."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ttl_compiler.analysis import protocol
from ttl_compiler.analysis.blocks import BlockName
from ttl_compiler.analysis.lifetimes import Lifetimes
from ttl_compiler.analysis.program import Program
from ttl_compiler.diagnostics import InputError
from ttl_compiler.dialects import ttl
from ttl_compiler.passes.manager import deep_recursion
from ttl_compiler.tensors import TensorSpec


@dataclass(frozen=True)
class Buffer:
    """A circular buffer, and the threads at its ends."""

    type: ttl.BufferType
    producer: FuncOp | None
    consumer: FuncOp | None


@dataclass(frozen=True)
class Lifetime:
    """One acquired block. In a loop or a branch that carries it, it has a new name and another record."""

    value: SSAValue
    buffer: int
    side: ttl.Side
    uses: tuple[Operation, ...]
    """The ops that read, write or pass on the block, in the order of the text."""
    releases: tuple[ttl.ReleaseOp, ...]
    """The explicit pops or pushes that end it, at most one on each path."""


class Analysis:
    """What a module of TTL threads declares and does. Make a new one after changing the module."""

    grid: tuple[int, int]
    """Columns and rows."""
    threads: tuple[FuncOp, ...]
    buffers: Mapping[int, Buffer]
    """By `cb_index`."""
    tensors: tuple[TensorSpec, ...]
    """By global index: the first is `arg0`."""

    @deep_recursion()
    def __init__(self, module: ModuleOp) -> None:
        self._program = program = Program.of(module)
        self.grid, self.tensors = program.grid, program.tensors
        self.threads = tuple(thread.func for thread in program.threads)
        self.buffers = {
            index: Buffer(
                found.type, found.producer and found.producer.func, found.consumer and found.consumer.func
            )
            for index, found in program.buffers.items()
        }

    @deep_recursion()
    def lifetimes(self, thread: FuncOp) -> list[Lifetime]:
        """The blocks of a thread. Where they depend on the path taken, run `ttl-resolve-blocks` first."""
        life = Lifetimes.of(thread)
        uses: dict[BlockName, list[Operation]] = {block: [] for block in life.uses.blocks}
        releases: dict[BlockName, list[ttl.ReleaseOp]] = {block: [] for block in uses}
        for op in thread.walk():
            for block in dict.fromkeys(life.uses.used_by(op)):
                uses[block].append(op)
        for release, blocks in life.explicit.items():
            for block in blocks:
                releases[block].append(release)
        return [Lifetime(b.value, b.buffer, b.side, tuple(uses[b]), tuple(releases[b])) for b in uses]

    @deep_recursion()
    def is_deadlock_free(self, block_counts: Mapping[int, int] | None = None) -> bool:
        """Whether every core is proved to finish, if some buffers had another `block_count`."""
        if unknown := (block_counts or {}).keys() - self.buffers.keys():
            raise InputError.at(self._program.module, f"there is no buffer {min(unknown)}")
        return protocol.is_deadlock_free(self._program, block_counts)
