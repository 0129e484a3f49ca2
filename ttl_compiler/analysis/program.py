"""What a module declares: its grid, threads, buffers and tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import combinations

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AnyFloat,
    ArrayAttr,
    IndexType,
    MemRefType,
    ModuleOp,
    StringAttr,
    TensorType,
)
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ttl_compiler.analysis.integers import check_integers
from ttl_compiler.diagnostics import error, note
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import EXTERNAL
from ttl_compiler.dialects.ttl.pipes import Pipe
from ttl_compiler.dialects.ttl.types import in_tiles, open_shape
from ttl_compiler.formats import ELEMENTS, FLOATS, FORMATS, Format, listed
from ttl_compiler.integers import ceil_div
from ttl_compiler.ir.names import buffer_name, tensor_name
from ttl_compiler.ir.pipes import check_corners
from ttl_compiler.ir.scalars import SCALAR_OPS, integer_constant, is_scalar
from ttl_compiler.ir.threads import NO_KERNEL, ThreadKind, flat_of, launch_grid, tensor_indices, thread_kinds
from ttl_compiler.limits import MAX_TENSORS
from ttl_compiler.tensors import SIZE, TILE_ELEMENTS, TILE_SIDE, Access, TensorSpec, tile_bytes

UNPROVEN = "ttl.unproven"

_UNUSED_TENSOR = TensorSpec((TILE_SIDE, TILE_SIDE), "bf16", "none")
_STRUCTURE = frozenset({"scf.for", "scf.if", "scf.yield", "func.return", "tensor.extract_slice"})
_VARIABLE_OPS = frozenset({"memref.alloca", "memref.load", "memref.store"})


@dataclass(frozen=True)
class Thread:
    func: func.FuncOp
    kind: ThreadKind | None
    """None once the threads are merged."""
    tensors: tuple[int, ...]
    """The global index of each argument."""

    @property
    def name(self) -> str:
        return self.func.sym_name.data

    @property
    def is_compute(self) -> bool:
        return self.kind is ThreadKind.COMPUTE

    @property
    def is_steered(self) -> bool:
        """Whether it touches single elements, so that data may decide what it copies."""
        return any(isinstance(op, ttl.ElementOp) for op in self.func.walk())

    def tensor_of(self, argument: SSAValue) -> int:
        assert isinstance(argument, BlockArgument)
        return self.tensors[argument.index]


@dataclass(frozen=True)
class Buffer:
    index: int
    type: ttl.BufferType
    bind: ttl.BindOp
    """Its first declaration."""
    producer: Thread | None = None
    consumer: Thread | None = None

    @property
    def bytes(self) -> int:
        return self.type.block_bytes * self.type.block_count


@dataclass(frozen=True)
class Program:
    module: ModuleOp
    grid: tuple[int, int]
    """Columns and rows: x, then y."""
    threads: tuple[Thread, ...]
    buffers: dict[int, Buffer]
    """By index, in order."""
    tensors: tuple[TensorSpec, ...]
    """By global index. One that no thread takes has the access `none`."""
    flat: ttl.FlatAttr | None
    pipes: dict[Pipe, ttl.CopyOp]
    """Each that is used, with its first send or receive."""

    @property
    def cores(self) -> int:
        return self.grid[0] * self.grid[1]

    @staticmethod
    def of(module: ModuleOp) -> Program:
        """Reads a verified module. Raises CompileError where its declarations do not make a program."""
        return Program._read(module, _threads(module), is_checked=True)

    @staticmethod
    def unchecked(module: ModuleOp) -> Program:
        """Takes the threads whatever their ops."""
        return Program._read(module, _threads(module), is_checked=False)

    @staticmethod
    def of_merged(module: ModuleOp) -> Program:
        """Takes each function that `ttl-merge-threads` has left for a thread, whatever its ops."""
        functions = (op for op in module.ops if isinstance(op, func.FuncOp))
        threads = (Thread(op, None, tensor_indices(op)) for op in functions)
        return Program._read(module, tuple(threads), is_checked=False)

    @staticmethod
    def _read(module: ModuleOp, threads: tuple[Thread, ...], *, is_checked: bool) -> Program:
        flat = flat_of(module)
        buffers: dict[int, Buffer] = {}
        moves: set[tuple[int, bool]] = set()
        pipes: dict[Pipe, ttl.CopyOp] = {}
        for thread in threads:
            ends: set[object] = set()
            for op in thread.func.body.block.walk():
                if isinstance(op, ttl.SyncOp):
                    if (end := op.end) not in ends:
                        ends.add(end)
                        _record_buffer(op, thread, buffers)
                    continue
                if is_checked:
                    _check_op(op, thread, flat is not None)
                if isinstance(op, ttl.BindOp):
                    _record_buffer(op, thread, buffers)
                elif isinstance(op, ttl.CopyOp) and (view := op.slice):
                    moves.add((thread.tensor_of(view.tensor), op.is_write))
                elif isinstance(op, ttl.CopyOp) and op.pipe:
                    pipes.setdefault(op.pipe, op)
                elif isinstance(op, ttl.CreatePipeOp):
                    check_corners(op, launch_grid(module))
        tensors = _tensors(threads, moves, flat is not None)
        return Program(
            module, launch_grid(module), threads, dict(sorted(buffers.items())), tensors, flat, pipes
        )


def unproven(module: ModuleOp) -> frozenset[str]:
    """What the verifier has left to run-time checks: `slices`, `progress`, both or neither."""
    found = module.attributes.get(UNPROVEN)
    return frozenset(name.data for name in found) if isa(found, ArrayAttr[StringAttr]) else frozenset()


def _threads(module: ModuleOp) -> tuple[Thread, ...]:
    threads: list[Thread] = []
    for op, kind in thread_kinds(op for op in module.ops if EXTERNAL not in op.attributes).items():
        if len(op.body.blocks) > 1 or op.function_type.outputs.data:
            raise error(op, "a thread has one block and no results")
        tensors = tensor_indices(op)
        if len(tensors) != len(op.args) or not all(0 <= index < MAX_TENSORS for index in tensors):
            raise error(
                op, f"ttl.crta_indices must number each of the {len(op.args)} arguments, below {MAX_TENSORS}"
            )
        threads.append(Thread(op, kind, tensors))
    if not threads:
        raise error(module, NO_KERNEL)
    return tuple(threads)


def _check_op(op: Operation, thread: Thread, is_flat: bool) -> None:
    if isinstance(op, ttl.ArithmeticOp | ttl.StoreOp) and thread.is_compute:
        check_integers(op)
    if isinstance(op, ttl.AttachOp) or (thread.is_compute and isinstance(op, ttl.StoreOp)):
        return
    if op.name in SCALAR_OPS:
        if not all(is_scalar(value.type) for value in (*op.operands, *op.results)):
            raise error(
                op, f"{op.name} is not supported on {op.results[0].type} in a thread, only on scalars"
            )
    elif op.name in _VARIABLE_OPS:
        _check_variable(op)
    elif op.name not in _STRUCTURE and not op.name.startswith("ttl.") and not _is_of_split(op, thread):
        raise error(op, f"{op.name} is not supported in a thread")
    elif isinstance(op, ttl.ArithmeticOp | ttl.StoreOp) and not thread.is_compute:
        raise error(op, f"{op.name} needs the compute thread, and @{thread.name} only moves data")
    elif isinstance(op, ttl.CopyOp | ttl.ElementOp | ttl.IotaOp) and thread.is_compute:
        raise error(op, f"{op.name} needs a data-movement thread")
    elif isinstance(op, ttl.CreatePipeOp) and is_flat:
        raise error(op, "a flat kernel has no pipes")
    elif isinstance(op, ttl.CoreSpanOp | ttl.FlatSliceOp) and not is_flat:
        raise error(op, f"{op.name} needs a flat kernel, and the module has no ttl.flat")
    elif isinstance(op, ttl.BindOp) and isinstance(op.cb.type.element, ttl.TileType) == is_flat:
        raise error(op, "a flat kernel has buffers of plain elements, and any other has buffers of tiles")
    elif isinstance(op, ttl.SliceOp) and op.tensor.owner is not thread.func.body.block:
        raise error(op, "only an argument of the thread can be sliced")


def _is_of_split(op: Operation, thread: Thread) -> bool:
    module = thread.func.parent
    return EXTERNAL in op.attributes and any(
        EXTERNAL in rest.attributes for rest in (module.ops if module else ())
    )


def _check_variable(op: Operation) -> None:
    position = int(op.name == "memref.store")
    type = op.results[0].type if op.name == "memref.alloca" else op.operands[position].type
    if not isa(type, MemRefType) or not is_scalar(type.element_type) or DYNAMIC_INDEX in type.get_shape():
        raise error(op, f"a variable holds a fixed number of scalars, and this is {type}")
    for index, size in zip(op.operands[position + 1 :], type.get_shape(), strict=False):
        if (number := integer_constant(index)) is None or not 0 <= number < size:
            raise error(op, f"an index into this variable must be a constant from 0 to {size - 1}")


def _record_buffer(op: ttl.BindOp | ttl.SyncOp, thread: Thread, buffers: dict[int, Buffer]) -> None:
    if isinstance(op, ttl.BindOp):
        first = buffers.setdefault(op.index, Buffer(op.index, op.cb.type, op))
        if first.type != op.cb.type:
            raise error(
                op,
                f"the declarations of buffer {op.index} disagree: this one is {op.cb.type}",
                note(first.bind, f"this one is {first.type}"),
            )
        return
    buffer = buffers[op.buffer]
    owner = buffer.producer if op.side == "producer" else buffer.consumer
    if owner is None:
        buffers[buffer.index] = replace(buffer, **{op.side: thread})
    elif owner is not thread:
        key = op.end
        rival = next(o for o in owner.func.walk() if isinstance(o, ttl.SyncOp) and o.end == key)
        raise error(
            op,
            f"{buffer_name(op)} has two {op.side}s, @{owner.name} and @{thread.name}, and may have only one",
            note(rival, f"@{owner.name} is its {op.side} here"),
        )


def _tensors(
    threads: Iterable[Thread], moves: set[tuple[int, bool]], is_flat: bool
) -> tuple[TensorSpec, ...]:
    found: dict[int, tuple[TensorSpec, Thread]] = {}
    for thread in threads:
        for argument, index in zip(thread.func.args, thread.tensors, strict=True):
            try:
                spec = _spec(argument, is_flat)
            except VerifyException as problem:
                raise error(thread.func, f"argument {argument.index}: {problem}") from None
            first, owner = found.setdefault(index, (spec, thread))
            if first != spec:
                raise error(
                    thread.func,
                    f"the declarations of tensor {index} disagree: this one is {spec.shape} {spec.dtype}",
                    note(owner.func, f"this one is {first.shape} {first.dtype}"),
                )

    shapes = {spec.shape: owner for spec, owner in found.values() if spec.shape and is_flat}
    if any(
        len(a) != len(b)
        or any(None not in sizes and sizes[0] != sizes[1] for sizes in zip(a, b, strict=True))
        for a, b in combinations(shapes, 2)
    ):
        raise error(list(shapes.values())[-1].func, "the tensors of a flat kernel must all have one shape")

    def with_access(index: int, spec: TensorSpec) -> TensorSpec:
        read, written = (index, False) in moves or not spec.shape, (index, True) in moves
        access: Access = ("readwrite" if read else "write") if written else ("read" if read else "none")
        return replace(spec, access=access)

    indices = range(max(found, default=-1) + 1)
    unused = replace(_UNUSED_TENSOR, shape=()) if is_flat else _UNUSED_TENSOR
    return tuple(with_access(i, found[i][0]) if i in found else unused for i in indices)


def _spec(argument: SSAValue, is_flat: bool) -> TensorSpec:
    if is_flat and isinstance(argument.type, AnyFloat):
        return TensorSpec((), ttl.dtype_of(argument))
    if not is_flat and isinstance(argument.type, IndexType):
        return SIZE
    if not isinstance(argument.type, TensorType):
        raise VerifyException(f"it is {argument.type}, but must be a tensor")
    tensor = ttl.tensor_type(argument)
    if is_flat:
        return TensorSpec(open_shape(tensor.get_shape()), ttl.dtype_of(tensor))
    layout = tensor.encoding
    if not isinstance(layout, ttl.LayoutAttr) or not isinstance(tensor.element_type, ttl.TileType):
        raise VerifyException("it must be a tensor of tiles with a #ttl.layout")
    if tensor.element_type.rows.data != TILE_SIDE:
        raise VerifyException(f"a tensor's tiles must have {TILE_SIDE} rows")
    tiles = in_tiles(layout.shape)
    if len(tiles) < 2 or 0 in tiles:
        raise VerifyException(f"the shape {list(layout.shape)} is not supported: it needs rows and columns")
    if tiles != tensor.get_shape():
        raise VerifyException(
            f"a shape of {list(layout.shape)} is {list(tiles)} tiles, not what the type says"
        )
    return TensorSpec(open_shape(layout.shape), ttl.dtype_of(tensor), memory=layout.memory)


def check_addresses(program: Program, chip: str, limit: int) -> None:
    """Raises CompileError for a tensor that is more than `limit` bytes."""
    for thread in program.threads:
        for index in thread.tensors:
            spec = program.tensors[index]
            tiles = _tiles(program, spec)
            if spec.access != "none" and (size := tiles * tile_bytes(spec.dtype)) > limit:
                raise error(
                    thread.func,
                    f"{tensor_name(thread.func, index)} has {tiles} tiles, which take {size} bytes, "
                    f"but {chip} can address only {limit} bytes of one tensor",
                )


def _tiles(program: Program, spec: TensorSpec) -> int:
    """A size that is known only at launch counts as 1: there, the runtime refuses what it cannot allocate."""
    sizes = [1 if size is None else size for size in spec.shape]
    if program.flat is None:
        return math.prod([*sizes[:-2], *(ceil_div(size, TILE_SIDE) for size in sizes[-2:])])
    length = program.flat.total_length if sizes else None
    return ceil_div(length or math.prod(sizes), TILE_ELEMENTS)


def check_formats(module: ModuleOp, has: Callable[[Format], object], target: str) -> None:
    """Raises CompileError at the first buffer or value of a type that a target lacks."""
    if all(has(FORMATS[name]) for name in (FLOATS if flat_of(module) else ELEMENTS)):
        return
    for op in module.walk():
        if isinstance(op, ttl.BindOp | ttl.ArithmeticOp) and not has(FORMATS[ttl.dtype_of(op.results[0])]):
            others = listed(
                tuple(name for name in (FLOATS if flat_of(module) else ELEMENTS) if has(FORMATS[name])), "or"
            )
            raise error(op, f"{ttl.dtype_of(op.results[0])} is not supported for {target}: use {others}")


def check_whole(module: ModuleOp) -> None:
    """For what runs threads alone."""
    if rest := next((op for op in module.ops if EXTERNAL in op.attributes), None):
        raise error(rest, "this kernel has been split for another target: give the IR from before that pass")
