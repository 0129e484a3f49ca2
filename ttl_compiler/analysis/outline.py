"""The lines of a kernel that decide its speed: its grid, its copies and their buffers. Advice names them."""

import math
from pathlib import PurePath
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ttl_compiler.analysis.blocks import BlockUses
from ttl_compiler.analysis.footprints import copies_by_tensor
from ttl_compiler.analysis.program import Program
from ttl_compiler.diagnostics import position
from ttl_compiler.dialects import ttl
from ttl_compiler.integers import ceil_div
from ttl_compiler.ir.names import buffer_name, tensor_name
from ttl_compiler.ir.scf import loops_around
from ttl_compiler.tensors import TILE_SIDE


class Copy(NamedTuple):
    """Of those that read a tensor, or write it, the one in the most loops. Places are `file:line`."""

    tensor: int
    writes: bool
    name: str
    place: str
    buffer: str
    declared: str
    rows: int
    columns: int
    """Of a block, in tiles."""
    bytes: int
    piece: int
    """The least bytes that another core could take over: a row of a block's tiles.

    In a kernel that reduces, it is a row of the tensor's.
    """


class Outline(NamedTuple):
    grid: str
    nodes: list[str]
    """Where the threads ask which core they are on."""
    copies: list[Copy]


def outline_of(module: ModuleOp) -> Outline | None:
    """Of verified threads. A flat kernel has none: its blocks are the compiler's choice."""
    program, copies = Program.of(module), list[Copy]()
    if program.flat:
        return None
    reduces = any(isinstance(op, ttl.ReduceOp) for op in module.walk())
    for tensor, threads in sorted(copies_by_tensor(program).items()):
        for writes in sorted({copy.is_write for copy in threads}):
            copy = max(
                (copy for copy in threads if copy.is_write == writes), key=lambda op: len(loops_around(op))
            )
            named = BlockUses.of(threads[copy].func).used_by(copy)
            if not named:
                continue
            buffer = program.buffers[named[0].buffer]
            *_, rows, columns = 1, *buffer.type.block_type().get_shape()
            block = buffer_name(buffer.bind), _line(buffer.bind), rows, columns, buffer.type.block_bytes
            width = ceil_div(program.tensors[tensor].shape[-1] or 1, TILE_SIDE) if reduces else columns
            piece = width * buffer.type.block_bytes // math.prod(buffer.type.block_type().get_shape())
            copies.append(Copy(tensor, writes, tensor_name(module, tensor), _line(copy), *block, piece))
    nodes = [op for op in module.walk() if isinstance(op, ttl.CoreXOp | ttl.CoreYOp)]
    return Outline(_line(module), list(dict.fromkeys(map(_line, nodes))), copies)


def _line(op: Operation) -> str:
    return f"{PurePath(at.file).name}:{at.line}" if (at := position(op)) else ""
